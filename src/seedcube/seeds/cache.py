"""Extractions kept between commands: one for each scan and its settings, replaced when the scan changes."""

import os
import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from platformdirs import user_cache_path

from seedcube.cubes.finding import Scan
from seedcube.errors import SeedcubeError
from seedcube.seeds.batch import digest, settings_key, stamp
from seedcube.seeds.extraction import Settings
from seedcube.seeds.parts import SUFFIX

MOST_BYTES = 20_000_000_000
MOST_DAYS = 30
_DAY = 86_400


def cache_folder() -> Path:
    folder = (
        Path(os.environ.get("SEEDCUBE_CACHE") or user_cache_path("seedcube")).expanduser().absolute() / "extractions"
    )
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise SeedcubeError(
            f"The cache {folder} cannot be made: {error.strerror}. Set SEEDCUBE_CACHE to another folder."
        ) from error
    return folder


def cache_paths(scans: Sequence[Scan], settings: Settings) -> list[Path]:
    """Where each scan's part is or will be, as SLOT-STAMP; the slot outlives a change to the scan."""
    folder, key = cache_folder(), settings_key(settings)
    slots = [digest(f"{os.path.abspath(scan.source.path)} {key}") for scan in scans]
    paths = [folder / f"{slot}-{stamp(scan, key)}{SUFFIX}" for slot, scan in zip(slots, scans, strict=True)]
    missing = False
    for path in paths:
        try:
            os.utime(path)  # marks it as in use
        except OSError:
            missing = True
    if missing:
        _prune(folder, {path.stem for path in paths})
    return paths


def _prune(folder: Path, current: set[str]) -> None:
    """Remove what `current` replaces and, of what no command has used for a day, the old and the excess."""
    files: dict[str, list[tuple[float, int, str]]] = defaultdict(list)
    for entry in os.scandir(folder):
        with suppress(OSError):
            status = entry.stat()
            name, suffix = os.path.splitext(entry.name)
            if suffix in (SUFFIX, ".pixels"):
                files[name].append((status.st_mtime, status.st_size, entry.path))
    slots = {name.partition("-")[0] for name in current}
    total = 0
    for name, pair in sorted(files.items(), key=lambda item: max(item[1]), reverse=True):
        days = (time.time() - max(pair)[0]) / _DAY
        total += sum(size for _, size, _ in pair)
        replaced = name.partition("-")[0] in slots and name not in current
        if replaced or days > MOST_DAYS or (days > 1 and (total > MOST_BYTES or name.startswith("."))):
            for _, _, path in pair:
                with suppress(OSError):
                    os.unlink(path)
