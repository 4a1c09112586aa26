"""Progress bars, on standard error and only in a terminal or a notebook."""

from collections.abc import Iterable, Iterator

import rich.progress
from rich.console import Console
from rich.markup import escape

console = Console(stderr=True)


def track[Item](items: Iterable[Item], description: str, total: int | None = None) -> Iterator[Item]:
    hidden = not (console.is_terminal or console.is_jupyter)
    yield from rich.progress.track(items, escape(description), total, console=console, transient=True, disable=hidden)
