"""Simulated trays as a Specim camera writes them: raw ENVI counts beside white and dark references."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from spectral.io import envi

from seedcube.progress import track
from seedcube.simulate.camera import capture
from seedcube.simulate.scenes import Scene, Truth, make_tray
from seedcube.simulate.varieties import variety_name


def write_trays(
    folder: Path | str, classes: int = 3, scans: int = 3, seeds: int = 30, seed: int = 0, **options: Any
) -> list[Truth]:
    """Write `scans` trays of each class as CLASS/NAME/capture/NAME.raw; options are Scene's."""
    truths = []
    for variety, scan in track(list(np.ndindex(classes, scans)), "Simulating trays"):
        name = variety_name(variety)
        place = Path(folder) / name / f"{name}_{scan + 1:02}"
        truths.append(_write_tray(place, [0] * variety + [seeds], [seed, 1, variety, scan], options))
    return truths


def write_lot(
    folder: Path | str, counts: Sequence[int] = (20, 6, 4), seed: int = 0, name: str = "lot_01", **options: Any
) -> Truth:
    """Write one mixed tray, with `counts[k]` seeds of write_trays' class k, as NAME/capture/NAME.raw."""
    return _write_tray(Path(folder) / name, counts, [seed, 2, *name.encode()], options)


def _write_tray(folder: Path, counts: Sequence[int], seed: list[int], options: dict[str, Any]) -> Truth:
    reflectance, truth = make_tray(counts, seed, **options)
    scans = capture(reflectance, np.random.default_rng([3, *seed]), Scene(**options).noise)
    metadata = {"description": "Simulated by Seedcube", "wavelength units": "nm", "wavelength": truth.wavelengths}
    header = folder / "capture" / f"{folder.name}.hdr"
    header.parent.mkdir(parents=True, exist_ok=True)
    for prefix, values in zip(("", "WHITEREF_", "DARKREF_"), scans, strict=True):
        path = str(header.with_name(prefix + header.name))
        envi.save_image(path, values, interleave="bil", ext=".raw", metadata=metadata, force=True)
    return replace(truth, path=header)
