"""A finished run's folder, opened."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from seedcube.errors import SeedcubeError, listing
from seedcube.folders import UNFINISHED, read_manifest
from seedcube.seeds.seedset import SeedSet
from seedcube.workflows.config import Config, configure

KIND = "run"
MODEL = "model.onnx"
EVALUATED_MODEL = "evaluated.onnx"
SPLIT = "split.json"


@dataclass(frozen=True)
class Run:
    folder: Path

    @classmethod
    def open(cls, path: str | Path | None) -> Run:
        if path is None:
            raise SeedcubeError("Name a run: run=FOLDER, the out= of `seedcube train`.")
        folder = Path(path)
        if not folder.exists():
            raise SeedcubeError(f"There is no run at {folder}. Give the out= folder of `seedcube train`.")
        if (read_manifest(folder) or {}).get("kind") == "compare":
            folder = folder / "winner"
        if read_manifest(folder) is None and (folder / UNFINISHED).is_dir():
            raise SeedcubeError(f"The run in {folder} is unfinished. Continue it: seedcube train resume={folder}")
        if read_manifest(folder) is None or not (folder / SPLIT).is_file():
            raise SeedcubeError(f"{folder} is not a finished run. Give the out= folder of `seedcube train`.")
        return cls(folder)

    @property
    def config(self) -> Config:
        return configure("train", config=self.folder / "config.yaml")

    @property
    def metrics(self) -> dict[str, Any]:
        return dict(json.loads((self.folder / "metrics.json").read_text(encoding="utf-8")))

    @property
    def model_file(self) -> Path:
        return self.folder / MODEL

    @property
    def evaluated_model_file(self) -> Path:
        """The model that never saw the held-out seeds: `model_file`, unless that was refitted on them."""
        return self.folder / EVALUATED_MODEL if self.metrics["model"]["refitted"] else self.model_file

    def seeds(self, data: Any = None) -> tuple[SeedSet, SeedSet]:
        """The evaluated model's training and held-out seeds, read again; `data` says where they are if they moved."""
        from seedcube.workflows.study import prepare

        config = self.config
        config["data"] = config["data"] if data is None else data
        if config["data"] is None or (isinstance(config["data"], str) and not Path(config["data"]).exists()):
            raise SeedcubeError(f"The data of {self.folder} is not at {config['data']}. Say where it is, with data=.")
        seeds = prepare(config).seeds
        split = json.loads((self.folder / SPLIT).read_text(encoding="utf-8"))
        rows = {role: pd.Index(seeds.table["seed_id"]).get_indexer(split[role]) for role in ("train", "test")}
        if lost := [name for role in rows for name, row in zip(split[role], rows[role], strict=True) if row < 0]:
            raise SeedcubeError(
                f"The data of {self.folder} has changed: it lacks {listing(lost)}. Give the original as data=."
            )
        return seeds[rows["train"]], seeds[rows["test"]]
