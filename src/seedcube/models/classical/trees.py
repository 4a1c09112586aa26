"""A decision tree, a random forest and XGBoost. Each becomes one TreeEnsembleRegressor node."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from seedcube.deploy.graph import Graph, Tensor
from seedcube.models.classical.base import Classical, Lesson, settings
from seedcube.models.classical.sharing import shared
from seedcube.models.classical.tuning import Examples
from seedcube.spectra import checks
from seedcube.spectra.preprocessing import Matrix
from seedcube.spectra.selection import standard_deviations

STEPS = 4096  # to a standard deviation
MOST_SEEDS = 20_000  # a tree; in a forest, each draws its own
MOST_LEAVES = 2000
CRITERIA = ("gini", "entropy")
XGBOOST_LINKS = ("left_children", "right_children", "split_indices")


@dataclass(frozen=True, eq=False)
class Ruler:
    """Features in whole steps. Thresholds lie between steps, so no runtime's rounding sends a seed another way."""

    centre: Matrix
    steps: Matrix

    @classmethod
    def of(cls, values: Matrix) -> Ruler:
        return cls(values.mean(axis=0), STEPS / standard_deviations(values))

    def __call__(self, values: Matrix) -> NDArray[np.float32]:
        return np.floor((values - self.centre) * self.steps + 1 / np.pi).clip(-1e7, 1e7).astype(np.float32)

    def to_onnx(self, graph: Graph, x: Tensor) -> Tensor:
        measured = graph.op("Add", graph.op("Mul", graph.op("Sub", x, self.centre), self.steps), 1 / np.pi)
        return graph.cast(graph.op("Floor", measured), np.float32)


class Nodes(NamedTuple):
    """One tree. A seed goes left where its feature is at most the threshold; a leaf has no left (-1)."""

    left: NDArray[Any]
    right: NDArray[Any]
    features: NDArray[Any]
    thresholds: NDArray[Any]
    values: Matrix  # (nodes, classes)


def write_trees(graph: Graph, x: Tensor, trees: Sequence[Nodes]) -> Tensor:
    """The sum of the leaves that each seed reaches, in float64."""
    left, right, features, thresholds, values = (np.concatenate(field) for field in zip(*trees, strict=True))
    owners = np.repeat(np.arange(len(trees)), [len(tree.left) for tree in trees])
    numbers = np.concatenate([np.arange(len(tree.left)) for tree in trees])
    leaf = left < 0
    holder, target = np.nonzero(leaf[:, None] & ((values != 0) | (np.arange(values.shape[1]) == 0)))
    total = graph.op(
        "TreeEnsembleRegressor",
        x,
        domain="ai.onnx.ml",
        n_targets=values.shape[1],
        nodes_treeids=owners.tolist(),
        nodes_nodeids=numbers.tolist(),
        nodes_modes=np.where(leaf, "LEAF", "BRANCH_LEQ").tolist(),
        nodes_featureids=np.where(leaf, 0, features).tolist(),
        nodes_values=np.where(leaf, 0.0, thresholds).tolist(),
        nodes_truenodeids=np.maximum(left, 0).tolist(),
        nodes_falsenodeids=np.maximum(right, 0).tolist(),
        target_treeids=owners[holder].tolist(),
        target_nodeids=numbers[holder].tolist(),
        target_ids=target.tolist(),
        target_weights=values[holder, target].tolist(),
    )
    return graph.cast(total, np.float64)


@dataclass(frozen=True, eq=False)
class Grove:
    """The mean of scikit-learn trees."""

    ruler: Ruler
    trees: Sequence[Any]

    def probabilities(self, values: Matrix) -> Matrix:
        measured = self.ruler(values)
        return np.asarray(sum(tree.value[tree.apply(measured), 0] for tree in self.trees) / len(self.trees))

    def to_onnx(self, graph: Graph, x: Tensor) -> Tensor:
        nodes = [Nodes(t.children_left, t.children_right, t.feature, t.threshold, t.value[:, 0]) for t in self.trees]
        return graph.op("Div", write_trees(graph, self.ruler.to_onnx(graph, x), nodes), float(len(nodes)))


@shared
def grow_forest(examples: Examples, trees: int, leaf: int, criterion: str, seed: int) -> Grove:
    from sklearn.ensemble import RandomForestClassifier

    ruler = Ruler.of(examples.values)
    forest = RandomForestClassifier(
        trees,
        criterion=criterion,
        min_samples_leaf=leaf,
        max_samples=min(len(examples), MOST_SEEDS),
        max_leaf_nodes=MOST_LEAVES if len(examples) > 2 * MOST_LEAVES else None,
        n_jobs=-1 if len(examples) > 2000 else 1,
        random_state=seed,
    )
    return Grove(ruler, [tree.tree_ for tree in forest.fit(ruler(examples.values), examples.targets).estimators_])


