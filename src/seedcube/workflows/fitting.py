"""Fit a model on every split of a study, and once more for the model file."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone

from seedcube.deploy.novelty import Novelty, unknown_threshold
from seedcube.errors import SeedcubeError
from seedcube.evaluation.results import Evaluation, evaluate, prediction_table
from seedcube.evaluation.splits import Rows, plan_splits, sample_rows
from seedcube.models.base import Fitting, Model
from seedcube.progress import track
from seedcube.seeds.seedset import SeedSet
from seedcube.workflows.config import Config
from seedcube.workflows.study import Study

FITS = "fits"
NOVELTY_SEEDS = 10_000
MOST_SEEDS_FOR_RANDOM_SPLIT = 20_000


class Fitted(NamedTuple):
    model: Model
    novelty: Novelty
    seeds: SeedSet  # those it learned from, or a sample of them


@dataclass(frozen=True)
class Outcome:
    evaluation: Evaluation
    evaluated: Fitted  # on the first split
    final: Fitted
    threshold: float  # novelty above which a seed is unknown


def fit_study(config: Config, study: Study, model: Model, folder: Path) -> Outcome:
    seeds = study.seeds
    tables: list[pd.DataFrame] = []
    kept: dict[str, Fitted] = {}
    scores, random_accuracy = [], None
    for name, rows, learned, trained in fit_all(config, study, model, folder):
        if name == "random":
            random_accuracy = float((trained.predict(seeds[rows]) == seeds.labels[rows]).mean())
            continue
        fitted = _with_novelty(trained, learned, config["seed"])
        kept.setdefault("evaluated", fitted)
        kept["final"] = fitted
        if len(rows):
            probabilities, embedding = trained.infer(seeds[rows])
            tables.append(prediction_table(seeds, rows, trained.classes_, probabilities, len(tables) + 1))
            known = np.isin(seeds.labels[rows], trained.classes_)
            scores.append(fitted.novelty.score(embedding, probabilities)[known])
    evaluation = evaluate(seeds, study.plan, pd.concat(tables), random_accuracy, config["seed"])
    return Outcome(evaluation, kept["evaluated"], kept["final"], unknown_threshold(np.concatenate(scores)))


def fit_all(config: Config, study: Study, model: Model, folder: Path) -> Iterator[tuple[str, Rows, SeedSet, Model]]:
    """Make every fit of a run, in a fixed order; yield its name, its test rows, its training seeds and the model."""
    seeds, plan = study.seeds, study.plan
    jobs = [(f"fold-{number}", seeds, *split) for number, split in enumerate(plan.splits, 1)]
    mixes_scans = plan.kind == "group" and plan.units.max() + 1 < len(seeds)
    if model.quick and mixes_scans and len(seeds) <= MOST_SEEDS_FOR_RANDOM_SPLIT:
        mixed = plan_splits(seeds, "random", None, config["test_size"], config["seed"])
        jobs.append(("random", seeds.with_columns(group=mixed.units.astype(str)), *mixed.splits[0]))
    if plan.kind != "outside" and (model.quick or len(plan.splits) > 1):
        jobs.append(("all", seeds, study.trainable, np.array([], dtype=np.intp)))
    for name, source, train, test in track(jobs, "Fitting"):
        fitting = Fitting(config["seed"], config["trainer"], config["logger"], folder / FITS / name)
        learned = source[train]
        yield name, test, learned, clone(model).fit(learned, fitting)


def _with_novelty(model: Model, seeds: SeedSet, seed: int) -> Fitted:
    seeds = seeds[sample_rows(seeds.labels, NOVELTY_SEEDS, seed)]
    prediction = model.infer(seeds)
    if not np.isfinite(prediction.probabilities).all():
        raise SeedcubeError("The model gives probabilities that are not numbers. Try another preprocessing or model.")
    return Fitted(model, Novelty.fit(prediction.embedding, seeds.labels, seeds.groups), seeds)
