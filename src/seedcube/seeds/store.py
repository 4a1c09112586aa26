"""A seed set as a folder: what Seedcube reads back, and the tables and pictures for people."""

import json
import os
import shutil
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from seedcube.errors import SeedcubeError
from seedcube.files import FORMULA_START, write_csv, write_json
from seedcube.folders import FORMAT, read_manifest
from seedcube.seeds.assembly import Entry, Grid, assemble, shared_grid
from seedcube.seeds.overlay import SUFFIX as PICTURE_SUFFIX
from seedcube.seeds.parts import SUFFIX, load_part, pixel_path
from seedcube.seeds.seedset import SeedSet

KIND = "seedset"
INDEX, TABLE, PARTS, SPECTRA = "seedset.json", "seeds.parquet", "parts", "spectra.npy"
NAMES = [
    INDEX,
    TABLE,
    PARTS,
    SPECTRA,
    "seeds.csv",
    "spectra.csv",
    "bands.csv",
    "rejected.csv",
    "failed.csv",
    "overlays",
]
_CHUNK_VALUES = 250_000  # seeds x bands, assembled at a time
Index = dict[str, Any]


def read_index(folder: Path) -> Index | None:
    """The description of a finished seed set; None for any other path."""
    if (read_manifest(folder) or {}).get("kind") != KIND:
        return None
    try:
        index = json.loads((folder / INDEX).read_text(encoding="utf-8"))
        return {key: index[key] for key in (*index, "scans", "failed", "notes", "recipe", "unit", "wavelengths")}
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise _damaged(folder / INDEX) from error


def part_path(folder: Path, stamp: str) -> Path:
    return folder / PARTS / (Path(stamp).name + SUFFIX)


def read_store(folder: Path, index: Index, tolerant: bool = False) -> SeedSet:
    table = _read(pd.read_parquet, folder / TABLE)
    common = {"recipe": index["recipe"], "notes": tuple(index["notes"]), "skipped": tuple(index["failed"].values())}
    if not index["scans"] and len(table):
        spectra = _read(lambda path: np.load(path, allow_pickle=False), folder / SPECTRA)
        return SeedSet(
            table, spectra, np.array(index["wavelengths"]), np.array(index["usable"]), index["unit"], **common
        )
    if not index["scans"]:
        raise SeedcubeError(f"{folder} holds no seeds. See failed.csv there.")
    paths = {name: part_path(folder.absolute(), stamp) for name, stamp in index["scans"].items()}
    entries = [Entry.of(name, load_part(path), path) for name, path in paths.items()]
    seeds = assemble(entries, shared_grid(entries), tolerant)
    rows = pd.Index(seeds.table["seed_id"]).get_indexer(table["seed_id"])
    if (rows < 0).any():
        raise _damaged(folder / TABLE)
    return replace(seeds if np.array_equal(rows, np.arange(len(seeds))) else seeds[rows], table=table, **common)


def is_intact(folder: Path, index: Index) -> bool:
    try:
        _read(pd.read_parquet, folder / TABLE)
        for stamp in index["scans"].values():
            load_part(part_path(folder, stamp))
    except SeedcubeError:
        return False
    return all((folder / name).exists() for name in (read_manifest(folder) or {})["entries"])


def borrow_parts(folder: Path, work: Path, stamps: Iterable[str]) -> None:
    """Give a working folder those of an earlier seed set's parts that are still wanted."""
    (work / PARTS).mkdir(exist_ok=True)
    for stamp in stamps:
        old, new = part_path(folder, stamp), part_path(work, stamp)
        for source, target in ((pixel_path(old), pixel_path(new)), (old, new)):
            if source.exists() and not target.exists():
                try:
                    os.link(source, target)
                except OSError:  # a file system without hard links
                    shutil.copyfile(source, target)


