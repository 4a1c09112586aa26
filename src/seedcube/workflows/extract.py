"""`seedcube extract`: scans, photos or a table to a seed set."""

import json
import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from seedcube.cubes.finding import Found
from seedcube.errors import SeedcubeError, listing
from seedcube.files import write_csv
from seedcube.folders import output_folder
from seedcube.seeds import store
from seedcube.seeds.assembly import describe, shared_grid
from seedcube.seeds.batch import Batch, digest, extract_batch, fingerprint, settings_key, stamp
from seedcube.seeds.extraction import Settings
from seedcube.seeds.resampling import describe_grid
from seedcube.seeds.seedset import SeedSet
from seedcube.workflows.config import Config, configure, input_paths, out_path
from seedcube.workflows.loading import check_sheet, load_seeds, locate, read_seeds, refusal, some_of, with_labels
from seedcube.workflows.reading import batch_options, scans_at, settings_from

WORTH_RESUMING = 10  # scans


@dataclass(frozen=True)
class Extraction:
    folder: Path
    index: store.Index
    up_to_date: bool = False
    reused: int = 0

    @cached_property
    def seeds(self) -> SeedSet:
        return load_seeds(self.folder)

    @property
    def failed(self) -> bool:
        return bool(self.index["failed"])

    def summary(self) -> str:
        index = self.index
        scans = f" from {_counted(len(index['scans']), index['source'])}" if index["source"] != "table" else ""
        grid = describe_grid(np.array(index["wavelengths"]), index["unit"])
        lines = [f"{self.folder} is up to date."] if self.up_to_date else []
        lines.append(f"{_counted(index['seeds'], 'seed')}{scans}, {grid}.")
        if self.reused:
            lines.append(f"{_counted(self.reused, 'scan')} had been extracted already.")
        if index["classes"]:
            lines.append(f"Classes: {listing((f'{name} {count}' for name, count in index['classes'].items()), 12)}.")
        if index["rejected"]:
            lines.append(f"Rejected: {_counted(index['rejected'], 'object')}, with the reasons in rejected.csv.")
        lines += index["notes"]
        if self.failed:
            lines.append(f"FAILED: {_counted(len(index['failed']), 'scan')}, as listed in failed.csv.")
            lines += [f"  {some_of(list(index['failed'].values()))}", "Mend that, and run the same command again."]
        pictures = " and a numbered picture of each scan in overlays/" if scans else ""
        return "\n".join([*lines, f"Seed set: {self.folder} (seeds.csv, spectra.csv{pictures})"])


class _KeepWork(Exception):
    """Carries a user's mistake out of the working folder, which is then left to be resumed."""


def extract(data: str | Path, **options: Any) -> Extraction:
    """Write the seeds of scans, photos or a table to `out`. The result's `seeds` reads them back."""
    return run(configure("extract", data=data, **options))


def run(config: Config) -> Extraction:
    path, kind = locate(config["data"])
    if kind == "seed set":
        raise SeedcubeError(f"{path} is a seed set already. Give it as data= to train, compare or predict.")
    check_sheet(config)
    out = out_path(config, "extract")
    try:
        return _extract_table(path, out, config) if kind == "table" else _extract_scans(path, out, config)
    except _KeepWork as error:
        raise SeedcubeError(f"{error} The scans' seeds are kept in {out} for the next run.") from None


def _extract_table(path: Path, out: Path, config: Config) -> Extraction:
    request = _request(config, fingerprint(path))
    if finished := _finished(out, request, config):
        return finished
    with output_folder(out, store.KIND, store.NAMES, overwrite=config["overwrite"], inputs=input_paths(config)) as work:
        seeds = read_seeds(config)
        store.write_table_spectra(work, seeds)
        store.write_index(work, seeds, request=request, rejected=0, **_counts(seeds))
    return Extraction(out, store.read_index(out) or {})


