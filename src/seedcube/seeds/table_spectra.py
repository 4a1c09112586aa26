"""The numbers of a table of spectra, read block by block, with every gap reported by row and column."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from seedcube.errors import SeedcubeError, listing
from seedcube.seeds.cells import column_names, is_number, name_key, parse_numbers, text_frame
from seedcube.seeds.seedset import Unit
from seedcube.seeds.table_axis import AXIS_NAME, read_axis, to_wavelengths
from seedcube.seeds.table_files import (
    MAX_BLOCK_CELLS,
    Block,
    TableFile,
    check_size,
    column_letters,
    open_table,
)
from seedcube.seeds.table_layout import Layout, find_layout

SUMMARY = re.compile(r"(grand )?totals?|sum|mean|average|avg|median|std|stdev|sd|min|max|合计|总计|平均值?", re.I)
HEADING_COLUMN = "sample"


@dataclass(frozen=True)
class Spectra:
    values: NDArray[np.float32]  # (spectra, bands)
    wavelengths: NDArray[np.float64]  # ascending
    usable: NDArray[np.bool_]
    unit: Unit
    columns: pd.DataFrame  # the text beside each spectrum; its index is the row, or the column's letter, in the file
    along: str  # "row" or "column": what a spectrum is in the file
    notes: list[str]


class _Piece(NamedTuple):
    values: NDArray[np.float32]
    text: pd.DataFrame


def read_spectra(path: Path) -> Spectra:
    with open_table(path) as table:
        layout = find_layout(table)
        notes = [*table.notes, *layout.notes]
        return (_in_columns if layout.bands is None else _in_rows)(table, layout, notes)


def _in_rows(table: TableFile, layout: Layout, notes: list[str]) -> Spectra:
    assert layout.bands is not None
    order = np.argsort(layout.bands.values, kind="stable")
    bands = layout.bands._replace(positions=layout.bands.positions[order], values=layout.bands.values[order])
    wavelengths, unit = to_wavelengths(bands, layout.headings[0] if "wave" in layout.headings[0].lower() else "")
    _refuse_repeats(table.path, bands.values, [f"column {column_letters(at)}" for at in bands.positions])
    values, text = _read_body(table, layout, bands.positions.tolist())

    with np.errstate(over="ignore"):
        again = (values[:, :3] == bands.values[:3].astype(np.float32)).all(axis=1)
    empty = ~np.isfinite(values[:, 0])
    empty[empty] = ~np.isfinite(values[empty]).any(axis=1)
    for row in np.flatnonzero(empty)[: 10_000 * bool(len(text.columns))]:
        again[row] = all(cell == layout.headings[at] != "" for at, cell in text.iloc[row].items() if cell) and any(
            text.iloc[row]
        )
    kept = ~again & ~(empty & (text == "").all(axis=1).to_numpy())
    if not (kept & ~empty).any():
        raise SeedcubeError(f"{table.path} has no spectra under its headings.")
    footer = _footer(text, kept, empty)
    if footer:
        kept[footer] = False
        notes.append(f"Below the spectra of {table.path.name}, row {listing(text.index[footer])} was left out.")
    values, text = _compact(values, kept), text[kept]
    usable = _check_gaps(table, layout, values, text.index.to_numpy(), bands.positions, notes, bands_across=True)

    named = [at for at in text if (at < len(layout.headings) and layout.headings[at]) or (text[at] != "").any()]
    _refuse_overflow(
        table.path, text, [at for at in named if not any(layout.headings[at:])], int(bands.positions.max())
    )
    columns = text[named].set_axis(column_names(layout.headings, named), axis=1)
    return Spectra(values, wavelengths, usable, unit, columns, "row", notes)


def _in_columns(table: TableFile, layout: Layout, notes: list[str]) -> Spectra:
    body = table.head[layout.start :]
    others = [at for at in range(len(layout.headings)) if at != layout.axis_column]
    positions = [at for at in others if at > layout.axis_column and any(is_number(cells[at]) for cells in body)]
    positions = positions or [at for at in others if any(is_number(cells[at]) for cells in body)]
    if bare := [column_letters(at) for at in sorted(set(others) - set(positions)) if layout.headings[at]]:
        notes.append(f"In {table.path.name}, column {listing(bare)} holds no spectrum, and was left out.")
    values, text = _read_body(table, layout, positions)
    cells = text[layout.axis_column].tolist()
    axis = read_axis(cells)
    assert axis is not None, "the layout was found by this column"
    stray = np.setdiff1d(np.flatnonzero(np.isfinite(values).any(axis=1)), axis.positions)
    if unnamed := [row for row in stray if not SUMMARY.fullmatch(cells[row])]:
        raise SeedcubeError(
            f"In {table.path}, row {text.index[unnamed[0]]}, column {column_letters(layout.axis_column)} holds "
            f"'{cells[unnamed[0]]}' in place of a wavelength. Mend it, or delete the row."
        )
    order = np.argsort(axis.values, kind="stable")
    axis = axis._replace(positions=axis.positions[order], values=axis.values[order])
    rows = text.index.to_numpy()[axis.positions]
    _refuse_repeats(table.path, axis.values, [f"row {row}" for row in rows])
    values = values[axis.positions]
    usable = _check_gaps(table, layout, values, rows, np.array(positions), notes, bands_across=False)

    # Each full row above the numbers describes the spectra, and the cell at its left says how.
    above = [row for row in table.head[: layout.start] if sum(bool(row[at]) for at in positions) > len(positions) / 2]
    titles = [row[layout.axis_column] for row in above]
    wavelengths, unit = to_wavelengths(
        axis, " ".join(row[layout.axis_column] for row in table.head[: layout.start][-3:])
    )
    names = [HEADING_COLUMN if not title or AXIS_NAME.search(name_key(title)) else title for title in titles]
    described = list(zip(*(_unnumbered([row[at] for at in positions]) for row in above), strict=True)) or None
    letters = [column_letters(at) for at in positions]
    columns = pd.DataFrame(described, letters, column_names(names, range(len(names))), dtype=str)
    return Spectra(np.ascontiguousarray(values.T), wavelengths, usable, unit, columns, "column", notes)


def _unnumbered(headings: list[str]) -> list[str]:
    """Undo the way that pandas and R tell repeated headings apart: A, A.1, A.2."""
    seen: Counter[str] = Counter()
    plain = []
    for heading in headings:
        stem = heading.rpartition(".")[0]
        plain.append(stem if seen[stem] and heading == f"{stem}.{seen[stem]}" else heading)
        seen[plain[-1]] += 1
    return plain


def _read_body(table: TableFile, layout: Layout, numeric: list[int]) -> _Piece:
    """These columns as numbers and the others as text, indexed by row number."""
    pieces, count = [], 0
    parts = table.parts(layout.start)
    for piece in _in_parallel(partial(_convert, table.path, numeric, layout.mark), parts):
        count += len(piece.values)
        check_size(table.path, count, len(numeric) + len(piece.text.columns))
        pieces.append(piece)
    if not count:
        raise SeedcubeError(f"{table.path} has no spectra under its headings.")
    text = pd.concat([piece.text for piece in pieces]).fillna("").astype(str)
    # Pages are only taken as they are written, so freeing each piece in turn keeps the peak near one copy.
    values = np.empty((count, len(numeric)), np.float32)
    while pieces:
        last = pieces.pop().values
        values[count - len(last) : count] = last
        count -= len(last)
        pa.default_memory_pool().release_unused()
    return _Piece(values, text.set_axis(range(layout.start + 1, layout.start + 1 + len(values))))


def _in_parallel(
    work: Callable[[Callable[[], Block]], _Piece], parts: Iterator[Callable[[], Block]]
) -> Iterable[_Piece]:
    first = list(islice(parts, 3))
    if len(first) < 3:
        return map(work, first)
    from joblib import Parallel, cpu_count, delayed

    threads = Parallel(min(cpu_count(), 8), prefer="threads", return_as="generator", batch_size=1)
    return iter(threads(delayed(work)(part) for part in chain(first, parts)))


def _convert(path: Path, numeric: list[int], mark: str, part: Callable[[], Block]) -> _Piece:
    block = part()
    check_size(path, len(block), max(len(numeric), len(block.columns)), MAX_BLOCK_CELLS)
    values = np.empty((len(numeric), len(block)), np.float32)
    for start in range(0, len(numeric), 32):  # few enough that one odd cell slows little else
        columns = [block.column(at) for at in numeric[start : start + 32]]
        alike = len({column.type for column in columns}) == 1
        parsed = [
            parse_numbers(cells, mark, pa.float32()) for cells in ([pa.concat_arrays(columns)] if alike else columns)
        ]
        values[start : start + 32] = np.concatenate(parsed).reshape(len(columns), len(block))
    return _Piece(values.T, text_frame(block, sorted(set(range(len(block.columns))) - set(numeric))))


def _footer(text: pd.DataFrame, kept: NDArray[np.bool_], empty: NDArray[np.bool_]) -> list[int]:
    """The last rows, where they are remarks or a spreadsheet's totals."""
    rows = []
    for row in np.flatnonzero(kept)[:0:-1][:20]:
        words = [cell.rstrip(":") for cell in text.iloc[row] if cell and not is_number(cell)]
        if not (len(words) <= 2 if empty[row] else len(words) == 1 and SUMMARY.fullmatch(words[0])):
            break
        if not empty[row] and (text == words[0]).to_numpy().sum() > 1:
            break  # a variety may be called Max
        rows.append(int(row))
    return rows[::-1]