def write_index(folder: Path, seeds: SeedSet, /, **entries: Any) -> None:
    """Write what describes `seeds`, whose spectra are not looked at."""
    seeds.table.to_parquet(folder / TABLE, index=False)
    write_csv(folder / "seeds.csv", seeds.table.round(3))
    write_csv(folder / "bands.csv", pd.DataFrame({"wavelength": seeds.wavelengths, "usable": seeds.usable}))
    described = {name: getattr(seeds, name) for name in ("unit", "source", "recipe", "notes", "wavelengths", "usable")}
    write_json(folder / INDEX, {"format": FORMAT, "scans": {}, "failed": {}, **entries, **described})


def write_table_spectra(folder: Path, seeds: SeedSet) -> None:
    np.save(folder / SPECTRA, seeds.spectra)
    ids = seeds.table["seed_id"]
    write_spectra(folder, seeds.wavelengths, [(ids, seeds.spectra)], ids)


def write_spectra(
    folder: Path,
    wavelengths: NDArray[np.float64],
    chunks: Iterable[tuple[pd.Series, NDArray[np.float32]]],
    names: Iterable[str],
) -> None:
    """Write spectra.csv through Arrow, which formats numbers some twenty times faster than pandas.

    Excel needs a byte order mark if any of the `names` that the ids are made of is not ASCII.
    """
    import pyarrow as pa
    import pyarrow.csv

    headings = ["seed_id", *(f"{wavelength:.10g}" for wavelength in wavelengths)]
    with (folder / "spectra.csv").open("wb") as file:
        file.write((",".join(headings) + "\n").encode("utf-8" if all(map(str.isascii, names)) else "utf-8-sig"))
        for ids, spectra in chunks:
            inert = ids.astype("string[python]").str.replace(FORMULA_START, "'", regex=True).tolist()
            columns = [pa.array(inert, pa.string()), *map(pa.array, np.ascontiguousarray(spectra.T))]
            options = pyarrow.csv.WriteOptions(include_header=False)
            pyarrow.csv.write_csv(pa.Table.from_arrays(columns, headings), file, options)


def in_chunks(entries: Sequence[Entry], grid: Grid) -> Iterator[SeedSet]:
    """The seeds of a few scans at a time, so that memory does not grow with the number of scans."""
    chunk_numbers = np.cumsum([entry.count for entry in entries]) * len(grid.wavelengths) // _CHUNK_VALUES
    for rows in np.split(np.arange(len(entries)), np.flatnonzero(np.diff(chunk_numbers)) + 1):
        yield assemble([entries[row] for row in rows.tolist()], grid)


def write_inspection(folder: Path, entries: Sequence[Entry]) -> int:
    """Write the overlays and rejected.csv; return how many objects were rejected."""
    (folder / "overlays").mkdir()
    rejected, taken = [], set()
    for position, entry in enumerate(entries):
        part = entry.part()
        name = entry.name.replace("/", "__").encode(errors="replace")[-200:].decode(errors="ignore")
        name = f"{name}-{position}" if name.lower() in taken else name
        taken.add(name.lower())
        (folder / "overlays" / (name + PICTURE_SUFFIX)).write_bytes(part.overlay.data)
        rejected += [[entry.name, *row] for row in part.rejected]
    write_csv(folder / "rejected.csv", pd.DataFrame(rejected, columns=["scan", "y", "x", "area", "reason"]).round(1))
    return len(rejected)


def clear_except_parts(work: Path, stamps: Iterable[str]) -> None:
    """Remove what an interrupted run left in a working folder, and the parts of scans that have changed since."""
    wanted = set(stamps)
    for path in (work / PARTS).glob("*"):
        if path.stem not in wanted:
            path.unlink()
    for path in work.iterdir():
        if path.name != PARTS and not path.name.startswith("."):
            shutil.rmtree(path) if path.is_dir() else path.unlink()


def _read(reader: Any, path: Path) -> Any:
    try:
        return reader(path)
    except (OSError, ValueError, EOFError) as error:
        raise _damaged(path) from error


def _damaged(path: Path) -> SeedcubeError:
    return SeedcubeError(f"{path} is missing or damaged. Copy the whole seed set again, or extract the scans again.")
