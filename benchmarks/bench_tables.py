"""Reading tables of spectra, beside pandas told exactly how each file is laid out. Each read has its own process."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
from harness import Row, real_data, show

BANDS = 224
OURS = "from seedcube.seeds.tables import read_table", "read_table(path).spectra"
TIMER = """
import resource, sys, time
{}
path, start = sys.argv[1], time.perf_counter()
{}
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)
"""


def pandas(call: str, options: str = "") -> tuple[str, str]:
    return "import pandas", f"pandas.{call}(path, {options}).select_dtypes('number').to_numpy('float32')"


def run(reader: tuple[str, str], path: Path, repeats: int) -> np.ndarray:
    """Seconds after the imports, and the peak memory in MB."""
    line = [sys.executable, "-c", TIMER.format(*reader), path]
    return np.min([list(map(float, subprocess.check_output(line).split())) for _ in range(repeats)], axis=0)


def write(folder: Path, count: int) -> None:
    rng = np.random.default_rng(0)
    columns = {
        "variety": np.char.add("v", rng.integers(0, 8, count).astype(str)),
        "scan": np.char.add("tray_", (np.arange(count) // 50).astype(str)),
    }
    table = pa.table(columns | {f"{nm:.2f}": rng.random(count).round(5) for nm in np.linspace(400, 1000, BANDS)})
    pyarrow.csv.write_csv(table, folder / f"{count}.csv")
    pyarrow.parquet.write_table(table, folder / f"{count}.parquet")
    if count <= 20_000:
        text = (folder / f"{count}.csv").read_text()
        (folder / "commas.csv").write_text(text.translate(str.maketrans(",.", ";,")))
        table[:2000].to_pandas().to_excel(folder / "2000.xlsx", index=False)


def measure() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for count in (20_000, 200_000):
            # A child starts with its parent's peak memory, so this process must stay small.
            subprocess.run([sys.executable, __file__, name, str(count)], check=True)
        csv = {"pandas": pandas("read_csv"), "pandas, Arrow engine": pandas("read_csv", "engine='pyarrow'")}
        cases = [
            ("barley, 1,200 x 331, CSV (real)", real_data() / "tables/Barley.data.csv", csv),
            ("20,000 x 224, CSV", folder / "20000.csv", csv),
            ("200,000 x 224, CSV", folder / "200000.csv", csv),
            (
                "20,000 x 224, decimal commas",
                folder / "commas.csv",
                {"pandas": pandas("read_csv", "sep=';', decimal=','")},
            ),
            ("200,000 x 224, Parquet", folder / "200000.parquet", {"pandas": pandas("read_parquet")}),
            (
                "2,000 x 224, xlsx",
                folder / "2000.xlsx",
                {"pandas, calamine": pandas("read_excel", "engine='calamine'")},
            ),
        ]
        for work, path, peers in cases:
            large = "200,000" in work
            ours = run(OURS, path, 1 if large else 2)
            theirs = {name: run(peer, path, 1 if large else 2) for name, peer in peers.items()}
            for name, figures in theirs.items():
                yield Row(f"Read {work}", ours[0], "s", figures[0], name)
            if large:
                leanest = min(theirs, key=lambda name: theirs[name][1])
                yield Row(f"Peak memory, {work}", ours[1], "MB", theirs[leanest][1], leanest)


if __name__ == "__main__":
    if len(sys.argv) > 1:
        write(Path(sys.argv[1]), int(sys.argv[2]))
    else:
        show(measure())
