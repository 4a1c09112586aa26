"""Start-up, and `train` with each spectral model: as a whole process, and from Python once the imports are paid."""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from bench_scale import table
from harness import Row, real_data, seconds, show

import seedcube

MODELS = "lda plsda knn svm csa_svm tree rf xgboost rbf_net bp pso_bp bp_rf cnn1d resnet1d"


def command(*words):
    subprocess.run([sys.executable, "-m", "seedcube", *map(str, words)], check=True, capture_output=True)


def measure():
    yield Row("`seedcube --help`", seconds(partial(command, "--help")), target="0.5 s")
    small = real_data() / "tables" / "MIR_Fruit_purees.csv"
    with tempfile.TemporaryDirectory() as folder:
        table(Path(folder), 1)
        large, out = Path(folder, "spectra.parquet"), Path(folder, "run")
        seedcube.train(small, model="bp", out=out)
        for model in MODELS.split():
            whole = seconds(
                partial(command, "train", f"data={small}", f"model={model}", f"out={out}", "overwrite=true"), 1
            )
            yield Row(f"{model}, 983 spectra, command line", whole)
            for size, data in [("983", small), ("20,000", large)]:
                call = partial(seedcube.train, data, model=model, out=out, overwrite=True)
                yield Row(f"{model}, {size} spectra, Python", seconds(call, 1))


if __name__ == "__main__":
    show(measure())
