"""What every classical model is: features, a scaling, and a classifier of the scaled features."""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, dataclass_transform

import numpy as np
from numpy.typing import NDArray

from seedcube.deploy.graph import Graph, Tensor
from seedcube.evaluation.splits import sample_rows
from seedcube.models.base import Fitting, Model, Outputs, Prediction
from seedcube.models.classical.pipeline import block_names, fit_features, make_features
from seedcube.models.classical.scaling import SCALES, Affine, Scaling, choose_scaling, tuning_folds
from seedcube.models.classical.sharing import shared
from seedcube.models.classical.steps import Names, Settings, complete, selector_names, transform, transform_names
from seedcube.models.classical.tuning import TUNING_SEEDS, Examples, Fold
from seedcube.reports.page import Section
from seedcube.seeds.seedset import SeedSet
from seedcube.spectra import checks
from seedcube.spectra.preprocessing import Matrix

SHOWN_SEEDS = 2000


@dataclass_transform(kw_only_default=True, eq_default=False)
def settings(model: type[Any]) -> Any:
    """Gives a model a constructor that only stores its fields, its parents' included."""
    return dataclass(kw_only=True, eq=False, repr=False)(model)


@dataclass(frozen=True, eq=False)
class Lesson:
    """What a classifier learns from."""

    examples: Examples  # scaled
    unscaled: Examples
    scaling: Scaling
    fitting: Fitting

    def folds(self, count: int = 5, most: int = TUNING_SEEDS) -> list[Fold]:
        """Each is scaled by its own training seeds: a whitening that had seen the rest would make any setting win."""
        return _scaled_folds(self.unscaled, self.scaling, most, count, self.fitting.seed)


class Progress(NamedTuple):
    """How a search or a training went, to be drawn."""

    caption: str
    curves: Sequence[tuple[str, str, Sequence[float]]]  # the titles of the two axes, and the values


@settings
class Classical(Model):
    """conf/pipeline.yaml explains the fields."""

    range: Sequence[float] | None = None
    preprocess: Names = None
    select: Names = None
    features: Names = "spectra"
    scale: str | None = "auto"
    drift: float = 30
    steps: Settings | None = None
    lenient: bool = False

    def check(self) -> None:
        """Refuse bad settings before any long work."""
        transform_names(self.preprocess)
        selector_names(self.select)
        block_names(self.features)
        complete(self.steps)
        checks.choice("scale", self.scale, SCALES)
        checks.number("drift", self.drift, may_be_low=True)
        if self.range is not None:
            checks.span("range", self.range)
        self._check()

    def _fit(self, seeds: SeedSet, targets: NDArray[np.intp], fitting: Fitting) -> None:
        self.check()
        self.features_, examples = fit_features(
            seeds, self.range, self.preprocess, self.select, self.features, self.steps, self.lenient, fitting.seed
        )
        self.bands_, self.inputs_ = self.features_.bands, self.features_.inputs
        self.scaling_ = choose_scaling(examples, str(self.scale).lower(), self.drift, fitting.seed)
        self.scaler_, scaled = _scale(examples, self.scaling_)
        self.width_ = examples.values.shape[1]
        self.shown_ = few_seeds(seeds)
        self.chosen_: dict[str, Any] = {}
        self._learn(Lesson(scaled, examples, self.scaling_, fitting))

    @abstractmethod
    def _check(self) -> None:
        """Refuse bad settings of the classifier."""

    @abstractmethod
    def _learn(self, lesson: Lesson) -> None:
        """Fit the classifier, and note in `chosen_` what was tuned."""

    @abstractmethod
    def _classify(self, values: Matrix) -> Matrix:
        """Probabilities from scaled features."""

    @abstractmethod
    def _write(self, graph: Graph, x: Tensor) -> Tensor:
        """What `_classify` computes, in float64."""

    def progress(self) -> Progress | None:
        return None

    def predict_proba(self, seeds: SeedSet) -> Matrix:
        return self._classify(transform(self.scaler_, make_features(self.features_, seeds)))

    def infer(self, seeds: SeedSet) -> Prediction:
        return Prediction(self.predict_proba(seeds), seeds.spectra[:, self.bands_].astype(np.float64))

    def to_onnx(self, graph: Graph, inputs: Mapping[str, Tensor]) -> Outputs:
        scaled = self.scaler_.to_onnx(graph, self.features_.to_onnx(graph, inputs))
        return Outputs(self._write(graph, scaled), graph.columns(inputs["spectra"], self.bands_))

    def describe(self) -> dict[str, Any]:
        found = {"features": self.width_, "scale": self.scaling_.kind, **self.chosen_}
        if self.features_.selectors:
            found["wavelengths"] = self.wavelengths_[self.bands_[self.features_.chosen]].tolist()
        return found

    def choices(self) -> list[Section]:
        from seedcube.models.classical.figures import feature_blocks  # Matplotlib
        from seedcube.reports.spectra import curves

        blocks = feature_blocks(self.features_, self.shown_)
        if progress := self.progress():
            blocks.append(curves(*progress))
        return [Section("How the model was fitted", blocks)] if blocks else []


def in_batches(function: Callable[[Matrix], NDArray[Any]], values: Matrix, size: int = 1000) -> NDArray[Any]:
    """For a function whose working memory is a multiple of its rows."""
    return np.concatenate([function(values[start : start + size]) for start in range(0, max(len(values), 1), size)])


@shared
def few_seeds(seeds: SeedSet) -> SeedSet:
    """Enough to draw."""
    return seeds if len(seeds) <= SHOWN_SEEDS else seeds[sample_rows(seeds.labels, SHOWN_SEEDS)]


@shared
def _scale(examples: Examples, scaling: Scaling) -> tuple[Affine, Examples]:
    scaler = scaling.fit(examples)
    return scaler, examples if scaling.kind == "none" else examples.with_values(scaler(examples.values))


@shared
def _scaled_folds(examples: Examples, scaling: Scaling, most: int, count: int, seed: int) -> list[Fold]:
    return [scaling.fold(fold) for fold in tuning_folds(examples, most, count, seed)]
