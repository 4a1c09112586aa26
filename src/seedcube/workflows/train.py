"""`seedcube train`: train, test, report and export."""

import hashlib
import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from seedcube import __version__
from seedcube.deploy.writer import write_model
from seedcube.errors import SeedcubeError, listing
from seedcube.evaluation.lots import scan_correlation
from seedcube.files import write_csv, write_json, write_text
from seedcube.folders import FORMAT, UNFINISHED, check_free, output_folder, read_manifest
from seedcube.models.base import Model
from seedcube.models.importance import importance_section
from seedcube.reports.page import Section, Table, write_page
from seedcube.reports.training import data_section, headline_section, result_sections
from seedcube.workflows.config import Config, build, configure, input_paths, out_path, save_config, storable
from seedcube.workflows.fitting import FITS, Fitted, Outcome, fit_all, fit_study
from seedcube.workflows.resuming import resumed
from seedcube.workflows.runs import EVALUATED_MODEL, KIND, MODEL, SPLIT, Run
from seedcube.workflows.study import Study, prepare

RUN_FILES = ["config.yaml", "metrics.json", "predictions.csv", "report.html", MODEL, EVALUATED_MODEL, SPLIT, FITS]
LEADER_OUT = "SEEDCUBE_LEADER_OUT"


@dataclass(frozen=True)
class TrainResult:
    out: Path
    metrics: dict[str, Any]  # as in metrics.json

    @property
    def accuracy(self) -> float:
        return float(self.metrics["test"]["accuracy"])

    @property
    def model_file(self) -> Path:
        return self.out / MODEL

    @property
    def report(self) -> Path:
        return self.out / "report.html"

    def summary(self) -> str:
        lines = [
            f"Classes: {listing(self.metrics['test']['classes'], 8)}.",
            self.metrics["headline"],
            f"Always guessing the commonest class scores {self.metrics['test']['commonest_class_rate']:.1%}.",
        ]
        if random := self.metrics["random_split"]:
            lines.append(f"A random split of seeds, which mixes scans, would claim {random['accuracy']:.1%}.")
        lines += [f"Warning: {text}" for text in self.metrics["warnings"]]
        lines += [f"Note: {text}" for text in self.metrics["notes"]]
        return "\n".join([*lines, f"Report: {self.report}", f"Model:  {self.model_file}"])


def train(data: Any = None, **options: Any) -> TrainResult:
    """Train a model on scans, photos, a table or a SeedSet; test it, and write a run to `out`.

    The options are those of `seedcube train --help`. Nested ones are dicts or dotted keys, such as
    `trainer={"max_epochs": 20}` or `**{"model.k": 3}`. `model` is a name or a `seedcube.models.base.Model`.
    """
    return run(configure("train", **options, **({} if data is None else {"data": data})))


def run(config: Config) -> TrainResult:
    resuming = config["resume"] is not None
    if resuming:
        if read_manifest(Path(config["resume"])) and not (Path(config["resume"]) / UNFINISHED).exists():
            finished = Run.open(config["resume"])
            return TrainResult(finished.folder, finished.metrics)
        config = resumed("train", config)
    if _is_follower(config):
        _follow(config)
    out, inputs = out_path(config, "train"), input_paths(config)
    check_free(out, RUN_FILES, config["overwrite"], inputs)
    if not resuming and not config["overwrite"] and any((out / UNFINISHED).rglob("*.ckpt")):
        raise SeedcubeError(f"{out} holds an unfinished run. Continue it with resume={out}, or add overwrite=true.")
    model = make_model(config)
    study = prepare(config)
    os.environ[LEADER_OUT] = str(out.resolve())
    with output_folder(out, KIND, RUN_FILES, overwrite=config["overwrite"], resume=resuming, inputs=inputs) as folder:
        _check_same_run(folder, config, study)
        metrics = train_run(config, study, model, folder)
    return TrainResult(out, metrics)


def make_model(config: Config) -> Model:
    model = build(config["model"])
    if not isinstance(model, Model):
        raise SeedcubeError("model= must name a model, such as model=auto. `seedcube train --help` lists them.")
    if config["bands"] is not None and model.get_params(deep=False).get("most_bands") != config["bands"]:
        raise SeedcubeError("bands=N works with model=auto. Leave out model=, or choose bands with the model's keys.")
    return model


