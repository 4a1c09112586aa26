"""The steps that users name, such as `preprocess=[sg,snv]` and `select=[cars,spa]`, made and fitted."""

import inspect
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from seedcube import spectra
from seedcube.errors import SeedcubeError, suggest
from seedcube.models.classical.scaling import Affine
from seedcube.models.classical.sharing import shared
from seedcube.models.classical.tuning import Examples
from seedcube.spectra import checks
from seedcube.spectra.preprocessing import Matrix, RowTransform
from seedcube.spectra.selection import BandSelector, principal_axes

Settings = Mapping[str, Mapping[str, Any]]
Names = str | Sequence[str] | None
SELECTION_SEEDS = 5000

TRANSFORMS: dict[str, tuple[type[RowTransform], dict[str, Any]]] = {
    "sg": (spectra.SavitzkyGolay, {}),
    "d1": (spectra.SavitzkyGolay, {"deriv": 1}),
    "d2": (spectra.SavitzkyGolay, {"deriv": 2}),
    "snv": (spectra.SNV, {}),
    "msc": (spectra.MSC, {}),
    "minmax": (spectra.MinMax, {}),
    "absorbance": (spectra.Absorbance, {}),
}
SELECTORS: dict[str, type[BandSelector]] = {
    "spa": spectra.SPA,
    "cars": spectra.CARS,
    "peaks": spectra.LoadingPeaks,
    "even": spectra.EvenBands,
    "random": spectra.RandomBands,
}
_OTHER_DEFAULTS: Settings = {
    "pca": {"n_components": 20},
    "glcm": {"wavelengths": None, "max_bands": 30, "levels": 8, "properties": None, "summaries": ["mean"]},
    "lbp": {"wavelengths": None, "variance": 0.98},
}
_ESTIMATORS: dict[str, type] = {"sg": spectra.SavitzkyGolay, "absorbance": spectra.Absorbance, **SELECTORS}
DEFAULTS: Settings = {
    **{
        name: {
            key: parameter.default
            for key, parameter in inspect.signature(kind).parameters.items()
            if key not in ("deriv", "random_state")
        }
        for name, kind in _ESTIMATORS.items()
    },
    **_OTHER_DEFAULTS,
}


def complete(settings: Settings | None) -> Settings:
    """The user's settings of steps over the defaults."""
    settings = settings or {}
    if not isinstance(settings, Mapping) or not all(isinstance(keys, Mapping) for keys in settings.values()):
        raise SeedcubeError("steps is a set of keys. Give one as in steps.spa.max_bands=20.")
    for name, keys in settings.items():
        if name not in DEFAULTS:
            raise SeedcubeError(f"steps.{name} is unknown. {suggest(name, DEFAULTS)}")
        for key in keys.keys() - DEFAULTS[name].keys():
            raise SeedcubeError(f"steps.{name}.{key} is unknown. {suggest(key, DEFAULTS[name])}")
    return {name: {**defaults, **settings.get(name, {})} for name, defaults in DEFAULTS.items()}


def words(value: Any) -> list[str]:
    """One name, a list of names or nothing, as a list."""
    listed = value if isinstance(value, list | tuple) else [value]
    return [word for word in (str(item).lower() for item in listed) if word not in ("none", "raw", "full")]


def transform_names(value: Names) -> list[str]:
    return [checks.choice("preprocess", name, TRANSFORMS) for word in words(value) for name in word.split("+")]


def selector_names(value: Names) -> list[list[str]]:
    """Stages in order; the bands of one stage's selectors, written `spa+cars`, are united."""
    stages = [[checks.choice("select", name, [*SELECTORS, "pca"]) for name in word.split("+")] for word in words(value)]
    if any("pca" in stage for stage in stages[:-1]) or any("pca" in stage[1:] + stage[:-1] for stage in stages):
        raise SeedcubeError(f"select={value}: pca gives scores, not bands, so it can only stand alone and last.")
    return stages


@shared
def fit_transform(name: str, settings: Settings, examples: Examples) -> tuple[RowTransform, Examples]:
    kind, fixed = TRANSFORMS[name]
    own = settings["sg"] if kind is spectra.SavitzkyGolay else settings.get(name, {})
    step = kind(**own, **fixed).fit(examples.values)
    return step, examples.with_values(transform(step, examples.values))


@shared
def transform(step: RowTransform | Affine, values: Matrix) -> Matrix:
    return step(values) if isinstance(step, Affine) else step.transform(values)


@shared
def columns(values: NDArray[np.floating], index: NDArray[np.intp]) -> Matrix:
    return np.asarray(values.take(index, axis=1), dtype=np.float64)


@dataclass(frozen=True, eq=False)
class Selected:
    """A fitted selector, and the columns that it was offered."""

    name: str
    selector: BandSelector
    offered: NDArray[np.intp]

    @property
    def chosen(self) -> NDArray[np.intp]:
        return self.offered[self.selector.bands_]


@shared
def fit_selector(
    name: str, own: Mapping[str, Any], examples: Examples, offered: NDArray[np.intp], seed: int
) -> Selected:
    sample = examples.sample(SELECTION_SEEDS, seed)
    selector = SELECTORS[name](**own)
    if "random_state" in selector.get_params():
        selector.set_params(random_state=seed)
    if "folds" in own:
        selector.set_params(folds=sample.splits(checks.whole(f"steps.{name}.folds", own["folds"], 2), seed))
    return Selected(name, selector.fit(sample.values[:, offered], sample.targets), offered)


@shared
def fit_pca(values: Matrix, n_components: float) -> Affine:
    """`n_components` is a count, or below 1 the share of the variance to keep."""
    axes, shares = principal_axes(values, values.shape[1])
    if checks.number("n_components", n_components) < 1:
        count = int(np.searchsorted(shares.cumsum(), n_components)) + 1
    else:
        count = min(checks.whole("n_components", n_components), max(int((shares > 1e-14).sum()), 1))
    return Affine(values.mean(axis=0), axes[:count].T)
