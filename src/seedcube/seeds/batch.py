"""Many scans, each extracted by a task of its own into a file that is named for all that went into it."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import asdict, dataclass, replace
from functools import cache, partial
from pathlib import Path

import cv2
import numpy as np
from threadpoolctl import threadpool_limits

from seedcube.cubes.finding import Scan
from seedcube.cubes.naming import legible
from seedcube.cubes.opening import open_scan
from seedcube.cubes.references import file_state
from seedcube.errors import SeedcubeError
from seedcube.files import atomic
from seedcube.seeds.assembly import Entry, misfits
from seedcube.seeds.extraction import Settings, extract_scan
from seedcube.seeds.parts import load_part, pixel_path, save_part
from seedcube.tasks import Workers, run_tasks

_PROBES, _PROBE_BYTES = 16, 4096
_OPENING_BYTES = 16e6  # the smallest scan takes as long as one of this size
_PROCESS_BYTES = 5e9  # from about this much work, processes win back their start
_LARGE_BYTES = 1e9  # such scans stay on threads, which need less memory


@dataclass(frozen=True)
class Batch:
    entries: list[Entry]
    failures: dict[str, str]  # a message for each scan that is not among the entries
    miscounted: list[Entry]  # read, but failed for their count of seeds
    fresh: int  # how many scans had to be read


def settings_key(settings: Settings) -> str:
    return digest(json.dumps(asdict(settings), sort_keys=True))


def stamp(scan: Scan, settings: str) -> str:
    """Changes with the scan, its references, the settings' key and the code that extracts."""
    roles = [len(sources) for sources in (scan.white, scan.dark, scan.white_dark)]
    return digest(
        repr((scan.name.rpartition("/")[2], [fingerprint(path) for path in scan.files], roles, settings, _code()))
    )


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:24]


def fingerprint(path: Path) -> object:
    """A file's state and, as Windows keeps no change time, a sample of its content."""
    try:
        state = file_state(path)
        sample = hashlib.sha256()
        with path.open("rb", buffering=0) as file:
            for start in range(0, state[0], max(state[0] // _PROBES, _PROBE_BYTES)):
                file.seek(start)
                sample.update(file.read(_PROBE_BYTES))
    except OSError:
        return None  # reported when the scan is opened
    return path.name, state, sample.hexdigest()


@cache
def _code() -> str:
    rooms = Path(__file__).parents[1]
    sources = sorted([*rooms.glob("cubes/*.py"), *rooms.glob("seeds/*.py")])
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()


def extract_batch(
    scans: Sequence[Scan],
    paths: Sequence[Path],
    settings: Settings,
    *,
    expect: int | None = None,
    jobs: int = -1,
    cluster: str | None = None,
) -> Batch:
    """Extract each scan to its path, unless that already holds it. A bad scan is recorded and the rest go on."""
    outcomes: dict[int, Entry | str] = {}
    for index, (scan, path) in enumerate(zip(scans, paths, strict=True)):
        if path.exists():
            with suppress(SeedcubeError):
                outcomes[index] = Entry.of(scan.name, load_part(path), path)
    wanted = [index for index in range(len(scans)) if index not in outcomes]
    if wanted:
        items = [(scans[index], paths[index]) for index in wanted]
        task, prefer = partial(_extract, settings), _kind_of_worker([scan for scan, _ in items])
        with _one_thread_each():
            done = run_tasks(task, items, "Extracting seeds", jobs=jobs, cluster=cluster, prefer=prefer)
            outcomes.update(zip(wanted, done, strict=True))
    failures, entries, miscounted = {}, [], []
    for index, scan in enumerate(scans):
        outcome = outcomes[index]
        if isinstance(outcome, str):
            failures[scan.name] = outcome
        elif expect is not None and outcome.count != expect:
            miscounted.append(outcome)
            failures[scan.name] = legible(
                f"{scan.source.path} has {outcome.count} seeds, but expect={expect}. Look at the overlay that "
                "`seedcube extract` draws; then scan it again, or change min_area=, max_area= or expect=."
            )
        else:
            entries.append(replace(outcome, label=scan.label, folders=scan.folders))
    failures |= misfits({entry.name: entry.grid for entry in entries if entry.count})
    return Batch([entry for entry in entries if entry.name not in failures], failures, miscounted, len(wanted))


def _kind_of_worker(scans: Sequence[Scan]) -> Workers:
    """Much of a scan's time goes to the interpreter, which threads share; but processes take a second to start."""
    with suppress(OSError):  # reported when the scan is opened
        size = max(path.stat().st_size for path in scans[0].files)
        if size < _LARGE_BYTES and len(scans) * max(size, _OPENING_BYTES) >= _PROCESS_BYTES:
            return "processes"
    return "threads"


@contextmanager
def _one_thread_each() -> Iterator[None]:
    """The libraries' own threads gain nothing on arrays this small, and spin against the tasks."""
    threads = cv2.getNumThreads()
    cv2.setNumThreads(1)
    try:
        with threadpool_limits(1, "blas"):
            yield
    finally:
        cv2.setNumThreads(threads)


def _extract(settings: Settings, item: tuple[Scan, Path]) -> Entry | str:
    """Safe to repeat, and to run twice at once: the part is written last, and whole."""
    scan, path = item
    if cv2.getNumThreads() > 1:  # in a process of its own
        cv2.setNumThreads(1)
    try:
        opened = open_scan(scan, settings.optics)
        with (
            atomic(pixel_path(path)) if settings.pixels else nullcontext() as scratch,
            scratch.open("wb") if scratch else nullcontext() as pixels,
            np.errstate(all="ignore"),
        ):
            part = extract_scan(opened, settings, pixels)
    except SeedcubeError as error:
        return legible(str(error) if scan.source.path.stem in str(error) else f"{scan.source.path}: {error}")
    except OSError:  # such as a full disk, which is no fault of this scan
        raise
    except Exception as error:  # one odd scan must not cost the rest
        return legible(f"{scan.source.path} could not be extracted ({type(error).__name__}: {error}). Check the file.")
    save_part(path, part)
    return Entry.of(scan.name, part, path)
