"""Training a BP network under Lightning."""

import copy
import math
import threading
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import torch
from lightning import LightningModule
from torch import nn

from seedcube.datamodules import arrays
from seedcube.models.base import Fitting
from seedcube.models.classical.perceptron import Perceptron
from seedcube.models.classical.sharing import shared
from seedcube.models.classical.tuning import Examples
from seedcube.models.training import run_trainer

MOST_STEPS = 3000  # on large data the epochs give way to this, unless trainer.max_epochs says otherwise
_ONE_AT_A_TIME = threading.Lock()  # torch has one random generator for the whole process


class Schedule(NamedTuple):
    learning_rate: float
    weight_decay: float
    epochs: int
    goal: float
    batch_size: int


class BPModule(LightningModule):
    """`whole` is all the training seeds, where they make one batch.

    Lightning spends ten times as long on an epoch of such a network as its arithmetic takes. So where no epoch is
    logged or saved, `unrolled` makes all the same updates within one training step.
    """

    def __init__(
        self, sizes: Sequence[int], schedule: Schedule, whole: arrays.Examples | None = None, unrolled: bool = False
    ) -> None:
        super().__init__()
        self.layers = nn.ModuleList(nn.Linear(inputs, outputs) for inputs, outputs in pairwise(sizes))
        self.sizes, self.schedule, self.whole = sizes, schedule, whole
        self.automatic_optimization = not unrolled
        self.losses: list[float] = []

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        for depth, layer in enumerate(self.layers):
            x = layer(x.relu() if depth else x)
        return x

    def training_step(self, batch: arrays.Batch) -> torch.Tensor:
        values, targets = batch[0]["features"], batch[1]
        if self.whole is not None and self.trainer.world_size == 1:  # a shuffle would change only the rounding
            values = torch.as_tensor(self.whole.inputs["features"], device=self.device)
            targets = torch.as_tensor(self.whole.targets, device=self.device)
        if self.automatic_optimization:
            loss = nn.functional.cross_entropy(self(values), targets)
            self.log("loss", loss, on_step=False, on_epoch=True, batch_size=len(targets), sync_dist=True)
            return loss
        optimizer = self.optimizers(use_pl_optimizer=False)
        for _ in range(self.schedule.epochs):
            loss = nn.functional.cross_entropy(self.forward(values), targets)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            self.losses.append(loss.item())
            if self.losses[-1] <= self.schedule.goal:
                break
        return loss.detach()

    def on_train_epoch_end(self) -> None:
        if self.automatic_optimization and self.trainer.callback_metrics["loss"] <= self.schedule.goal:
            self.trainer.should_stop = True

    def configure_optimizers(self) -> torch.optim.Optimizer:
        rate, decay = self.schedule.learning_rate, self.schedule.weight_decay
        return torch.optim.Adam(self.parameters(), rate, weight_decay=decay, fused=self.device.type == "cpu" or None)


@shared
def train_perceptron(
    examples: Examples,
    hidden: Sequence[int],
    schedule: Schedule,
    swarm: Any,
    fitting: Fitting,
    part: str,
) -> Perceptron:
    """`part` names a folder within the fit's own, for a model that trains several networks."""
    if fitting.folder is not None:
        fitting = replace(fitting, folder=fitting.folder / part)
    sizes = [examples.values.shape[1], *hidden, examples.classes]
    callbacks = [] if swarm is None else [copy.deepcopy(swarm)]
    training = arrays.Examples({"features": examples.values.astype(np.float32)}, examples.targets.astype(np.int64))
    data = arrays.ArrayDataModule(training, batch_size=schedule.batch_size, seed=fitting.seed)
    epochs = schedule.epochs if data.steps == 1 else min(schedule.epochs, math.ceil(MOST_STEPS / data.steps))
    unrolled = data.steps == 1 and fitting.folder is None and not fitting.trainer
    with _ONE_AT_A_TIME:
        torch.manual_seed(fitting.seed)
        module = BPModule(sizes, schedule, training if data.steps == 1 else None, unrolled)
        history = run_trainer(module, data, fitting, callbacks, max_epochs=1 if unrolled else epochs)
    losses = module.losses or [epoch["loss"] for epoch in history]
    layers = [tuple(each.detach().double().numpy() for each in (layer.weight.T, layer.bias)) for layer in module.layers]
    return Perceptron(layers, losses, callbacks[0].history if callbacks else [])
