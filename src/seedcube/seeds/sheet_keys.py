"""Which row of a label sheet belongs to each seed."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from seedcube.errors import SeedcubeError, listing
from seedcube.seeds.cells import is_number, name_key, to_numbers
from seedcube.seeds.seedset import SHAPE_COLUMNS
from seedcube.seeds.table_columns import (
    COLUMN,
    RESERVED,
    ROW,
    SAMPLE,
    SCAN,
    SEED_ID,
    SEED_NUMBER,
    SOURCE,
    column_like,
    heading_fits,
)

EXTENSIONS = re.compile(
    r"(\.(hdr|raw|dat|img|bi[lp]|bsq|spe|hyspex|cue|cube|float|mat|npy|tiff?|png|jpe?g|bmp|csv|txt|spc|asd|dx))+$"
)
NAMING = (SEED_ID, SCAN, SOURCE, SAMPLE, SEED_NUMBER)
NO_MATCH, AMBIGUOUS = -1, -2


class Key(NamedTuple):
    """A row belongs to the seeds that have its code."""

    columns: list[str]  # of the sheet
    seeds: NDArray[np.intp]
    rows: NDArray[np.intp]  # negative where a row fits no seed
    beyond: NDArray[np.bool_]  # rows that name a scan that is there, and a place in it that is not

    @property
    def reach(self) -> int:
        return int(np.isin(self.seeds, self.rows[self.rows >= 0]).sum())


def find_key(seeds: pd.DataFrame, sheet: pd.DataFrame, path: Path, taken: list[str | None]) -> Key:
    """The join that reaches most seeds. Where a sheet names single seeds, their scan alone is never the key."""
    keys = list(_keys(seeds, sheet[[name for name in sheet if name not in taken]]))
    found = [key for key in keys if key.reach or (key.rows == AMBIGUOUS).any()]
    if not found:
        names = seeds["scan"] if (seeds["scan"] != "").any() else seeds["seed_id"]
        raise SeedcubeError(
            f"No column of {path} ({listing(sheet, 8)}) names the data's scans or seeds, which are called "
            f"{listing(names.unique(), 3)}. Add a column headed scan (with seed, or row and column, for single "
            "seeds), seed_id or sample."
        )
    key = max(found, key=lambda key: (len(set(key.rows[key.rows >= 0].tolist())), key.reach))
    if len(doubtful := sheet[key.rows == AMBIGUOUS]):
        raise SeedcubeError(
            f"In {path}, row {doubtful.index[0]}, '{doubtful[key.columns[0]].iloc[0]}' fits more than one scan or "
            "seed. Write its name in full, with its folder."
        )
    return key


def _keys(seeds: pd.DataFrame, sheet: pd.DataFrame) -> Iterator[Key]:
    """Every join that the sheet allows; a tie goes to the earlier."""
    naming = [name for name in sheet if _names_things(sheet[name], name)]
    sample, scanned = column_like(seeds, SAMPLE), (seeds["scan"] != "").any()
    for name in naming:
        # Seed ids may be mere row numbers, which a column of scans or of samples would fit by chance.
        by_chance = sample or heading_fits(name, SCAN, SOURCE) or (scanned and _numeric(sheet[name]))
        if heading_fits(name, SEED_ID) or not by_chance:
            yield _by_name(seeds["seed_id"], sheet[name])
        if sample and not heading_fits(name, SCAN):
            yield _by_name(seeds[sample], sheet[name])
    shared = {name_key(name): name for name in seeds if name not in (sample, *RESERVED, *SHAPE_COLUMNS, "y", "x")}
    for name in sheet:
        if (
            name_key(name) in shared
            and not heading_fits(name, ROW, COLUMN, SCAN, SEED_NUMBER)
            and sheet[name].is_unique
        ):
            yield _by_name(seeds[shared[name_key(name)]].astype(str), sheet[name])

    scans = [
        _by_name(seeds["scan"], _carried_down(sheet, name))
        for name in naming
        if not heading_fits(name, SEED_ID, SEED_NUMBER)
    ]
    scans = [key for key in scans if key.reach or (key.rows == AMBIGUOUS).any()]
    for scan in scans:
        yield scan
        if pd.Series(scan.rows[scan.rows >= 0]).duplicated().any():
            yield from _within(scan, seeds, sheet)
    if not scans and seeds["scan"].nunique() == 1 and not column_like(sheet, SCAN):
        alone = Key([], np.zeros(len(seeds), np.intp), np.zeros(len(sheet), np.intp), np.zeros(len(sheet), bool))
        yield from _within(alone, seeds, sheet)


def _carried_down(sheet: pd.DataFrame, name: str) -> pd.Series:
    """In a list of seeds, people write the scan beside its first seed only."""
    column = sheet[name]
    if (column == "").mean() < 0.5 or not column_like(sheet.drop(columns=name), SEED_NUMBER, ROW, SAMPLE):
        return column
    return column.where(column != "").ffill().fillna("")


def _numeric(column: pd.Series) -> bool:
    return all(map(is_number, column[column != ""][:50]))


def _names_things(column: pd.Series, name: str) -> bool:
    return heading_fits(name, *NAMING) or not _numeric(column)


def _within(scan: Key, seeds: pd.DataFrame, sheet: pd.DataFrame) -> Iterator[Key]:
    """Joins to single seeds of a scan: by row and column, and by number."""
    free = sheet.drop(columns=scan.columns)
    places = [
        [(column_like(seeds, pattern), column_like(free, pattern)) for pattern in (ROW, COLUMN)],
        *([(_number_column(seeds), name)] for name in free if heading_fits(name, SEED_NUMBER, SAMPLE)),
    ]
    for pairs in places:
        if all(own and theirs for own, theirs in pairs):
            have = pd.MultiIndex.from_arrays([scan.seeds, *(_places(seeds[own]) for own, _ in pairs)])
            want = pd.MultiIndex.from_arrays([scan.rows, *(_places(sheet[theirs]) for _, theirs in pairs)])
            codes, distinct = have.factorize()
            placed = np.all([want.get_level_values(at + 1) != "" for at in range(len(pairs))], axis=0)
            rows = np.where(scan.rows < 0, scan.rows, np.where(placed, distinct.get_indexer(want), NO_MATCH))
            columns = [*scan.columns, *(str(theirs) for _, theirs in pairs)]
            yield Key(columns, codes, rows, (scan.rows >= 0) & (rows < 0) & placed & (len(pairs) == 1))


def _number_column(seeds: pd.DataFrame) -> str | None:
    return column_like(seeds.drop(columns="seed_id"), SEED_NUMBER)


def _places(column: pd.Series) -> pd.Series:
    """3, 03, 3.0, #3, 'seed 3', '第3粒' and the letter C as '3'."""

    def place(text: str) -> str:
        if re.fullmatch("[a-z]", text):
            return str(ord(text) - ord("a") + 1)
        if is_number(text):
            return f"{to_numbers([text])[0]:.10g}"
        return match[1] if (match := re.fullmatch(r"\D*0*(\d+)\D*", text)) else text

    text = column.astype(str)
    return text.map({each: place(unicodedata.normalize("NFKC", each).lower()) for each in text.unique()})


