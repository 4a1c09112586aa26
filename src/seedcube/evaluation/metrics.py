"""Scores of predicted labels, and how far they can be trusted."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special


def score(labels: ArrayLike, predicted: ArrayLike, classes: ArrayLike = ()) -> dict[str, Any]:
    """Plain values; `confusion` is true by predicted, over `classes` and any others that occur.

    Precision, recall and F1 are means over the classes that occur. One pass over a confusion matrix serves them all,
    because `compare` scores thousands of predictions.
    """
    true, guess = np.asarray(labels), np.asarray(predicted)
    names = np.unique(np.concatenate([true, guess, *([np.asarray(classes)] if np.size(classes) else [])]))
    cells = np.searchsorted(names, true) * len(names) + np.searchsorted(names, guess)
    confusion = np.bincount(cells, minlength=len(names) ** 2).reshape(len(names), -1)
    right, actual, called = confusion.diagonal(), confusion.sum(axis=1), confusion.sum(axis=0)
    occurs = actual + called > 0
    each = {
        "precision": right / np.maximum(called, 1),
        "recall": right / np.maximum(actual, 1),
        "f1": 2 * right / np.maximum(actual + called, 1),
    }
    accuracy, agreement = right.sum() / len(true), actual @ called / len(true) ** 2
    return {
        "accuracy": float(accuracy),
        **{name: float(values[occurs].mean()) for name, values in each.items()},
        "kappa": float((accuracy - agreement) / (1 - agreement)) if agreement < 1 else 0.0,
        "errors": int(len(true) - right.sum()),
        "seeds": len(true),
        "commonest_class_rate": float(actual.max() / len(true)),
        "classes": names.tolist(),
        "confusion": confusion.tolist(),
        "per_class": {name: values.tolist() for name, values in each.items()},
    }


def accuracy_interval(right: NDArray[np.bool_], units: ArrayLike, level: float = 0.95) -> tuple[float, float] | None:
    """An interval for accuracy on new units, such as scans; None where there is only one to judge by.

    The jackknife leaves out whole units to find the variance. It becomes an effective number of seeds for an exact
    binomial interval, shrunk for how few units there are (Korn and Graubard 1998). A percentile bootstrap of three
    scans would instead be far too narrow, and have no width at all where they agree.
    """
    index = np.unique(np.asarray(units), return_inverse=True)[1]
    hits, sizes = np.bincount(index, right), np.bincount(index)
    count, total, accuracy, tail = len(sizes), len(right), float(right.mean()), (1 - level) / 2
    if count < 2:
        return None
    without = (hits.sum() - hits) / (total - sizes)
    variance = (count - 1) * without.var()
    effective = min(total, accuracy * (1 - accuracy) / variance) if variance > 1e-15 else total
    effective *= (special.stdtrit(total - 1, tail) / special.stdtrit(count - 1, tail)) ** 2
    # However much the units differ, each is worth at least one seed.
    effective = max(effective, min(count, total**2 / (sizes**2).sum()))
    good, bad = accuracy * effective, (1 - accuracy) * effective
    low = special.betaincinv(good, bad + 1, tail) if good > 0 else 0.0
    high = special.betaincinv(good + 1, bad, 1 - tail) if bad > 0 else 1.0
    return float(low), float(high)
