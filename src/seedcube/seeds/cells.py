"""Cells as people type them: text without its padding, numbers in any spelling, headings in any letter case."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from seedcube.errors import SeedcubeError, suggest
from seedcube.seeds.table_files import (
    MAX_WORKBOOK_CELLS,
    NUMBER,
    Block,
    check_size,
    column_letters,
    open_table,
)

PLAIN_NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
GROUPED = {  # by decimal mark
    ".": r"^[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?$",
    ",": r"^[-+]?[1-9]\d{0,2}(\.\d{3})+(,\d*)?$",
}
EITHER_WAY = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}$")


def read_cells(path: Path | str) -> pd.DataFrame:
    """Every row of a sheet that is not empty, as stripped text. The index is the row's number in the file."""
    with open_table(Path(path)) as table:
        frames, first = [], 1
        for part in table.parts(0):
            block = part()
            check_size(table.path, first + len(block), len(block.columns), MAX_WORKBOOK_CELLS)
            frames.append(text_frame(block, range(len(block.columns))).set_axis(range(first, first + len(block))))
            first += len(block)
    cells = pd.concat(frames).fillna("").astype(str)
    return cells[(cells != "").any(axis=1)]


def read_sheet(path: Path | str, is_heading: Callable[[str], bool] = lambda cell: False) -> pd.DataFrame:
    """A sheet under its headings, without the title rows above them or columns that hold nothing.

    Where a title is as wide as the headings, the row with most cells that pass `is_heading` is taken.
    """
    cells = read_cells(path)
    filled = (cells != "").sum(axis=1)
    usual = np.quantile(filled, 0.5, weights=filled, method="inverted_cdf") if len(cells) else 0
    # A title fills fewer cells than the rows below it. One heading may be blank, as over a column of row numbers.
    wide = filled.index[(filled >= usual) | ((filled == usual - 1) & (filled >= 2) & (cells[0] == ""))]
    if len(cells) < 2 or wide[0] == cells.index[-1]:
        raise SeedcubeError(f"{path} has no rows under its headings.")
    top = max(wide[:10], key=lambda row: sum(map(is_heading, cells.loc[row])))
    headings, body = cells.loc[top], cells[cells.index > top]
    body = body[(body != headings).any(axis=1)]
    kept = [position for position in body if headings[position] or (body[position] != "").any()]
    return body[kept].set_axis(column_names(headings.tolist(), kept), axis=1)


def column_names(headings: Sequence[str], positions: Iterable[int]) -> list[str]:
    """A name for each column; a blank or repeated heading is told apart by the column's letter."""
    names: dict[str, None] = {}
    for position in positions:
        name = " ".join(headings[position].split()) if position < len(headings) else ""
        names[name if name and name not in names else f"{name} (column {column_letters(position)})".strip()] = None
    return list(names)


def name_key(name: str) -> str:
    """A heading without letter case, spaces or punctuation: 'Seed ID:' and 'seed_id' are the same."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name).casefold())


def find_column(names: Iterable[str], wanted: str, option: str, path: Path | str) -> str:
    """The column that the user means by `option=wanted`."""
    names = list(names)
    matches = [name for name in names if name == wanted] or [n for n in names if name_key(n) == name_key(wanted)]
    if len(matches) != 1:
        advice = suggest(wanted, names) if names else "It has only spectra."
        raise SeedcubeError(f"{option}={wanted} does not name one column of {path}. {advice}")
    return matches[0]


def text_frame(block: Block, positions: Iterable[int]) -> pd.DataFrame:
    columns = {position: _text(block.column(position)).to_pandas() for position in positions}
    return pd.DataFrame(columns, index=range(len(block)))


def _text(column: pa.Array) -> pa.Array:
    if pa.types.is_nested(column.type):
        column = pa.nulls(len(column))
    text = pc.utf8_trim_whitespace(column.cast(pa.string()).fill_null(""))
    text = pc.replace_substring_regex(text, r'^="(.*)"$', r"\1")  # how exporters keep leading zeros from Excel
    return pc.replace_substring_regex(text, r"^'(\s*[=+\-@])", r"\1")  # undoes files.write_csv


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The decimal mark of these cells; None where every one that has a mark reads either way, as 1,234 does."""
    votes = Counter(
        marks[-1] if marks.count(marks[-1]) == 1 else ",."[marks[-1] == ","]
        for cell in cells
        if (marks := re.findall("[.,]", cell)) and re.fullmatch(r"[-+−\d.,eE%\s]+", cell) and not EITHER_WAY.match(cell)
    )
    return votes.most_common(1)[0][0] if votes else None


def is_number(cell: str) -> bool:
    return bool(NUMBER.match(cell) or (cell and re.fullmatch(r"[-+−]?\d[\d.,'\s]*%?", cell)))


def to_numbers(cells: Sequence[str] | pd.Series, mark: str | None = None) -> NDArray[np.float64]:
    """Text as numbers, NaN where it is none. Without a decimal `mark`, the cells themselves settle it."""
    text = [str(cell) for cell in cells]
    commas = any("," in cell for cell in text)
    return parse_numbers(pa.array(text, pa.string()), mark or decimal_mark(text) or ".,"[commas], pa.float64())


def parse_numbers(cells: pa.Array, mark: str, kind: pa.DataType) -> NDArray[np.float64]:
    """An Arrow column as floats of this kind, NaN where a cell holds no number."""
    if pa.types.is_floating(cells.type) or pa.types.is_integer(cells.type):
        return cells.cast(kind, safe=False).to_numpy(zero_copy_only=False)
    cells = cells.cast(pa.string())
    if mark == "." or not pc.any(pc.match_substring(cells, ".")).as_py():
        try:
            plain = cells if mark == "." else pc.replace_substring(cells, ",", ".")
            return plain.cast(kind).to_numpy(zero_copy_only=False)
        except pa.ArrowInvalid:
            pass
    cells = pc.replace_substring(pc.utf8_trim(cells, " \t\xa0\u202f\u3000'"), "−", "-")
    cells = pc.replace_substring_regex(cells, "[ \xa0\u202f'’](\\d{3}|%)", r"\1")
    percent = pc.ends_with(cells, "%")
    cells = pc.utf8_rtrim(cells, "%")
    ungrouped = pc.replace_substring(cells, ",."[mark == ","], "")
    cells = pc.replace_substring(pc.if_else(pc.match_substring_regex(cells, GROUPED[mark]), ungrouped, cells), ",", ".")
    numbers = pc.if_else(pc.match_substring_regex(cells, PLAIN_NUMBER), cells, None).cast(pa.float64())
    return pc.if_else(percent, pc.divide(numbers, 100.0), numbers).cast(kind, safe=False).to_numpy(zero_copy_only=False)
