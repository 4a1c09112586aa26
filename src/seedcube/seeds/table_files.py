"""CSV, TSV, Excel and Parquet files as blocks of cells, so that a large table is never held as text."""

import csv
import io
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.csv
from charset_normalizer import from_bytes

from seedcube.errors import SeedcubeError

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
PARQUET_SUFFIXES = (".parquet", ".pq")
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", *WORKBOOK_SUFFIXES, *PARQUET_SUFFIXES)
MAX_ROWS = 5_000_000
MAX_COLUMNS = 50_000
MAX_CELLS = 1_000_000_000
MAX_WORKBOOK_CELLS = 30_000_000
MAX_BLOCK_CELLS = 60_000_000  # only rows far shorter than their headings come to this
MAX_WORKBOOK_BYTES = 1 << 30  # unpacked
MAX_LINE = 40 * MAX_COLUMNS
HEAD_ROWS = 100
BLOCK_BYTES = 4 << 20
NARROW_ENCODINGS, WIDE_ENCODINGS = ["utf_8", "gb18030", "cp1252"], ["utf_16", "utf_16_le", "utf_16_be"]
SEPARATORS = "\t;|, "  # a tie goes to the earlier, because commas may be decimal marks
FILLED_CELL = re.compile(rb"""[<:]c [^<>]{0,80}?r=["']([A-Za-z]{1,7})(\d{1,10})["'][^<>/]*>""")
NUMBER = re.compile(r"\s*[-+]?(\d+([.,]\d+)?|[.,]\d+)([eE][-+]?\d+)?\s*$")


@dataclass(frozen=True)
class Block:
    """Consecutive rows. A column is text, or in Parquet of its own type."""

    columns: Sequence[pa.Array]

    def __len__(self) -> int:
        return len(self.columns[0]) if self.columns else 0

    def column(self, position: int) -> pa.Array:
        return self.columns[position] if position < len(self.columns) else pa.nulls(len(self), pa.string())


@dataclass(frozen=True)
class TableFile:
    """`parts(n)` yields, for the rows after the first n, functions that each parse one block and may run at once."""

    path: Path
    head: list[list[str]]  # the first rows, stripped and of equal length
    parts: Callable[[int], Iterator[Callable[[], Block]]]
    separator: str = ""
    notes: tuple[str, ...] = ()


@contextmanager
def open_table(path: Path) -> Iterator[TableFile]:
    """Open any table. A failure to parse it, here or inside the block, becomes a message that names the file."""
    if not path.is_file():
        raise SeedcubeError(f"{path} is not a file. Check the path.")
    suffix = path.suffix.lower()
    opener = (
        _open_workbook if suffix in WORKBOOK_SUFFIXES else _open_parquet if suffix in PARQUET_SUFFIXES else _open_text
    )
    try:
        table = opener(path)
        if not any(map(any, table.head)):
            raise SeedcubeError(f"{path} is empty, or its first {HEAD_ROWS} rows are. Give a table with headings.")
        yield table
    except UnicodeError as error:
        raise SeedcubeError(f"{path} mixes text encodings. Save it again as CSV UTF-8.") from error
    except csv.Error as error:
        raise SeedcubeError(f'{path} is not a well-formed table ({error}). Look for a stray " in it.') from error
    except (pa.ArrowException, OSError, zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError) as error:
        raise SeedcubeError(f"{path} cannot be read as a table ({error}). Save it again.") from error


def check_size(path: Path, rows: int, columns: int, most_cells: int = MAX_CELLS) -> None:
    if rows > MAX_ROWS or columns > MAX_COLUMNS or rows * columns > most_cells:
        raise SeedcubeError(
            f"{path} is too large: the limits are {MAX_ROWS:,} rows, {MAX_COLUMNS:,} columns and, for this kind of "
            f"file, {most_cells:,} cells. Split it, or remove stray cells far from the table."
        )


