"""Progress bars, on standard error and only in a terminal or a notebook."""

from collections.abc import Iterable, Iterator
from typing import TypeVar

import rich.progress
from rich.console import Console
from rich.markup import escape

Item = TypeVar("Item")
console = Console(stderr=True)


def track(items: Iterable[Item], description: str, total: int | None = None) -> Iterator[Item]:
    hidden = not (console.is_terminal or console.is_jupyter)
    yield from rich.progress.track(items, escape(description), total, console=console, transient=True, disable=hidden)
