"""The studies' other costly steps, as one would write them with the usual libraries."""

import logging
import tempfile
from contextlib import chdir

import numpy as np
from scipy.signal import savgol_filter
from skimage.feature import graycomatrix
from sklearn.covariance import ledoit_wolf
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import StandardScaler, minmax_scale
from sklearn.svm import SVC

from seedcube.evaluation.splits import inner_folds
from seedcube.models.classical.crow_svm import settings_at
from seedcube.spectra import CARS, SPA
from seedcube.swarm.crows import crow_search


def network_loss(positions, values, targets, sizes):
    """Cross-entropy of a network with one hidden layer, for all the particles at once."""
    inputs, hidden, classes = sizes
    first, bias, second, last = np.split(positions, np.cumsum([inputs * hidden, hidden, hidden * classes]), axis=1)
    activations = np.maximum(first.reshape(-1, hidden, inputs) @ values.T + bias[:, :, None], 0)
    logits = second.reshape(-1, classes, hidden) @ activations + last[:, :, None]
    logits -= logits.max(axis=1, keepdims=True)
    return (np.log(np.exp(logits).sum(axis=1)) - logits[:, targets, np.arange(len(targets))]).mean(axis=1)


def pyswarms_search(values, targets, sizes, seed):
    """Gives the search as a function that returns the least loss, so that setting it up is not timed."""
    with tempfile.TemporaryDirectory() as folder, chdir(folder):  # pyswarms logs to the working folder
        from pyswarms.single import GlobalBestPSO

        np.random.seed(seed)  # noqa: NPY002  pyswarms uses the global generator
        limit = np.full((sizes[0] + 1) * sizes[1] + (sizes[1] + 1) * sizes[2], 2.0)
        options = {"oh_strategy": {"w": "lin_variation"}, "velocity_clamp": (-1, 1), "bh_strategy": "nearest"}
        swarm = GlobalBestPSO(30, len(limit), {"c1": 2, "c2": 2, "w": 0.8}, (-limit, limit), **options)
        logging.getLogger().handlers.clear()
    return lambda: swarm.optimize(network_loss, 50, verbose=False, values=values, targets=targets, sizes=sizes)[0]


def crow_search_on_svc(values, targets, splits, costs, gammas, **options):
    """The same flights as ours, each judged by scikit-learn."""
    sizes = [len(test) for _, test in splits]

    def error(position):
        cost, gamma = settings_at(position)
        accuracies = cross_val_score(SVC(C=cost, gamma=gamma), values, targets, cv=splits)
        return (sum(sizes) - round(accuracies @ sizes)) / sum(sizes)

    return crow_search(lambda positions, _: list(map(error, positions)), *np.log10([costs, gammas]).T, **options)


def skimage_glcm(images, mask, levels):
    """(images, angles, 6). Pixels off the seed get a level of their own, which is then cut from the matrices."""
    i, j = np.ogrid[:levels, :levels]
    found = []
    for image in images:
        low, high = float(image[mask].min()), float(image[mask].max())
        grey = np.minimum((image.astype(float) - low) * (levels / (high - low)), levels - 1)
        grey = np.where(mask, grey, levels).astype(np.uint8)
        counts = graycomatrix(grey, [1], -np.pi / 4 * np.arange(4), levels + 1)[:levels, :levels, 0].transpose(2, 0, 1)
        p = counts / counts.sum(axis=(1, 2), keepdims=True)
        off_i, off_j = (each - (p * each).sum(axis=(1, 2), keepdims=True) for each in (i, j))
        entropy = -np.log2(np.where(p > 0, p, 1))
        terms = ((i - j) ** 2, off_i * off_j, p, 1 / (1 + abs(i - j)), entropy, off_i**2, off_j**2)
        *properties, variance_j = ((p * term).sum(axis=(1, 2)) for term in terms)
        properties[1] /= np.sqrt(properties[5] * variance_j)
        found.append(np.column_stack(properties))
    return np.array(found)


def flax_features(spectra, labels, train, preprocess, select):
    """Scaled features of all the rows. scikit-learn has neither CARS nor SPA, so the loop borrows ours."""
    values = savgol_filter(spectra, 11, 2)
    if preprocess == "sg+minmax":
        values = minmax_scale(values, axis=1)
    elif preprocess == "sg+d2":
        values = savgol_filter(values, 11, 2, deriv=2)
    known = labels[train]
    cars, spa = CARS(folds=inner_folds(known, None, 10)), SPA(140, folds=inner_folds(known, None, 3))
    bands = np.arange(values.shape[1]) if select == "spa" else cars.fit(values[train], known).bands_
    if select == "cars+spa":
        bands = np.union1d(bands, spa.fit(values[train], known).bands_)
    elif select != "cars":
        bands = bands[spa.fit(values[train][:, bands], known).bands_]
    return StandardScaler().fit(values[train][:, bands]).transform(values[:, bands])


def knn_hits(features, labels, train, test, metric, k):
    known, options = features[train], {}
    if metric == "seuclidean":
        options = {"metric_params": {"V": known.var(axis=0)}}
    elif metric == "mahalanobis":
        covariance = ledoit_wolf(known)[0] if len(known) < 2 * known.shape[1] else np.cov(known, rowvar=False)
        options = {"metric_params": {"VI": np.linalg.inv(np.atleast_2d(covariance))}}
    knn = KNeighborsClassifier(k, algorithm="brute", metric=metric, p=3 if metric == "minkowski" else 2, **options)
    return (knn.fit(known, labels[train]).predict(features[test]) == labels[test]).sum()
