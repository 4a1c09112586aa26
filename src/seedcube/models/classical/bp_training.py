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
    def __init__(self, sizes: Sequence[int], schedule: Schedule) -> None:
        super().__init__()
        self.layers = nn.ModuleList(nn.Linear(inputs, outputs) for inputs, outputs in pairwise(sizes))
        self.sizes, self.schedule = sizes, schedule

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        for depth, layer in enumerate(self.layers):
            x = layer(x.relu() if depth else x)
        return x

    def training_step(self, batch: arrays.Batch) -> torch.Tensor:
        inputs, targets = batch
        loss = nn.functional.cross_entropy(self(inputs["features"]), targets)
        self.log("loss", loss, on_step=False, on_epoch=True, batch_size=len(targets), sync_dist=True)
        return loss

    def on_train_epoch_end(self) -> None:
        if self.trainer.callback_metrics["loss"] <= self.schedule.goal:
            self.trainer.should_stop = True

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.Adam(self.parameters(), self.schedule.learning_rate, weight_decay=self.schedule.weight_decay)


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
    with _ONE_AT_A_TIME:
        torch.manual_seed(fitting.seed)
        module = BPModule(sizes, schedule)
        history = run_trainer(module, data, fitting, callbacks, max_epochs=epochs)
    layers = [tuple(each.detach().double().numpy() for each in (layer.weight.T, layer.bias)) for layer in module.layers]
    return Perceptron(layers, [epoch["loss"] for epoch in history], callbacks[0].history if callbacks else [])