class GroveClassifier(Classical):
    grove_: Grove

    def _classify(self, values: Matrix) -> Matrix:
        return self.grove_.probabilities(values)

    def _write(self, graph: Graph, x: Tensor) -> Tensor:
        return self.grove_.to_onnx(graph, x)


@settings
class Tree(GroveClassifier):
    criterion: str = "gini"
    max_depth: int | None = None
    min_samples_leaf: int = 2

    def _check(self) -> None:
        checks.choice("criterion", self.criterion, CRITERIA)
        checks.whole("min_samples_leaf", self.min_samples_leaf)
        if self.max_depth is not None:
            checks.whole("max_depth", self.max_depth)

    def _learn(self, lesson: Lesson) -> None:
        from sklearn.tree import DecisionTreeClassifier

        examples = lesson.examples.sample(2 * MOST_SEEDS, lesson.fitting.seed)
        ruler = Ruler.of(examples.values)
        tree = DecisionTreeClassifier(
            criterion=self.criterion.lower(),
            max_depth=self.max_depth,
            min_samples_leaf=self.min_samples_leaf,
            random_state=lesson.fitting.seed,
        ).fit(ruler(examples.values), examples.targets)
        self.grove_ = Grove(ruler, [tree.tree_])
        self.chosen_["leaves"] = int(tree.get_n_leaves())
        if len(examples) < len(lesson.examples):
            self.chosen_["note"] = f"A tree learns from a sample of about {2 * MOST_SEEDS:,} of the training seeds."


@settings
class Forest(GroveClassifier):
    n_estimators: int = 200
    criterion: str = "gini"
    min_samples_leaf: int = 1

    def _check(self) -> None:
        checks.whole("n_estimators", self.n_estimators, 1, 5000)
        checks.choice("criterion", self.criterion, CRITERIA)
        checks.whole("min_samples_leaf", self.min_samples_leaf)

    def _learn(self, lesson: Lesson) -> None:
        rule = (self.n_estimators, self.min_samples_leaf, self.criterion.lower(), lesson.fitting.seed)
        self.grove_ = grow_forest(lesson.examples, *rule)


@settings
class XGBoost(Classical):
    n_estimators: int = 100
    max_depth: int = 4
    learning_rate: float = 0.15
    subsample: float = 0.7
    colsample_bytree: float = 0.5

    def _check(self) -> None:
        checks.whole("n_estimators", self.n_estimators, 1, 5000)
        checks.whole("max_depth", self.max_depth, 1, 20)
        for name in ("learning_rate", "subsample", "colsample_bytree"):
            checks.number(name, getattr(self, name), 0, 1)

    def _learn(self, lesson: Lesson) -> None:
        import xgboost

        examples = lesson.examples
        self.ruler_ = Ruler.of(examples.values)
        options = {
            "objective": "multi:softprob",
            "num_class": examples.classes,
            "base_score": 0.5,  # the same for every class, so the softmax cancels it
            "max_bin": 64,
            "min_child_weight": 0.3,
            "nthread": -1 if len(examples) > 2000 else 1,
            "seed": lesson.fitting.seed,
            **{name: getattr(self, name) for name in ("max_depth", "learning_rate", "subsample", "colsample_bytree")},
        }
        table = xgboost.DMatrix(self.ruler_(examples.values), examples.targets, nthread=options["nthread"])
        self.booster_ = xgboost.train(options, table, self.n_estimators)

    def _classify(self, values: Matrix) -> Matrix:
        margins = self.booster_.inplace_predict(self.ruler_(values), predict_type="margin")
        return softmax(margins.reshape(len(values), -1).astype(np.float64), axis=1)

    def _write(self, graph: Graph, x: Tensor) -> Tensor:
        stored = json.loads(self.booster_.save_raw("json"))["learner"]["gradient_booster"]["model"]
        trees = []
        for tree, target in zip(stored["trees"], stored["tree_info"], strict=True):
            splits = np.array(tree["split_conditions"], np.float32)  # a leaf's holds its value
            left, right, features = (np.array(tree[key]) for key in XGBOOST_LINKS)
            values = np.outer(splits, np.arange(len(self.classes_)) == target).astype(np.float64)
            trees.append(
                Nodes(left, right, features, np.ceil(splits) - 0.5, values)
            )  # XGBoost goes left below the split
        return graph.op("Softmax", write_trees(graph, self.ruler_.to_onnx(graph, x), trees))
