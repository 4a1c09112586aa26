"""Which wavelengths a fitted model relies on. It needs only the model's probabilities, so it serves every model."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from seedcube.evaluation.sampling import even_sample
from seedcube.reports.importance import Importance, wavelength_section
from seedcube.reports.page import Section
from seedcube.seeds.seedset import SeedSet
from seedcube.spectra.whitening import class_means

Matrix = NDArray[np.float64]
Predictor = Callable[[SeedSet], NDArray[np.floating]]
STRETCHES = 20  # side by side; as many again lie across their borders
SCATTER_SEEDS = 300
SHRINKAGE = 1e-3
VALUES_AT_ONCE = 2**21
LEAST_PROBABILITY = 1e-37  # a model file's float32 holds no less


def importance_section(predict_proba: Predictor, held_out: SeedSet, bands: ArrayLike) -> Section:
    """Importance over the model's `bands` (by position), drawn on the mean spectrum."""
    return wavelength_section(wavelength_importance(predict_proba, held_out, bands))


def wavelength_importance(predict_proba: Predictor, seeds: SeedSet, bands: ArrayLike, most: int = 64) -> Importance:
    """Hide one stretch of bands after another from `most` seeds, and see how far the chosen class's log odds fall.

    A hidden stretch is filled in from the seed's other bands, as seeds of one class vary. Zeros, the mean or another
    seed's values would make a spectrum that no seed has, and a sensitive model would then fail at every wavelength.
    """
    bands = np.asarray(bands, np.intp)
    seeds = seeds[even_sample(seeds.labels, max(SCATTER_SEEDS, most))]
    spectra = seeds.spectra[:, bands].astype(np.float64)
    axes = _scatter_axes(spectra, np.unique(seeds.labels, return_inverse=True)[1])
    rows = even_sample(seeds.labels, most)
    sample, offsets = seeds[rows], spectra[rows] - spectra.mean(axis=0)
    surprise = offsets - offsets @ axes.T @ axes

    def hidden(stretch: NDArray[np.intp]) -> NDArray[np.float32]:
        change = np.zeros_like(sample.spectra)
        precision = np.eye(len(stretch)) - axes[:, stretch].T @ axes[:, stretch]
        change[:, bands[stretch]] = -np.linalg.solve(precision, surprise[:, stretch].T).T
        return change

    before = predict_proba(sample)
    chosen = np.eye(before.shape[1], dtype=bool)[before.argmax(axis=1)]
    stretches = _stretches(len(bands))
    falls, covers = np.zeros(len(bands)), np.zeros(len(bands))
    at_once = max(1, VALUES_AT_ONCE // sample.spectra.size)
    for start in range(0, len(stretches), at_once):
        some = stretches[start : start + at_once]
        after = predict_proba(_changed(sample, [hidden(stretch) for stretch in some])).reshape(-1, *before.shape)
        for stretch, probabilities in zip(some, after, strict=True):
            falls[stretch] += (_log_odds(before, chosen) - _log_odds(probabilities, chosen)).mean()
            covers[stretch] += 1
    importance = np.full(len(seeds.wavelengths), np.nan)
    importance[bands] = np.maximum(falls / covers, 0)
    mean = np.where(seeds.usable, seeds.spectra.mean(axis=0), np.nan)
    return Importance(seeds.wavelengths, seeds.unit, mean, importance / (np.nanmax(importance) or 1), len(sample))


def _scatter_axes(spectra: Matrix, targets: NDArray[np.intp]) -> Matrix:
    """Rows A for which I - A'A is, to scale, the inverse of the shrunk covariance within classes."""
    _, sizes, axes = np.linalg.svd(spectra - class_means(spectra, targets)[targets], full_matrices=False)
    ridge = SHRINKAGE * (sizes**2).sum() / spectra.shape[1] or 1.0
    return np.asarray(axes * np.sqrt(sizes**2 / (sizes**2 + ridge))[:, None])


def _stretches(bands: int) -> list[NDArray[np.intp]]:
    if bands < 2 * STRETCHES:
        return list(np.arange(bands)[:, None])
    halves = np.array_split(np.arange(bands), 2 * STRETCHES)
    return [np.concatenate(halves[start : start + 2]) for start in range(len(halves) - 1)]


def _changed(seeds: SeedSet, changes: list[NDArray[np.float32]]) -> SeedSet:
    """The seeds once for each change to their spectra, which moves their pixel quantiles too."""
    copies, change = seeds[np.tile(np.arange(len(seeds)), len(changes))], np.concatenate(changes)
    quantiles = None if copies.quantiles is None else copies.quantiles + change[:, None]
    return replace(copies, spectra=copies.spectra + change, quantiles=quantiles)


def _log_odds(probabilities: NDArray[np.floating], chosen: NDArray[np.bool_]) -> Matrix:
    ours, others = (np.where(part, probabilities, 0).sum(axis=1, dtype=np.float64) for part in (chosen, ~chosen))
    return np.asarray(np.log(ours + LEAST_PROBABILITY) - np.log(others + LEAST_PROBABILITY))
