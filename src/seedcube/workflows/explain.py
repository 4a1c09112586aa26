"""`seedcube explain`: where on the seed, and at which wavelengths, finished runs find their evidence."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from seedcube import __version__
from seedcube.deploy.runtime import ModelFile
from seedcube.errors import SeedcubeError
from seedcube.evaluation.sampling import even_sample
from seedcube.files import write_csv
from seedcube.folders import check_free, output_folder
from seedcube.models.importance import wavelength_importance
from seedcube.models.networks.names import NETWORK_FILE, method_name
from seedcube.reports.attention import Attention, attention_section, comparison_section
from seedcube.reports.attention_files import write_maps
from seedcube.reports.importance import Importance, importance_picture, wavelength_comparison, wavelength_section
from seedcube.reports.page import Notice, Section, Table, write_page
from seedcube.workflows.config import Config, configure, input_paths, out_path
from seedcube.workflows.runs import Run

FILES = ["report.html", "attention.csv", "importance.csv", "importance.svg", "maps"]
MOST_RUNS = 12
MOST_SEEDS = 5000
IMPORTANCE_SEEDS = 200


@dataclass(frozen=True)
class ExplainResult:
    out: Path
    attention: dict[str, Attention]  # by run, for image networks
    importance: dict[str, Importance]  # by run, for models that take spectra

    @property
    def report(self) -> Path:
        return self.out / "report.html"

    def summary(self) -> str:
        found: list[tuple[str, Attention | Importance]] = [*self.attention.items(), *self.importance.items()]
        return "\n".join([*(f"{name}: {each.verdict()}" for name, each in found), f"Report: {self.report}"])


def explain(run: Path | str | Sequence[Path | str] | None = None, **options: Any) -> ExplainResult:
    """Explain a run, or a list of runs side by side. The options are those of `seedcube explain --help`."""
    return _explain(configure("explain", run=run, **options))


def run(config: Config) -> ExplainResult:
    return _explain(config)


def _explain(config: Config) -> ExplainResult:
    method_name(config["method"])
    if type(config["most"]) is not int or not 1 <= config["most"] <= MOST_SEEDS:
        raise SeedcubeError(f"most={config['most']} must be a whole number of seeds from 1 to {MOST_SEEDS}.")
    runs = _open_runs(config["run"])
    result = ExplainResult(out_path(config, "explain"), {}, {})
    # A folder of its own inside a run harms nothing, but the run's files must never be replaced.
    inputs = [*(each.model_file for each in runs.values()), *input_paths(config | {"run": None})]
    check_free(result.out, FILES, config["overwrite"], inputs)
    for name, trained in runs.items():
        _examine(name, trained, config, result)
    with output_folder(result.out, "explanation", FILES, overwrite=config["overwrite"], inputs=inputs) as folder:
        _write_files(folder, result)
        title = f"Explanation of {', '.join(runs)}"
        write_page(folder / "report.html", title, f"Seedcube {__version__}", _sections(runs, result))
    return result


def _open_runs(given: Any) -> dict[str, Run]:
    """The runs, each under the shortest end of its path that tells it from the others."""
    paths = given if isinstance(given, list) and given else [given or None]
    if len(paths) > MOST_RUNS:
        raise SeedcubeError(f"At most {MOST_RUNS} runs fit side by side, and run= names {len(paths)}. Give fewer.")
    if isinstance(given, str) and "," in given and not Path(given).exists():
        raise SeedcubeError(f"There is no run at {given}. Write several runs as a list: 'run=[{given}]'.")
    opened = (Run.open(None if path is None else os.path.expanduser(str(path))) for path in paths)
    runs = {each.folder.resolve().parts[1:]: each for each in opened}
    depth = 1
    while len({parts[-depth:] for parts in runs}) < len(runs) and depth < max(map(len, runs)):
        depth += 1
    return {"/".join(parts[-depth:]): each for parts, each in runs.items()}


def _examine(name: str, trained: Run, config: Config, result: ExplainResult) -> None:
    """Add to `result` what the model that never saw the held-out seeds makes of them."""
    model = ModelFile(trained.evaluated_model_file)
    held_out = model.conform(trained.seeds(config["data"])[1])
    # Not the model's inputs: `auto` takes thumbnails too, and has no network.
    if (trained.folder / NETWORK_FILE).exists() or "spectra" not in model.shapes:
        from seedcube.models.networks.attention import attend
        from seedcube.models.networks.image import ImageNetwork

        network = ImageNetwork.load(trained.folder / NETWORK_FILE)
        seeds = held_out[even_sample(held_out.labels, config["most"])]
        probabilities = model.score(seeds).probabilities
        result.attention[name] = attend(network, seeds, probabilities, config["method"], config["layer"])
    if "spectra" in model.shapes:
        most = min(config["most"], IMPORTANCE_SEEDS if held_out.pixels is None or len(model.shapes) == 1 else 32)
        result.importance[name] = wavelength_importance(
            lambda seeds: model.score(seeds).probabilities, held_out, np.flatnonzero(model.usable), most
        )


def _write_files(folder: Path, result: ExplainResult) -> None:
    def by_run(tables: dict[str, pd.DataFrame]) -> pd.DataFrame:
        return pd.concat(tables, names=["run"]).reset_index("run")

    if result.attention:
        write_csv(
            folder / "attention.csv", by_run({run: each.table.round(4) for run, each in result.attention.items()})
        )
        write_maps(folder / "maps", result.attention)
    if result.importance:
        write_csv(folder / "importance.csv", by_run({run: each.table() for run, each in result.importance.items()}))
        (folder / "importance.svg").write_bytes(importance_picture(result.importance).data)


def _sections(runs: dict[str, Run], result: ExplainResult) -> list[Section]:
    rows = [(name, each.metrics["model"]["name"], each.metrics["headline"]) for name, each in runs.items()]
    warnings, notes = (
        dict.fromkeys(text for each in runs.values() for text in each.metrics[kind]) for kind in ("warnings", "notes")
    )
    notices = [*(Notice(text, "warning") for text in warnings), *map(Notice, notes)]
    sections = [Section("", [*notices, Table(pd.DataFrame(rows, columns=["Run", "Model", "Result"]))])]
    if len(result.attention) > 1:
        sections.append(comparison_section(result.attention))
    if result.importance:
        first = next(iter(result.importance.values()))
        sections.append(wavelength_comparison(result.importance) if len(runs) > 1 else wavelength_section(first))
    for name, attention in result.attention.items():
        sections.append(attention_section(attention, f"Where {name if len(runs) > 1 else 'the network'} looks"))
    return sections
