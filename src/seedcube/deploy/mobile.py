"""A model file for phones, in the first form that keeps the model's held-out accuracy."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import onnx
from numpy.typing import NDArray

from seedcube.deploy.metadata import Metadata
from seedcube.deploy.mobile_graph import check_for_phones, fix_shapes, has_float64, pool_reductions, to_float32
from seedcube.deploy.novelty import unknown_threshold
from seedcube.deploy.quantising import CALIBRATION_SEEDS, quantise_convolutions, round_weights, weight_names
from seedcube.deploy.runtime import ModelFile, Scores
from seedcube.deploy.writer import CHECKED_SEEDS, differences, seal
from seedcube.errors import SeedcubeError
from seedcube.features.inputs import Inputs, make_inputs
from seedcube.seeds.seedset import SeedSet

MOST_LOSS = 0.01  # of held-out accuracy
MOST_CONFIDENCE_SHIFT = 0.05  # on average; rounding can ruin the probabilities and leave their order
MOST_SHIFT_A_WEIGHT = 0.005
MOST_TRIED_WEIGHTS = 30
MOST_NOVELTY_RISE = 1.5  # past this, rounding noise would drown what makes a seed unknown
MOST_HELD_OUT = 5000


@dataclass(frozen=True)
class Measures:
    bytes: int
    milliseconds: float  # for one seed, on one core of this computer
    accuracy: float
    unknown: float  # the share of held-out seeds


@dataclass(frozen=True)
class MobileModel:
    content: bytes
    form: str
    inputs: dict[str, tuple[int, ...]]  # their shapes
    float64: bool  # such arithmetic stays on a phone's CPU
    checker: dict[str, str]
    held_out: int
    before: Measures
    after: Measures


class _Source(NamedTuple):
    file: ModelFile
    graph: onnx.ModelProto  # of fixed shapes, and equal to the file
    weights: set[str]
    inputs: Inputs  # of some training seeds


def make_mobile(shipped: bytes, evaluated: bytes, training: SeedSet, held_out: SeedSet, precision: str) -> MobileModel:
    """Convert `shipped`. Accuracy is measured on `evaluated`, its twin that never saw `held_out`, converted alike."""
    final = _prepare(shipped, training)
    twin = final if evaluated == shipped else _prepare(evaluated, training)
    held_out = held_out[:: len(held_out) // MOST_HELD_OUT + 1]
    labels, failures = held_out.labels, []
    sources = [twin] if twin is final else [twin, final]
    seeds = [source.file.conform(held_out) for source in sources]
    before = [source.file.score_unscreened(each) for source, each in zip(sources, seeds, strict=True)]
    for form, convert in _forms(final, precision):
        graphs = [convert(source) for source in sources]
        files = [_load(graph, source.file.metadata) for graph, source in zip(graphs, sources, strict=True)]
        after = [file.score_unscreened(each) for file, each in zip(files, seeds, strict=True)]
        was, now = (np.array([_accuracy(twin.file, each, labels) for each in scores]) for scores in (before, after))
        rise = unknown_threshold(after[0].novelty) / unknown_threshold(before[0].novelty)
        if (was - now).max() > MOST_LOSS + 1e-9:
            worst = np.argmax(was - now)
            failures.append(f"with {form}, accuracy falls from {was[worst]:.1%} to {now[worst]:.1%}")
        elif not (shift := np.max(list(map(_shift, before, after, strict=True)))) <= MOST_CONFIDENCE_SHIFT:
            failures.append(f"with {form}, confidences move by {shift:.0%}")
        elif not rise <= MOST_NOVELTY_RISE:
            failures.append(f"with {form}, unknown seeds could no longer be told from known ones")
        else:
            changed = _confusion(twin.file, after[0], labels) - _confusion(twin.file, before[0], labels)
            metadata = replace(
                final.file.metadata,
                precision=precision,
                unknown_threshold=final.file.metadata.unknown_threshold * rise,
                confusion=np.maximum(final.file.metadata.confusion + changed, 0).tolist(),
            )
            content = seal(graphs[-1], metadata)
            flagged = float(twin.file.unknown(after[0]._replace(novelty=after[0].novelty / rise)).mean())
            return MobileModel(
                content,
                form,
                {name: (1, *shape) for name, shape in final.file.shapes.items()},
                has_float64(graphs[-1]),
                check_for_phones(content),
                len(labels),
                Measures(len(shipped), _latency(final.file, final.inputs), was[0], twin.file.unknown(before[0]).mean()),
                Measures(len(content), _latency(ModelFile(content), final.inputs), now[0], flagged),
            )
    advice = "Try precision=float16." if precision == "int8" else "Leave out precision=."
    raise SeedcubeError(
        f"precision={precision} loses too much on the {len(labels):,} held-out seeds: {'; '.join(failures)}. "
        f"A form may lose one point of accuracy at most, so nothing was written. {advice}"
    )


def _prepare(content: bytes, training: SeedSet) -> _Source:
    """The graph that suits accelerators best among those that give the file's own outputs."""
    file = ModelFile(content)
    count = CALIBRATION_SEEDS if "image" in file.shapes else 4 * CHECKED_SEEDS
    inputs = make_inputs(file.conform(training[:: len(training) // count + 1]), file.metadata.inputs)
    fixed, expected = fix_shapes(onnx.load_from_string(content)), file.run(inputs)
    narrow = to_float32(fixed)
    for graph in (*([pool_reductions(narrow)] if narrow else []), pool_reductions(fixed), fixed):
        if not differences(_load(graph, file.metadata), inputs, *expected):
            return _Source(file, graph, weight_names(fixed), inputs)
    raise SeedcubeError("With fixed shapes, the model gives other results. Use the run's model.onnx as it is.")


def _forms(model: _Source, precision: str) -> Iterator[tuple[str, Callable[[_Source], onnx.ModelProto]]]:
    """The ways to reach a precision, the fastest first."""
    if precision != "full" and not model.weights:
        raise SeedcubeError(f"This model has no large weights that {precision} would shrink. Leave out precision=.")
    if precision == "int8" and any(node.op_type == "Conv" for node in model.graph.graph.node):
        yield "int8 weights and activations", lambda source: quantise_convolutions(source.graph, source.inputs)
    yield (
        "full precision" if precision == "full" else f"{precision} weights",
        lambda source: round_weights(source.graph, source.weights, precision),
    )
    if precision != "full" and len(model.weights) <= MOST_TRIED_WEIGHTS and _robust_weights(model, precision):
        yield (
            f"{precision} for the weights that bear it",
            lambda source: round_weights(source.graph, _robust_weights(source, precision), precision),
        )


def _robust_weights(source: _Source, precision: str) -> set[str]:
    """Those that can be rounded with no harm to the training seeds. A whitening, for one, magnifies every error."""
    exact = source.file.run(source.inputs)

    def harm(name: str) -> float:
        rounded = _load(round_weights(source.graph, {name}, precision), source.file.metadata)
        return _shift(exact, rounded.run(source.inputs))

    return {name for name in source.weights if harm(name) <= MOST_SHIFT_A_WEIGHT}


def _shift(before: Scores, after: Scores) -> float:
    return float(np.abs(after.probabilities - before.probabilities).max(axis=1).mean())


def _load(graph: onnx.ModelProto, metadata: Metadata) -> ModelFile:
    return ModelFile(seal(graph, metadata), "The converted model")


def _accuracy(file: ModelFile, scores: Scores, labels: NDArray[np.str_]) -> float:
    return float((file.classes[scores.probabilities.argmax(axis=1)] == labels).mean())


def _confusion(file: ModelFile, scores: Scores, labels: NDArray[np.str_]) -> NDArray[np.intp]:
    called = scores.probabilities.argmax(axis=1)
    return np.array([np.bincount(called[labels == name], minlength=len(file.classes)) for name in file.classes])


def _latency(file: ModelFile, inputs: Inputs) -> float:
    one, times = {name: values[:1] for name, values in inputs.items()}, []
    for _ in range(21):
        start = time.perf_counter()
        file.session.run(None, one)
        times.append(time.perf_counter() - start)
    return 1000 * float(np.median(times))
