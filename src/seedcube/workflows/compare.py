"""`seedcube compare`: many pipelines on the same splits, and the winner as an ordinary run."""

import json
import math
import shutil
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd
from sklearn.base import clone

from seedcube import __version__
from seedcube.errors import SeedcubeError, listing
from seedcube.evaluation.germination import read_germination
from seedcube.files import write_csv, write_json
from seedcube.folders import FORMAT, UNFINISHED, check_free, output_folder, read_manifest
from seedcube.models.base import Model
from seedcube.reports.comparison import Comparison, comparison_sections, vigour_section
from seedcube.reports.page import Section, write_page
from seedcube.spectra import checks
from seedcube.workflows import train
from seedcube.workflows.compare_pipelines import Pipeline, make_models, plan_pipelines
from seedcube.workflows.compare_results import gather
from seedcube.workflows.compare_tasks import INNER_FOLDS, Task, plan_tasks, plan_trials, run_all
from seedcube.workflows.config import Config, configure, input_paths, out_path, save_config
from seedcube.workflows.fitting import FITS
from seedcube.workflows.resuming import resumed
from seedcube.workflows.runs import KIND
from seedcube.workflows.study import Study, prepare

WINNER = "winner"
FILES = [
    "config.yaml",
    "results.csv",
    "summary.json",
    "report.html",
    "bands.csv",
    "germination.csv",
    "vigour.csv",
    WINNER,
]
ENOUGH_VALIDATION = 250  # seeds; fewer rank pipelines largely by luck
FEW_PIPELINES = 12
FEW_SEEDS = 20_000


@dataclass(frozen=True)
class CompareResult:
    out: Path

    @property
    def results(self) -> pd.DataFrame:
        """A row a pipeline, the winner first."""
        return pd.read_csv(self.out / "results.csv")

    @property
    def details(self) -> dict[str, Any]:
        """As in summary.json."""
        return dict(json.loads((self.out / "summary.json").read_text(encoding="utf-8")))

    @property
    def winner(self) -> Path:
        """An ordinary run."""
        return self.out / WINNER

    @property
    def failed(self) -> bool:
        return bool(self.details["failures"])

    def summary(self) -> str:
        details, table = self.details, self.results
        shown = table.head(5)
        width = shown["pipeline"].str.len().max()
        lines = [f"{len(table):,} pipelines, ranked on validation seeds:"]
        for row in shown.itertuples():
            lines.append(
                f"  {row.pipeline:<{width}}  validation {row.validation_accuracy:6.1%}  test {row.accuracy:6.1%}"
            )
        lines.append(f"Winner: {details['winner']}. {details['headline']}")
        lines += [f"Warning: {text}" for text in (*details["failures"], *details["warnings"])]
        lines += [f"Note: {text}" for text in details["notes"]]
        files = [
            f"Report:  {self.out / 'report.html'}",
            f"Results: {self.out / 'results.csv'}",
            f"Run:     {self.winner}",
        ]
        return "\n".join([*lines, *files])


def compare(data: Any = None, **options: Any) -> CompareResult:
    """Run an `experiment`, or `models` over a `grid` of settings, on the same splits, and write the results to `out`.

    The options are those of `seedcube compare --help`, such as `models=["lda", "svm"]` and
    `grid={"preprocess": ["raw", "snv"]}`.
    """
    return run(configure("compare", **options, **({} if data is None else {"data": data})))


def run(config: Config) -> CompareResult:
    if config["resume"] is not None:
        out = Path(config["resume"])
        if (read_manifest(out) or {}).get("kind") == "compare" and not (out / UNFINISHED).exists():
            return CompareResult(out)
        config = resumed("compare", config)
    out, inputs = out_path(config, "compare"), input_paths(config)
    check_free(out, FILES, config["overwrite"], inputs)
    if any((out / UNFINISHED / FITS).rglob("*.ckpt")):
        raise SeedcubeError(f"{out} holds an unfinished training run. Choose another out=.")
    planned = plan_pipelines(config)
    config, study = _prepare(config)
    pipelines, notes = _runnable(planned, study)
    models = make_models(pipelines)
    germination = None
    if config["germination"] is not None:
        germination, graded = read_germination(config["germination"], config["germination_counts"]).join(study.seeds)
    trials = plan_trials(study, _validation_folds(config, study, models), config["seed"])

    with output_folder(out, "compare", FILES, overwrite=config["overwrite"], resume=True, inputs=inputs) as folder:
        for leftover in folder.glob("[!.]*"):  # only the tasks' results are known to belong to these options
            if leftover.name != "config.yaml":
                shutil.rmtree(leftover) if leftover.is_dir() else leftover.unlink()
        save_config(folder / "config.yaml", {**config, "out": str(out)})
        tasks = plan_tasks(config, study, trials, pipelines, models, folder / ".tasks")
        recipe = config["recipe"] or {}
        found = gather(pipelines, run_all(config, tasks, folder / ".tasks"), study.seeds, "harmonic_f1" in recipe)
        winner = [pipeline.name for pipeline in pipelines].index(found.winner)
        metrics = _save_winner(config, study, pipelines[winner], models[winner], tasks, folder / WINNER)
        found = replace(found, notes=[*notes, *found.notes])
        extra = _network_sections(found, tasks)
        if germination is not None:
            write_csv(folder / "germination.csv", germination.rows)
            write_csv(folder / "vigour.csv", graded.table[["seed_id", "label", *germination.indices]])
            extra.append(vigour_section(germination.summary(), germination.notes))
        _write(folder, config, study, found, metrics, extra)
    return CompareResult(out)


