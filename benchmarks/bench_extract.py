"""Extraction of simulated trays (600 x 640 x 256, 50 seeds): time beside a tuned SPy script, and memory.

It needs 6 GB of temporary space. For PlantCV's row, set PLANTCV_PYTHON to the Python of an environment that has it.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil
from harness import Row, private_memory, seconds, show
from peers import extract_spy

import seedcube
from seedcube.simulate.trays import write_lot

PEERS = Path(__file__).parent / "peers"
DISTINCT, FEW, STUDY = 2, 2, 20


def link_trays(root: Path, count: int) -> Path:
    """A folder of so many scans, each with references of its own. They are hard links, to save space."""
    for number in range(count):
        name, source = f"tray{number}", f"original{number % DISTINCT}"
        (folder := root / str(count) / name / "capture").mkdir(parents=True)
        for path in (root / source / "capture").iterdir():
            os.link(path, folder / path.name.replace(source, name))
    return root / str(count)


def lengthen(folder: Path, times: int) -> Path:
    """Repeat the lines of a folder's one scan."""
    (header,) = folder.glob("*/capture/tray*.hdr")
    text, content = header.read_text(), header.with_suffix(".raw").read_bytes()
    for path in (header, header.with_suffix(".raw")):
        path.unlink()
    header.write_text(text.replace("lines = 600", f"lines = {600 * times}"))
    with header.with_suffix(".raw").open("wb") as file:
        file.writelines([content] * times)
    return folder


def run(*words: object) -> tuple[float, float]:
    """A command's wall time, and its peak private memory in MB."""
    start, peak = time.perf_counter(), 0
    process = psutil.Popen(list(map(str, words)), stdout=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            peak = max(peak, private_memory(process))
        time.sleep(0.02)
    if process.returncode:
        sys.exit(f"Failed: {words}")
    return time.perf_counter() - start, peak


def measure() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        root = Path(name)
        for number in range(DISTINCT):
            write_lot(root, [50], seed=number, name=f"original{number}", lines=600, samples=640, bands=256)
        one, few, study, double, season = (link_trays(root, n) for n in (1, FEW, STUDY, 2 * STUDY, 10 * STUDY))

        def ours(data: Path, **options: object) -> None:
            with tempfile.TemporaryDirectory(dir=root) as out:
                assert seedcube.extract(data, out=out, **options).index["seeds"] == 50 * int(data.name)

        def script(data: Path) -> None:
            for header in data.glob("*/capture/tray*.hdr"):
                extract_spy.mean_spectra(header)

        def read(data: Path, buffer: bytearray = bytearray(1 << 20)) -> None:  # noqa: B008
            for path in data.glob("*/capture/tray*.raw"):
                with path.open("rb", buffering=0) as file:
                    while file.readinto(buffer):
                        pass

        def further(work, **options: object) -> float:
            return (seconds(lambda: work(study, **options), 2) - seconds(lambda: work(few, **options))) / (STUDY - FEW)

        def command(data: Path, *words: str) -> tuple[float, float]:
            with tempfile.TemporaryDirectory(dir=root) as out:
                return run(sys.executable, "-m", "seedcube", "extract", f"data={data}", f"out={out}", *words)

        ours(few)
        peer, light = further(script), further(ours, pixels=False)
        yield Row("Each further scan, `pixels=false`", light, "s", peer, "SPy script", "2x")
        yield Row("The same, `jobs=1`", further(ours, pixels=False, jobs=1), "s", peer, "SPy script")
        yield Row("Each further scan, with pixels", further(ours), "s", peer, "SPy script, no pixels", "1x")
        yield Row("Each further scan, `pixels=false`", light, "s", further(read), "bare read of the file")

        first = min(command(one, "pixels=false")[0] for _ in range(3))
        peer = min(run(sys.executable, PEERS / "extract_spy.py", one)[0] for _ in range(3))
        yield Row("One scan, whole command", first, "s", peer, "SPy script")
        if python := os.environ.get("PLANTCV_PYTHON"):
            raw = next(one.glob("*/capture/tray*.raw"))
            peer = min(run(python, PEERS / "extract_plantcv.py", raw)[0] for _ in range(2))
            yield Row("One scan, whole command", first, "s", peer, "PlantCV")
        wall, memory = command(study, "pixels=false")
        peer = run(sys.executable, PEERS / "extract_spy.py", study)[0]
        yield Row("20 scans (1,000 seeds), whole command", wall, "s", peer, "SPy script")
        longer, more = command(season, "pixels=false")
        slower = run(sys.executable, PEERS / "extract_spy.py", season)[0]
        yield Row("200 scans (10,000 seeds), whole command", longer, "s", slower, "SPy script", "10 times that of 20")
        rates = ((many - some) / (9 * STUDY) for many, some in ((longer, wall), (slower, peer)))
        yield Row("Each further scan from 20 to 200, `pixels=false`", next(rates), "s", next(rates), "SPy script", "2x")
        for data in (study, season):
            wall = run(sys.executable, "-m", "seedcube", "inspect", f"data={data}")[0]
            yield Row(f"`inspect`, {data.name} scans, whole command", wall)
        yield Row("Private memory, 20 scans", memory, "MB")
        yield Row("Private memory, 40 scans, in processes", command(double, "pixels=false")[1], "MB")
        yield Row("Private memory, 200 scans", more, "MB", target="flat")
        wall, memory = command(lengthen(one, 21))
        yield Row("Private memory, one scan of 4.1 GB, with pixels", memory, "MB", target="under 300")
        yield Row("One scan of 4.1 GB (1,050 seeds), with pixels, whole command", wall)


if __name__ == "__main__":
    show(measure())
