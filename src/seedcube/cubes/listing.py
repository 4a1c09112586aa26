"""The files under a folder that hold cubes or photos."""

import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from seedcube.cubes.envi import DATA_SUFFIXES, data_names
from seedcube.cubes.formats import ARRAY_SUFFIXES, PHOTO_SUFFIXES, UNREAD_SUFFIXES, Source
from seedcube.cubes.header import read_header
from seedcube.errors import SeedcubeError
from seedcube.folders import MANIFEST, UNFINISHED, is_output, read_manifest

MAX_FILES = 1_000_000
WRAPPERS = ("capture", "results")  # Specim's, inside a folder named for the scan
_SYSTEM_FOLDERS = ("__macosx", "$recycle.bin", "system volume information", "@eadir", "__pycache__", "lost+found")
_WHOLE = (*ARRAY_SUFFIXES, *PHOTO_SUFFIXES)
_SIDE_FILES = (".hdr", ".txt", ".log", ".xml", ".json", ".csv", ".xlsx", ".sta", ".enp", ".nav", *_WHOLE)


def stem(source: Source) -> str:
    """A cube's file name without its extension."""
    path = source.path if source.data else source.path.with_suffix("")
    described = source.data and source.header and source.header.stem.lower() == path.stem.lower()
    return path.stem if described or path.suffix.lower() in (*DATA_SUFFIXES, *_WHOLE) else path.name


def own_folder(source: Source) -> Path:
    folder = source.path.parent
    return folder.parent if folder.name.lower() in WRAPPERS else folder


def is_list(source: Source) -> bool:
    """Whether a file holds no cube, but wavelengths, labels, a mask or single spectra."""
    try:
        if source.header:
            header = read_header(source.header)
            kind = header.text("file type").lower()
            point = header.number("lines") == header.number("samples") == 1
            return point or header.number("bands") == 1 or "library" in kind or "classification" in kind
        if source.path.suffix.lower() == ".npy":
            return bool(np.load(source.path, mmap_mode="r", allow_pickle=False).ndim < 3)
        if source.path.suffix.lower() == ".mat":
            from scipy.io import whosmat

            variables = whosmat(source.path)
            return bool(variables) and all(len(shape) < 3 and kind != "struct" for _, shape, kind in variables)
    except Exception:  # a damaged file counts as a scan, and is reported when it is opened
        return False
    return False


def sources_in(folder: Path, names: list[str]) -> list[Source]:
    """Pair the headers among a folder's file names with their data. A half that is alone is kept, to be reported."""
    names = sorted(name for name in names if not name.startswith((".", "~$")))
    by_lower_case = {name.lower(): name for name in names}
    headers = [name for name in names if name.lower().endswith(".hdr")]
    by_stem = {os.path.splitext(name)[0]: name for name in names if not name.lower().endswith(_SIDE_FILES)}
    exact, taken, sources = set(names), set(), []
    for header in sorted(headers, key=len, reverse=True):  # x.bil.hdr has the first claim on x.bil
        base = header[:-4]
        spelt = (base + name[len(base) :] if base + name[len(base) :] in exact else name for name in data_names(header))
        options = [name if name in exact else by_lower_case.get(name) for name in spelt] + [by_stem.get(base)]
        # ENVI keeps the wavelengths of a TIFF that it exports in a header beside it.
        options += [by_lower_case.get(f"{base}{suffix}".lower()) for suffix in ARRAY_SUFFIXES]
        found = [name for name in options if name]
        data = next((name for name in found if name not in taken), None)
        if data or not found:
            sources.append(Source(folder / data if data else None, folder / header))
            taken.add(data)
    described = {stem(source).lower() for source in sources}
    for name in names:
        base, suffix = os.path.splitext(name.lower())
        headless = suffix in (*DATA_SUFFIXES, *UNREAD_SUFFIXES) and base not in described
        if name not in taken and (suffix in _WHOLE or headless or (name == "raw" and name not in described)):
            sources.append(Source(folder / name))
    return sources


def source_at(path: Path) -> Source:
    """The cube that a path names, by its header or its data file."""
    if path.suffix.lower() in PHOTO_SUFFIXES:
        return Source(path)
    near = [name for name in os.listdir(path.parent) if name.lower().startswith(path.stem.lower().split(".")[0])]
    return next((source for source in sources_in(path.parent, near) if path in source), Source(path))


def walk(root: Path, deep: bool = True) -> Iterator[Source]:
    """Every source under a folder, outside hidden folders and Seedcube's own output."""

    def refuse(error: OSError) -> None:
        raise SeedcubeError(f"{error.filename} cannot be listed: {error.strerror}. Check its permissions.")

    seen: set[str] = set()
    count = 0
    for place, folders, names in os.walk(root, onerror=refuse, followlinks=True):
        folder = Path(place)
        count += len(names) + 1
        if count > MAX_FILES:
            raise SeedcubeError(f"{root} holds over {MAX_FILES:,} files. Give the folder of the scans alone.")
        seen.add(os.path.realpath(place))
        ours = set(_written(folder)) if MANIFEST in names or UNFINISHED in folders else set()
        left_out = (*_SYSTEM_FOLDERS, *(("calibrations", "metadata") if "capture" in map(str.lower, folders) else ()))
        folders[:] = [
            name
            for name in sorted(folders)
            if deep
            and not (name.startswith(".") or name.lower() in left_out or name in ours)
            and os.path.realpath(folder / name) not in seen
        ]
        yield from sources_in(folder, [name for name in names if name not in ours])


def _written(folder: Path) -> list[str]:
    """What Seedcube put in a folder. Scans may lie beside it."""
    return [UNFINISHED, *(read_manifest(folder) or {}).get("entries", [])] if is_output(folder) else []