def train_run(config: Config, study: Study, model: Model, folder: Path) -> dict[str, Any]:
    """Write a whole run into `folder`, and return its metrics."""
    save_config(folder / "config.yaml", config)
    outcome = fit_study(config, study, model, folder)
    evaluation, first = outcome.evaluation, study.plan.splits[0]
    refitted = outcome.final is not outcome.evaluated
    _export(folder / MODEL, outcome.final, outcome)
    if refitted:
        _export(folder / EVALUATED_MODEL, outcome.evaluated, outcome)
    ids = study.seeds.table["seed_id"].to_numpy()
    write_json(folder / SPLIT, {"train": ids[first.train], "test": ids[first.test]})
    write_csv(folder / "predictions.csv", evaluation.predictions)
    description = {"name": config["model_name"], "refitted": refitted, **outcome.final.model.describe()}
    metrics = {"format": FORMAT, "headline": evaluation.headline(), **evaluation.metrics(), "model": description}
    write_json(folder / "metrics.json", metrics)
    _write_report(folder / "report.html", config, study, outcome, description)
    outcome.evaluated.model.save(folder)
    for checkpoint in (folder / FITS).rglob("*.ckpt"):
        checkpoint.unlink()  # pickles, and of no use once the run is whole
    return Run(folder).metrics


def _export(path: Path, fitted: Fitted, outcome: Outcome) -> None:
    test = outcome.evaluation.test
    known = np.isin(test["classes"], fitted.model.classes_)
    write_model(
        path,
        fitted.model,
        fitted.novelty,
        fitted.seeds,
        threshold=outcome.threshold,
        confusion=np.array(test["confusion"])[np.ix_(known, known)],
        evaluation={
            "split": outcome.evaluation.plan.kind,
            "new_scans_tested": outcome.evaluation.new_scans_tested,
            "accuracy": test["accuracy"],
            "interval": test["interval"],
            "scan_correlation": scan_correlation(outcome.evaluation.predictions),
        },
    )


def _write_report(path: Path, config: Config, study: Study, outcome: Outcome, description: dict[str, Any]) -> None:
    remarks = []
    if description["refitted"]:
        remarks.append(
            f"After this test, the model in model.onnx was refitted on all {len(study.seeds):,} seeds. "
            "The figures here come from fits that never saw the seeds they were tested on."
        )
    facts = [(key.replace("_", " "), str(value)) for key, value in description.items() if np.isscalar(value)]
    model, held_out = outcome.evaluated.model, study.seeds[study.plan.splits[0].test]
    spectral = "spectra" in model.inputs_ and study.seeds.source != "photo"
    sections = [
        headline_section(outcome.evaluation, remarks),
        *result_sections(outcome.evaluation),
        *outcome.final.model.choices(),
        *model.sections(held_out),
        *([importance_section(model.predict_proba, held_out, model.bands_)] if spectral else []),
        data_section(study.seeds, outcome.evaluation),
        Section("Model", [Table(pd.DataFrame(facts, columns=["", "Value"]), "config.yaml has every setting.")]),
    ]
    source = Path(config["data"]).resolve().name if isinstance(config["data"], str) else "a seed set"
    subtitle = f"Seedcube {__version__}, random seed {config['seed']}"
    write_page(path, f"{config['model_name']} on {source}", subtitle, sections)


def _check_same_run(folder: Path, config: Config, study: Study) -> None:
    """Checkpoints are of use only to the same model on the same seeds; the hardware may change."""
    stored = storable(config)
    settings = json.dumps([stored[key] for key in ("model", "seed", "budget", "bands")], sort_keys=True)
    fingerprint = hashlib.sha256((settings + study.fingerprint()).encode()).hexdigest()
    path = folder / ".fingerprint"
    if path.exists() and path.read_text() != fingerprint:
        raise SeedcubeError(
            f"The data, split or model differs from the unfinished run in {folder.parent}. "
            "Resume it unchanged, or start again with another out=."
        )
    write_text(path, fingerprint)


def _is_follower(config: Config) -> bool:
    """Whether this process is a rank above 0 of a distributed run, all of which run the same command."""
    distributed = config["trainer"].get("devices", 1) != 1 or config["trainer"].get("num_nodes", 1) != 1
    names = ["RANK", "LOCAL_RANK", "NODE_RANK", *(["SLURM_PROCID"] if distributed else [])]
    return any(os.environ.get(name, "0") != "0" for name in names)


def _follow(config: Config) -> None:
    """Take part in the fits, and leave all writing to rank 0."""
    out = config["out"] or os.environ.get(LEADER_OUT)
    if out is None:
        raise SeedcubeError("Every rank of a distributed run must use the same folder. Give out=FOLDER.")
    for _ in fit_all(config, prepare(config), make_model(config), Path(out) / UNFINISHED):
        pass
    raise SystemExit(0)