def _prepare(config: Config) -> tuple[Config, Study]:
    """A recipe's own way to split seeds applies only where whole scans cannot be held out."""
    study, own = prepare(config), (config["recipe"] or {}).get("seed_split")
    if own and config["split"] == "auto" and study.plan.kind == "random" and not config["folds"]:
        with suppress(SeedcubeError):  # too many seeds for it
            return {**config, "split": own}, prepare({**config, "split": own})
    return config, study


def _runnable(pipelines: list[Pipeline], study: Study) -> tuple[list[Pipeline], list[str]]:
    by_need = defaultdict(list)
    for pipeline in pipelines:
        by_need[pipeline.lacking(study.seeds)].append(pipeline)
    runnable = by_need.pop(None, [])
    notes = [
        f"{len(left)} of the {len(pipelines)} pipelines need the seeds' {need}, which this data lacks, and were not "
        f"run: {listing((each.name for each in left), 3)}. Give scans, with pixels=true, to run them."
        for need, left in by_need.items()
    ]
    if not runnable:
        raise SeedcubeError(" ".join(notes))
    return runnable, notes


def _validation_folds(config: Config, study: Study, models: list[Model]) -> int:
    if config["validation_folds"] is not None:
        return checks.whole("validation_folds", config["validation_folds"], 1, INNER_FOLDS)
    if not all(model.quick for model in models):
        return 1
    if len(models) <= FEW_PIPELINES and len(study.seeds) <= FEW_SEEDS and len(study.plan.splits) == 1:
        return INNER_FOLDS
    a_fold = sum(len(split.train) for split in study.plan.splits) / INNER_FOLDS
    return min(math.ceil(ENOUGH_VALIDATION / a_fold), INNER_FOLDS)


def _save_winner(
    config: Config, study: Study, pipeline: Pipeline, model: Model, tasks: list[Task], out: Path
) -> dict[str, Any]:
    defaults = configure("train")
    own = {key: config.get(key, value) for key, value in defaults.items()}
    own |= {"model": pipeline.node, "model_name": pipeline.name, "recipe": None, "out": None, "resume": None}
    with output_folder(out, KIND, train.RUN_FILES) as folder:
        for task in tasks:  # a network's finished fits are found there, and not trained again
            if task.pipelines == [pipeline] and task.trial.role == "test" and task.fitting.folder:
                with suppress(FileNotFoundError):
                    shutil.copytree(task.fitting.folder, folder / FITS / f"fold-{task.trial.split + 1}")
        return train.train_run(own, study, model, folder)


def _network_sections(found: Comparison, tasks: list[Task]) -> list[Section]:
    """Grad-CAM and learning curves of the best large network, from its finished checkpoint."""
    first = {task.pipelines[0].name: task for task in reversed(tasks) if task.pipelines[0].uses_lightning}
    for name in found.table["pipeline"]:
        if (task := first.get(name)) and task.fitting.folder:
            model = clone(task.models[0]).fit(task.seeds[task.trial.train], task.fitting)
            sections = [*model.choices(), *model.sections(task.seeds[task.trial.judged])]
            return [replace(section, title=f"{name}: {section.title}") for section in sections]
    return []


def _write(
    folder: Path, config: Config, study: Study, found: Comparison, metrics: dict[str, Any], extra: list[Section]
) -> None:
    notes = [*found.notes, *metrics["notes"]]
    if found.nested_accuracy is not None:
        notes.append(
            f"Quote {found.nested_accuracy:.1%}, the accuracy when each fold picks its own winner. The overall "
            "winner's figure is a little high, because one fold's validation seeds are another's test seeds."
        )
    by_cause = defaultdict(list)
    for name, cause in found.failures.items():
        by_cause[cause].append(name)
    details = {
        "format": FORMAT,
        "winner": found.winner,
        "headline": metrics["headline"],
        "split": metrics["split"],
        "nested_accuracy": found.nested_accuracy,
        "failures": [f"{listing(names, 3)} could not run: {cause}" for cause, names in by_cause.items()],
        "warnings": metrics["warnings"],
        "notes": notes,
    }
    write_json(folder / "summary.json", details)
    write_csv(folder / "results.csv", found.table)
    if len(found.bands):
        write_csv(folder / "bands.csv", found.bands)
    recipe = config["recipe"] or {}
    source = Path(config["data"]).resolve().name if isinstance(config["data"], str) else "a seed set"
    sections = comparison_sections(found, details, metrics["test"], recipe.get("published"), study.seeds)
    title = f"{recipe.get('title', 'A comparison')} on {source}"
    write_page(folder / "report.html", title, f"Seedcube {__version__}, random seed {config['seed']}", sections + extra)
