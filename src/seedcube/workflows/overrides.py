"""Words of the command line to options: Hydra's grammar for values, but paths and names exactly as typed."""

import itertools
import os
from collections.abc import Iterator, Sequence
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException

from seedcube.errors import SeedcubeError

_ALWAYS_PATHS = {
    "data",
    "labels",
    "test",
    "out",
    "white",
    "dark",
    "run",
    "resume",
    "config",
    "config_dir",
    "germination",
}
_SOMETIMES_PATHS = {"panel", "wavelengths", "model.pretrained"}
PATH_KEYS = _ALWAYS_PATHS | _SOMETIMES_PATHS
TEXT_KEYS = _ALWAYS_PATHS | {"label", "group", "model", "model_name", "declared", "cluster"}
HYDRA_FLAGS = {
    "--config-dir": "config_dir",
    "-cd": "config_dir",
    "--config-path": "config_dir",
    "-cp": "config_dir",
    "--config-name": "config",
    "-cn": "config",
}
MOST_JOBS = 10_000


def parse(words: Sequence[str]) -> dict[str, Any]:
    """The options of one command."""
    options = {}
    for key, text in _pairs(words):
        values = _values(key, text, sweeping=False)
        if len(values) > 1:
            raise SeedcubeError(f"{key}={text} has several values. Write a list as [a,b], or add -m to sweep.")
        options[key] = values[0]
    return options


def parse_sweep(words: Sequence[str]) -> list[dict[str, Any]]:
    """The options of each job of a sweep."""
    choices = {key: _values(key, text, sweeping=True) for key, text in _pairs(words)}
    jobs = list(itertools.islice(itertools.product(*choices.values()), MOST_JOBS + 1))
    if not 0 < len(jobs) <= MOST_JOBS:
        raise SeedcubeError(f"A sweep must have from 1 to {MOST_JOBS:,} jobs. Change its ranges.")
    return [dict(zip(choices, job, strict=True)) for job in jobs]


def _pairs(words: Sequence[str]) -> Iterator[tuple[str, str]]:
    remaining = iter(words)
    for word in remaining:
        key, equals, text = word.partition("=")
        if key in HYDRA_FLAGS:
            yield HYDRA_FLAGS[key], text if equals else next(remaining, "")
        elif not equals or not key or key.startswith(("-", "~")):
            raise SeedcubeError(
                f"'{word}' is not key=value. Write, for example, data=trays, with quotes around a path that has spaces."
            )
        else:
            # Hydra's + would accept a mistyped key; here every key is checked, and none needs it.
            yield key.lstrip("+"), text


def _values(key: str, text: str, sweeping: bool) -> list[Any]:
    if key in PATH_KEYS | TEXT_KEYS and os.path.exists(text):
        return [text]
    if key in TEXT_KEYS and not text.startswith(("[", "'", '"')):
        parts = text.split(",") if sweeping else [text]
        return [None if part in ("null", "") else part for part in parts]
    try:
        override = OverridesParser.create().parse_override(f"key={text}")
    except HydraException:
        return [text]
    if not override.is_sweep_override():
        return [override.value()]
    if not override.is_discrete_sweep():
        raise SeedcubeError(f"{key}={text} is not a list of values. Write them as a,b,c or range(start,stop).")
    return [parse([f"{key}={item}"])[key] for item in itertools.islice(override.sweep_string_iterator(), MOST_JOBS + 1)]
