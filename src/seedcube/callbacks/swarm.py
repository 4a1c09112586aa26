"""A particle swarm chooses a network's first weights."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from lightning import Callback, LightningModule, Trainer
from numpy.typing import ArrayLike, NDArray

from seedcube.swarm.particles import particle_swarm
from seedcube.swarm.search import Vector


class SwarmStart(Callback):
    """`loss` judges (particles, weights) flat weights, in the order of the module's `parameters()`.

    Weights lie within `limit`. With none, limits and speeds are scaled by 1 / sqrt(`fan_ins`), as usual first weights
    are: a fixed limit saturates a layer that has hundreds of inputs. `options` go to `particle_swarm`.
    """

    def __init__(
        self,
        loss: Callable[[Vector], ArrayLike],
        fan_ins: NDArray[np.intp],
        limit: float | None = None,
        speed: float = 1.0,
        **options: Any,
    ) -> None:
        self.loss, self.options = loss, options
        self.limits = 1 / np.sqrt(fan_ins) if limit is None else np.full(len(fan_ins), limit)
        self.speeds = speed * self.limits / 2 if limit is None else speed
        self.history: list[float] = []

    def on_fit_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if trainer.ckpt_path is not None:
            return
        search = particle_swarm(self.loss, -self.limits, self.limits, speed=self.speeds, **self.options)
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
