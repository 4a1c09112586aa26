"""The one kind of error that users see without a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class SeedcubeError(ValueError):
    """A problem that the user can mend. The message names the file, the cause and the fix."""


def suggest(word: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known word, or lists them where none is near."""
    by_lower_case = {str(choice).lower(): str(choice) for choice in known}
    if near := get_close_matches(word.lower(), by_lower_case, n=1):
        return f"Did you mean '{by_lower_case[near[0]]}'?"
    return f"Choose from: {listing(by_lower_case.values(), most=30)}."


def listing(names: Iterable[object], most: int = 5) -> str:
    """The first few names, and how many more there are."""
    words = [str(name) for name in names]
    return ", ".join(words[:most]) + (f" and {len(words) - most} more" if len(words) > most else "")
