"""From seeds to a feature matrix: range, preprocessing and selection of the spectra, fused with texture and shape."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from seedcube.deploy.graph import Graph, Tensor
from seedcube.errors import SeedcubeError
from seedcube.features.inputs import Recipe, make_inputs
from seedcube.models.classical import steps, texture_recipes
from seedcube.models.classical.converters import write_transform
from seedcube.models.classical.scaling import Affine
from seedcube.models.classical.sharing import shared
from seedcube.models.classical.steps import Names, Selected, Settings, columns, transform
from seedcube.models.classical.tuning import Examples
from seedcube.seeds.seedset import SeedSet
from seedcube.spectra import WavelengthRange, checks
from seedcube.spectra.preprocessing import Matrix, RowTransform

TEXTURES = ("glcm", "glcm_pc1", "lbp")
BLOCKS = ("spectra", *TEXTURES, "shape")


def block_names(value: Names) -> list[str]:
    """In a fixed order. `texture` is another name for `glcm`."""
    names = [name for word in steps.words(value) for name in word.split("+")] or ["spectra"]
    known = {checks.choice("features", "glcm" if name == "texture" else name, BLOCKS) for name in names}
    return [name for name in BLOCKS if name in known]


def lacking(seeds: SeedSet, blocks: Sequence[str]) -> str | None:
    """What these blocks need and the seeds lack."""
    if seeds.pixels is None and set(blocks) & set(TEXTURES):
        return "pixels"
    return "outlines" if "shape" in blocks and not seeds.has_shape else None


@dataclass(eq=False)
class Features:
    """The fitted steps. `chosen` and each selector's columns are positions in `bands`."""

    blocks: list[str]
    bands: NDArray[np.intp]
    chosen: NDArray[np.intp]
    transforms: list[RowTransform] = field(default_factory=list)
    selectors: list[Selected] = field(default_factory=list)
    textures: dict[str, Recipe] = field(default_factory=dict)
    widths: dict[str, int] = field(default_factory=dict)  # of each block, before any PCA
    projections: dict[str, Affine] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    @property
    def inputs(self) -> dict[str, Recipe]:
        texture = {"texture": {"parts": list(self.textures.values())}} if self.textures else {}
        return {"spectra": {}, **texture, **({"shape": {}} if "shape" in self.blocks else {})}

    def preprocessed(self, seeds: SeedSet) -> Matrix:
        values = columns(seeds.spectra, self.bands)
        for step in self.transforms:
            values = transform(step, values)
        return values

    def block(self, name: str, seeds: SeedSet) -> Matrix:
        if name == "spectra":
            values = self.preprocessed(seeds)
            return columns(values, self.chosen) if self.selectors else values
        if name == "shape":
            return _input(seeds, "shape", {})
        return _input(seeds, "texture", {"parts": [self.textures[name]]})

    def join(self, blocks: Mapping[str, Matrix]) -> Matrix:
        parts = [transform(self.projections[name], x) if name in self.projections else x for name, x in blocks.items()]
        return parts[0] if len(parts) == 1 else np.hstack(parts)

    def to_onnx(self, graph: Graph, inputs: Mapping[str, Tensor]) -> Tensor:
        parts, offset = [], 0
        for name in self.blocks:
            if name == "spectra":
                x = graph.columns(inputs["spectra"], self.bands)
                for step in self.transforms:
                    x = write_transform(graph, step, x)
                x = graph.columns(x, self.chosen) if self.selectors else x
            elif name == "shape":
                x = graph.cast(inputs["shape"], np.float64)
            else:
                x = graph.columns(inputs["texture"], offset + np.arange(self.widths[name]))
                offset += self.widths[name]
            parts.append(self.projections[name].to_onnx(graph, x) if name in self.projections else x)
        return parts[0] if len(parts) == 1 else graph.op("Concat", *parts, axis=1)


@shared
def make_features(features: Features, seeds: SeedSet) -> Matrix:
    return features.join({name: features.block(name, seeds) for name in features.blocks})


@shared
def fit_features(
    seeds: SeedSet,
    span: Sequence[float] | None,
    preprocess: Names,
    select: Names,
    blocks: Names,
    settings: Settings | None,
    lenient: bool,
    seed: int,
) -> tuple[Features, Examples]:
    """Fit every step on these seeds, and give their features. `lenient` excuses wavelengths that the data lacks."""
    settings, stages, names = steps.complete(settings), steps.selector_names(select), block_names(blocks)
    if missing := lacking(seeds, names):
        raise SeedcubeError(
            f"features={'+'.join(names)} needs the seeds' {missing}, and this data has spectra only. "
            "Give scans, with pixels=true, or use features=spectra."
        )
    notes: list[str] = []
    bands = _bands(seeds, span, lenient, notes)
    features = Features(names, bands, np.arange(len(bands)), notes=notes)
    examples = _examples(seeds, bands)
    for name in steps.transform_names(preprocess):
        step, examples = steps.fit_transform(name, settings, examples)
        features.transforms.append(step)
    for stage in stages:
        if stage != ["pca"]:
            found = [steps.fit_selector(name, settings[name], examples, features.chosen, seed) for name in stage]
            features.selectors += found
            features.chosen = np.unique(np.concatenate([each.chosen for each in found]))
    chosen = bands[features.chosen] if features.selectors else None
    for name in names:
        if name in TEXTURES:
            features.textures[name] = texture_recipes.recipe(name, seeds, bands, chosen, settings, lenient, notes)

    made = {name: features.block(name, seeds) for name in names if name != "spectra"}
    if "spectra" in names:
        made = {"spectra": columns(examples.values, features.chosen) if features.selectors else examples.values, **made}
        if ["pca"] in stages:
            features.projections["spectra"] = steps.fit_pca(made["spectra"], settings["pca"]["n_components"])
    if "lbp" in names:
        share = checks.number("steps.lbp.variance", settings["lbp"]["variance"], 0, 1)
        features.projections["lbp"] = steps.fit_pca(made["lbp"], min(share, 1 - 1e-9))
    features.widths = {name: values.shape[1] for name, values in made.items()}
    return features, examples.with_values(features.join(made))


def _bands(seeds: SeedSet, span: Sequence[float] | None, lenient: bool, notes: list[str]) -> NDArray[np.intp]:
    usable = np.flatnonzero(seeds.usable)
    if span is None:
        return usable
    low, high = checks.span("range", span)
    grid = seeds.wavelengths[usable]
    overlap = min(high, grid[-1]) - max(low, grid[0])
    if lenient and (seeds.unit != "nm" or overlap < 0.9 * (high - low)):
        notes.append(f"The data does not cover the study's {low:g}-{high:g} nm, so all of its bands are used.")
        return usable
    return usable[WavelengthRange(low, high, grid).fit(grid[None]).bands_]


@shared
def _examples(seeds: SeedSet, bands: NDArray[np.intp]) -> Examples:
    classes, targets = np.unique(seeds.labels, return_inverse=True)
    return Examples(columns(seeds.spectra, bands), targets, seeds.groups, len(classes))


@shared
def _input(seeds: SeedSet, name: str, recipe: Mapping[str, Any]) -> Matrix:
    return make_inputs(seeds, {name: dict(recipe)})[name].astype(np.float64)
