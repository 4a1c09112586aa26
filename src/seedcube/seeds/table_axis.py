"""Wavelengths as tables spell them: 950, 950 nm, X950, 0.95 um, band_12."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from seedcube.errors import SeedcubeError
from seedcube.seeds.cells import decimal_mark, is_number, name_key, to_numbers
from seedcube.seeds.seedset import Unit

MIN_BANDS = 3
LEAST_NM = 100
MOST_NM = 3000  # past this, bare numbers are wavenumbers
UNIT_WORDS = {
    "cm-1": re.compile(r"cm[\s^(.{_-]*[-−.][\s^]*1[)}]?|1/cm|wave\s?numbers?|波数"),
    "um": re.compile(r"(?<![a-z])([μu]m|microns?|micromet(er|re)s?)(?![a-z])"),
    "nm": re.compile(r"(?<![a-z])(nm|nanomet(er|re)s?)(?![a-z])|纳米"),
}
HEADING = re.compile(r"(\D*?)(\d+(?:[., ]\d{3}(?=[.,]))?(?:[.,]\d+| \d{3}|(?<=\d{3})_\d+)?(?:e\+\d\d)?)(\D*)")
BAND_BEFORE_WAVELENGTH = re.compile(r"^(band|b|channel|ch|波段)[ _]?\d+([\s:(\[-]+(?=\d)|_(?=\d+(\.\d|\s?nm)))")
AXIS_NAME = re.compile(r"wave|lambda|λ|波长|波段|波数|^(wl|wvl|wn|nm|[μu]m|cm1|bands?(no|number)?|channel)(nm)?$")
BAND_WORD = re.compile(r"(|x|v|b|r|f|w|wl|var|col|ch|nir|spc|spec|spectra|(band|channel|feat|refl|abs|wave|波段)\w*)$")
MEAN_WORD = re.compile(r"|x|mean|avg|average|refl\w*")


class Axis(NamedTuple):
    positions: NDArray[np.intp]  # the cells that name a band
    values: NDArray[np.float64]
    stated: str  # the unit that they give, or ""
    word: str  # what they have in common beside number and unit


def read_axis(cells: Sequence[str], path: Path | None = None) -> Axis | None:
    """The largest family of cells that differ only in their number, such as X950, X952 and X954."""
    families: dict[str, list[tuple[int, str, str]]] = defaultdict(list)
    for position, cell in enumerate(cells):
        text, stated = _without_unit(cell)
        if len(text) < 80 and (match := HEADING.fullmatch(text)) and not text.startswith("-"):
            word = name_key(match[1] + match[3])
            families["" if word == "x" else word].append((position, match[2].replace("_", "."), stated))
    size = max(map(len, families.values()), default=0)
    if size < MIN_BANDS:
        return None
    words = [word for word, family in families.items() if len(family) == size]
    words = [word for word in words if MEAN_WORD.fullmatch(word)] or words
    if len(words) > 1 and path and size > 2 * MIN_BANDS:
        raise SeedcubeError(f"{path} has two sets of spectra, headed '{words[0]}' and '{words[1]}'. Keep one.")
    positions, numbers, units = zip(*families[words[0]], strict=True)
    readings = [to_numbers(numbers, mark) for mark in decimal_mark(numbers) or (".," if "." in numbers[0] else ",.")]
    # 1,000 after 999 is a thousand: the right reading keeps the bands closest together.
    values = min(readings, key=lambda values: round(float(np.ptp(np.log(values + 1e-9))), 3))
    return Axis(np.array(positions), values, max(units), words[0]) if np.isfinite(values).all() else None


def to_wavelengths(axis: Axis, title: str = "") -> tuple[NDArray[np.float64], Unit]:
    """The axis in nm, or as the wavenumbers or band numbers that it holds."""
    values, stated = axis.values, axis.stated or _without_unit(title)[1]
    whole = bool((values == values.round()).all())
    if stated == "cm-1" or (not stated and values.min() >= LEAST_NM and values.max() > MOST_NM):
        return values, "cm-1"
    if values.max() < 30 and (stated == "um" or not whole):
        return (values * 1000).round(6), "nm"
    return values, "band" if values.min() < LEAST_NM and stated != "nm" else "nm"


def _without_unit(cell: str) -> tuple[str, str]:
    text = BAND_BEFORE_WAVELENGTH.sub("", unicodedata.normalize("NFKC", cell).casefold().strip())
    for unit, words in UNIT_WORDS.items():
        if not is_number(text) and words.search(text):
            return words.sub("", text).strip(), unit
    return text, ""
