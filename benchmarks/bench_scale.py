"""Every verb as a whole process, at a study's size and at ten times that: time and peak memory. Simulated data."""

import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from harness import Row, private_memory, show

from seedcube.simulate.trays import write_trays

NETWORK = ["model=mobilenet_v2", "model.pretrained=false", "model.epochs=2"]
SCAN_COMMANDS = {
    "inspect": ["inspect", "data=trays"],
    "extract": ["extract", "data=trays", "out=seeds"],
    "train, auto": ["train", "data=seeds", "out=auto"],
    "train, MobileNetV2 for 2 epochs": ["train", "data=seeds", *NETWORK, "out=network"],
    "compare, 3 models": ["compare", "data=seeds", "models=[lda,knn,svm]"],
    "explain": ["explain", "run=network"],
    "export": ["export", "run=network"],
    "predict, raw scans": ["predict", "model=network", "data=trays"],
}
TABLE_COMMANDS = {
    "train, auto": ["train", "data=spectra.parquet", "out=auto"],
    "train, svm": ["train", "data=spectra.parquet", "model=svm"],
    "predict": ["predict", "model=auto", "data=spectra.parquet"],
}


def run(words, folder):
    """Seconds, and the peak in MB of the private memory of the command and its workers."""
    start, peak = time.perf_counter(), 0
    process = psutil.Popen([sys.executable, "-m", "seedcube", *words], cwd=folder, stdout=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.Error):
            peak = max(peak, private_memory(process))
        with suppress(psutil.TimeoutExpired):
            if process.wait(0.1):
                sys.exit(f"seedcube {' '.join(words)} failed")
    return time.perf_counter() - start, peak


def trays(folder, times):
    write_trays(folder / "trays", 4, 5 * times, 50, seed=11, bands=64, lines=220, samples=260)


def table(folder, times):
    rng = np.random.default_rng(11)
    scans = np.arange(20_000 * times) // 50
    shapes = np.sin(np.outer(np.arange(1, 13), np.linspace(0, 3, 200)))
    traits = rng.normal(size=(len(scans), 12)) + 2.5 * np.eye(12)[scans % 10]
    spectra = 0.5 + 0.01 * traits @ shapes + rng.normal(0, 0.002, (len(scans), 200))
    rows = pd.DataFrame(spectra.astype(np.float32), columns=[str(900 + 4 * band) for band in range(200)])
    rows.assign(variety=[f"v{scan % 10}" for scan in scans], scan=scans).to_parquet(folder / "spectra.parquet")


def measure():
    for size, write, commands in [("1,000 seeds", trays, SCAN_COMMANDS), ("20,000 spectra", table, TABLE_COMMANDS)]:
        figures = []
        for times in (1, 10):
            with tempfile.TemporaryDirectory() as folder:
                write(Path(folder), times)
                figures.append([run(words, folder) for words in commands.values()])
        for name, (small, small_peak), (large, large_peak) in zip(commands, *figures, strict=True):
            work = f"{name}: {size} ({small_peak:,.0f} MB), and ten times that ({large_peak:,.0f} MB)"
            yield Row(work, small, peer=large, peer_name="ten times the job", target="at most 10x")


if __name__ == "__main__":
    show(measure())
