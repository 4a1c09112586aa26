"""Held-out predictions, and the figures that a run's metrics.json and report draw from them."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from seedcube.evaluation.confounding import BackgroundTest, Coincidence, background_test, coincidences
from seedcube.evaluation.metrics import accuracy_interval, score
from seedcube.evaluation.splits import NOT_NEW_SCANS, Plan
from seedcube.seeds.seedset import SeedSet

CALIBRATION_BINS = 10


@dataclass(frozen=True)
class Evaluation:
    plan: Plan
    predictions: pd.DataFrame  # seed_id, label, predicted, confidence, scan, group, fold; in input order
    test: dict[str, Any]  # `score`, with the interval and the calibration error
    held_out: str  # what the accuracy was measured on, in words
    new_scans_tested: bool
    warnings: list[str]
    notes: list[str]
    coincidences: list[Coincidence]
    background: BackgroundTest | None
    random_split_accuracy: float | None

    def headline(self) -> str:
        interval = self.test["interval"]
        spread = f" (95% interval {interval[0]:.1%} to {interval[1]:.1%})" if interval else ""
        return f"Accuracy {self.test['accuracy']:.1%}{spread} on {self.held_out}."

    def metrics(self) -> dict[str, Any]:
        by_fold = (self.predictions["label"] == self.predictions["predicted"]).groupby(self.predictions["fold"]).mean()
        return {
            "split": {
                "kind": self.plan.kind,
                "folds": len(self.plan.splits),
                "new_scans_tested": self.new_scans_tested,
                "held_out": self.held_out,
            },
            "test": {**self.test, "fold_accuracies": by_fold.tolist()},
            "random_split": None if self.random_split_accuracy is None else {"accuracy": self.random_split_accuracy},
            "coincides_with": [each.factor for each in self.coincidences],
            "background": None if self.background is None else asdict(self.background),
            "warnings": self.warnings,
            "notes": self.notes,
        }


def prediction_table(
    seeds: SeedSet, rows: NDArray[np.intp], classes: NDArray[np.str_], probabilities: NDArray[np.float64], fold: int
) -> pd.DataFrame:
    """One split's predictions, indexed by row of the seed set."""
    table = seeds.table.iloc[rows][["seed_id", "label", "scan", "group"]].set_axis(rows)
    table.insert(2, "predicted", classes[probabilities.argmax(axis=1)])
    table.insert(3, "confidence", probabilities.max(axis=1).round(6))
    return table.assign(fold=fold)


def evaluate(
    seeds: SeedSet, plan: Plan, predictions: pd.DataFrame, random_split_accuracy: float | None = None, seed: int = 0
) -> Evaluation:
    predictions = predictions.sort_index()
    labels, predicted = (predictions[name].to_numpy(dtype=str) for name in ("label", "predicted"))
    right, units = labels == predicted, plan.units[predictions.index]
    test: dict[str, Any] = score(labels, predicted, seeds.labels) | {
        "interval": accuracy_interval(right, units),
        "calibration_error": _calibration_error(right, predictions["confidence"].to_numpy()),
    }
    by_group = plan.kind == "group" and bool((seeds.table["scan"].duplicated() | (seeds.table["scan"] == "")).any())
    new_scans = plan.kind == "outside" or by_group
    warnings = [note for note in plan.notes if NOT_NEW_SCANS.lower() in note.lower() or note.startswith("Not tested")]
    notes = [note for note in (*plan.notes, *seeds.notes) if note not in warnings]
    if plan.kind == "group" and not by_group and len(set(units.tolist())) > len(units) / 2:
        notes.append(
            "Each scan holds one seed, so seeds from one tray or sitting may lie on both sides of the split. "
            "To test new trays, name them in a label sheet and give group=COLUMN."
        )
    found = coincidences(seeds, [split.test for split in plan.splits])
    for each in found:
        (warnings if each.straddles else notes).append(_coincidence_text(each))
    background = background_test(seeds, seed)
    if background and background.predicts_class:
        warnings.insert(
            0,
            f"The background alone predicts the class ({background.accuracy:.0%}; chance is {background.chance:.0%}). "
            "The model may be reading the tray, the lamp or the day, not the seed. Scan the classes mixed together.",
        )
    if test["interval"] is None:
        warnings.append("With one scan or group held out, the accuracy has no interval. Use folds=5, or add scans.")
    elif test["interval"][0] <= test["commonest_class_rate"]:
        advice = " Use folds=5 to test on every scan." if len(plan.splits) == 1 and by_group else ""
        warnings.append(f"This test cannot tell the model from always guessing the commonest class.{advice}")
    held_out = _held_out_text(seeds, plan, predictions)
    return Evaluation(
        plan, predictions, test, held_out, new_scans, warnings, notes, found, background, random_split_accuracy
    )


def _calibration_error(right: NDArray[np.bool_], confidence: NDArray[np.float64]) -> float:
    """The mean gap between confidence and accuracy, over bins of confidence."""
    bins = np.minimum(confidence * CALIBRATION_BINS, CALIBRATION_BINS - 1).astype(int)
    return float(np.abs(np.bincount(bins, right - confidence)).sum() / len(right))


def _coincidence_text(found: Coincidence) -> str:
    fact = f"Class coincides with {found.factor}: each of the {found.values} {found.factor} values holds one class."
    if not found.straddles:
        return f"{fact} The test used other {found.factor} values than training did, so it allows for this."
    return (
        f"{fact} Training and test share them, so the model may have learned the {found.factor} "
        "and not the seed, and the accuracy may be too high."
    )


def _held_out_text(seeds: SeedSet, plan: Plan, predictions: pd.DataFrame) -> str:
    count, groups = len(predictions), predictions["group"].nunique()
    folds = f", in {len(plan.splits)} folds" if len(plan.splits) > 1 else ""
    if plan.kind == "outside":
        return f"{count:,} seeds of an outside test set"
    if plan.kind != "group":
        return f"{count:,} held-out seeds{folds}"
    noun = "scan" if set(seeds.table["group"].unique()) <= set(seeds.table["scan"].unique()) else "group"
    return f"{count:,} seeds of {groups:,} held-out {noun}{'s' * (groups > 1)}{folds}"
