"""The one model interface: fit a seed set, give class probabilities, write yourself into an ONNX graph."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator

from seedcube.deploy.graph import Graph, Tensor
from seedcube.features.inputs import Recipe
from seedcube.reports.page import Section
from seedcube.seeds.seedset import SeedSet


@dataclass(frozen=True)
class Fitting:
    """The circumstances of one fit, as opposed to the model's own settings."""

    seed: int = 0
    trainer: Mapping[str, Any] = field(default_factory=dict)  # the user's arguments to Lightning's Trainer
    logger: str = "csv"  # csv, tensorboard or none
    folder: Path | None = None  # for logs and checkpoints; a fit continues from what it finds there


class Prediction(NamedTuple):
    probabilities: NDArray[np.float64]  # (seeds, classes)
    embedding: NDArray[np.float64]  # (seeds, features): the space in which unknown seeds are told from known ones


class Outputs(NamedTuple):
    """The tensors that equal a Prediction."""

    probabilities: Tensor
    embedding: Tensor


class Model(BaseEstimator, ABC):
    """Constructors only store their arguments, so `sklearn.base.clone` gives a fresh model for each fold.

    Everything learned is learned in `fit`, from the seeds given to it. Their `groups` say what the outer split keeps
    together; a model that holds seeds out for itself must keep the same together (`evaluation.splits.inner_folds`).
    """

    classes_: NDArray[np.str_]  # sorted
    bands_: NDArray[np.intp]  # the usable bands of the training seeds
    inputs_: dict[str, Recipe]  # what `features.inputs.make_inputs` must make for the model file
    wavelengths_: NDArray[np.float64]  # the grid on which those inputs are made

    @property
    def quick(self) -> bool:
        """Whether a fit takes seconds, so that it is worth repeating on all seeds after the evaluation."""
        return True

    def fit(self, seeds: SeedSet, fitting: Fitting | None = None) -> Self:
        self.classes_, targets = np.unique(seeds.labels, return_inverse=True)
        self.bands_ = np.flatnonzero(seeds.usable)
        self.inputs_ = {"spectra": {}}
        self.wavelengths_ = seeds.wavelengths
        self._fit(seeds, targets, fitting or Fitting())
        return self

    @abstractmethod
    def _fit(self, seeds: SeedSet, targets: NDArray[np.intp], fitting: Fitting) -> None:
        """Learn `targets`, which are positions in `classes_`. Replace `inputs_` to take more than spectra."""

    @abstractmethod
    def infer(self, seeds: SeedSet) -> Prediction:
        """Judge seeds on the training grid. A spectral model's embedding is the usable bands, as measured."""

    @abstractmethod
    def to_onnx(self, graph: Graph, inputs: Mapping[str, Tensor]) -> Outputs:
        """Write what `infer` computes, from the float32 tensors named in `inputs_`."""

    def predict_proba(self, seeds: SeedSet) -> NDArray[np.float64]:
        return self.infer(seeds).probabilities

    def predict(self, seeds: SeedSet) -> NDArray[np.str_]:
        return self.classes_[self.predict_proba(seeds).argmax(axis=1)]

    def describe(self) -> dict[str, Any]:
        """What the fit chose, as plain values for metrics.json."""
        return {}

    def choices(self) -> list[Section]:
        """What the fit chose, for the report. It is asked of the model that is exported."""
        return []

    def sections(self, held_out: SeedSet) -> list[Section]:
        """The model's own part of the report; `held_out` are labelled seeds that it was not fitted on."""
        return []

    def save(self, run: Path) -> None:
        """Store whatever `explain` needs beyond the model file; never a pickle. It is asked of the evaluated model."""
