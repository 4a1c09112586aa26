"""What the benchmarks share. Each `bench_*.py` has a function `measure()` that yields Rows."""

import os
import sys
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Row:
    """One figure. `peer` is measured in the same run; the ratio is above 1 where ours is better."""

    work: str
    ours: float
    unit: str = "s"
    peer: float | None = None
    peer_name: str = ""
    target: str = ""
    higher_is_better: bool = False

    def __str__(self) -> str:
        peer = ratio = ""
        if self.peer is not None:
            peer = f"{self.peer:.4g} ({self.peer_name})"
            better, worse = (self.ours, self.peer) if self.higher_is_better else (self.peer, self.ours)
            ratio = f"{better / worse:.3g}x" if worse else ""
        return f"| {self.work} | {self.ours:.4g} {self.unit} | {peer} | {ratio} | {self.target} |"


def real_data() -> Path:
    if not os.environ.get("SEEDCUBE_DATA"):
        sys.exit("Set SEEDCUBE_DATA to the folder of real data that docs/benchmarks.md describes.")
    return Path(os.environ["SEEDCUBE_DATA"]).resolve()


def seconds(work: Callable[[], object], repeats: int = 3) -> float:
    """The least wall time of a few runs."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def private_memory(process) -> float:
    """MB that a psutil process and its workers hold: what is resident, less the pages of files."""
    family = [each.memory_info() for each in (process, *process.children(recursive=True))]
    return sum(memory.rss - getattr(memory, "shared", 0) for memory in family) / 1e6


def show(rows: Iterable[Row]) -> None:
    print("| Work | Ours | Peer | Ratio | Target |\n|---|---|---|---|---|")
    for row in rows:
        print(row, flush=True)
