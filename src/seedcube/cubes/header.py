"""The text of an ENVI header, as cameras really write it."""

import re
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from seedcube.errors import SeedcubeError

MAX_HEADER_BYTES = 4_000_000
_COMMENT = re.compile(r"^[ \t]*;.*$", re.MULTILINE)
_KEY = r"[^=\n{}]{1,100}+"
# Braces close at the end of a line only: GBK text may hold either of them as half of a character.
_BRACED = rf"\s{{0,20}}+\{{((?:[^}}\n]++|\}}(?![ \t,]*+(?:;|$))|\n(?!{_KEY}=\s{{0,20}}+\{{))*+)\}}"
_BARE = r"(.*+(?:\n[ \t,]*+[-+.\d][-+.,;\deE \t]*+$)*+)"  # the rest of the line, and any lines of numbers below it
_FIELD = re.compile(rf"^({_KEY})=(?:{_BRACED}|{_BARE})", re.MULTILINE)
_DECIMAL_COMMA = re.compile(r"[-+]?\d+(?:,\d+)?(?:[eE][-+]?\d+)?")
_UNIT = re.compile(r"\(?(?:nm|[uµμ\ufffd]m|nanomet(?:er|re)s?|micromet(?:er|re)s?)\)?", re.IGNORECASE)


@dataclass(frozen=True)
class Header:
    """A header's fields. Keys are looked up without regard to letter case, spaces or underscores."""

    path: Path
    fields: dict[str, str]

    def text(self, key: str) -> str:
        return self.fields.get(_plain(key), "")

    def numbers(self, key: str, count: int) -> NDArray[np.float64] | None:
        """A list of `count` numbers, or None where the header has none."""
        if self.text(key).count("{") > self.text(key).count("}"):
            raise self.error(f"`{key}` has no closing brace")
        try:
            values = parse_numbers(self.text(key), count)
        except ValueError as error:
            raise self.error(f"`{key}` must be a list of numbers ({str(error)[:80]})") from None
        if len(values) and len(values) != count:
            raise self.error(f"`{key}` lists {len(values)} values, but there are {count} bands")
        return values if len(values) else None

    def number(self, key: str) -> float | None:
        text = self.text(key).strip("\"',; \t")
        try:
            return float(text.split(";")[0].replace(",", ".")) if text else None
        except ValueError:
            raise self.error(f"`{key} = {text[:40]}` is not a number") from None

    def whole(self, key: str, least: int, default: int | None = None) -> int:
        value = self.number(key)
        if value is None and default is not None:
            return default
        if value is None:
            raise self.error(f"it has no `{key}`, so it is not a whole ENVI header")
        if not value.is_integer() or value < least:
            raise self.error(f"`{key} = {value:g}` must be a whole number of at least {least}")
        return int(value)

    def error(self, cause: str) -> SeedcubeError:
        return SeedcubeError(f"{self.path}: {cause}. Mend the header, or export the scan again.")


def read_header(path: Path) -> Header:
    with path.open("rb") as file:
        content = file.read(MAX_HEADER_BYTES + 1)
    header = Header(path, {})
    if len(content) > MAX_HEADER_BYTES:
        raise header.error(f"it is over {MAX_HEADER_BYTES // 1_000_000} MB, too long for an ENVI header")
    # All that is needed is ASCII. Without its NULs, a header that Notepad saved as UTF-16 is that too.
    text = content.decode("utf-8", "replace").replace("\0", "")
    for key, listed, bare in _FIELD.findall(_COMMENT.sub("", "\n".join(text.splitlines()))):
        key, value = _plain(key), (listed or bare).strip()
        earlier = header.fields.setdefault(key, value)
        if key in ("samples", "lines", "bands", "datatype", "interleave", "byteorder") and earlier != value:
            raise header.error(f"it gives `{key}` twice, as {earlier[:20]} and {value[:20]}")
    return header


@lru_cache(maxsize=8)  # a study's headers all list the same wavelengths
def parse_numbers(text: str, count: int) -> NDArray[np.float64]:
    """A list of numbers. Its expected length tells decimal commas from commas that separate."""
    text = _UNIT.sub(" ", text).replace('"', " ").replace("'", " ").strip("{}[] \t\n")
    words = [word for word in (word.strip(",") for word in re.split(r"[\s;]+", text)) if word]
    pieces = [piece for word in words for piece in word.split(",") if piece]
    if len(pieces) != count and len(words) > 1 and all(map(_DECIMAL_COMMA.fullmatch, words)):
        pieces = [word.replace(",", ".") for word in words]
    values = np.array([float(piece) for piece in pieces])
    if not np.isfinite(values).all():
        raise ValueError("one is not finite")
    values.flags.writeable = False
    return values


def _plain(key: str) -> str:
    return re.sub(r"[\s_\ufeff\ufffd]", "", key).lower()
