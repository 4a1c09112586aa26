"""SIMCA (Wold 1976): a PCA of each class, and a seed's reduced T-squared and Q distances to the nearest."""

import numpy as np
from sklearn.decomposition import PCA


def simca_distance(train, labels, test, components):
    distances = []
    for label in np.unique(labels):
        own = train[labels == label]
        pca = PCA(components, svd_solver="full").fit(own)
        limits = np.quantile(_t2_and_q(pca, own), 0.95, axis=1, keepdims=True)
        distances.append(np.hypot(*(_t2_and_q(pca, test) / limits)))
    return np.min(distances, axis=0)


def _t2_and_q(pca, spectra):
    scores = pca.transform(spectra)
    residuals = spectra - pca.inverse_transform(scores)
    return np.array([(scores**2 / pca.explained_variance_).sum(axis=1), (residuals**2).sum(axis=1)])
