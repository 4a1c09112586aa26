"""Checks of the values that users give to settings."""

import math
from collections.abc import Collection, Sequence
from numbers import Integral, Real
from typing import Any

from seedcube.errors import SeedcubeError, suggest


def whole(name: str, value: Any, low: int = 1, high: float = math.inf) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        limits = f"of at least {low}" if high == math.inf else f"from {low} to {high:,}"
        raise SeedcubeError(f"{name}={value} is not allowed. Give a whole number {limits}.")
    return int(value)


def number(name: str, value: Any, low: float = 0, high: float = math.inf, *, may_be_low: bool = False) -> float:
    numeric = isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)
    if not numeric or not low <= value <= high or (value == low and not may_be_low):
        limits = ("of at least" if may_be_low else "above") + f" {low:g}" + f" and at most {high:g}" * (high < math.inf)
        raise SeedcubeError(f"{name}={value} is not allowed. Give a number {limits}.")
    return float(value)


def span(name: str, value: Any) -> tuple[float, float]:
    """Two positive numbers, as (lower, higher)."""
    if isinstance(value, str) or not isinstance(value, Sequence) or len(value) != 2:
        raise SeedcubeError(f"{name}={value} is not allowed. Give two numbers, as in {name}=[400,900].")
    low, high = sorted(number(name, end) for end in value)
    return low, high


def choice(name: str, value: Any, known: Collection[str]) -> str:
    word = str(value).lower()
    if word not in known:
        raise SeedcubeError(f"{name}={value} is unknown. {suggest(word, known)}")
    return word
