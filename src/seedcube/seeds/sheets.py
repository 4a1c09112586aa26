"""Labels and groups from a sheet, joined to seeds by scan, seed id, seed number, grid position or sample name."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from seedcube.errors import SeedcubeError, listing
from seedcube.seeds.cells import find_column, name_key, read_sheet
from seedcube.seeds.seedset import SeedSet
from seedcube.seeds.sheet_keys import NAMING, Key, find_key
from seedcube.seeds.table_columns import (
    LABEL,
    RESERVED,
    SCAN,
    TRAIT,
    carried,
    column_like,
    heading_fits,
    label_candidates,
    label_column,
    tidy_names,
)


def join_sheet(seeds: SeedSet, path: Path | str, label: str | None = None, group: str | None = None) -> SeedSet:
    """The seeds with the sheet's labels and its other columns. A seed that no row names has no label.

    `label` and `group` name columns of the sheet or, failing that, of the seeds' own table.
    """
    path = Path(path)
    sheet, table, notes = read_sheet(path, _is_heading), seeds.table.copy(), list(seeds.notes)
    label, group = _in_sheet(sheet, table, label, "label", path), _in_sheet(sheet, table, group, "group", path)
    key = find_key(table, sheet, path, [label])
    taken = [*key.columns, group]
    if label is None and (label_candidates(sheet, taken) or not (table["label"] != "").any()):
        label = label_column(sheet, None, path, taken)
    scan = None if (table["scan"] != "").any() else column_like(sheet, SCAN)
    if group is None and {*RESERVED} <= {*sheet}:
        group = "group"  # Seedcube's own seeds.csv
    used = {name: sheet[name] for name in (label, group, scan) if name in sheet}
    tidy = pd.DataFrame({name: tidy_names(used[name], f"names under '{name}'", notes) for name in used}, sheet.index)
    rows = _row_of_each_seed(key, sheet, tidy, path, notes)
    if len(left := table[rows < 0]):
        whole = (table["scan"] != "").all() and set(left["scan"]).isdisjoint(table["scan"][rows >= 0])
        named = listing(left["scan"].unique() if whole else left["seed_id"])
        notes.append(f"{len(left):,} of {len(table):,} seeds have no row in {path.name}: {named}.")

    def joined(columns: pd.DataFrame) -> pd.DataFrame:
        return columns.reset_index(drop=True).reindex(rows).fillna("").set_axis(table.index)

    values = joined(tidy)
    if scan:
        table["scan"] = table["group"] = values[scan]
    for target, name in (("label", label), ("group", group)):
        if name is not None:
            column = values[name] if name in values else tidy_names(seeds.table[name].astype(str), f"{target}s", notes)
            # A seed with no group of its own still keeps to its scan.
            table[target] = column if target == "label" else column.where(column != "", table["group"])
    others = sheet.drop(columns=[name for name in sheet if name in key.columns or (name in RESERVED and name in used)])
    table = pd.concat([table, carried(joined(others), list(table), "sheet")], axis=1)
    return replace(seeds, table=table, notes=tuple(notes))


def _is_heading(cell: str) -> bool:
    return heading_fits(cell, *NAMING, LABEL, TRAIT)


def _in_sheet(sheet: pd.DataFrame, table: pd.DataFrame, wanted: str | None, option: str, path: Path) -> str | None:
    if wanted is None:
        return None
    own = any(name_key(name) == name_key(wanted) for name in sheet)
    return find_column(sheet if own else [*sheet, *(name for name in table if name not in sheet)], wanted, option, path)


def _row_of_each_seed(
    key: Key, sheet: pd.DataFrame, values: pd.DataFrame, path: Path, notes: list[str]
) -> NDArray[np.intp]:
    """Positions in the sheet, -1 for none. Refuses rows that disagree, and reports those that repeat or fit nothing."""

    def describe(rows: pd.Index) -> str:
        names = [f"row {row} ({', '.join(sheet.loc[row, key.columns])})" for row in rows[:5]]
        return listing([*names, *rows[5:]])

    if key.beyond.any():
        raise SeedcubeError(
            f"{path} numbers seeds that were not found: {describe(sheet.index[key.beyond])}. One missed seed shifts "
            "later numbers, so compare the sheet with the overlay of `seedcube extract`, or join by row and column."
        )
    codes = pd.Series(key.rows, sheet.index)
    matched = codes[codes >= 0]
    distinct = matched[~values.loc[matched.index].assign(**{"": matched}).duplicated()]
    if (clashing := distinct.duplicated(keep=False)).any():
        rows = distinct.index[distinct == distinct[clashing].iloc[0]]
        column = next(name for name in values if values.loc[rows, name].nunique() > 1)
        raise SeedcubeError(
            f"{path} has duplicate rows that disagree under '{column}' ({listing(values.loc[rows, column])}): "
            f"{describe(rows)}. Keep one, or tell single seeds apart with a column headed seed, or row and column."
        )
    if len(again := matched.index.difference(distinct.index)):
        notes.append(f"{path.name} has duplicate rows, which agree: {describe(again)}.")
    if len(unmatched := codes.index[codes < 0]):
        notes.append(f"Some rows of {path.name} match no scan or seed: {describe(unmatched)}.")
    positions = np.append(sheet.index.get_indexer(distinct.index), -1)
    return np.asarray(positions[pd.Index(distinct).get_indexer(key.seeds)])
