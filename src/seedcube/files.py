"""Files that are written whole or not at all."""

import json
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd

FORMULA_START = r"^(?=\s*[=+\-@]|[\t\r])(?![+-]?\d+(?:\.\d+)?$)"


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a scratch path with the same suffix, which takes the place of `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{uuid.uuid4().hex[:12]}.part{path.suffix}")
    try:
        yield scratch
        os.replace(scratch, path)
    finally:
        scratch.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with atomic(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def write_json(path: Path, content: Any) -> None:
    """Write JSON; numpy values become plain ones."""
    write_text(path, json.dumps(content, indent=2, ensure_ascii=False, default=lambda value: value.tolist()) + "\n")


def write_csv(path: Path, table: pd.DataFrame) -> None:
    """Write a table for a spreadsheet: text that it would run as a formula gets a leading apostrophe."""
    inert = table.copy(deep=False)
    for name in table.select_dtypes(exclude=["number", "bool"]):
        inert[name] = table[name].astype("string[python]").str.replace(FORMULA_START, "'", regex=True)
    inert.columns = pd.Index(table.columns, dtype="string[python]").str.replace(FORMULA_START, "'", regex=True)
    text = inert.to_csv(index=False, lineterminator="\n")
    # Excel takes a CSV for UTF-8 only if it starts with a byte order mark; plain ASCII needs none.
    write_text(path, text if text.isascii() else "\ufeff" + text)
