"""`seedcube train -m`: many runs through one of Hydra's launchers, ending in one table."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from hydra._internal.hydra import Hydra
from hydra._internal.utils import create_config_search_path
from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException
from hydra.version import setbase
from omegaconf import DictConfig

from seedcube.errors import SeedcubeError
from seedcube.files import write_csv
from seedcube.folders import check_free, read_manifest
from seedcube.workflows.config import Config, configure, input_paths, out_path, read_config, storable
from seedcube.workflows.overrides import parse_sweep

TABLE = "results.csv"


@dataclass(frozen=True)
class SweepResult:
    out: Path
    table: pd.DataFrame

    @property
    def failed(self) -> bool:
        return bool((self.table["error"] != "").any())

    def summary(self) -> str:
        shown = self.table.drop(columns=["precision", "recall", "error"], errors="ignore")
        errors = [f"Run {row.run} failed: {row.error}" for row in self.table.itertuples() if row.error]
        return "\n".join(
            [
                shown.to_string(index=False, float_format="{:.3f}".format, na_rep=""),
                *errors,
                "The best of many test scores is flattering; `seedcube compare` picks a winner without the test seeds.",
                f"Table: {self.out / TABLE}",
            ]
        )


@dataclass(frozen=True)
class _Jobs:
    """Hydra sweeps only over job numbers, so that no path has to pass through its grammar."""

    configs: list[Config]

    def __call__(self, job: DictConfig) -> dict[str, Any]:
        from seedcube.workflows import train

        try:
            metrics = train.run(_continued(self.configs[job.number])).metrics
        except SeedcubeError as error:
            return {"error": str(error)}
        test = metrics["test"]
        low, high = test["interval"] or (None, None)
        scores = {name: test[name] for name in ("precision", "recall", "f1", "kappa")}
        split = metrics["split"]["kind"]
        return {"accuracy": test["accuracy"], "low": low, "high": high, **scores, "split_kind": split, "error": ""}


def sweep(words: Sequence[str]) -> SweepResult:
    """Train once for each combination of the values in `words`; `hydra...` words configure the launcher."""
    launcher = [word for word in words if word.lstrip("+").startswith("hydra")]
    jobs = parse_sweep([word for word in words if word not in launcher])
    configs = [configure("train", **options) for options in jobs]
    out = out_path(configs[0], "sweep").resolve()
    check_free(out, [TABLE], configs[0]["overwrite"], input_paths(configs[0]))
    configs = [storable(config) | {"out": str(out / str(number))} for number, config in enumerate(configs)]
    settings = pd.DataFrame([{key: str(value) for key, value in options.items()} for options in jobs])
    results = pd.DataFrame(_launch(_Jobs(configs), launcher, out))
    table = pd.concat([settings.loc[:, settings.nunique() > 1], results], axis=1).rename_axis("run").reset_index()
    write_csv(out / TABLE, table)
    return SweepResult(out, table)


def _continued(config: Config) -> Config:
    """Resume a job that an earlier go at the same sweep began or finished."""
    out = Path(config["out"])
    saved = next(iter(sorted(out.glob("**/config.yaml"))), None) if out.is_dir() else None
    same = saved is not None and read_config(saved) | {"resume": None} == config
    return config | {"resume": str(out)} if same and not (config["overwrite"] and read_manifest(out)) else config


def _launch(jobs: _Jobs, launcher: list[str], out: Path) -> list[dict[str, Any]]:
    setbase("1.3")
    # A scheduler's nodes must see the launcher's files, so they lie beside the runs.
    out.mkdir(parents=True, exist_ok=True)
    scratch = tempfile.mkdtemp(prefix="launcher-", dir=out)
    folder = QuotedString(scratch, Quote.single).with_quotes()
    overrides = [f"number=range({len(jobs.configs)})", f"hydra.sweep.dir={folder}", *launcher]
    try:
        hydra = Hydra.create_main_hydra2("train", create_config_search_path("pkg://seedcube.conf"))
        batches = hydra.multirun("sweep", jobs, overrides, with_log_configuration=False)
    except HydraException as error:
        raise SeedcubeError(
            f"The launcher did not start: {str(error).splitlines()[0]} "
            'The joblib and submitit launchers come with: pip install ".[cluster]"'
        ) from error
    finally:
        GlobalHydra.instance().clear()
    return [job.return_value for batch in batches for job in batch]
