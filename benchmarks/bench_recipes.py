"""The five studies on data that is not their own, and whether a swarm's start helps a BP network."""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from harness import Row, real_data, show
from scipy.stats import wilcoxon

import seedcube
from seedcube.simulate.trays import write_trays

STARTS = 10


def tables():
    return {name.lower(): real_data() / f"tables/{name}.data.csv" for name in ("Barley", "Chickpea")}


def winners(work):
    write_trays(work / "trays", 3, 4, 40, seed=7, lines=240, samples=280, separation=3)
    scans = {"wheat kernels": real_data() / "wheat-kernels", "simulated trays": work / "trays"}
    # The paper's five networks for 100 epochs at 224 px are a job for a GPU.
    classical = {"models": ["tree", "svm", "rf", "xgboost"]}
    for experiment, sources, options in [
        ("flax", tables(), {}),
        ("peanut", tables(), {}),
        ("rice", scans, {}),
        ("hawthorn", scans, {}),
        ("maize", scans, classical),
    ]:
        for name, data in sources.items():
            out = work / f"{experiment}, {name}"
            seedcube.compare(data, experiment=experiment, out=out, **options)
            best = pd.read_csv(out / "results.csv").iloc[0]
            yield Row(f"`{experiment}` on {name}: {best['pipeline']}", 100 * best["accuracy"], "%")


def swarm(work):
    for name, data in tables().items():
        starts = []
        for seed in range(STARTS):
            out = work / f"{name}, start {seed}"
            options = {"models": ["pso_bp", "bp"], "seed": seed, "validation_folds": 1}
            seedcube.compare(data, experiment="peanut", out=out, **options)
            starts.append(100 * pd.read_csv(out / "results.csv").set_index("model")["accuracy"])
        ours, plain = (np.array([start[model] for start in starts]) for model in ("pso_bp", "bp"))
        wins = f"ahead in {(ours > plain).sum()} of {STARTS} starts, Wilcoxon p = {wilcoxon(ours, plain).pvalue:.2f}"
        yield Row(f"PSO-BP on {name}: {wins}", ours.mean(), "%", plain.mean(), "BP", higher_is_better=True)


def measure(names=()):
    with tempfile.TemporaryDirectory() as folder:
        for part in (winners, swarm):
            if not names or part.__name__ in names:
                yield from part(Path(folder))


if __name__ == "__main__":
    show(measure(sys.argv[1:]))
