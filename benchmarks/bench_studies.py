"""The studies' costly steps beside their usual forms. Names given on the command line pick some of them."""

import importlib.util
import itertools
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from harness import Row, real_data, seconds, show
from peers import studies as peers
from peers.textbook_spa import textbook_spa
from scipy.interpolate import make_interp_spline
from scipy.ndimage import gaussian_filter
from sklearn.cross_decomposition import PLSRegression
from sklearn.model_selection import cross_val_predict
from sklearn.preprocessing import minmax_scale, scale

import seedcube
from seedcube.evaluation.splits import inner_folds
from seedcube.features.texture_glcm import glcm_properties
from seedcube.models.classical.crow_svm import search_svm
from seedcube.models.classical.knn import METRICS
from seedcube.models.classical.perceptron import SwarmLoss
from seedcube.models.classical.tuning import Examples
from seedcube.spectra import CARS, SNV, SPA, EvenBands
from seedcube.swarm.particles import particle_swarm


def grains(rows, bands, classes):
    """Real chickpea spectra in a study's shape. Interpolated bands get noise, or they would add no dimension."""
    seeds = seedcube.load_seeds(real_data() / "tables/Chickpea.data.csv")
    codes = np.unique(seeds.labels, return_inverse=True)[1]
    pool = np.flatnonzero(codes < max(classes, -(-rows // 50)))
    taken = np.sort(np.random.default_rng(0).permutation(pool)[:rows])
    grid = np.linspace(*seeds.wavelengths[[0, -1]], bands)
    spectra = make_interp_spline(seeds.wavelengths, seeds.spectra[taken], axis=1)(grid)
    return spectra + np.random.default_rng(0).normal(0, 1e-5, spectra.shape), codes[taken] % classes


def once(work):
    start = time.perf_counter()
    return work(), time.perf_counter() - start


def spa():
    spectra, labels = grains(467, 463, 7)
    split = inner_folds(labels, None, 3)[0]
    selector = SPA(max_bands=40, folds=[split])
    ours = seconds(lambda: selector.fit(spectra, labels))
    (_, bands), peer = once(lambda: textbook_spa(spectra, labels, *split, 40))
    assert np.array_equal(selector.bands_, bands)
    yield Row("SPA, 467 x 463, up to 40 bands, every start", ours, "s", peer, "textbook loop", "30x")


def cars():
    spectra, labels = grains(210, 445, 10)
    one_hot, selector = np.eye(10)[labels], CARS(runs=50, folds=10)
    ours = seconds(lambda: selector.fit(spectra, labels))
    work = "CARS, 210 x 445, 50 runs, 10 folds"
    if importlib.util.find_spec("n4m") is None:
        yield Row(work, ours, target="2x; needs nirs4all-methods")
        return
    from n4m.feature_selection.wrapper import CARS as TheirCARS

    def error(bands):
        predicted = cross_val_predict(
            PLSRegression(min(10, len(bands)), scale=False),
            spectra[:, bands],
            one_hot,
            cv=inner_folds(labels, None, 10, seed=1),
        )
        return np.sqrt(((predicted - one_hot) ** 2).mean())

    theirs = TheirCARS(n_components=10, n_iterations=50, n_folds=10)
    peer = seconds(lambda: theirs.fit(spectra, one_hot))
    yield Row(f"{work}, one-hot classes", ours, "s", peer, "nirs4all-methods", "2x")
    errors = error(selector.bands_), error(theirs.get_support(indices=True))
    yield Row("CARS: PLS error on the chosen bands", errors[0], "RMSECV", errors[1], "nirs4all-methods", "the same")
    quantity = labels + 0.5
    ours, peer = (seconds(lambda each=each: each.fit(spectra, quantity)) for each in (selector, theirs))
    yield Row(f"{work}, one response", ours, "s", peer, "nirs4all-methods", "2x")


def pso():
    spectra, targets = grains(467, 463, 7)
    values, sizes = scale(EvenBands(25).fit_transform(SNV().fit_transform(spectra))), (25, 6, 7)
    loss = SwarmLoss(sizes, values, targets)
    limit = np.full(len(loss.fan_ins), 2.0)
    positions = np.random.default_rng(0).uniform(-limit, limit, (30, len(limit)))
    assert np.allclose(loss(positions), peers.network_loss(positions, values, targets, sizes), rtol=1e-4)
    ours = np.array([once(lambda s=seed: particle_swarm(loss, -limit, limit, seed=s).cost) for seed in range(15)])
    peer = np.array([once(peers.pyswarms_search(values, targets, sizes, seed)) for seed in range(15)])
    yield Row("PSO, 30 x 50, net 25-6-7, 467 rows", ours[:, 1].min(), "s", peer[:, 1].min(), "pyswarms", "2x")
    medians = np.median(ours[:, 0]), np.median(peer[:, 0])
    yield Row("PSO: median loss of 15 starts", medians[0], "nats", medians[1], "pyswarms", "the same")


def crows():
    spectra, targets = grains(396, 463, 6)
    values = minmax_scale(EvenBands(22).fit_transform(SNV().fit_transform(spectra)))
    examples, limits = Examples(values, targets, np.full(396, ""), 6), ((0.01, 20000), (0.01, 100))
    found, ours = once(lambda: search_svm(examples.folds(5, 0), *limits))
    theirs, peer = once(lambda: peers.crow_search_on_svc(values, targets, examples.splits(5, 0), *limits))
    work = "Crow search, 15 x 100, 5 folds, 396 x 22"
    yield Row(work, ours, "s", peer, "cross_val_score on SVC", "5x")
    yield Row("Crow search: least error", found.cost, "of seeds", theirs.cost, "cross_val_score on SVC", "the same")


def glcm():
    random = np.random.default_rng(0)
    crops = gaussian_filter(random.random((600, 16, 64, 64), np.float32), 1, axes=(2, 3))
    lines, samples = np.ogrid[-31.5:32, -31.5:32]
    mask = (lines / 32) ** 2 + (samples / 22) ** 2 < 1
    found = [glcm_properties(crop, mask, 16) for crop in crops]
    ours = seconds(lambda: [glcm_properties(crop, mask, 16) for crop in crops])
    theirs, peer = once(lambda: [peers.skimage_glcm(crop, mask, 16) for crop in crops])
    assert np.allclose(found, theirs)
    yield Row("GLCM, 600 crops of 64 x 64, 16 bands, 16 levels", ours, "s", peer, "scikit-image", "10x")


def flax():
    spectra, labels = grains(300, 445, 10)
    spectra = spectra.astype(np.float32).astype(np.float64)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        table = pd.DataFrame(spectra, columns=np.linspace(950, 1680, 445).round(2))
        table.rename(columns=str).assign(variety=[f"v{code}" for code in labels]).to_csv(folder / "a.csv", index=False)
        words = ["compare", "experiment=flax", "data=a.csv", "out=flax"]
        line = [sys.executable, "-m", "seedcube", *words]
        ours = once(lambda: subprocess.run(line, cwd=folder, check=True, capture_output=True))[1]
        results = pd.read_csv(folder / "flax/results.csv").set_index(["preprocess", "select", "metric", "k"])
        split = json.loads((folder / "flax/winner/split.json").read_text())
    train, test = (np.array(split[part], int) - 1 for part in ("train", "test"))
    trials = [(train, test), *((train[known], train[held]) for known, held in inner_folds(labels[train], None, 4))]
    steps = itertools.product(["sg", "sg+minmax", "sg+d2"], ["cars", "spa", "cars+spa", "cars then spa"])
    selecting, classifying, same = 0.0, 0.0, []
    for step in steps:
        features, taken = once(lambda step=step: [peers.flax_features(spectra, labels, t[0], *step) for t in trials])
        selecting += taken
        start = time.perf_counter()
        for cell in itertools.product(METRICS, [1, 3, 5, 7, 9]):
            hits = [peers.knn_hits(each, labels, *rows, *cell) for each, rows in zip(features, trials, strict=True)]
            row = results.loc[(*step, *cell)]
            expected = hits[0] / len(test), sum(hits[1:]) / len(train)
            same.append(np.allclose([row["accuracy"], row["validation_accuracy"]], expected))
        classifying += time.perf_counter() - start
    work = "The flax study's 480 cells, 300 x 445, as a command with its report"
    yield Row(work, ours, "s", 40 * selecting + classifying, "a scikit-learn pipeline a cell", "10x, and under 30 s")
    yield Row(work, ours, "s", selecting + classifying, "that loop with our selectors hoisted out, and no report")
    yield Row(
        "The flax study: cells whose test and validation accuracy equal the loop's",
        100 * np.mean(same),
        "%",
        target="the same",
    )


def measure(names=()):
    for part in (spa, cars, pso, crows, glcm, flax):
        if not names or part.__name__ in names:
            yield from part()


if __name__ == "__main__":
    show(measure(sys.argv[1:]))