def column_letters(position: int) -> str:
    """A column as a spreadsheet names it: 0 is A, 26 is AA."""
    return (column_letters(position // 26 - 1) if position >= 26 else "") + chr(ord("A") + position % 26)


def _head(path: Path, rows: Sequence[Sequence[str]]) -> list[list[str]]:
    width = max(map(len, rows), default=0)
    check_size(path, len(rows), width)
    return [[cell.strip() for cell in row] + [""] * (width - len(row)) for row in rows]


def _block(path: Path, rows: Sequence[Sequence[str]]) -> Block:
    check_size(path, len(rows), max(map(len, rows), default=0), MAX_WORKBOOK_CELLS)
    columns = [pa.array(column, pa.string()) for column in zip_longest(*rows, fillvalue="")]
    return Block(columns or [pa.nulls(len(rows), pa.string())])


def _open_text(path: Path) -> TableFile:
    encoding = _encoding(path)
    with path.open(encoding=encoding) as file:
        lines = list(islice(_lines(path, file), HEAD_ROWS))
    separator = _separator(lines)
    head = _head(path, list(_split(lines, separator)))

    def parts(skipped: int) -> Iterator[Callable[[], Block]]:
        size = max(BLOCK_BYTES, 2000 * len(head[0]))
        with path.open(encoding=encoding) as file:
            for _ in islice(_split(_lines(path, file), separator), skipped):
                pass
            while text := file.read(size):
                # Finish the line, and any quoted cell that runs on over further lines.
                pieces, quotes = [text], text.count('"') if '"' in text else 0
                for line in islice(_lines(path, file), HEAD_ROWS):
                    pieces.append(line)
                    quotes += line.count('"')
                    if quotes % 2 == 0:
                        break
                yield partial(_parse, path, "".join(pieces), separator)

    return TableFile(path, head, parts, separator)


def _encoding(path: Path) -> str:
    """Judged on the words of the first stretch that is not plain ASCII: runs of numbers only drown the evidence."""
    with path.open("rb") as file:
        sample = stretch = file.read(1 << 18)
        while stretch and stretch.isascii():
            stretch = file.read(1 << 18)
        sample = stretch or sample[:4096]
        wide = b"\0" in sample  # most GBK is valid UTF-16 too
        words = re.sub(rb"[0-9.,;\t eE+-]{12,}", b" ", sample if wide else sample + file.readline(MAX_LINE))
    matches = from_bytes(words, cp_isolation=WIDE_ENCODINGS if wide else NARROW_ENCODINGS, threshold=1.0)
    match = max(matches, key=lambda each: each.encoding == "utf_8", default=None)  # seldom valid by chance
    if match is None:
        raise SeedcubeError(f"{path} is not a text table. Give CSV, TSV, xlsx or Parquet, under its own extension.")
    return "utf_8_sig" if match.encoding == "utf_8" else match.encoding


def _lines(path: Path, file: io.TextIOBase) -> Iterator[str]:
    while line := file.readline(MAX_LINE):
        if len(line) == MAX_LINE or "\0" in line:
            raise SeedcubeError(f"{path} is not a text table of up to {MAX_COLUMNS:,} columns. Check the file.")
        yield line


def _split(lines: Iterator[str] | list[str], separator: str) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _separator(lines: list[str]) -> str:
    """The separator that frees the most numbers or, in a sheet of words, gives the most rows one width."""
    filled = [line[:600] for line in lines if line.strip()]
    if filled and (declared := re.fullmatch(r'"?sep=(.)"?\s*', filled[0])) and declared[1] in SEPARATORS:
        return declared[1]

    def merit(separator: str) -> tuple[int, int]:
        rows = [next(_split([line], separator)) for line in filled]
        numbers = sum(bool(NUMBER.match(cell)) for row in rows for cell in row[:40])
        widths = Counter(len(row) for row in rows if len(row) > 1 and separator != " ")
        return numbers if numbers >= 2 * len(rows) else 0, max(widths.values(), default=0)

    return max(SEPARATORS, key=merit)


def _parse(path: Path, text: str, separator: str) -> Block:
    """Arrow parses rows of one width at speed; the csv module takes ragged rows and padded quotes."""
    width = len(next(_split([text[: text.find("\n") + 1] or text], separator), []))
    check_size(path, 1, width)
    if width and separator != " " and not ('"' in text and ' "' in text):
        names = [str(position) for position in range(width)]
        try:
            table = pyarrow.csv.read_csv(
                pa.py_buffer(text.encode()),
                pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=1 << 30),
                pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=True, ignore_empty_lines=False),
                pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
            )
            return Block([column.chunk(0) for column in table.combine_chunks().columns])
        except pa.ArrowInvalid:
            pass
    return _block(path, list(_split(io.StringIO(text), separator)))


