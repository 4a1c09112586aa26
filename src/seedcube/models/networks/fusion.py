"""Crop, spectrum and shape together.

Trained as one network, the branch that memorises fastest takes over, and the whole ends below its better half. So each
branch learns alone, and their evidence is weighed on training seeds that trial copies of them never saw.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression

from seedcube.deploy.graph import Graph, Tensor
from seedcube.errors import SeedcubeError
from seedcube.evaluation.splits import inner_folds
from seedcube.features.inputs import make_inputs
from seedcube.models.base import Fitting, Outputs, Prediction
from seedcube.models.networks.image import ImageNetwork
from seedcube.models.networks.spectrum import SpectrumNetwork
from seedcube.reports.page import Section, Table
from seedcube.seeds.seedset import SeedSet

Matrix = NDArray[np.float64]
BRANCHES = ("crop", "spectrum", "shape")
FOLDS = 3  # one is held out
FLOOR = 1e-3  # added to each branch's probabilities, so that none has a veto
PENALTY = 0.25  # on each squared weight, against the summed loss of the held-out seeds
LEAST_WEIGHT = 1e-3  # keeps an answer where no branch is better than chance
LEAST_MEASURE = 1e-3


@dataclass(eq=False, repr=False, kw_only=True)
class FusionNetwork(ImageNetwork):
    """An image network, with its settings, and the 1D network `spectrum`."""

    spectrum: SpectrumNetwork | None = None

    def _fit(self, seeds: SeedSet, targets: NDArray[np.intp], fitting: Fitting) -> None:
        if not isinstance(self.spectrum, SpectrumNetwork | None):
            raise SeedcubeError(
                "model.spectrum is a set of keys, those of cnn1d. Give one as model.spectrum.KEY=VALUE."
            )
        (self.spectrum or SpectrumNetwork()).check()
        train, test = inner_folds(targets, seeds.groups, FOLDS, fitting.seed)[0]
        trial = clone(self).set_params(callbacks=())
        trial.classes_, trial.bands_ = self.classes_, self.bands_
        trial._fit_branches(seeds[train], targets[train], _within(fitting, "trial"))
        evidence = trial._evidence(seeds[test])[0]
        self.weights_ = fit_weights(evidence, targets[test])
        self.alone_ = (evidence.argmax(axis=2) == targets[test]).mean(axis=1)
        self._fit_branches(seeds, targets, fitting)

    def _fit_branches(self, seeds: SeedSet, targets: NDArray[np.intp], fitting: Fitting) -> None:
        super()._fit(seeds, targets, fitting)
        self.inputs_ |= {"spectra": {}, "shape": {}}
        self.spectrum_ = clone(self.spectrum or SpectrumNetwork()).fit(seeds, _within(fitting, "spectrum"))
        measures = _measures(seeds)
        mean, spread = measures.mean(axis=0), np.maximum(measures.std(axis=0), 1e-6)
        line = LogisticRegression(class_weight="balanced", max_iter=1000).fit((measures - mean) / spread, targets)
        rows = np.column_stack([line.coef_ / spread, line.intercept_ - line.coef_ @ (mean / spread)])
        rows = np.vstack([0 * rows, rows]) if len(rows) == 1 else rows  # two classes get one row, for the second
        self.shape_ = rows[:, :-1].T, rows[:, -1]

    def _evidence(self, seeds: SeedSet) -> tuple[Matrix, Matrix]:
        """(branches, seeds, classes) log probabilities, and the embedding."""
        crop, spectrum = super().infer(seeds), self.spectrum_.infer(seeds)
        shape = softmax(_measures(seeds) @ self.shape_[0] + self.shape_[1], axis=1)
        evidence = np.log(np.stack([crop.probabilities, spectrum.probabilities, shape]) + FLOOR)
        return evidence, (spectrum if self._is_spectral() else crop).embedding

    def _is_spectral(self) -> bool:
        """Whether spectra say enough to tell unknown seeds by; a photo's three colours do not."""
        return len(self.bands_) > 3

    def infer(self, seeds: SeedSet) -> Prediction:
        evidence, embedding = self._evidence(seeds)
        return Prediction(softmax(np.tensordot(self.weights_, evidence, 1), axis=1), embedding)

    def to_onnx(self, graph: Graph, inputs: Mapping[str, Tensor]) -> Outputs:
        crop, spectrum = super().to_onnx(graph, inputs), self.spectrum_.to_onnx(graph, inputs)
        measures = graph.op("Log", graph.op("Max", graph.cast(inputs["shape"], np.float64), LEAST_MEASURE))
        shape = graph.cast(graph.op("Softmax", graph.affine(measures, *self.shape_), axis=1), np.float32)
        terms = [
            graph.op("Mul", graph.op("Log", graph.op("Add", each, np.float32(FLOOR))), np.float32(weight))
            for each, weight in zip((crop.probabilities, spectrum.probabilities, shape), self.weights_, strict=True)
        ]
        probabilities = graph.op("Softmax", graph.op("Sum", *terms), axis=1)
        return Outputs(probabilities, (spectrum if self._is_spectral() else crop).embedding)

    def describe(self) -> dict[str, Any]:
        crop, spectrum = super().describe(), self.spectrum_.describe()
        sizes = {key: round(crop[key] + spectrum[key], 4) for key in ("parameters", "gflops")}
        return crop | sizes | {"weights": dict(zip(BRANCHES, self.weights_.round(3).tolist(), strict=True))}

    def choices(self) -> list[Section]:
        rows = pd.DataFrame({"Branch": BRANCHES, "Weight": self.weights_ / self.weights_.sum(), "Alone": self.alone_})
        caption = (
            "Each branch's share of the vote, and its accuracy on the training seeds that were held back to weigh it. "
            "Attention maps show the crop branch, and wavelength importance the spectrum branch."
        )
        return [Section("Fusion", [Table(rows, caption, percent=["Weight", "Alone"])]), *super().choices()]


def fit_weights(evidence: Matrix, targets: NDArray[np.intp]) -> Matrix:
    """Positive weights of (branches, seeds, classes) log probabilities, with the least loss over even classes."""
    counts = np.bincount(targets)
    balance = len(targets) / (np.count_nonzero(counts) * counts[targets])

    def loss(weights: Matrix) -> float:
        fused = log_softmax(np.tensordot(weights, evidence, 1), axis=1)
        return float(PENALTY * weights @ weights - balance @ fused[np.arange(len(targets)), targets])

    return np.asarray(minimize(loss, np.full(len(evidence), 0.5), bounds=[(LEAST_WEIGHT, None)] * len(evidence)).x)


def _measures(seeds: SeedSet) -> Matrix:
    return np.log(np.maximum(make_inputs(seeds, {"shape": {}})["shape"].astype(np.float64), LEAST_MEASURE))


def _within(fitting: Fitting, name: str) -> Fitting:
    return replace(fitting, folder=fitting.folder and fitting.folder / name)
