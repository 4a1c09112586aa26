"""Where the spectra lie in a table: which row or column holds the wavelengths, and in what unit."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from seedcube.errors import SeedcubeError
from seedcube.seeds.cells import EITHER_WAY, decimal_mark, is_number, name_key, to_numbers
from seedcube.seeds.seedset import Unit
from seedcube.seeds.table_files import TableFile, column_letters

MIN_BANDS = 3
LEAST_NM = 100
MOST_NM = 3000  # past this, bare numbers are wavenumbers
UNIT_WORDS = {
    "cm-1": re.compile(r"cm[\s^(.{_-]*[-−.][\s^]*1[)}]?|1/cm|wave\s?numbers?|波数"),
    "um": re.compile(r"(?<![a-z])([μu]m|microns?|micromet(er|re)s?)(?![a-z])"),
    "nm": re.compile(r"(?<![a-z])(nm|nanomet(er|re)s?)(?![a-z])|纳米"),
}
HEADING = re.compile(r"(\D*?)(\d+(?:[., ]\d{3}(?=[.,]))?(?:[.,]\d+| \d{3}|(?<=\d{3})_\d+)?(?:e\+\d\d)?)(\D*)")
AXIS_NAME = re.compile(r"wave|lambda|λ|波长|波段|波数|^(wl|wvl|wn|nm|[μu]m|cm1|bands?(no|number)?|channel)(nm)?$")
BAND_WORD = re.compile(r"(|x|v|b|r|f|w|wl|var|col|ch|nir|spc|spec|spectra|(band|channel|feat|refl|abs|wave|波段)\w*)$")
MEAN_WORD = re.compile(r"|x|mean|avg|average|refl\w*")


class Axis(NamedTuple):
    positions: NDArray[np.intp]  # the cells that name a band
    values: NDArray[np.float64]
    stated: str  # the unit that they give, or ""
    word: str  # what they have in common beside number and unit


@dataclass(frozen=True)
class Layout:
    """Rows and columns count from 0."""

    headings: list[str]
    start: int  # the first row of numbers
    mark: str  # their decimal mark
    bands: Axis | None  # None where each spectrum is a column
    axis_column: int = 0
    notes: list[str] = field(default_factory=list)


def find_layout(table: TableFile) -> Layout:
    head = table.head
    across, down = _heading_row(table), _axis_column(head)
    if across and down:
        measured = across[1].values.min() >= LEAST_NM or across[1].stated
        named = bool(AXIS_NAME.search(name_key(head[down[0] - 1][down[1]])))
        counted = to_numbers([head[down[0]][down[1]]])[0] in (0, 1)
        band_like = BAND_WORD.match(across[1].word) and (across[1].word or head[down[0] - 1][down[1]])
        if across[0] < down[0] and ((measured and (counted or not named)) or (band_like and not named)):
            down = None
    if down:
        start, column = down
        return Layout(head[start - 1], start, _mark(table, start, range(column + 1, len(head[0]))), None, column)
    if across is None:
        raise SeedcubeError(
            f"{table.path} has no row or column of wavelengths. Head the columns of the spectra with wavelengths or "
            "band numbers (950, 950 nm, X950), or list those down the first column. Pass a label sheet as labels=."
        )
    row, bands = across
    headings, start = list(head[row]), row + 1
    while start < len(head) and not any(is_number(head[start][position]) for position in bands.positions):
        start += 1
    # The names of the other columns may stand in a row of their own, beside a row of units or wavelengths.
    for other in head[row + 1 : start] or head[max(row - 1, 0) : row]:
        if not any(headings[: bands.positions[0]]):
            headings[: bands.positions[0]] = other[: bands.positions[0]]
    if any(cells[0] and not any(cells[at] for at in bands.positions) for cells in head[row + 1 : start]):
        start = row + 1  # a seed without its spectrum, to be reported
    if _has_row_names(head[start:], headings):
        headings, bands = ["", *headings[:-1]], bands._replace(positions=bands.positions + 1)
    mark = _mark(table, start, bands.positions.tolist())
    notes: list[str] = []
    bands = _with_blank_headings(table, _without_strays(table, bands, notes), headings, start, mark, notes)
    return Layout(headings, start, mark, bands, notes=notes)


def read_axis(cells: Sequence[str], path: Path | None = None) -> Axis | None:
    """The largest family of cells that differ only in their number, such as X950, X952 and X954."""
    families: dict[str, list[tuple[int, str, str]]] = defaultdict(list)
    for position, cell in enumerate(cells):
        text, stated = _without_unit(cell)
        if len(text) < 80 and (match := HEADING.fullmatch(text)) and not text.startswith("-"):
            word = name_key(match[1] + match[3])
            families["" if word == "x" else word].append((position, match[2].replace("_", "."), stated))
    size = max(map(len, families.values()), default=0)
    if size < MIN_BANDS:
        return None
    words = [word for word, family in families.items() if len(family) == size]
    words = [word for word in words if MEAN_WORD.fullmatch(word)] or words
    if len(words) > 1 and path and size > 2 * MIN_BANDS:
        raise SeedcubeError(f"{path} has two sets of spectra, headed '{words[0]}' and '{words[1]}'. Keep one.")
    positions, numbers, units = zip(*families[words[0]], strict=True)
    readings = [to_numbers(numbers, mark) for mark in decimal_mark(numbers) or (".," if "." in numbers[0] else ",.")]
    # 1,000 after 999 is a thousand: the right reading keeps the bands closest together.
    values = min(readings, key=lambda values: round(float(np.ptp(np.log(values + 1e-9))), 3))
    return Axis(np.array(positions), values, max(units), words[0]) if np.isfinite(values).all() else None


def to_wavelengths(axis: Axis, title: str = "") -> tuple[NDArray[np.float64], Unit]:
    """The axis in nm, or as the wavenumbers or band numbers that it holds."""
    values, stated = axis.values, axis.stated or _without_unit(title)[1]
    whole = bool((values == values.round()).all())
    if stated == "cm-1" or (not stated and values.min() >= LEAST_NM and values.max() > MOST_NM):
        return values, "cm-1"
    if values.max() < 30 and (stated == "um" or not whole):
        return (values * 1000).round(6), "nm"
    return values, "band" if values.min() < LEAST_NM and stated != "nm" else "nm"


def _without_unit(cell: str) -> tuple[str, str]:
    text = unicodedata.normalize("NFKC", cell).casefold().strip()
    for unit, words in UNIT_WORDS.items():
        if not is_number(text) and words.search(text):
            return words.sub("", text).strip(), unit
    return text, ""


def _steady(values: NDArray[np.float64]) -> bool:
    steps = np.diff(values)
    return bool(len(steps) and (np.mean(steps > 0) > 0.9 or np.mean(steps < 0) > 0.9))


def _heading_row(table: TableFile) -> tuple[int, Axis] | None:
    """The row of wavelengths above the numbers; where band numbers and wavelengths both stand there, the latter."""
    found = None
    counts = [sum(map(is_number, cells[:200])) for cells in table.head]
    usual = np.median([count for count in counts if count] or [0])
    for row, cells in enumerate(table.head):
        axis = read_axis(cells, table.path)
        if axis is None or len(axis.values) < usual / 4:
            continue
        values = axis.values
        below = next((cells for cells, n in zip(table.head[row + 1 :], counts[row + 1 :], strict=True) if n), None)
        under = np.nan_to_num(to_numbers([below[at] for at in axis.positions])) if below else 0 * values
        apart = np.median(np.abs(values - under) / np.maximum(values, 1e-9)) > 0.6
        steps = np.diff(np.sort(values))
        even = np.median(steps) > 0 and np.mean(np.abs(steps - np.median(steps)) <= 0.3 * np.median(steps)) > 0.9
        measured = values.min() >= LEAST_NM
        if found:
            return (row, axis) if measured and even and apart and _steady(values) else found
        if not (axis.stated or axis.word or even or (apart and (measured or (values == values.round()).all()))):
            return None  # spectra, with no headings above them
        found = row, axis
        if measured or axis.stated:
            break
    return found


def _axis_column(head: list[list[str]]) -> tuple[int, int] | None:
    """The first row and the column of a list of wavelengths that runs down the left of the table."""
    filled = [column for column in range(min(len(head[0]), 20)) if sum(bool(row[column]) for row in head) > MIN_BANDS]
    found = []
    for column in filled[:2]:
        axis = read_axis([cells[column] for cells in head])
        if axis is None:
            continue
        rows = [row for row in axis.positions if any(map(is_number, head[row][column + 1 :]))]
        if len(rows) < MIN_BANDS or not rows[0] or not _steady(axis.values):
            continue
        start = rows[0]
        while start > 1 and not any(head[start - 1]):
            start -= 1
        title = name_key(head[start - 1][column])
        text_beside = any(cell and not is_number(cell) for row in rows[:5] for cell in head[row][column + 1 :][:3])
        named = bool(AXIS_NAME.search(title) or axis.stated)
        if named or (axis.values.min() >= LEAST_NM and not axis.word and not text_beside):
            found.append((named, axis.values.min() >= LEAST_NM, start, column))
    return max(found)[2:] if found else None


def _has_row_names(body: list[list[str]], headings: list[str]) -> bool:
    """R's write.table gives no heading to its first column, so every other heading stands one place too far left."""
    rows = [cells for cells in body if any(cells)]
    numbered = [cells[0] for cells in rows] == [str(number + 1) for number in range(len(rows))]
    shifted = headings[0] and not headings[-1] and all(cells[-1] for cells in rows)
    return bool(rows and shifted and not re.search(r"id|no|num|sample|seed|index|号", headings[0].lower()) and numbered)


