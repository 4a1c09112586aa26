"""Weights that turn several candidates' validation scores into one set of calibrated probabilities."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.optimize import minimize

from seedcube.models.auto.heads import Targets
from seedcube.models.auto.views import Matrix


def calibrate(scores: Matrix, targets: Targets) -> tuple[float, float]:
    """The factor on (seeds, classes) scores that gives the least log loss, and that loss."""
    weights, loss = stack(scores[None], targets)
    return float(weights[0]), loss


def stack(scores: Matrix, targets: Targets) -> tuple[Matrix, float]:
    """Non-negative weights on (candidates, seeds, classes) scores with the least log loss, and that loss.

    As in Platt scaling, the labels are doubted by half a seed in all, or a flawless validation would mean certainty.
    """
    count, seeds, classes = scores.shape
    centred = scores - scores.max(axis=2, keepdims=True)
    sizes = np.maximum(centred.std(axis=(1, 2)), 1e-12)
    flat = (centred / sizes[:, None, None]).reshape(count, -1)
    doubt = 0.5 / (seeds + 2)
    truth = np.full((seeds, classes), doubt / classes)
    truth[np.arange(seeds), targets] += 1 - doubt

    def loss(weights: Matrix) -> tuple[float, Matrix]:
        logits = (weights @ flat).reshape(seeds, classes)
        logits -= logits.max(axis=1, keepdims=True)
        odds = np.exp(logits)
        total = odds.sum(axis=1, keepdims=True)
        value = np.log(total).sum() - (truth * logits).sum()
        return value / seeds, flat @ (odds / total - truth).ravel() / seeds

    bounds = [(0, None)] * count
    best = minimize(loss, np.full(count, 2 / count), jac=True, method="L-BFGS-B", bounds=bounds, options={"ftol": 1e-6})
    return best.x / sizes, float(best.fun)


def independent_seeds(scores: Matrix, targets: Targets, units: NDArray[np.intp]) -> float:
    """The independent seeds that a validation is worth: all where scans fare alike, one a scan where they do not."""
    own = np.eye(scores.shape[1], dtype=bool)[targets]
    margins = pd.Series(scores[own] - np.where(own, -np.inf, scores).max(axis=1))
    margins -= margins.groupby(targets).transform("mean")
    cells = margins.groupby([targets, units])
    between = (cells.transform("mean") ** 2).sum() / max(cells.ngroups - len(set(targets.tolist())), 1)
    return float(len(margins) / max(between / max(margins.var(), 1e-30), 1))


def lead(searched: list[NDArray[np.bool_]], standard: NDArray[np.bool_], groups: NDArray[np.intp]) -> float:
    """By how many standard errors picking the best of the searched candidates beats the standard one on a new scan.

    Each array says which validation seeds were right. The best of a hundred candidates leads on a handful of scans
    through luck alone, so each scan judges the candidate that the other scans would pick.
    """
    by_scan = pd.DataFrame(np.column_stack([standard, *searched])).groupby(groups).mean().to_numpy()
    gains = by_scan[:, 1:] - by_scan[:, :1]
    picked = gains[np.arange(len(gains)), (gains.sum(axis=0) - gains).argmax(axis=1)]
    error = max(picked.std(ddof=1) / np.sqrt(len(picked)), 1e-9)
    return float(picked.mean() / error)
