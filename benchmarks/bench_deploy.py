"""Unknown seeds, lot intervals, the speed of prediction, and the int8 model."""

import json
import os
import subprocess
import sys
import tempfile
import warnings
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from harness import Row, real_data, seconds, show
from peers.simca import simca_distance
from scipy.signal import savgol_filter
from sklearn.metrics import roc_auc_score

import seedcube
from seedcube.evaluation.lots import assess_purity
from seedcube.simulate.scenes import make_tray
from seedcube.simulate.trays import write_lot, write_trays

HIGHER = {"higher_is_better": True}


def trained(work, data, model, **options):
    return seedcube.train(data, model=model, out=tempfile.mkdtemp(dir=work), **options).out


def barley_and_held_out():
    barley = seedcube.load_seeds(real_data() / "tables/Barley.data.csv")
    return barley, np.random.default_rng(1).random(len(barley)) < 0.3


def another_species(work):
    barley, held_out = barley_and_held_out()
    chickpea = seedcube.load_seeds(real_data() / "tables/Chickpea.data.csv")
    for name in ("auto", "lda", "svm", "pso_bp"):
        model = seedcube.load_model(trained(work, barley[~held_out], name))
        yield Row(
            f"Chickpea flagged by a barley {name}", 100 * model(chickpea).unknown.mean(), "%", target="95 or more"
        )
        yield Row("Unseen barley flagged by it", 100 * model(barley[held_out]).unknown.mean(), "%", target="8 or less")
    spectra = np.resize(barley.spectra, (200_000, barley.spectra.shape[1]))
    rate = len(spectra) / seconds(lambda: model(spectra))
    yield Row("200,000 spectra in memory to labels, pso_bp", rate, "spectra/s", target="100,000")


def other_cultivars(work):
    """Each cultivar is left out once, six at a time. SIMCA gets its best preprocessing and rank, judged on the test."""
    barley, held_out = barley_and_held_out()
    raw = barley.spectra.astype(float)
    snv = (raw - raw.mean(axis=1, keepdims=True)) / raw.std(axis=1, keepdims=True)
    views = [raw, snv, savgol_filter(raw, 11, 2, deriv=1), savgol_filter(raw, 11, 2, deriv=2)]
    areas = []
    for left_out in np.random.default_rng(1).permutation(np.unique(barley.labels)).reshape(4, -1):
        new = np.isin(barley.labels, left_out)
        train, test = ~new & ~held_out, new | held_out
        called = seedcube.load_model(trained(work, barley[train], "auto"))(barley[test])
        simca = [
            simca_distance(view[train], barley.labels[train], view[test], components)
            for view, components in product(views, (2, 4, 7, 10, 14))
        ]
        areas.append([roc_auc_score(new[test], score) for score in (called.novelty, -called.confidence, *simca)])
    ours, top, *simca = np.mean(areas, axis=0)
    for peer, name in ((top, "top probability"), (max(simca), "SIMCA")):
        yield Row("Barley cultivars left out of auto", ours, "AUROC", peer, name, "above the peer", **HIGHER)


def new_scans(work):
    wheat = seedcube.load_seeds(real_data() / "tables/wheat-scans.csv")
    flagged = [
        seedcube.load_model(trained(work, wheat[wheat.groups != scan], "lda"))(wheat[wheat.groups == scan]).unknown
        for scan in np.unique(wheat.groups)
    ]
    yield Row("Known wheat flagged on a new scan, lda", 100 * pd.concat(flagged).mean(), "%", target="about 5")


def coverage():
    """Each lot has a model of its own, whose error rates are known only from a held-out sample."""
    random, hits = np.random.default_rng(0), []
    for accuracy, held_out, purity, seeds in product((0.8, 0.95, 0.99), (30, 300), (0.8, 0.96, 1), (100, 1000)):
        for _ in range(25):
            rates = np.array([np.insert(random.dirichlet([1] * 3) * (1 - accuracy), at, accuracy) for at in range(4)])
            shares = np.array([purity, *(1 - purity) * random.dirichlet([1] * 3)])
            called = random.choice(4, seeds, p=shares @ rates)
            lot = assess_purity(called, 0, random.multinomial(held_out, rates), unknown=random.random(seeds) < 0.05)
            hits.append(covers(lot, purity))
    yield coverage_row("simulated counts", hits)


