"""What a careful user writes with scikit-learn: grid searches over SVM, PLS-DA and LDA, inside the training seeds."""

import numpy as np
from scipy.signal import savgol_filter
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.cross_decomposition import PLSRegression
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import GridSearchCV, StratifiedGroupKFold
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler, scale
from sklearn.svm import SVC


class PLSDA(ClassifierMixin, BaseEstimator):
    def __init__(self, components=10):
        self.components = components

    def fit(self, spectra, labels):
        self.classes_, targets = np.unique(labels, return_inverse=True)
        self.pls_ = PLSRegression(self.components).fit(spectra, np.eye(len(self.classes_))[targets])
        return self

    def predict(self, spectra):
        return self.classes_[self.pls_.predict(spectra).argmax(axis=1)]


PREPROCESSING = [
    "passthrough",
    FunctionTransformer(scale, kw_args={"axis": 1}),
    FunctionTransformer(savgol_filter, kw_args={"window_length": 11, "polyorder": 2, "deriv": 1}),
]
FAMILIES = {
    "SVM": (SVC(), {"model__C": [1, 100, 10_000], "model__gamma": [1e-5, 1e-4, 1e-3, 1e-2]}),
    "PLS-DA": (PLSDA(), {"model__components": [5, 10, 20, 40, 60]}),
    "LDA": (LinearDiscriminantAnalysis(solver="lsqr"), {"model__shrinkage": [1e-10, 1e-8, 1e-6, 1e-4, 1e-2]}),
}


def tune(family, spectra, labels, groups):
    model, grid = FAMILIES[family]
    pipeline = Pipeline([("preprocess", "passthrough"), ("scale", StandardScaler()), ("model", model)])
    folds = StratifiedGroupKFold(5, shuffle=True, random_state=0)
    search = GridSearchCV(pipeline, {"preprocess": PREPROCESSING, **grid}, cv=folds, n_jobs=-1)
    return search.fit(spectra.astype(np.float64), labels, groups=groups)