def _open_workbook(path: Path) -> TableFile:
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    _check_unpacked(path)
    merges = path.suffix.lower() != ".ods"
    try:
        with CalamineWorkbook.from_path(path) as book:
            sheets = [
                book.get_sheet_by_name(sheet.name, load_merged_cells=merges)
                for sheet in book.sheets_metadata
                if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
            ]
    except CalamineError as error:
        raise SeedcubeError(f"{path} cannot be read as a workbook ({error}). Save it again as xlsx.") from error
    sheets = [sheet for sheet in sheets if sheet.end]
    if not sheets:
        return TableFile(path, [], lambda skipped: iter(()))
    sheet = max(sheets, key=lambda sheet: sheet.height * sheet.width)
    if alike := [other.name for other in sheets if other is not sheet and other.width == sheet.width > 1]:
        raise SeedcubeError(
            f"{path} has sheets of the same width ('{sheet.name}' and '{alike[0]}'), and either could be meant. "
            "Put the rows on one sheet, or hide the sheets that are not wanted."
        )
    rows = sheet.to_python(skip_empty_area=False)
    for (top, left), (bottom, _) in sheet.merged_cell_ranges if merges else ():
        for row in rows[top + 1 : bottom + 1]:  # a label merged down its rows belongs to each
            row[left : left + 1] = rows[top][left : left + 1]

    def text(start: int, stop: int) -> list[list[str]]:
        return [[_cell_text(cell) for cell in row] for row in rows[start:stop]]

    def parts(skipped: int) -> Iterator[Callable[[], Block]]:
        step = max(200, 500_000 // len(rows[0]))
        return (partial(_block, path, text(start, start + step)) for start in range(skipped, len(rows), step))

    notes = (f"{path.name} has {len(sheets)} sheets; the largest, '{sheet.name}', was read.",) * (len(sheets) > 1)
    return TableFile(path, _head(path, text(0, HEAD_ROWS)), parts, notes=notes)


def _check_unpacked(path: Path) -> None:
    """The reader lays a sheet out in full, so one stray cell in a far corner would take all memory."""
    if path.suffix.lower() == ".xls":
        return
    with zipfile.ZipFile(path) as archive:
        if any(entry.flag_bits & 1 for entry in archive.infolist()):
            raise SeedcubeError(f"{path} is encrypted. Save it again without a password.")
        if sum(entry.file_size for entry in archive.infolist()) > MAX_WORKBOOK_BYTES:
            raise SeedcubeError(f"{path} unpacks to more than 1 GB. Save it as CSV or Parquet.")
        for name in (name for name in archive.namelist() if "worksheets/" in name):
            rows = columns = 0
            with archive.open(name) as part:
                # The sheet's own word on its size counts cells that are only formatted, so look for filled ones.
                for cells in filter(None, map(FILLED_CELL.findall, iter(partial(part.read, BLOCK_BYTES), b""))):
                    last = max({letters.upper() for letters, _ in cells}, key=lambda letters: (len(letters), letters))
                    rows = max(rows, int(cells[-1][1]))
                    columns = max(columns, sum((letter - 64) * 26**at for at, letter in enumerate(last[::-1])))
                    check_size(path, rows, columns, MAX_WORKBOOK_CELLS)


def _cell_text(cell: Any) -> str:
    return "" if cell is None else repr(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)


def _open_parquet(path: Path) -> TableFile:
    from pyarrow.parquet import ParquetFile

    with ParquetFile(path) as file:
        names = [name for name in file.schema_arrow.names if not name.startswith("__index_level_")]
        if len(set(names)) < len(names):
            raise SeedcubeError(f"{path} has two columns of the same name. Rename one.")
        check_size(path, file.metadata.num_rows, len(names))
        first = next(file.iter_batches(HEAD_ROWS, columns=names), None)
    columns = [[_cell_text(cell) for cell in column.to_pylist()] for column in first.columns] if first else []

    def parts(skipped: int) -> Iterator[Callable[[], Block]]:
        if not skipped:
            yield partial(_block, path, [names])
        with ParquetFile(path, pre_buffer=False, buffer_size=1 << 16) as file:
            for position, batch in enumerate(file.iter_batches(max(1000, 4_000_000 // len(names)), columns=names)):
                yield partial(Block, batch.slice(0 if position else max(skipped - 1, 0)).columns)

    return TableFile(path, _head(path, [names, *zip(*columns, strict=True)]), parts)
