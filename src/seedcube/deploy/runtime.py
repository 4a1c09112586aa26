"""Run a model file on ONNX Runtime. Nothing here needs torch or scikit-learn."""

import base64
import os
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple, NoReturn

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from seedcube.deploy.metadata import KEY, RESTORE, Metadata, is_intact, typical_level
from seedcube.errors import SeedcubeError
from seedcube.features.inputs import make_inputs
from seedcube.progress import track
from seedcube.seeds.resampling import resample
from seedcube.seeds.seedset import SeedSet

OUTPUTS = ["probabilities", "novelty"]
MAX_BYTES = 2**31  # protobuf's own limit
BATCH_VALUES = 40_000  # input values in one call: few enough to stay in a core's cache
CROPS_AT_ONCE = 256
OTHER_SCALE = 20


class Scores(NamedTuple):
    probabilities: NDArray[np.float32]  # (seeds, classes)
    novelty: NDArray[np.float32]  # (seeds,)


class ModelFile:
    """A loaded and checked model file. It may be called from several threads."""

    def __init__(self, source: Path | str | bytes, name: str | None = None) -> None:
        self.name = name or ("The model" if isinstance(source, bytes) else str(source))
        content = source if isinstance(source, bytes) else _read(Path(source))
        if not is_intact(content):
            _refuse(content, self.name, f"is damaged, or was changed after Seedcube checked it. {RESTORE}")
        try:
            self.session = _open(content)
        except Exception as error:  # ONNX Runtime's errors share no other base
            _refuse(content, self.name, f"cannot be run by this onnxruntime. Upgrade onnxruntime. It says: {error}")
        self.metadata = Metadata.from_json(self.session.get_modelmeta().custom_metadata_map.get(KEY), self.name)
        self.screen = _open(base64.b64decode(self.metadata.screen)) if self.metadata.screen else None
        shapes = {each.name: each.shape for each in self.session.get_inputs()}
        self.classes = np.array(self.metadata.classes)
        self.wavelengths = np.array(self.metadata.wavelengths, np.float64)
        self.usable = np.array(self.metadata.usable, bool)
        self.shapes = {name: tuple(shape[1:]) for name, shape in shapes.items()}
        self.is_fixed = any(shape[0] == 1 for shape in shapes.values())
        values = sum(int(np.prod(shape)) for shape in self.shapes.values())
        self.batch = 1 if self.is_fixed else int(np.clip(BATCH_VALUES // values, 1, 512))

    def conform(self, seeds: SeedSet, name: str = "The data") -> SeedSet:
        """The seeds on the model's wavelengths. Refuses a range that is too short, and values on another scale."""
        bands = None if np.array_equal(seeds.wavelengths, self.wavelengths) else self.metadata.measured_bands
        try:
            seeds = resample(seeds, self.wavelengths, self.metadata.unit, self.usable, bands)
        except SeedcubeError as error:
            raise SeedcubeError(f"{name} does not fit {self.name}. {error}") from error
        trained, level = self.metadata.level, typical_level(seeds, self.usable) if len(seeds) else self.metadata.level
        beyond_reflectance = trained <= 1 and level > max(3, 5 * trained)
        if beyond_reflectance or not trained / OTHER_SCALE <= level <= trained * OTHER_SCALE:
            kind = "percentages or raw counts, not reflectance" if level > trained and trained < 3 else "another scale"
            raise SeedcubeError(
                f"{name} has values near {level:.3g}, and {self.name} was trained on values near {trained:.3g}. "
                f"This looks like {kind}. Convert it to the training data's scale."
            )
        return seeds

    def score(self, seeds: SeedSet) -> Scores:
        """Judge seeds that are on the model's wavelengths, as `conform` gives them."""
        scores = self.score_unscreened(seeds)
        name = self.screen.get_inputs()[0].name if self.screen else ""
        if self.screen and len(seeds) and (name == "spectra" or seeds.has_shape):
            (screened,) = self.screen.run(None, make_inputs(seeds, {name: {}}))
            np.maximum(scores.novelty, screened * np.float32(self.metadata.unknown_threshold), out=scores.novelty)
        return scores

    def score_unscreened(self, seeds: SeedSet) -> Scores:
        """What the graph alone gives, as on a phone."""
        recipes = self.metadata.inputs
        if "image" not in recipes or len(seeds) <= CROPS_AT_ONCE:
            return self.run(make_inputs(seeds, recipes))
        starts = track(range(0, len(seeds), CROPS_AT_ONCE), "Classifying")
        parts = [self.run(make_inputs(seeds[start : start + CROPS_AT_ONCE], recipes)) for start in starts]
        return Scores(*map(np.concatenate, zip(*parts, strict=True)))

    def run(self, inputs: Mapping[str, NDArray[np.float32]], batch: int | None = None) -> Scores:
        """Run the graph on its named inputs, each with the seeds along its first axis."""
        count = len(next(iter(inputs.values()), ()))
        given = {name: np.shape(values) for name, values in inputs.items()}
        if given != {name: (count, *shape) for name, shape in self.shapes.items()}:
            needed = ", ".join(f"{name} {('seeds', *shape)}".replace("'", "") for name, shape in self.shapes.items())
            raise SeedcubeError(f"{self.name} takes {needed}, and was given {given}.")
        scores = Scores(np.empty((count, len(self.classes)), np.float32), np.empty(count, np.float32))
        step = batch or self.batch

        def run_batch(start: int) -> None:
            rows = slice(start, start + step)
            feed = {name: np.ascontiguousarray(values[rows], np.float32) for name, values in inputs.items()}
            scores.probabilities[rows], scores.novelty[rows] = self.session.run(OUTPUTS, feed)

        starts = range(0, count, step)
        if len(starts) == 1:
            run_batch(0)
        else:
            with ThreadPoolExecutor(_cores()) as threads:
                list(threads.map(run_batch, starts))
        return scores

    def unknown(self, scores: Scores) -> NDArray[np.bool_]:
        """Which seeds are unlike every known class. A seed that breaks the model's arithmetic is one of them."""
        return ~(scores.novelty <= self.metadata.unknown_threshold) | ~np.isfinite(scores.probabilities).all(axis=1)


def _open(content: bytes) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    # Batches run side by side instead, which also spreads the many float64 operators that use one thread.
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"], enable_fallback=False)


def _refuse(content: bytes, name: str, otherwise: str) -> NoReturn:
    """Name what the file is instead: not ONNX, another program's, or a newer Seedcube's."""
    import onnx
    from google.protobuf.message import DecodeError

    try:
        proto = onnx.load_from_string(content)
    except DecodeError:
        proto = onnx.ModelProto()
    if not proto.HasField("graph"):
        raise SeedcubeError(f"{name} is damaged, or is not an ONNX model. {RESTORE}")
    Metadata.from_json({each.key: each.value for each in proto.metadata_props}.get(KEY), name)
    raise SeedcubeError(f"{name} {otherwise}")


def _cores() -> int:
    return min(len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1, 16)


def _read(path: Path) -> bytes:
    if not path.is_file():
        raise SeedcubeError(f"There is no model at {path}. Give a run's folder, or its model.onnx.")
    if path.stat().st_size >= MAX_BYTES:
        raise SeedcubeError(f"{path} is over 2 GB, which no model file is. Give a run's model.onnx.")
    return path.read_bytes()