def _compact(values: NDArray[np.float32], kept: NDArray[np.bool_]) -> NDArray[np.float32]:
    """The kept rows, moved up in place."""
    rows = np.flatnonzero(kept)
    for start in range(int(np.argmin(kept)) if len(rows) < len(kept) else len(rows), len(rows), 4096):
        moved = rows[start : start + 4096]
        values[start : start + len(moved)] = values[moved]
    return values[: len(rows)]


def _refuse_repeats(path: Path, ascending: NDArray[np.float64], places: list[str]) -> None:
    for at in np.flatnonzero(np.diff(ascending) == 0)[:1]:
        raise SeedcubeError(
            f"{path} has a duplicate wavelength: {ascending[at]:g} is in {places[at]} and in {places[at + 1]}. "
            "Delete or rename one."
        )


def _refuse_overflow(path: Path, text: pd.DataFrame, unheaded: list[int], last_band: int) -> None:
    """A number past the last heading, in a few rows only, means that those rows have slipped to the right."""
    if last_band + 1 in unheaded:
        filled = text[last_band + 1][text[last_band + 1] != ""]
        if len(filled) < len(text) and all(map(is_number, filled[:100])):
            raise SeedcubeError(
                f"In {path}, row {filled.index[0]} has more cells than there are headings: column "
                f"{column_letters(last_band + 1)} holds {filled.iloc[0]}. Look for an extra separator in that row."
            )


