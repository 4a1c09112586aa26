"""Assemble a fitted model and its novelty score into one ONNX file, and check the file against both."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import onnx
from numpy.typing import ArrayLike, NDArray

from seedcube import __version__
from seedcube.deploy.graph import Graph, Tensor
from seedcube.deploy.metadata import CHECKSUM_KEY, KEY, Metadata, typical_level, with_checksum
from seedcube.deploy.novelty import Novelty
from seedcube.deploy.runtime import ModelFile
from seedcube.deploy.screen import fit_screen
from seedcube.errors import SeedcubeError
from seedcube.features.inputs import Inputs, Recipe, make_inputs
from seedcube.files import atomic
from seedcube.seeds.resampling import resample
from seedcube.seeds.seedset import SeedSet

CHECKED_SEEDS = 64
CHECKED_CROPS = 16
PROBABILITY_TOLERANCE = 2e-3
NOVELTY_TOLERANCE = 0.02  # relative


class Exportable(Protocol):
    """What the writer needs of a fitted `models.base.Model`."""

    classes_: NDArray[np.str_]
    inputs_: dict[str, Recipe]
    wavelengths_: NDArray[np.float64]

    def infer(self, seeds: SeedSet) -> tuple[NDArray[np.float64], NDArray[np.float64]]: ...

    def to_onnx(self, graph: Graph, inputs: Mapping[str, Tensor]) -> tuple[Tensor, Tensor]: ...


def write_model(
    path: Path,
    model: Exportable,
    novelty: Novelty,
    seeds: SeedSet,
    *,
    threshold: float,
    confusion: ArrayLike,
    evaluation: Mapping[str, Any],
) -> None:
    """Write the model file, or nothing if it differs from the model on some of `seeds`, alone or in a batch."""
    count = CHECKED_CROPS if "image" in model.inputs_ else CHECKED_SEEDS
    sample = seeds[np.unique(np.linspace(0, len(seeds) - 1, count).astype(int))]
    usable = seeds.usable[np.abs(model.wavelengths_[:, None] - seeds.wavelengths).argmin(axis=1)]
    inputs = make_inputs(resample(sample, model.wavelengths_, seeds.unit, usable), model.inputs_)

    graph = Graph()
    tensors = {name: graph.input(name, values.shape[1:]) for name, values in inputs.items()}
    probabilities, embedding = model.to_onnx(graph, tensors)
    score = novelty.to_onnx(graph, embedding, probabilities)
    proto = graph.build({"probabilities": (probabilities, [len(model.classes_)]), "novelty": (score, [])})
    metadata = Metadata(
        classes=model.classes_.tolist(),
        wavelengths=model.wavelengths_.tolist(),
        unit=seeds.unit,
        usable=usable.tolist(),
        measured_bands=len(seeds.wavelengths),
        source=seeds.source,
        inputs=model.inputs_,
        extraction=seeds.recipe,
        level=typical_level(seeds, seeds.usable & np.isin(seeds.wavelengths, model.wavelengths_)),
        unknown_threshold=max(float(threshold), novelty.least_threshold),
        confusion=np.asarray(confusion, int).tolist(),
        evaluation=dict(evaluation),
        screen=fit_screen(seeds, model.inputs_),
        version=__version__,
    )
    content = seal(proto, metadata)
    expected, features = model.infer(sample)
    if how := differences(
        ModelFile(content, "The exported model"), inputs, expected, novelty.score(features, expected)
    ):
        raise SeedcubeError(
            f"The exported model differs from the trained one {how}. No file was written. "
            "Try another model or preprocessing."
        )
    with atomic(path) as scratch:
        scratch.write_bytes(content)


def seal(proto: onnx.ModelProto, metadata: Metadata) -> bytes:
    """The bytes of a model file: the graph without what no output needs, its description and its checksum."""
    prune(proto.graph)
    # Metadata is the last field of the file, so the checksum's value is its last bytes.
    onnx.helper.set_model_props(proto, {KEY: metadata.to_json(), CHECKSUM_KEY: "0" * 8})
    return with_checksum(proto.SerializeToString())


def differences(file: ModelFile, inputs: Inputs, probabilities: NDArray[Any], novelty: NDArray[Any]) -> str:
    """How the file departs from these outputs, seed by seed or for all the seeds at once; "" if it does not."""
    for batch in sorted({1, 1 if file.is_fixed else len(novelty)}):
        scores = file.run(inputs, batch)
        gap = np.abs(scores.probabilities - probabilities).max()
        drift = (np.abs(scores.novelty - novelty) / np.maximum(novelty, file.metadata.unknown_threshold / 10)).max()
        if not (gap <= PROBABILITY_TOLERANCE and drift <= NOVELTY_TOLERANCE):
            return f"at batch size {batch}, by {gap:.2g} in probability and {drift:.1%} in novelty"
    return ""


def prune(graph: onnx.GraphProto) -> None:
    """Remove the nodes and constants that no output needs."""
    needed = {output.name for output in graph.output}
    for position in reversed(range(len(graph.node))):
        if needed.isdisjoint(graph.node[position].output):
            del graph.node[position]
        else:
            needed |= _operands(graph.node[position])
    for position in reversed(range(len(graph.initializer))):
        if graph.initializer[position].name not in needed:
            del graph.initializer[position]


def _operands(node: onnx.NodeProto) -> set[str]:
    """A loop's body may use any tensor of the graph around it."""
    return set(node.input).union(*(_operands(inner) for attribute in node.attribute for inner in attribute.g.node))
