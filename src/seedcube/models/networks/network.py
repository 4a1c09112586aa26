"""What image and spectrum networks share behind the Model interface."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

import numpy as np
import torch
from lightning import Callback
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.utils.flop_counter import FlopCounterMode

from seedcube.datamodules.arrays import ArrayDataModule
from seedcube.models.base import Fitting, Model
from seedcube.models.networks.learning import Learner, Learning
from seedcube.models.training import run_trainer
from seedcube.reports.learning import learning_section
from seedcube.reports.page import Section
from seedcube.seeds.seedset import SeedSet

FEWEST_STEPS = 6  # an epoch; small sets get smaller batches


@runtime_checkable
class Reporter(Protocol):
    """A callback that also has something to say about the fitted model."""

    def sections(self, model: Any, held_out: SeedSet) -> list[Section]: ...

    def save(self, run: Path) -> None: ...


@dataclass(eq=False, repr=False, kw_only=True)
class Network(Learning, Model):
    augment: Sequence[str] = ()
    callbacks: Sequence[Callback] = ()

    @property
    def quick(self) -> bool:
        return False

    @property
    def kinds(self) -> list[str]:
        """The kinds of augmentation, however the user wrote them."""
        return [self.augment] if isinstance(self.augment, str) else list(self.augment or ())

    def _batch_size(self, seeds: int) -> int:
        return min(self.batch_size, max(8, seeds // FEWEST_STEPS))

    def _train(self, network: nn.Module, data: ArrayDataModule, fitting: Fitting, epochs: int, **trainer: Any) -> None:
        learner = Learner(network, self, torch.as_tensor(np.bincount(data.training.targets)))
        self.history_ = run_trainer(learner, data, fitting, self.callbacks or (), max_epochs=epochs, **trainer)
        self.network_ = network

    @abstractmethod
    def _example(self) -> Tensor:
        """A batch of two seeds' input."""

    def describe(self) -> dict[str, Any]:
        with torch.no_grad(), FlopCounterMode(display=False) as counter:
            self.network_(self._example()[:1])
        return {
            "parameters": sum(weights.numel() for weights in self.network_.parameters()),
            "gflops": float(f"{counter.get_total_flops() / 2e9:.3g}"),  # multiply-adds, as papers count them
            "epochs": len(self.history_),
            "training_accuracy": round(self.history_[-1]["accuracy"], 4) if self.history_ else None,
        }

    def sections(self, held_out: SeedSet) -> list[Section]:
        explained = [section for reporter in self._reporters() for section in reporter.sections(self, held_out)]
        return [*explained, learning_section(self.history_)]

    def save(self, run: Path) -> None:
        for reporter in self._reporters():
            reporter.save(run)

    def _reporters(self) -> list[Reporter]:
        return [callback for callback in self.callbacks or () if isinstance(callback, Reporter)]


def softmax(scores: Tensor) -> NDArray[np.float64]:
    return np.asarray(scores.cpu().double().softmax(dim=1))


def chunks(seeds: SeedSet, size: int) -> Iterator[SeedSet]:
    return (seeds[start : start + size] for start in range(0, len(seeds), size))