def _check_gaps(
    table: TableFile,
    layout: Layout,
    values: NDArray[np.float32],
    rows: NDArray[np.intp],
    positions: NDArray[np.intp],
    notes: list[str],
    bands_across: bool,
) -> NDArray[np.bool_]:
    """Refuse cells without a number, and return which bands are usable: a band that is empty throughout is not."""
    gaps = ~np.isfinite(values)
    unusable = np.asarray(gaps.all(axis=0 if bands_across else 1))
    (gaps.T if bands_across else gaps)[unusable] = False
    if unusable.all():
        raise SeedcubeError(f"{table.path} has no numbers under its headings.")
    if unusable.any():
        places = [f"column {column_letters(at)}" for at in positions] if bands_across else [f"row {r}" for r in rows]
        notes.append(f"Empty bands of {table.path.name} are skipped: {listing(np.array(places)[unusable])}.")
    if count := np.count_nonzero(gaps):
        shown = [(row, np.argmax(gaps[row])) for row in np.flatnonzero(gaps.any(axis=1))[:5]]
        cells = [
            f"row {rows[row]}, column {column_letters(positions[at])} ({layout.headings[positions[at]]})"
            for row, at in shown
        ]
        raise SeedcubeError(
            f"{table.path} has {'a gap' if count == 1 else f'{count:,} gaps'} in its spectra: no number in "
            f"{'; '.join(cells)}. Fill each in, or delete its spectrum or its band."
        )
    return ~unusable
