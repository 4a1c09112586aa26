"""The networks' accuracy, and the time to a good one beside a plain timm, torchvision and Lightning script."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from harness import Row, real_data, show

import seedcube
from seedcube.models.networks.backbones import find_weights
from seedcube.simulate.trays import write_trays


def process(work, *words):
    """A program's wall time and output. Nothing that an earlier call extracted is reused."""
    environment, start = os.environ | {"SEEDCUBE_CACHE": tempfile.mkdtemp(dir=work)}, time.perf_counter()
    done = subprocess.run([sys.executable, *words], check=True, capture_output=True, text=True, env=environment)
    return time.perf_counter() - start, done.stdout


def rice(work):
    photos = real_data() / "rice-grains"
    find_weights("mobilenetv2_100.ra_in1k", True)  # the download is timed on neither side

    def train(*words):
        out = Path(tempfile.mkdtemp(dir=work))
        wall = process(work, "-m", "seedcube", "train", f"data={photos}", "model=mobilenet_v2", f"out={out}", *words)[0]
        return wall, 100 * json.loads((out / "metrics.json").read_text())["test"]["accuracy"]

    wall, accuracy = train()
    yield Row("Rice photos, default `mobilenet_v2`, to report and model file", wall, target="90 s")
    yield Row("Its accuracy on 250 held-out grains", accuracy, "%", target="99")

    def script(epochs):
        wall, output = process(work, Path(__file__).parent / "peers/plain_lightning.py", photos, str(epochs))
        return wall, float(output.split()[-1])

    (wall, ours), (peer, theirs) = first_to_98(lambda epochs: train(f"model.epochs={epochs}")), first_to_98(script)
    yield Row(f"Time to 98%, whole process: {ours}", wall, "s", peer, f"plain script: {theirs}", "10x")


def first_to_98(train):
    """Each side is timed on its own shortest schedule that gets there."""
    for epochs in (1, 2, 3, 4, 6, 9):
        wall, accuracy = train(epochs)
        if accuracy > 97.99:
            break
    return wall, f"{accuracy:.1f}% in {epochs} epochs"


def accuracy(work, data, model, folds=5):
    return 100 * seedcube.train(data, model=model, folds=folds, out=tempfile.mkdtemp(dir=work)).accuracy


def spectra(work):
    for name, target in (("Barley", "87"), ("Chickpea", "96")):
        for model in ("cnn1d", "resnet1d"):
            found = accuracy(work, real_data() / f"tables/{name}.data.csv", model)
            yield Row(f"{name}, 5 folds, `{model}`", found, "%", target=f"{target}, by either")


def fusion(work):
    write_trays(work / "trays", 3, 4, 40, seed=7, lines=240, samples=280, separation=3)
    for name, data, folds in (
        ("Wheat kernels, 4 folds", real_data() / "wheat-kernels", 4),
        ("Simulated trays, 3 scans held out", work / "trays", None),
    ):
        halves = {model: accuracy(work, data, model, folds) for model in ("mobilenet_v2", "cnn1d")}
        best, ours = max(halves, key=halves.get), accuracy(work, data, "fusion", folds)
        yield Row(f"{name}, `fusion`", ours, "%", halves[best], best, "no worse", True)


def measure(names=()):
    with tempfile.TemporaryDirectory() as folder:
        for part in (rice, spectra, fusion):
            if not names or part.__name__ in names:
                yield from part(Path(folder))


if __name__ == "__main__":
    show(measure(sys.argv[1:]))
