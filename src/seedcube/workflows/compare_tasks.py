"""Fitting every pipeline on every split. A task holds the pipelines that share steps; each result is kept on disk."""

import copy
import hashlib
import json
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
from joblib import cpu_count, effective_n_jobs
from sklearn import config_context
from sklearn.base import clone
from threadpoolctl import threadpool_limits

from seedcube import __version__
from seedcube.errors import SeedcubeError
from seedcube.evaluation.splits import Rows, inner_folds
from seedcube.files import write_text
from seedcube.models.base import Fitting, Model
from seedcube.models.classical import figures
from seedcube.models.classical.base import Classical, few_seeds
from seedcube.models.classical.pipeline import Features
from seedcube.models.classical.sharing import sharing
from seedcube.seeds.seedset import SeedSet
from seedcube.tasks import Workers, run_tasks
from seedcube.workflows.compare_pipelines import Pipeline
from seedcube.workflows.config import Config
from seedcube.workflows.study import Study

INNER_FOLDS = 4
WORKING_BYTES = 6e9  # for all the tasks that run at once; each holds about a dozen times the spectra
MANY_NETWORKS = 60  # small networks take turns in threads; past this, processes repay their import of Lightning
MOST_DRAWN = 12  # kinds of preprocessing, and of selection after each
_DRAWING = threading.Lock()  # Matplotlib's style is global


class Trial(NamedTuple):
    """Seeds to fit on and seeds to judge. A validation trial lies wholly within its split's training seeds."""

    role: Literal["test", "validation"]
    split: int
    train: Rows
    judged: Rows


@dataclass(frozen=True)
class Task:
    trial: Trial
    pipelines: list[Pipeline]
    models: list[Model]
    seeds: SeedSet
    fitting: Fitting
    draws: bool  # pictures of the steps, on the first split
    key: str  # changes with anything that could change the result


def plan_trials(study: Study, validation_folds: int, seed: int) -> list[Trial]:
    trials, labels, groups = [], study.seeds.labels, study.seeds.groups
    for number, (train, test) in enumerate(study.plan.splits):
        trials.append(Trial("test", number, train, test))
        for inner in inner_folds(labels[train], groups[train], INNER_FOLDS, seed)[:validation_folds]:
            trials.append(Trial("validation", number, train[inner.train], train[inner.test]))
    return trials


def plan_tasks(
    config: Config, study: Study, trials: list[Trial], pipelines: list[Pipeline], models: list[Model], store: Path
) -> list[Task]:
    groups = defaultdict(list)
    for pipeline, model in zip(pipelines, models, strict=True):
        groups[_kinship(pipeline)].append((pipeline, model))
    common = [__version__, study.fingerprint(), _seeds_digest(study.seeds), config["seed"]]
    tasks = []
    illustrated: set[tuple[str, ...]] = set()
    for kinship, members in sorted(groups.items(), key=lambda group: group[0][2:] != ("",)):
        draws = kinship[:2] not in illustrated and len(illustrated) < MOST_DRAWN
        illustrated.add(kinship[:2])
        own, built = (list(part) for part in zip(*members, strict=True))
        trainer = config["trainer"] if any(pipeline.uses_lightning for pipeline in own) else None
        text = json.dumps(
            [*common, trainer, draws, [(each.name, each.node) for each in own]], sort_keys=True, default=str
        )
        for trial in trials:
            key = hashlib.sha256(text.encode() + trial.train.tobytes() + trial.judged.tobytes()).hexdigest()[:24]
            # Only a large network is worth checkpoints, and only this machine is sure to reach the folder.
            folder = store / key if _runs_alone(own) and config["cluster"] is None else None
            fitting = Fitting(config["seed"], config["trainer"], config["logger"], folder)
            tasks.append(Task(trial, own, built, study.seeds, fitting, draws, key))
    return tasks


