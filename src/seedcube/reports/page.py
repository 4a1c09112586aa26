"""The blocks that every report is made of, and the self-contained page that shows them. All text is escaped."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from seedcube.files import write_text


@dataclass(frozen=True)
class Notice:
    """Something that changes how the figures must be read."""

    text: str
    level: Literal["note", "warning", "good"] = "note"


@dataclass(frozen=True)
class Stat:
    label: str
    value: str
    detail: str = ""


@dataclass(frozen=True)
class Stats:
    """Headline figures, side by side."""

    items: Sequence[Stat]


@dataclass(frozen=True)
class Table:
    """Floats get four significant digits, or one decimal in the `percent` columns, which hold fractions."""

    rows: pd.DataFrame
    caption: str = ""
    percent: Sequence[str] = ()
    most: int = 100

    def cells(self) -> list[list[str]]:
        shown = self.rows.head(self.most)
        return [
            [_cell(value, name in self.percent) for name, value in zip(shown.columns, row, strict=True)]
            for row in shown.itertuples(index=False)
        ]

    def numeric(self) -> list[bool]:
        return [dtype.kind in "iuf" for dtype in self.rows.dtypes]


@dataclass(frozen=True)
class Picture:
    data: bytes
    media_type: Literal["image/svg+xml", "image/png", "image/jpeg"]
    caption: str

    @property
    def uri(self) -> str:
        return f"data:{self.media_type};base64,{base64.b64encode(self.data).decode()}"


@dataclass(frozen=True)
class Gallery:
    """Small pictures that wrap to the page's width."""

    pictures: Sequence[Picture]
    caption: str = ""


Block = str | Notice | Stats | Table | Picture | Gallery


@dataclass(frozen=True)
class Section:
    title: str  # empty for the opening section
    blocks: Sequence[Block]


def write_page(path: Path, title: str, subtitle: str, sections: Sequence[Section]) -> None:
    templates = Environment(loader=PackageLoader("seedcube.reports"), autoescape=True, undefined=StrictUndefined)
    page = templates.get_template("page.html").render(
        title=title, subtitle=subtitle, sections=sections, kind=lambda block: type(block).__name__
    )
    write_text(path, page)


def shortened(name: str, most: int = 24) -> str:
    """For a figure's labels. The end stays, since names often differ only there."""
    return name if len(name) <= most else f"{name[: most - 10]}…{name[-9:]}"


def _cell(value: Any, percent: bool) -> str:
    if pd.isna(value):
        return ""
    if percent:
        return f"{value:.1%}"
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 10_000 else f"{value:.4g}"
    return str(value)