def _extract_scans(path: Path, out: Path, config: Config) -> Extraction:
    settings, options = settings_from(config), batch_options(config)
    found = scans_at(path, config)
    key = settings_key(settings)
    stamps = {scan.name: digest(scan.name + stamp(scan, key)) for scan in found.scans}
    request, origin = _request(config, stamps), digest(os.path.abspath(path))
    if finished := _finished(out, request, config):
        return finished
    earlier = None if config["overwrite"] else store.read_index(out)
    if earlier and not (earlier["failed"] and earlier.get("origin") == origin):
        raise SeedcubeError(
            f"{out} already holds a seed set, and {_difference(earlier, stamps, request)}. "
            "Choose another out=, or add overwrite=true."
        )
    overwrite = config["overwrite"] or earlier is not None
    with output_folder(
        out, store.KIND, store.NAMES, overwrite=overwrite, resume=True, inputs=input_paths(config)
    ) as work:
        store.clear_except_parts(work, stamps.values())
        store.borrow_parts(out, work, stamps.values())
        paths = [store.part_path(work.absolute(), each) for each in stamps.values()]
        batch = extract_batch(found.scans, paths, settings, **options)
        if not batch.entries and not batch.miscounted:
            raise refusal(batch.failures, len(found.scans))
        kept = {entry.name: stamps[entry.name] for entry in batch.entries}
        if earlier and (lost := [name for name in earlier["scans"] if name not in kept]):
            raise SeedcubeError(
                f"{out} holds {listing(lost)}, which this run would lose. Choose another out=, or add overwrite=true."
            )
        store.clear_except_parts(work, stamps.values())  # again, for what a killed worker left
        try:
            _write(work, found, batch, settings, config, scans=kept, request=request, origin=origin)
        except SeedcubeError as error:
            raise _KeepWork(error) if len(kept) >= WORTH_RESUMING else error from None
    return Extraction(out, store.read_index(out) or {}, reused=len(found.scans) - batch.fresh)


def _write(work: Path, found: Found, batch: Batch, settings: Settings, config: Config, **index: Any) -> None:
    entries = batch.entries or batch.miscounted[:1]
    grid = shared_grid(entries)
    tables = []

    def spectra() -> Iterator[tuple[pd.Series, np.ndarray]]:
        for chunk in store.in_chunks(entries, grid):
            tables.append(chunk.table if batch.entries else chunk.table[:0])
            yield tables[-1]["seed_id"], chunk.spectra[: len(tables[-1]), grid.given].round(6)

    store.write_spectra(work, grid.wavelengths[grid.given], spectra(), (entry.name for entry in entries))
    table = pd.concat(tables, ignore_index=True)
    table = table.fillna(dict.fromkeys(table.select_dtypes(exclude="number"), ""))
    notes = (*found.notes, *describe(batch.entries, grid))
    blank = np.broadcast_to(np.float32(0), (len(table), len(grid.wavelengths)))
    seeds = SeedSet(table, blank, grid.wavelengths, grid.usable(), grid.unit, grid.source, notes=notes)
    seeds = replace(with_labels(seeds, config) if len(seeds) else seeds, recipe=settings.recipe())
    rejected = store.write_inspection(work, [*batch.entries, *batch.miscounted])
    if batch.failures:
        write_csv(work / "failed.csv", pd.DataFrame(batch.failures.items(), columns=["scan", "problem"]))
    store.write_index(work, seeds, failed=batch.failures, rejected=rejected, **_counts(seeds), **index)


def _request(config: Config, inputs: object) -> str:
    sheet = None if config["labels"] is None else fingerprint(Path(config["labels"]))
    return digest(json.dumps([inputs, sheet, *(config[key] for key in ("label", "group", "expect"))]))


def _finished(out: Path, request: str, config: Config) -> Extraction | None:
    index = None if config["overwrite"] else store.read_index(out)
    if index and index.get("request") == request and not index["failed"] and store.is_intact(out, index):
        return Extraction(out, index, up_to_date=True)
    return None


def _difference(earlier: store.Index, stamps: dict[str, str], request: str) -> str:
    if earlier.get("request") == request:
        return "some of its files are missing or damaged"
    if earlier["scans"].keys() != stamps.keys():
        return "it was made from other scans"
    if changed := [name for name in stamps if stamps[name] != earlier["scans"][name]]:
        return f"the files or settings of {listing(changed, 3)} have changed since"
    return "its labels or options differ"


def _counts(seeds: SeedSet) -> dict[str, Any]:
    labels = seeds.table["label"]
    return {"seeds": len(seeds), "classes": labels[labels != ""].value_counts().sort_index().to_dict()}


def _counted(count: int, thing: str) -> str:
    return f"{count:,} {thing}{'' if count == 1 else 's'}"
