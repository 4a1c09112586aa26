"""Output folders: one writer at a time, and a result appears only when it is whole."""

import json
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from seedcube.errors import SeedcubeError, listing
from seedcube.files import write_json

MANIFEST = "seedcube.json"
UNFINISHED = "unfinished"
FORMAT = 1
_LOCK = ".seedcube.lock"
_OURS = ".seedcube-work"


def read_manifest(folder: Path) -> dict[str, Any] | None:
    """The `kind`, `format` and `entries` of a finished folder; None for any other path."""
    path = folder / MANIFEST
    if not path.is_file():
        return None
    try:
        manifest = json.loads(path.read_text(encoding="utf-8"))
        newer = manifest["format"] > FORMAT
    except (ValueError, KeyError, TypeError) as error:
        raise SeedcubeError(f"{path} is damaged. Restore it from a copy, or make the folder again.") from error
    if newer:
        raise SeedcubeError(f"{folder} has format {manifest['format']}, from a newer Seedcube. Upgrade Seedcube.")
    return dict(manifest)


def is_output(folder: Path) -> bool:
    """Whether Seedcube wrote this folder, finished or not."""
    return (folder / MANIFEST).is_file() or (folder / UNFINISHED / _OURS).is_file()


def check_free(out: Path, names: Iterable[str], overwrite: bool, inputs: Iterable[object] = ()) -> None:
    """Refuse an `out` that lies in one of the inputs, or where writing `names` would replace anything unasked."""
    names = list(names)
    for source in (Path(source).resolve() for source in inputs if isinstance(source, str | Path)):
        replaced = any(source.is_relative_to(out.resolve() / name) for name in [*names, *_entries(out), UNFINISHED])
        if out.resolve().is_relative_to(source) or replaced:
            raise SeedcubeError(f"out={out} would write into the input {source}. Choose a folder outside it.")
    if out.exists() and not out.is_dir():
        raise SeedcubeError(f"out={out} is a file. Give a folder.")
    if (out / UNFINISHED).is_dir() and any((out / UNFINISHED).iterdir()) and not (out / UNFINISHED / _OURS).exists():
        raise SeedcubeError(f"{out / UNFINISHED} is in the way of Seedcube's working folder. Choose another out=.")
    taken = [name for name in [*names, MANIFEST] if (out / name).exists()]
    if taken and not overwrite:
        raise SeedcubeError(f"{out} already holds {listing(taken)}. Choose another out=, or add overwrite=true.")


@contextmanager
def output_folder(
    out: Path,
    kind: str,
    names: Iterable[str],
    *,
    overwrite: bool = False,
    resume: bool = False,
    inputs: Iterable[object] = (),
) -> Iterator[Path]:
    """Yield a working folder, whose entries move into `out` when the block succeeds.

    `names` are the entries that the block may write. With `resume`, what an interrupted block left is still there.
    A SeedcubeError removes a working folder that this call began; any other failure leaves it to be resumed.
    """
    names, inputs = list(names), list(inputs)
    check_free(out, names, overwrite, inputs)
    if (held := (read_manifest(out) or {}).get("kind", kind)) != kind:
        raise SeedcubeError(f"{out} holds a finished {held}, which a {kind} never replaces. Choose another out=.")
    created = [folder for folder in (out, *out.parents) if not folder.exists()]
    out.mkdir(parents=True, exist_ok=True)
    work = out / UNFINISHED
    try:
        with _locked(out):
            check_free(out, names, overwrite, inputs)  # another writer may have finished meanwhile
            resumed = resume and work.exists()
            if not resumed:
                shutil.rmtree(work, ignore_errors=True)
            work.mkdir(exist_ok=True)
            (work / _OURS).touch()
            try:
                yield work
            except SeedcubeError:
                if not resumed:
                    shutil.rmtree(work, ignore_errors=True)
                raise
            entries = sorted(entry.name for entry in work.iterdir() if not entry.name.startswith("."))
            check_free(out, entries, overwrite, inputs)  # a model may add files of its own
            _publish(work, out, kind, entries)
    finally:
        with suppress(OSError):  # only empty folders go
            for folder in created:
                folder.rmdir()


@contextmanager
def _locked(out: Path) -> Iterator[None]:
    lock = FileLock(out / _LOCK, blocking=False)
    try:
        lock.acquire()
    except Timeout:
        raise SeedcubeError(f"Another Seedcube command is writing to {out}. Wait, or choose another out=.") from None
    try:
        yield
    finally:
        with suppress(OSError):  # Windows removes the file on release instead
            (out / _LOCK).unlink()
        lock.release()


def _entries(out: Path) -> list[str]:
    """What an earlier result put in `out`. The manifest's word counts only for names that are directly there."""
    listed = (read_manifest(out) or {}).get("entries", [])
    return [entry.name for entry in out.iterdir() if entry.name in listed] if listed else []


def _publish(work: Path, out: Path, kind: str, entries: list[str]) -> None:
    # Written before anything moves, because it is the last step that a full disk can fail.
    write_json(work / ".manifest", {"kind": kind, "format": FORMAT, "entries": entries})
    replaced = work / ".replaced"
    shutil.rmtree(replaced, ignore_errors=True)
    replaced.mkdir()
    for name in dict.fromkeys([MANIFEST, *_entries(out), *entries]):
        if (out / name).exists():
            (out / name).rename(replaced / name)
    for name in entries:
        (work / name).rename(out / name)
    (work / ".manifest").rename(out / MANIFEST)
    shutil.rmtree(work)
