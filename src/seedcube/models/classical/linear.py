"""The field's baselines: linear discriminant analysis and PLS-DA."""

import numpy as np
from scipy.special import softmax

from seedcube.deploy.graph import Graph, Tensor
from seedcube.models.classical.base import Classical, Lesson, settings
from seedcube.models.classical.scaling import SHRINKAGES, choose_shrinkage, discriminants, scatter
from seedcube.models.classical.tuning import Examples, choose
from seedcube.spectra import checks
from seedcube.spectra.pls import fit_pls
from seedcube.spectra.preprocessing import Matrix

MOST_COMPONENTS = 80


class Linear(Classical):
    centre_: Matrix
    weights_: Matrix
    bias_: Matrix

    def _classify(self, values: Matrix) -> Matrix:
        return softmax((values - self.centre_) @ self.weights_ + self.bias_, axis=1)

    def _write(self, graph: Graph, x: Tensor) -> Tensor:
        return graph.op("Softmax", graph.affine(graph.op("Sub", x, self.centre_), self.weights_, self.bias_))


@settings
class LDA(Linear):
    """`shrinkage` pulls the covariance of standardised features towards the identity; None cross-validates it."""

    shrinkage: float | None = None
    scale: str | None = "none"

    def _check(self) -> None:
        if self.shrinkage is not None:
            checks.number("shrinkage", self.shrinkage, 0, 1)

    def _learn(self, lesson: Lesson) -> None:
        candidates = SHRINKAGES if self.shrinkage is None else (self.shrinkage,)
        found = choose_shrinkage(lesson.unscaled, candidates, self.drift, lesson.fitting.seed)
        spread = scatter(lesson.examples, self.drift)
        weights, bias = discriminants(spread, candidates[found.candidate])
        self.centre_, self.weights_, self.bias_ = spread.centre, weights * found.sharpness, bias * found.sharpness
        self.chosen_["shrinkage"] = candidates[found.candidate]


@settings
class PLSDA(Linear):
    """PLS on one-hot classes. `n_components=None` cross-validates it."""

    n_components: int | None = None
    scale: str | None = "standard"

    def _check(self) -> None:
        if self.n_components is not None:
            checks.whole("n_components", self.n_components, 1, 1000)

    def _learn(self, lesson: Lesson) -> None:
        examples, folds = lesson.examples, lesson.folds()
        most = min(self.n_components or MOST_COMPONENTS, len(examples) - 1, examples.values.shape[1])
        counts = np.array([most]) if self.n_components else np.unique(np.geomspace(1, most, 24).round().astype(int))
        scores = []
        for train, test in folds:
            centre, weights, bias = _regressions(train, counts)
            scores.append((test.values - centre) @ weights + bias)
        found = choose(scores, folds)
        self.centre_, weights, bias = _regressions(examples, counts[[found.candidate]])
        self.weights_, self.bias_ = weights[0] * found.sharpness, bias * found.sharpness
        self.chosen_["n_components"] = int(counts[found.candidate])


def _regressions(examples: Examples, counts: np.ndarray) -> tuple[Matrix, Matrix, Matrix]:
    """The centre, the (counts, features, classes) coefficients, and the bias."""
    centre = examples.values.mean(axis=0)
    pls = fit_pls(examples.values - centre, examples.one_hot, np.ones((1, len(examples))), counts[-1])
    return centre, np.array([pls.coefficients(0, count) for count in counts]), pls.means[0]