def _by_name(names: pd.Series, wanted: pd.Series) -> Key:
    codes, distinct = pd.factorize(names)
    rows = np.where(wanted == "", NO_MATCH, pd.Index(distinct).get_indexer(wanted))
    for loose in (False, True):
        left = np.flatnonzero((rows == NO_MATCH) & (wanted != ""))
        if len(left):
            index = _NameIndex(list(distinct), loose)
            rows[left] = wanted.iloc[left].map({name: index.find(name) for name in wanted.iloc[left].unique()})
    return Key([str(wanted.name)], codes, rows, np.zeros(len(rows), bool))


class _NameIndex:
    """Finds a name in any letter case, with or without its extension and its folders.

    A `loose` one also overlooks leading zeros and the kind of separator, so that 'Tray 1' finds tray_01.
    """

    def __init__(self, names: list[str], loose: bool) -> None:
        self.loose = loose
        self.whole: dict[tuple[str, ...], set[int]] = defaultdict(set)
        self.endings: dict[tuple[str, ...], set[int]] = defaultdict(set)
        for code, name in enumerate(names):
            parts = self._parts(name)
            self.whole[parts].add(code)
            for start in range(1, len(parts)):
                self.endings[parts[start:]].add(code)
            if parts[-2:-1] == ("capture",):  # Specim's NAME/capture/NAME goes by its folder too
                self.endings[parts[:-2]].add(code)

    def find(self, name: str) -> int:
        parts = self._parts(name)
        tried = [
            self.whole.get(parts),
            self.endings.get(parts),
            *(self.whole.get(parts[at:]) for at in range(len(parts))),
        ]
        codes = next(filter(None, tried), {NO_MATCH}) if parts else {NO_MATCH}
        return AMBIGUOUS if len(codes) > 1 else next(iter(codes))

    def _parts(self, name: str) -> tuple[str, ...]:
        text = EXTENSIONS.sub("", unicodedata.normalize("NFKC", name).casefold().strip())
        parts = [" ".join(part.split()) for part in re.split(r"[/\\]", text) if part not in ("", ".")]
        if self.loose:
            words = (re.findall(r"\d+|[^\W\d_]+", re.sub(r"^(\d+)\.0$", r"\1", part)) for part in parts)
            parts = [" ".join(word.lstrip("0") or "0" for word in each) for each in words]
        return tuple(parts)
