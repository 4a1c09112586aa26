"""Batches cut straight from arrays, with no loader processes and no work a seed."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from lightning import LightningDataModule
from numpy.typing import NDArray

Tensors = dict[str, torch.Tensor]
Batch = tuple[Tensors, torch.Tensor]
Augmentation = Callable[[torch.Tensor], torch.Tensor]
CARD_SHARE = 0.25  # of a card's free memory; activations need the rest


class Examples(NamedTuple):
    inputs: Mapping[str, NDArray[Any]]  # seeds along the first axis; may be mapped from disk
    targets: NDArray[Any]


@dataclass(frozen=True)
class Batches:
    """Batches of the rows that `plan` gives at the start of each pass."""

    inputs: Tensors
    targets: torch.Tensor
    plan: Callable[[], list[torch.Tensor]]
    count: int

    def __len__(self) -> int:
        return self.count

    def __iter__(self) -> Iterator[Batch]:
        for rows in self.plan():
            yield {name: values[rows] for name, values in self.inputs.items()}, self.targets[rows]


class ArrayDataModule(LightningDataModule):
    """Gives `({name: tensor}, targets)`, in an order that depends only on the seed and the epoch.

    Devices share each training batch, so a schedule means the same on any number of them. Every device sees all the
    validation seeds, so none counts twice.
    """

    def __init__(
        self,
        training: Examples,
        validation: Examples | None = None,
        *,
        batch_size: int = 32,
        seed: int = 0,
        augment: Mapping[str, Augmentation] | None = None,
    ) -> None:
        super().__init__()
        self.training, self.validation = training, validation
        self.batch_size, self.seed = batch_size, seed
        self.augment = dict(augment or {})

    @property
    def steps(self) -> int:
        """Training batches an epoch."""
        return math.ceil(len(self.training.targets) / self.batch_size)

    def train_dataloader(self) -> Batches:
        inputs, targets = self._tensors(self.training)

        def plan() -> list[torch.Tensor]:
            trainer = self.trainer
            order = np.random.default_rng([self.seed, trainer.current_epoch]).permutation(len(targets))
            # One shape for every batch, which compiled kernels need; batch normalisation needs two seeds.
            share = max(2, len(order) // (self.steps * trainer.world_size))
            rows = np.resize(order, (self.steps, trainer.world_size, share))[:, trainer.global_rank]
            return list(torch.as_tensor(rows, device=targets.device))

        return Batches(inputs, targets, plan, self.steps)

    def val_dataloader(self) -> Batches | list[Batches]:
        if self.validation is None:
            return []
        inputs, targets = self._tensors(self.validation)
        rows = list(torch.arange(len(targets), device=targets.device).split(self.batch_size))
        return Batches(inputs, targets, lambda: rows, len(rows))

    def on_after_batch_transfer(self, batch: Batch, dataloader_idx: int) -> Batch:
        inputs, targets = batch
        if self.trainer.training:
            inputs = inputs | {name: augment(inputs[name]) for name, augment in self.augment.items()}
        return inputs, targets

    def _tensors(self, examples: Examples) -> Batch:
        """The arrays as tensors: on the card if they fit there, and otherwise where they lie."""
        device = self.trainer.strategy.root_device
        size = sum(values.nbytes for values in examples.inputs.values())
        if device.type != "cuda" or size > CARD_SHARE * torch.cuda.mem_get_info(device)[0]:
            device = torch.device("cpu")
        inputs = {name: torch.as_tensor(values, device=device) for name, values in examples.inputs.items()}
        return inputs, torch.as_tensor(examples.targets, device=device)
