"""A particle swarm chooses a BP network's first weights."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from lightning import Callback, LightningModule, Trainer

from seedcube.errors import SeedcubeError
from seedcube.models.classical.perceptron import SwarmLoss
from seedcube.spectra import checks
from seedcube.swarm.particles import particle_swarm

MOST_SEEDS = 1000


class SwarmStart(Callback):
    """Fitness is the loss on the training seeds, and weights lie within `limit`.

    With no limit, a layer's limit is 1 / sqrt(its inputs), as for usual first weights, and `speed` shrinks with it:
    a fixed limit saturates a layer that has hundreds of inputs.
    """

    def __init__(
        self,
        particles: int = 30,
        iterations: int = 50,
        c1: float = 2.0,
        c2: float = 2.0,
        inertia: Sequence[float] = (0.8, 0.4),
        speed: float = 1.0,
        limit: float | None = None,
    ) -> None:
        if not isinstance(inertia, list | tuple) or len(inertia) != 2:
            raise SeedcubeError(f"inertia={inertia} is not allowed. Give the first and the last, as in [0.8,0.4].")
        self.options: dict[str, Any] = {
            "particles": checks.whole("particles", particles, 2, 1000),
            "iterations": checks.whole("iterations", iterations),
            "c1": checks.number("c1", c1, may_be_low=True),
            "c2": checks.number("c2", c2, may_be_low=True),
            "inertia": [checks.number("inertia", each, may_be_low=True) for each in inertia],
        }
        self.speed = checks.number("speed", speed)
        self.limit = None if limit is None else checks.number("limit", limit)
        self.history: list[float] = []

    def on_fit_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if trainer.ckpt_path is not None:
            return
        (inputs, targets), seed = trainer.datamodule.training, trainer.datamodule.seed
        rows = np.random.default_rng(seed).permutation(len(targets))[:MOST_SEEDS]
        loss = SwarmLoss(pl_module.sizes, inputs["features"][rows], targets[rows])
        limits = np.full(len(loss.fan_ins), self.limit) if self.limit else 1 / np.sqrt(loss.fan_ins)
        speeds = self.speed if self.limit else self.speed * limits / 2
        search = particle_swarm(loss, -limits, limits, speed=speeds, seed=seed, **self.options)
        self.history = search.history.tolist()
        parameters = list(pl_module.parameters())
        parts = torch.from_numpy(search.position).split([parameter.numel() for parameter in parameters])
        with torch.no_grad():
            for parameter, part in zip(parameters, parts, strict=True):
                parameter.copy_(part.view_as(parameter))

    def state_dict(self) -> dict[str, Any]:
        return {"history": self.history}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.history = state_dict["history"]