def drifting_lots(work):
    """Through `train` and `predict`, with a model that errs often, on trays that each drift as a whole."""
    random, hits = np.random.default_rng(0), []

    def tray(counts):
        truth = make_tray(counts, random.integers(2**32), lines=160, samples=180, bands=12, separation=3)[1]
        return truth.spectra + random.normal(0, 3e-4, truth.spectra.shape), truth.classes

    for _ in range(4):
        spectra, labels = map(np.concatenate, zip(*(tray([0] * (scan % 3) + [50]) for scan in range(24)), strict=True))
        seeds = seedcube.SeedSet.from_arrays(spectra, labels, groups=np.arange(len(labels)) // 50)
        model = seedcube.load_model(trained(work, seeds, "lda", folds=4))
        for purity in (0.7, 0.9, 0.97) * 10:
            spectra = tray(random.multinomial(200, [purity, (1 - purity) / 2, (1 - purity) / 2]))[0]
            lot = seedcube.predict(spectra, model=model, declared="variety_a", out=work / "judged", overwrite=True).lot
            hits.append(covers(lot.purity, purity))
    yield coverage_row("simulated trays that drift", hits)


def covers(lot, purity):
    return [low <= purity <= high for low, high in (lot.interval, lot.counted_interval)]


def coverage_row(kind, hits):
    ours, plain = 100 * np.mean(hits, axis=0)
    work = f"95% interval covers the purity: {len(hits)} lots, {kind}"
    return Row(work, ours, "%", plain, "uncorrected", "93 or more", **HIGHER)


def int8(work):
    run = trained(work, real_data() / "rice-grains", "mobilenet_v2", trainer={"max_epochs": 2})
    mobile = seedcube.export(run, precision="int8", out=work / "int8").mobile
    before, after = mobile.before, mobile.after
    yield Row("MobileNetV2 in int8", after.bytes / 1e6, "MB", before.bytes / 1e6, "float32", "under 3")
    work = f"Its accuracy on {mobile.held_out} held-out rice grains"
    yield Row(work, 100 * after.accuracy, "%", 100 * before.accuracy, "float32", "within 1", **HIGHER)


def peer_files(run, work):
    """The run's network, for a script that does not use Seedcube."""
    import torch

    from seedcube.models.networks.image import NETWORK_FILE, ImageNetwork

    model = ImageNetwork.load(run / NETWORK_FILE)
    layers = model.network_.backbone.named_modules()
    strides = {name: layer.stride for name, layer in layers if isinstance(layer, torch.nn.Conv2d)}
    facts = {"name": model.name, "classes": model.classes_.tolist(), "strides": strides, **model.inputs_["image"]}
    (work / "facts.json").write_text(json.dumps(facts))
    with warnings.catch_warnings(action="ignore"):
        example, any_batch = torch.zeros(2, *model.network_.crop_shape), {0: torch.export.Dim.AUTO}
        program = torch.export.export(model.network_.eval(), (example,), dynamic_shapes=(any_batch,))
        torch.export.save(program, work / "network.pt2")
    return {"torch and timm": run / NETWORK_FILE, "torch.export": work / "network.pt2"}


def whole_process(work, *words):
    """Nothing that an earlier call extracted is reused."""
    environment = os.environ | {"SEEDCUBE_CACHE": tempfile.mkdtemp(dir=work)}
    subprocess.run([sys.executable, *map(str, words)], check=True, capture_output=True, env=environment)


def speed(work):
    scene = {"bands": 224, "length": 36, "separation": 8}
    write_trays(work / "trays", 3, 3, 20, lines=220, samples=270, **scene)
    scan = write_lot(work / "lot", (80, 12, 8), lines=600, samples=640, **scene).path
    run = trained(work, work / "trays", "mobilenet_v2", trainer={"max_epochs": 8})
    predict = ["-m", "seedcube", "predict", f"model={run}", f"out={work / 'out'}", "overwrite=true"]
    ours = seconds(lambda: whole_process(work, *predict, f"data={scan}"))
    labels = pd.read_csv(work / "out/predictions.csv").predicted.value_counts()
    for name, network in peer_files(run, work).items():
        script = [Path(__file__).parent / "peers/torch_predict.py", work / "facts.json", network, scan, work / "p.csv"]
        peer = seconds(lambda script=script: whole_process(work, *script))
        theirs = pd.read_csv(work / "p.csv", header=None)[0].value_counts()
        assert labels.sub(theirs, fill_value=0).abs().max() <= 5, "the peer must do the same job"
        yield Row("One raw scan of 100 seeds to labels, whole process", ours, "s", peer, name, "3x")

    model = seedcube.load_model(run)
    yield from strange_seeds(model, scene)
    seeds = model.read(scan)[np.arange(2000) % 100]
    yield Row(
        "2,000 extracted seeds to labels, MobileNetV2", 2000 / seconds(lambda: model(seeds), 2), "seeds/s", target="300"
    )
    for number in range(20):
        (work / f"lots/{number}").mkdir(parents=True)
        for file in scan.parent.iterdir():
            os.link(file, work / f"lots/{number}" / file.name)
    rate = 2000 / seconds(lambda: whole_process(work, *predict, f"data={work / 'lots'}"), 1)
    yield Row("20 raw scans to labels and a report, whole process", rate, "seeds/s", target="300")


def strange_seeds(model, scene):
    tilt = np.linspace(0.7, 1.3, scene["bands"], dtype=np.float32)
    for name, counts, stones, lamp in (
        ("Stones", (5, 5, 5), 15, 1),
        ("Seeds under a drifted lamp", (10,) * 3, 0, tilt),
    ):
        cube, truth = make_tray(counts, 1, lines=270, samples=320, stones=stones, **scene)
        seeds = model.read(lamp * cube + 0.005 * np.random.default_rng(0).standard_normal(cube.shape, np.float32))
        seeds = seeds[truth.classes == "stone"] if stones else seeds
        ours, alone = (100 * model.unknown(score(seeds)).mean() for score in (model.score, model.score_unscreened))
        yield Row(f"{name} flagged by MobileNetV2", ours, "%", alone, "without the screen", **HIGHER)


def measure():
    with tempfile.TemporaryDirectory() as folder:
        for part in (another_species, other_cultivars, new_scans, drifting_lots, speed, int8):
            yield from part(Path(folder))
    yield from coverage()


if __name__ == "__main__":
    show(measure())
