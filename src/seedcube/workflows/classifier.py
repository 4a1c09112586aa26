"""A model loaded once, to be called on arrays, scans, photos, tables or seed sets."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from seedcube.deploy.runtime import ModelFile, Scores
from seedcube.errors import SeedcubeError
from seedcube.folders import UNFINISHED
from seedcube.seeds.seedset import SeedSet
from seedcube.workflows.config import Config, configure
from seedcube.workflows.runs import MODEL

PLACE_COLUMNS = ["number", "row", "column", "y", "x"]


class Classifier(ModelFile):
    """`data` is a path, a SeedSet, (seeds, bands) spectra, one spectrum, or a (lines, samples, bands) calibrated cube.

    An array is on the model's wavelengths unless `wavelengths` gives its own. Other options are those with which
    `seedcube predict` reads a path, such as `white=`.
    """

    def predict(self, data: Any, **options: Any) -> pd.DataFrame:
        """A row for each seed: seed_id, scan, predicted, confidence, unknown and novelty."""
        seeds = self.read(data, **options)
        return self.table(seeds, self.score(seeds))

    __call__ = predict

    def predict_proba(self, data: Any, **options: Any) -> NDArray[np.float32]:
        """(seeds, classes), in the order of `classes`."""
        return self.score(self.read(data, **options)).probabilities

    def read(self, data: Any, **options: Any) -> SeedSet:
        """The seeds in `data`, extracted as in training and put on the model's wavelengths."""
        if isinstance(data, str | os.PathLike):
            return self.read_config(configure("predict", data=data, **options))
        wavelengths = options.pop("wavelengths", None)
        if options:
            raise SeedcubeError(f"{next(iter(options))}= applies to files, not to data that is already in memory.")
        return self.conform(data if isinstance(data, SeedSet) else self._from_array(data, wavelengths))

    def read_config(self, config: Config) -> SeedSet:
        """As `read`, from the keys of `seedcube predict`."""
        data = config["data"]
        if not isinstance(data, str | None):
            return self.read(data, wavelengths=config["wavelengths"])
        from seedcube.workflows.loading import read_seeds

        pixels = bool({"image", "texture"} & set(self.metadata.inputs))
        labelled = config["label"] is not None or config["labels"] is not None
        seeds = read_seeds(config | {"pixels": pixels}, recipe=self.metadata.extraction, labelled=labelled)
        return self.conform(seeds, str(data))

    def table(self, seeds: SeedSet, scores: Scores) -> pd.DataFrame:
        best = scores.probabilities.argmax(axis=1)
        rows = seeds.table[["seed_id", "scan"]].assign(
            predicted=pd.array(self.classes, dtype=str).take(best),
            confidence=scores.probabilities[np.arange(len(best)), best],
            unknown=self.unknown(scores),
            novelty=scores.novelty / np.float32(self.metadata.unknown_threshold or 1),
        )
        extra = [name for name in ("label", "flags") if (seeds.table[name] != "").any()]
        places = [name for name in PLACE_COLUMNS if seeds.has_shape and name in seeds.table]
        return pd.concat([rows, seeds.table[[*places, *extra]]], axis=1)

    def _from_array(self, data: ArrayLike, wavelengths: ArrayLike | None) -> SeedSet:
        try:
            if wavelengths is None and isinstance(data, pd.DataFrame):
                data, wavelengths = _headed_spectra(data)
            values = np.atleast_2d(np.asarray(data, np.float32))
            grid = self.wavelengths if wavelengths is None else np.asarray(wavelengths, np.float64)
        except (TypeError, ValueError) as error:
            raise SeedcubeError("Give a path, a seed set, or an array that holds only numbers.") from error
        if values.ndim > 3 or grid.shape != values.shape[-1:]:
            raise SeedcubeError(
                f"An array of shape {values.shape} is not (seeds, {grid.size}) spectra or a (lines, samples, "
                f"{grid.size}) cube. For another grid than the model's, give its wavelengths=."
            )
        if values.ndim == 3:
            from seedcube.seeds.extraction import extract_array

            seeds = extract_array(values, None if self.metadata.unit == "band" else grid, self.metadata.extraction)
            return replace(seeds, wavelengths=np.sort(grid), unit=self.metadata.unit)
        if wavelengths is None and not self.usable.all():
            values = np.where(self.usable, values, np.float32(0))
        return replace(SeedSet.from_arrays(values, wavelengths=grid), unit=self.metadata.unit)


def load_model(path: Path | str | None) -> Classifier:
    """Load a model file, or the one in the folder of a run, a comparison or an export."""
    if path is None:
        raise SeedcubeError("Name a model: model=RUN, the out= of `seedcube train`, or model=FILE.onnx.")
    path = Path(path)
    if not (path / MODEL).exists() and (path / "winner").is_dir():  # of a comparison
        path /= "winner"
    if (path / UNFINISHED).is_dir() and not (path / MODEL).exists():
        raise SeedcubeError(f"The run in {path} is unfinished. Continue it: seedcube train resume={path}")
    return Classifier(path / MODEL if path.is_dir() else path)


def _headed_spectra(frame: pd.DataFrame) -> tuple[pd.DataFrame, NDArray[np.float64] | None]:
    """The columns that are headed by wavelengths, and those; all of them where there are only pandas's own numbers."""
    headings = pd.to_numeric(frame.columns, errors="coerce").to_numpy(np.float64)
    bands = headings > 0
    return (frame.loc[:, bands], headings[bands]) if bands.any() and 0 not in headings else (frame, None)
