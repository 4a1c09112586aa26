"""SPA as Araujo et al. (2001) and Galvao et al. (2008) describe it. The tests use it as an oracle too."""

import numpy as np
from scipy.stats import f


def textbook_spa(spectra, labels, training, validation, max_bands, min_bands=1, scale=True):
    """The best chain, and the bands that pruning leaves of it."""
    targets = (labels[:, None] == np.unique(labels)).astype(float)
    values = spectra - spectra[training].mean(axis=0)
    values = values / values[training].std(axis=0) if scale else values
    calibration, held = values[training], values[validation]

    def regress(bands):
        design = np.column_stack([calibration[:, bands], np.ones(len(training))])
        solution = np.linalg.lstsq(design, targets[training], rcond=None)[0]
        return ((held[:, bands] @ solution[:-1] + solution[-1] - targets[validation]) ** 2).sum(), solution[:-1]

    least, best = np.inf, None
    for start in range(spectra.shape[1]):
        chain, projected = [start], calibration.copy()
        while len(chain) < max_bands:
            last = projected[:, chain[-1]]
            projected -= np.outer(last, last @ projected / (last @ last))
            norms = np.einsum("rb,rb->b", projected, projected)
            norms[chain] = -1
            chain.append(int(norms.argmax()))
        for length in range(min_bands, max_bands + 1):
            if (error := regress(chain[:length])[0]) < least * (1 - 1e-9):
                least, best = error, np.array(chain[:length])

    relevance = np.linalg.norm(regress(best)[1], axis=1) * calibration[:, best].std(axis=0)
    ranked = best[np.argsort(-relevance)]
    errors = np.array([regress(ranked[:length])[0] for length in range(min_bands, len(best) + 1)])
    good_enough = errors <= f.ppf(0.75, len(validation), len(validation)) * errors.min()
    return best, np.sort(ranked[: min_bands + good_enough.argmax()])