def _mark(table: TableFile, start: int, columns: Sequence[int]) -> str:
    cells = [row[column] for row in table.head[start:] for column in columns[:: len(columns) // 30 + 1]]
    if mark := decimal_mark(cells):
        return mark
    doubtful = next((cell for cell in cells if "," in cell and EITHER_WAY.match(cell)), None)
    if doubtful and table.separator != ";":
        raise SeedcubeError(
            f"In {table.path}, the comma in {doubtful} could mark decimals or thousands. Save the numbers with a "
            "decimal point and no thousands separator."
        )
    return "," if doubtful else "."


def _without_strays(table: TableFile, bands: Axis, notes: list[str]) -> Axis:
    """Leave out a number that heads something else, such as a year: it lies alone, far beyond the bands."""
    ordered = np.sort(bands.values)
    if len(ordered) < 10 or bands.stated:
        return bands
    gaps = np.diff(ordered)
    wide = gaps > max(10 * np.quantile(gaps, 0.8), 0.25 * (ordered[-4] - ordered[3]))
    low = max((ordered[at + 1] for at in range(3) if wide[at]), default=ordered[0])
    high = min((ordered[-at - 2] for at in range(3) if wide[-at - 1]), default=ordered[-1])
    kept = (bands.values >= low) & (bands.values <= high)
    notes.extend(
        f"Column {column_letters(position)} of {table.path.name}, headed {value:g}, lies far from the other "
        "wavelengths and was not read as a band."
        for position, value in zip(bands.positions[~kept], bands.values[~kept], strict=True)
    )
    return bands._replace(positions=bands.positions[kept], values=bands.values[kept])


def _with_blank_headings(
    table: TableFile, bands: Axis, headings: list[str], start: int, mark: str, notes: list[str]
) -> Axis:
    """Give a column with no heading the wavelength that an even grid implies, if its values continue the spectra."""
    step = np.median(np.diff(bands.values) / np.diff(bands.positions))
    expected = bands.values[0] + (bands.positions - bands.positions[0]) * step
    if not step or np.abs(expected - bands.values).max() > 0.25 * abs(step):
        return bands
    named = dict(zip(bands.positions.tolist(), bands.values.tolist(), strict=True))

    def column(position: int) -> NDArray[np.float64]:
        return to_numbers([cells[position] for cells in table.head[start:] if any(cells)], mark)

    for position in range(bands.positions[0] + 2, min(bands.positions[-1] + 2, len(headings))):
        if headings[position] or position - 1 not in named or position - 2 not in named:
            continue
        before, last, own = (column(position - back) for back in (2, 1, 0))
        with np.errstate(all="ignore"):
            near = np.abs(own - last) <= 5 * np.abs(last - before) + 0.05 * np.abs(last)
        if len(near) and near.mean() > 0.7 and len(np.unique(own)) > min(len(own) / 2, 10):
            named[position] = round(named[position - 1] + step, 6)
            notes.append(
                f"Column {column_letters(position)} of {table.path.name} has no heading. It continues the spectra, "
                f"and was read as {named[position]:g}."
            )
    positions = sorted(named)
    return bands._replace(positions=np.array(positions), values=np.array([named[at] for at in positions]))
