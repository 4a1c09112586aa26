"""A trained BP network as plain arrays, and the loss of many such networks at once, for a swarm."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from seedcube.deploy.graph import Graph, Tensor
from seedcube.spectra.preprocessing import Matrix


@dataclass(frozen=True, eq=False)
class Perceptron:
    """ReLU between the layers, and a softmax after the last."""

    layers: Sequence[tuple[Matrix, Matrix]]  # (inputs, outputs) weights, and biases
    losses: Sequence[float] = field(default_factory=list)  # an epoch
    swarm: Sequence[float] = field(default_factory=list)  # the least loss, an iteration

    def probabilities(self, values: Matrix) -> Matrix:
        for depth, (weights, bias) in enumerate(self.layers):
            values = (np.maximum(values, 0) if depth else values) @ weights + bias
        return softmax(values, axis=1)

    def to_onnx(self, graph: Graph, x: Tensor) -> Tensor:
        for depth, (weights, bias) in enumerate(self.layers):
            x = graph.affine(graph.op("Max", x, 0.0) if depth else x, weights, bias)
        return graph.op("Softmax", x)


class SwarmLoss:
    """Cross-entropy for each row of flat weights, laid out as torch does: a layer's weights, then its biases."""

    def __init__(self, sizes: Sequence[int], values: NDArray[Any], targets: NDArray[np.intp]) -> None:
        self.sizes = sizes
        self.inputs = np.ascontiguousarray(values.T, np.float32)
        self.truth = (np.arange(sizes[-1])[:, None] == targets).astype(np.float32).ravel()

    @property
    def fan_ins(self) -> NDArray[np.intp]:
        """For each weight, the number of inputs of its layer."""
        return np.concatenate([np.full((inputs + 1) * outputs, inputs) for inputs, outputs in pairwise(self.sizes)])

    def __call__(self, positions: Matrix) -> NDArray[np.float32]:
        # Seeds lie along the last axis, so that every sum and maximum over classes runs on whole vectors.
        flat, count, start = positions.astype(np.float32), len(positions), 0
        x = self.inputs
        for inputs, outputs in pairwise(self.sizes):
            middle, end = start + inputs * outputs, start + (inputs + 1) * outputs
            weights = flat[:, start:middle].reshape(count, outputs, inputs)
            if start:
                x = weights @ np.maximum(x, 0, out=x)
            else:
                x = (weights.reshape(-1, inputs) @ x).reshape(count, outputs, -1)
            x += flat[:, middle:end, None]
            start = end
        x -= x.max(axis=1, keepdims=True)
        own = x.reshape(count, -1) @ self.truth
        totals = np.exp(np.maximum(x, -60, out=x), out=x).sum(axis=1)  # below -87, float32 is denormal and slow
        return (np.log(totals).sum(axis=1) - own) / x.shape[2]