def run_all(config: Config, tasks: list[Task], store: Path) -> Iterator[tuple[Task, dict[str, Any]]]:
    """Each task with its result, which is computed only if `store` lacks it."""
    todo = [task for task in tasks if not (store / f"{task.key}.json").is_file()]
    cluster = config["cluster"]
    alone = [task for task in todo if _runs_alone(task.pipelines) and not cluster]
    together = [task for task in todo if cluster or not _runs_alone(task.pipelines)]
    networks = sum(pipeline.uses_lightning for task in together for pipeline in task.pipelines)
    room = int(WORKING_BYTES // (12 * tasks[0].seeds.spectra.nbytes))
    jobs = max(1, min(effective_n_jobs(config["jobs"]), len(together), room))
    prefer: Workers = "processes" if networks > MANY_NETWORKS else "threads"
    for batch, workers in ((together, jobs), (alone, 1)):
        with ExitStack() as stack:
            if workers > 1:  # threads of linear algebra on top of one task a core would only fight each other
                stack.enter_context(threadpool_limits(max(1, cpu_count() // workers)))
            if workers > 1 and networks and prefer == "threads":
                from seedcube.models.training import quiet

                stack.enter_context(quiet())  # beforehand, since scikit-learn on one thread resets another's filters
            results = run_tasks(run_task, batch, "Comparing", jobs=workers, cluster=cluster, prefer=prefer)
            for task, result in zip(batch, results if batch else [], strict=True):
                write_text(store / f"{task.key}.json", result)
    for task in tasks:
        yield task, json.loads((store / f"{task.key}.json").read_text(encoding="utf-8"))


def run_task(task: Task) -> str:
    """JSON: a cell for each pipeline, and pictures of the steps on the first split."""
    training, judged = task.seeds[task.trial.train], task.seeds[task.trial.judged]
    truth = np.unique(training.labels) == judged.labels[:, None]
    shown = task.trial.role == "test" and task.trial.split == 0
    cells: dict[str, Any] = {}
    drawn: dict[str, Features] = {}
    with sharing(), config_context(skip_parameter_validation=True):
        for pipeline, unfitted in zip(task.pipelines, task.models, strict=True):
            model, start = copy.copy(unfitted) if pipeline.classical else clone(unfitted), time.perf_counter()
            try:
                probabilities = model.fit(training, task.fitting).predict_proba(judged)
            except SeedcubeError as error:
                cells[pipeline.name] = {"error": str(error)}
                continue
            cells[pipeline.name] = cell = {
                "predicted": probabilities.argmax(axis=1).tolist(),
                "brier": float(((probabilities - truth) ** 2).sum()),
                "seconds": time.perf_counter() - start,
                "model": model.describe(),
            }
            if shown and isinstance(model, Classical):
                cell.update(notes=model.features_.notes, progress=model.progress())
                drawn.setdefault(pipeline.axes["select"], model.features_)
        pictures = []
        if drawn and task.draws:
            with _DRAWING:
                found = figures.study_pictures(list(drawn.values())[:MOST_DRAWN], few_seeds(training))
            pictures = [(picture.data.decode(), picture.caption) for picture in found]
    return json.dumps({"cells": cells, "pictures": pictures}, default=lambda value: value.tolist())


def _kinship(pipeline: Pipeline) -> tuple[str, ...]:
    """Equal for pipelines that may share a costly step."""
    if not pipeline.classical:
        return (pipeline.name,)
    axes = pipeline.axes
    costly = axes["select"] != "full" or axes["features"] != "spectra"
    return (str(pipeline.node["range"]), axes["preprocess"], "" if costly else pipeline.model_name)


def _runs_alone(pipelines: list[Pipeline]) -> bool:
    """Large networks and `auto` use every core themselves, and `auto` works to a clock."""
    return not pipelines[0].classical


def _seeds_digest(seeds: SeedSet) -> str:
    """What a fit may depend on beside spectra and labels."""
    digest = hashlib.sha256(json.dumps(seeds.recipe, sort_keys=True, default=str).encode())
    for part in (seeds.wavelengths, seeds.usable, seeds.groups):
        digest.update(part.tobytes())
    return digest.hexdigest()
