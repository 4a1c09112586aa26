"""A table of spectra as a seed set."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from seedcube.errors import SeedcubeError, listing
from seedcube.seeds.cells import find_column
from seedcube.seeds.seedset import SeedSet
from seedcube.seeds.table_columns import (
    RESERVED,
    SAMPLE,
    SCAN,
    SEED_ID,
    SOURCE,
    carried,
    column_like,
    heading_fits,
    label_column,
    tidy_names,
)
from seedcube.seeds.table_files import TABLE_SUFFIXES
from seedcube.seeds.table_spectra import Spectra, read_spectra

__all__ = ["TABLE_SUFFIXES", "read_table"]
MOST_REPLICATES = 10


def read_table(
    path: Path | str,
    label: str | None = None,
    group: str | None = None,
    labels: Path | str | None = None,
    labelled: bool = True,
) -> SeedSet:
    """Read spectra in rows or in columns, in the file's order.

    `label` and `group` name columns of the table or of the label sheet `labels`. With `labelled=False`, no label is
    looked for.
    """
    path = Path(path)
    spectra = read_spectra(path)
    columns, notes = spectra.columns, spectra.notes
    scan, seed_id = column_like(columns, SCAN), column_like(columns, SEED_ID)
    table = pd.DataFrame("", index=columns.index, columns=RESERVED, dtype=str)
    if scan:
        table["scan"] = table["group"] = tidy_names(columns[scan], "scans", notes)
    elif seed_id and columns[seed_id].str.fullmatch(r".+#\d+").all():  # as `extract` names its seeds
        table["scan"] = table["group"] = columns[seed_id].str.replace(r"#\d+$", "", regex=True)
        columns = columns.assign(number=columns[seed_id].str.replace(r"^.*#", "", regex=True))
    table["seed_id"] = _seed_ids(path, spectra, seed_id, table["scan"])
    grouped_by = label_name = None
    if labels is None:
        if group is not None:
            grouped_by = find_column(columns, group, "group", path)
            table["group"] = tidy_names(columns[grouped_by], "groups", notes)
        if labelled or label is not None:
            label_name = label_column(columns, label, path, [scan, seed_id, grouped_by])
            table["label"] = tidy_names(columns[label_name], "labels", notes)
    same = [name for name in (scan, seed_id, label_name, grouped_by) if name in RESERVED]
    table = pd.concat([table, carried(columns.drop(columns=same), RESERVED, "table")], axis=1).reset_index(drop=True)
    seeds = SeedSet(table, spectra.values, spectra.wavelengths, spectra.usable, spectra.unit, notes=tuple(notes))
    if labels is not None:
        from seedcube.seeds.sheets import join_sheet

        seeds = join_sheet(seeds, labels, label, group)
    sample = column_like(columns, SOURCE, SAMPLE)
    if labelled and group is None and sample not in (None, label_name) and not (seeds.table["group"] != "").any():
        seeds = _group_replicates(seeds, columns[sample].reset_index(drop=True), path)
    return _report_copies(seeds, spectra, path)


def _seed_ids(path: Path, spectra: Spectra, seed_id: str | None, scans: pd.Series) -> pd.Series:
    """The table's own names where they tell its spectra apart, or else their numbers from 1."""
    columns = spectra.columns
    numbers = pd.Series(np.arange(1, len(columns) + 1), columns.index).astype(str)
    name = seed_id or column_like(columns, SAMPLE)
    if name is None or (columns[name] == "").any():
        return numbers
    for names in (columns[name], scans + "/" + columns[name]):
        if names.is_unique:
            return names
    if seed_id is None:
        return numbers
    repeated = names[names == names[names.duplicated()].iloc[0]]
    raise SeedcubeError(
        f"{path} has a duplicate under '{name}': {columns[name][repeated.index[0]]} is in {spectra.along}s "
        f"{listing(repeated.index)}. Give each seed its own id; for repeated measurements, head the column 'sample'."
    )


def _group_replicates(seeds: SeedSet, samples: pd.Series, path: Path) -> SeedSet:
    """Keep together the spectra of one tray, file or sample: those of the same name, or named 7_1, 7_2 and 7_3."""
    if samples.is_unique and not heading_fits(samples.name, SOURCE):
        samples = samples.str.replace(r"[_.\- ](rep|r)?\d$", "", regex=True)
        if samples.value_counts().max() > MOST_REPLICATES:
            return seeds
    # Numbers that start again in each class name no sample, and a name that is all but the class is no use.
    labels = seeds.table["label"]
    restarts = heading_fits(samples.name, SAMPLE) and (labels.groupby(samples).nunique() > 1).mean() > 0.5
    if samples.is_unique or restarts or samples.groupby(labels).nunique().median() < 2:
        return seeds
    note = f"In {path.name}, several spectra share each '{samples.name}'; a split keeps them together."
    return replace(seeds.with_columns(group=samples), notes=(*seeds.notes, note))


def _report_copies(seeds: SeedSet, spectra: Spectra, path: Path) -> SeedSet:
    keys = pd.Series([hash(spectrum.tobytes()) for spectrum in seeds.spectra])
    copies = np.flatnonzero(keys.duplicated())
    if not len(copies):
        return seeds
    places, along = spectra.columns.index, spectra.along
    originals = pd.Series(places).groupby(keys).transform("first")[copies]
    pairs = [f"{along} {copy} = {along} {first}" for copy, first in zip(places[copies], originals, strict=True)]
    return replace(seeds, notes=(*seeds.notes, f"{path.name} has duplicate spectra: {listing(pairs)}."))
