"""The keys of conf/reading.yaml, checked and turned into scans, settings and labels."""

import math
import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from seedcube.cubes.finding import Found, find_scans
from seedcube.cubes.formats import Source
from seedcube.cubes.listing import source_at, walk
from seedcube.cubes.opening import Optics
from seedcube.errors import SeedcubeError
from seedcube.seeds.extraction import Settings
from seedcube.workflows.config import Config


def settings_from(config: Config) -> Settings:
    optics = Optics(
        wavelengths=_wavelengths(config["wavelengths"]),
        scale=_positive(config, "scale", float),
        white_region=_white_region(config["white_region"]),
        panel=_panel(config["panel"]),
    )
    variance = config["variance"]
    if variance is not None and not (_are_numbers(variance) and len(variance) == 2 and variance[0] < variance[1]):
        raise SeedcubeError(f"variance={variance} must be a range of wavelengths, such as variance=[641,780].")
    region, least, most = (_positive(config, key, int) for key in ("region", "min_area", "max_area"))
    if least and most and least > most:
        raise SeedcubeError(f"min_area={least} is above max_area={most}. Exchange them.")
    return Settings(optics, variance, region, least, most, config["split_touching"], config["pixels"])


def batch_options(config: Config) -> dict[str, Any]:
    jobs, expect = config["jobs"], config["expect"]
    if not isinstance(jobs, int) or jobs == 0:
        raise SeedcubeError(f"jobs={jobs} must be a number of tasks at once, or -1 for one on each core.")
    return {
        "expect": expect if expect == 0 else _positive(config, "expect", int),
        "jobs": jobs,
        "cluster": config["cluster"],
    }


def scans_at(path: Path, config: Config) -> Found:
    """The scans at a path, with the references that `white=` and `dark=` name in the place of those found."""
    given = {kind: _reference(kind, config[kind]) for kind in ("white", "dark") if config[kind] is not None}
    others = [Path(config[key]) for key in ("wavelengths", "panel") if isinstance(config[key], str)]
    found = find_scans(_absolute(path), (*others, *(source.path for each in given.values() for source in each)))
    if not given:
        return found
    return replace(found, scans=[replace(scan, white_dark=(), **given) for scan in found.scans])  # type: ignore[arg-type]


def existing(key: str, value: object) -> Path:
    if not isinstance(value, str | Path):
        raise SeedcubeError(f"{key}={value} must be the path of one file or folder.")
    if not Path(value).exists():
        raise SeedcubeError(f"{key}={value} does not exist. Check the path.")
    return Path(value)


def _absolute(path: Path) -> Path:
    """For a cluster's workers, which start elsewhere. Links keep their names, which may be classes."""
    return Path(os.path.abspath(path))


def _reference(kind: str, value: object) -> tuple[Source, ...]:
    if str(value).lower() in ("none", "false") and not Path(str(value)).exists():
        return ()
    header = Path(f"{value}.hdr")
    path = _absolute(header if header.is_file() else existing(kind, value))
    sources = list(walk(path)) if path.is_dir() else [source_at(path)]
    cubes = [source for source in sources if source.header] or sources
    if len(cubes) != 1:
        raise SeedcubeError(f"{kind}={value} holds {len(cubes)} cubes. Give the file of the {kind} reference.")
    return (cubes[0],)


def _are_numbers(values: object) -> bool:
    return isinstance(values, list) and all(type(value) in (int, float) and math.isfinite(value) for value in values)


def _positive(config: Config, key: str, kind: type) -> Any:
    value = config[key]
    if value is not None and not (_are_numbers([value]) and value > 0 and kind(value) == value):
        raise SeedcubeError(f"{key}={value} must be a {'whole ' if kind is int else ''}number above 0.")
    return None if value is None else kind(value)


def _wavelengths(value: object) -> list[float] | None:
    if isinstance(value, str):
        from seedcube.seeds.curves import read_wavelength_file

        return read_wavelength_file(existing("wavelengths", value))
    if value is None or (isinstance(value, list) and _are_numbers(value) and len(value) > 1):
        return value and [float(each) for each in value]
    raise SeedcubeError(f"wavelengths={value} must be a file, a list of numbers, or [first,last].")


def _panel(value: object) -> float | list[list[float]] | None:
    if isinstance(value, str) and not value.rstrip("%").replace(".", "", 1).isdecimal():
        from seedcube.seeds.curves import read_panel_curve

        return read_panel_curve(existing("panel", value))
    number = float(value.rstrip("%")) if isinstance(value, str) else value
    if number is None:
        return None
    if not isinstance(number, int | float) or not 0 < number <= 100:
        raise SeedcubeError(f"panel={value} must be the white's reflectance, such as 0.99, or a sheet of its curve.")
    return number / 100 if number > 1.5 else float(number)


def _white_region(value: Any) -> list[int] | str | None:
    if value is None or value == "auto":
        return value  # type: ignore[no-any-return]
    whole = isinstance(value, list) and len(value) in (2, 4) and all(type(each) is int and each >= 0 for each in value)
    if not whole or any(start >= stop for start, stop in zip(value[::2], value[1::2], strict=True)):
        raise SeedcubeError(
            f"white_region={value} must be [top,bottom,left,right] in pixels, [top,bottom] for all columns, or auto."
        )
    return list(value)
