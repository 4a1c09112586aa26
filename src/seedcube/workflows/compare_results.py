"""From the tasks' predictions to a ranked table. Ranks come from validation seeds alone."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from seedcube.errors import SeedcubeError
from seedcube.evaluation.metrics import score
from seedcube.reports.comparison import Comparison
from seedcube.reports.page import Picture
from seedcube.seeds.seedset import SeedSet
from seedcube.workflows.compare_pipelines import Pipeline
from seedcube.workflows.compare_tasks import Task, Trial

METRICS = ("accuracy", "precision", "recall", "f1", "kappa", "errors")
FACTS = {"features": "feature_count", "fitness": "fitness", "parameters": "parameters", "gflops": "gflops"}
Cells = list[tuple[Trial, dict[str, Any]]]


def gather(
    pipelines: list[Pipeline], results: Iterable[tuple[Task, dict[str, Any]]], seeds: SeedSet, harmonic_f1: bool
) -> Comparison:
    cells: dict[str, Cells] = defaultdict(list)
    pictures: dict[str, list[Picture]] = defaultdict(list)
    for task, result in results:
        for name, cell in result["cells"].items():
            cells[name].append((task.trial, cell))
        for svg, caption in result["pictures"]:
            pictures[task.pipelines[0].axes["preprocess"]].append(Picture(svg.encode(), "image/svg+xml", caption))
    failures = {name: cell["error"] for name, own in cells.items() for _, cell in own if "error" in cell}
    ran = [pipeline for pipeline in pipelines if pipeline.name not in failures]
    if not ran:
        raise SeedcubeError(next(iter(failures.values())))

    classes, codes = np.unique(seeds.labels, return_inverse=True)
    trials = [trial for trial, _ in cells[ran[0].name]]
    learned = [np.unique(codes[trial.train]) for trial in trials]  # an outside test set may have further classes
    tested = np.array([trial.role == "test" for trial in trials])
    truth = np.concatenate([codes[trial.judged] for trial in trials if trial.role == "test"])
    sizes = np.array([len(trial.judged) for trial in trials])
    hits, brier = np.zeros((2, len(ran), len(trials)))
    rows, confusions = [], {}
    for index, pipeline in enumerate(ran):
        own = [cell for _, cell in cells[pipeline.name]]
        predicted = [known[cell["predicted"]] for known, cell in zip(learned, own, strict=True)]
        hits[index] = [(guess == codes[trial.judged]).sum() for guess, trial in zip(predicted, trials, strict=True)]
        brier[index] = [cell["brier"] for cell in own]
        found = score(truth, np.concatenate([predicted[at] for at in np.flatnonzero(tested)]), range(len(classes)))
        confusions[pipeline.name] = found["confusion"]
        row = {"pipeline": pipeline.name, **{name: found[name] for name in METRICS}}
        if harmonic_f1:
            row["f1_harmonic"] = 2 * found["precision"] * found["recall"] / (found["precision"] + found["recall"] or 1)
        row["validation_accuracy"] = hits[index, ~tested].sum() / sizes[~tested].sum()
        facts = {column: own[0]["model"][key] for key, column in FACTS.items() if np.isscalar(own[0]["model"].get(key))}
        rows.append({**row, "model": pipeline.model_name, **pipeline.axes, **facts})

    table = pd.DataFrame(rows).iloc[_ranking(hits[:, ~tested], brier[:, ~tested])].reset_index(drop=True)
    table.insert(table.columns.get_loc("model"), "winner", table.index == 0)
    table = table.astype({name: "Int64" for name in ("feature_count", "parameters") if name in table})
    first = {pipeline.name: cells[pipeline.name][0][1] for pipeline in ran}
    notes = [note for cell in first.values() for note in (*cell.get("notes", ()), cell["model"].get("note")) if note]
    return Comparison(
        table=table,
        axes=list(dict.fromkeys(key for pipeline in ran for key in pipeline.axes)),
        classes=classes.tolist(),
        confusions=confusions,
        nested_accuracy=_nested_accuracy(trials, hits, brier),
        validation_seeds=int(sizes[~tested].sum()),
        bands=_band_counts(ran, cells),
        pictures=dict(pictures),
        progress={name: cell["progress"] for name, cell in first.items() if cell.get("progress")},
        seconds={name: cell["seconds"] for name, cell in first.items()},
        failures=failures,
        notes=list(dict.fromkeys(notes)),
    )


def _ranking(hits: np.ndarray, brier: np.ndarray) -> np.ndarray:
    """By seeds right; then by the squared error of the probabilities; then in the order given."""
    return np.lexsort([brier.sum(axis=1).round(6), -hits.sum(axis=1)])


def _nested_accuracy(trials: list[Trial], hits: np.ndarray, brier: np.ndarray) -> float | None:
    """In K folds, one fold's validation seeds are another's test seeds. Picking a winner in each fold avoids that."""
    tests = {trial.split: at for at, trial in enumerate(trials) if trial.role == "test"}
    if len(tests) == 1:
        return None
    right = 0.0
    for split, test in tests.items():
        own = [at for at, trial in enumerate(trials) if trial.split == split and at != test]
        right += hits[_ranking(hits[:, own], brier[:, own])[0], test]
    return right / sum(len(trials[test].judged) for test in tests.values())


def _band_counts(pipelines: list[Pipeline], cells: dict[str, Cells]) -> pd.DataFrame:
    """How many fits chose each wavelength: those of the folds or, with one hold-out, its validation fits too."""
    rows = {}
    for pipeline in (each for each in pipelines if each.classical):
        steps = {key: value for key, value in pipeline.axes.items() if key.startswith("steps.") or key == "range"}
        selection = " / ".join([pipeline.axes["preprocess"], pipeline.axes["select"], *map("=".join, steps.items())])
        own = cells[pipeline.name]
        if selection not in rows and "wavelengths" in own[0][1]["model"]:
            folds = [cell for trial, cell in own if trial.role == "test"]
            fits = folds if len(folds) > 1 else [cell for _, cell in own]
            counts = np.unique(np.concatenate([cell["model"]["wavelengths"] for cell in fits]), return_counts=True)
            rows[selection] = [(selection, *pair, len(fits)) for pair in zip(*counts, strict=True)]
    listed = [row for own in rows.values() for row in own]
    return pd.DataFrame(listed, columns=["selection", "wavelength", "chosen", "fits"])
