"""Where the spectra lie in a table: which row or column holds the wavelengths."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from seedcube.errors import SeedcubeError
from seedcube.seeds.cells import EITHER_WAY, decimal_mark, is_number, name_key, to_numbers
from seedcube.seeds.table_axis import AXIS_NAME, BAND_WORD, LEAST_NM, MIN_BANDS, Axis, read_axis
from seedcube.seeds.table_files import TableFile, column_letters


class _Down(NamedTuple):
    named: bool  # its heading says that it holds wavelengths
    measured: bool  # and not band numbers
    start: int
    column: int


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
    if down and not (across and _is_by_rows(head, *across, down)):
        others = [column for column in range(len(head[0])) if column != down.column]
        return Layout(head[down.start - 1], down.start, _mark(table, down.start, others), None, down.column)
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


def _steady(values: NDArray[np.float64]) -> bool:
    steps = np.diff(values)
    return bool(len(steps) and (np.mean(steps > 0) > 0.9 or np.mean(steps < 0) > 0.9))


def _evenly_spaced(values: NDArray[np.float64]) -> bool:
    steps = np.diff(np.sort(values))
    usual = np.median(steps)
    return bool(usual > 0 and np.mean(np.abs(steps - usual) <= 0.3 * usual) > 0.9)


def _heading_row(table: TableFile) -> tuple[int, Axis] | None:
    """The row of wavelengths above the numbers; where band numbers and wavelengths both stand there, the latter."""
    found = None
    counts = [sum(map(is_number, cells[:200])) for cells in table.head]
    usual = np.median([count for count in counts if count] or [0])
    for row, cells in enumerate(table.head):
        axis = read_axis(cells, table.path)
        if axis is None or len(axis.values) < usual / 4 or (axis.word and len(set(axis.values)) < len(axis.values) / 2):
            continue
        values = axis.values
        below = next((cells for cells, n in zip(table.head[row + 1 :], counts[row + 1 :], strict=True) if n), None)
        under = np.nan_to_num(to_numbers([below[at] for at in axis.positions])) if below else 0 * values
        apart = np.median(np.abs(values - under) / np.maximum(values, 1e-9)) > 0.6
        even = _evenly_spaced(values) and (apart or not _evenly_spaced(under))
        measured = values.min() >= LEAST_NM
        if found:
            return (row, axis) if measured and even and apart and _steady(values) else found
        if not (axis.stated or axis.word or even or (apart and (measured or (values == values.round()).all()))):
            return None  # spectra, with no headings above them
        found = row, axis
        if measured or axis.stated:
            break
    return found


def _axis_column(head: list[list[str]]) -> _Down | None:
    """A list of wavelengths that runs down one side of the table."""
    filled = [column for column in range(len(head[0])) if sum(bool(row[column]) for row in head[:30]) >= MIN_BANDS]
    found = []
    for column in dict.fromkeys([*filled[:2], *filled[-1:]]):
        axis = read_axis([cells[column] for cells in head])
        if axis is None or not _steady(axis.values):
            continue
        beside = {row: [cell for at, cell in enumerate(head[row][:50]) if at != column] for row in axis.positions}
        rows = [int(row) for row, cells in beside.items() if any(map(is_number, cells))]
        above = [row for row in range(rows[0]) if any(head[row])] if len(rows) >= MIN_BANDS else []
        if not above:
            continue
        start = above[-1] + 1
        while start > above[0] + 1 and not is_number(head[start - 1][column]) and _holds_spectra(head, start - 1):
            start -= 1  # a row whose wavelength is missing, to be reported
        named = bool(axis.stated) or any(AXIS_NAME.search(name_key(head[row][column])) for row in above[-3:])
        words = any(cell and not is_number(cell) for row in rows[:5] for cell in beside[row][:3])
        measured = bool(axis.values.min() >= LEAST_NM)
        if named or (measured and column == filled[0] and not axis.word and not words):
            found.append(_Down(named, measured, start, column))
    return max(found, default=None)


def _holds_spectra(head: list[list[str]], row: int) -> bool:
    return sum(is_number(cell) and not cell.isdigit() for cell in head[row]) > len(head[row]) / 2


def _is_by_rows(head: list[list[str]], row: int, across: Axis, down: _Down) -> bool:
    """Where both sides could be bands, whether those across the top are: sample numbers may look like either."""
    if row >= down.start or not (across.stated or BAND_WORD.match(across.word)):
        return False
    if across.values.min() >= LEAST_NM or across.stated:
        return not (down.named and down.measured)
    return not down.named and bool(across.word or head[row][down.column])


def _has_row_names(body: list[list[str]], headings: list[str]) -> bool:
    """R's write.table gives no heading to its first column, so every other heading stands one place too far left."""
    rows = [cells for cells in body if any(cells)]
    numbered = [cells[0] for cells in rows] == [str(number + 1) for number in range(len(rows))]
    shifted = headings[0] and not headings[-1] and all(cells[-1] for cells in rows)
    return bool(rows and shifted and not re.search(r"id|no|num|sample|seed|index|号", headings[0].lower()) and numbered)


def _mark(table: TableFile, start: int, columns: Sequence[int]) -> str:
    cells = [row[column] for row in table.head[start:] for column in columns[:: len(columns) // 12 + 1]]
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
    even = step and np.abs(expected - bands.values).max() <= 0.25 * abs(step)
    named = dict(zip(bands.positions.tolist(), bands.values.tolist(), strict=True))

    def column(position: int) -> NDArray[np.float64]:
        return to_numbers([cells[position] for cells in table.head[start:] if any(cells)], mark)

    for position in range(max(bands.positions[0] - 1, 0), min(bands.positions[-1] + 2, len(headings))):
        side = next((side for side in (-1, 1) if {position + side, position + 2 * side} <= named.keys()), None)
        if position in named or side is None:
            continue
        own, last, before = (column(position + side * away) for away in range(3))
        with np.errstate(all="ignore"):
            near = np.abs(own - last) <= 5 * np.abs(last - before) + 0.05 * np.abs(last)
        if not (len(near) and near.mean() > 0.7 and len(np.unique(own)) > min(len(own) / 2, 10)):
            continue
        place = f"Column {column_letters(position)} of {table.path.name} looks like a band"
        if even and not headings[position] and (own != own.round()).any():
            named[position] = round(named[position + side] - side * step, 6)
            notes.append(f"{place} but has no heading. It was read as {named[position]:g}.")
        else:
            notes.append(f"{place}, but '{headings[position]}' is not a wavelength. It was left out.")
    positions = sorted(named)
    return bands._replace(positions=np.array(positions), values=np.array([named[at] for at in positions]))
