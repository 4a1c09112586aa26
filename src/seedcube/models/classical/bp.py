"""BP networks: plain, started by a particle swarm, and averaged with a random forest."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from seedcube.deploy.graph import Graph, Tensor
from seedcube.errors import SeedcubeError
from seedcube.models.base import Fitting
from seedcube.models.classical.base import Classical, Lesson, Progress, settings
from seedcube.models.classical.perceptron import Perceptron
from seedcube.models.classical.trees import Grove, grow_forest
from seedcube.models.classical.tuning import Examples
from seedcube.spectra import checks
from seedcube.spectra.preprocessing import Matrix


@settings
class BP(Classical):
    """A small dense network, trained by Adam under Lightning until its loss reaches `goal` or `epochs` have passed.

    `swarm` is a callback that chooses its first weights: a `seedcube.callbacks.swarm.SwarmStart`.
    """

    hidden: int | Sequence[int] = (64,)
    learning_rate: float = 0.01
    weight_decay: float = 0.003
    epochs: int = 100
    goal: float = 1e-5
    batch_size: int = 1024
    swarm: Any = None

    def _check(self) -> None:
        self._layers()
        if self.swarm is not None and not hasattr(self.swarm, "history"):
            raise SeedcubeError(
                f"swarm={self.swarm} is not allowed. Use model=pso_bp, and keys such as swarm.particles."
            )
        checks.number("learning_rate", self.learning_rate, 0, 10)
        checks.number("weight_decay", self.weight_decay, 0, 10, may_be_low=True)
        checks.whole("epochs", self.epochs)
        checks.number("goal", self.goal, may_be_low=True)
        checks.whole("batch_size", self.batch_size, 2)

    def _layers(self) -> list[int]:
        widths = self.hidden if isinstance(self.hidden, list | tuple) else [self.hidden]
        return [checks.whole("hidden", width, 1, 4096) for width in widths]

    def _train(self, examples: Examples, fitting: Fitting, part: str = "") -> Perceptron:
        from seedcube.models.classical.bp_training import Schedule, train_perceptron  # torch and Lightning

        schedule = Schedule(self.learning_rate, self.weight_decay, self.epochs, self.goal, self.batch_size)
        return train_perceptron(examples, self._layers(), schedule, self.swarm, fitting, part)

    def _learn(self, lesson: Lesson) -> None:
        self.network_ = self._train(lesson.examples, lesson.fitting)
        layers = [len(self.network_.layers[0][0]), *self._layers()]
        self.chosen_.update(layers="-".join(map(str, [*layers, len(self.classes_)])), epochs=len(self.network_.losses))

    def _classify(self, values: Matrix) -> Matrix:
        return self.network_.probabilities(values)

    def _write(self, graph: Graph, x: Tensor) -> Tensor:
        return self.network_.to_onnx(graph, x)

    def progress(self) -> Progress:
        training = ("Epoch", "Training loss", self.network_.losses)
        if not self.network_.swarm:
            return Progress("The BP network's cross-entropy.", [training])
        swarm = ("Swarm iteration", "Least loss", self.network_.swarm)
        return Progress("Cross-entropy while the swarm chose the first weights, and in training.", [swarm, training])


@settings
class BPForest(BP):
    """The mean of a network's and a forest's probabilities, weighted by their accuracy on held-out training seeds."""

    n_estimators: int = 50
    min_samples_leaf: int = 6

    def _check(self) -> None:
        super()._check()
        checks.whole("n_estimators", self.n_estimators, 1, 5000)
        checks.whole("min_samples_leaf", self.min_samples_leaf)

    def _grow(self, examples: Examples, seed: int) -> Grove:
        return grow_forest(examples, self.n_estimators, self.min_samples_leaf, "gini", seed)

    def _learn(self, lesson: Lesson) -> None:
        train, test = lesson.folds(4)[0]
        members = self._train(train, lesson.fitting, "weighting"), self._grow(train, lesson.fitting.seed)
        hits = np.array([(each.probabilities(test.values).argmax(axis=1) == test.targets).sum() for each in members])
        self.share_ = float(hits[0] / hits.sum()) if hits.any() else 0.5
        self.grove_ = self._grow(lesson.examples, lesson.fitting.seed)
        super()._learn(lesson)
        self.chosen_["network_weight"] = self.share_

    def _classify(self, values: Matrix) -> Matrix:
        return self.share_ * super()._classify(values) + (1 - self.share_) * self.grove_.probabilities(values)

    def _write(self, graph: Graph, x: Tensor) -> Tensor:
        network = graph.op("Mul", super()._write(graph, x), self.share_)
        return graph.op("Add", network, graph.op("Mul", self.grove_.to_onnx(graph, x), 1 - self.share_))
