from dataclasses import replace

import numpy as np
import pytest
from scipy.special import softmax

import seedcube
from seedcube.deploy.novelty import Novelty
from seedcube.deploy.writer import write_model
from seedcube.features.inputs import make_inputs
from seedcube.seeds.resampling import concatenate
from seedcube.simulate.scenes import make_tray
from seedcube.simulate.trays import write_trays

SCENE = {"bands": 24, "lines": 110, "samples": 130, "length": 16, "separation": 9}


class Centroids:
    """The least that the writer takes: nearest class mean, on spectra or on each band of a crop's mean."""

    def __init__(self, seeds, inputs):
        self.classes_, self.wavelengths_, self.inputs_ = np.unique(seeds.labels), seeds.wavelengths, inputs
        features = self.embed(seeds)
        self.centres = np.array([features[seeds.labels == name].mean(axis=0) for name in self.classes_])
        self.gain = 1 / features.var(axis=0).sum()

    def embed(self, seeds):
        values = make_inputs(seeds, self.inputs_)
        return values["image"].mean(axis=(2, 3), dtype=float) if "image" in values else values["spectra"].astype(float)

    def infer(self, seeds):
        features = self.embed(seeds)
        return softmax(-self.gain * ((features[:, None] - self.centres) ** 2).sum(axis=2), axis=1), features

    def to_onnx(self, graph, inputs):
        x = graph.cast(inputs.get("image") or inputs["spectra"], np.float64)
        x = graph.op("ReduceMean", x, np.array([2, 3]), keepdims=0) if "image" in inputs else x
        return graph.op("Softmax", graph.op("Mul", graph.squared_distances(x, self.centres), -self.gain)), x

    def write(self, path, seeds):
        novelty = Novelty.fit(self.embed(seeds), seeds.labels, seeds.groups)
        write_model(path, self, novelty, seeds, threshold=0, confusion=np.eye(len(self.classes_)), evaluation={})
        return path


@pytest.fixture(scope="session")
def centroids():
    return Centroids


@pytest.fixture(scope="session")
def trays(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trays")
    write_trays(folder, classes=2, scans=4, seeds=20, **SCENE)
    return folder


@pytest.fixture(scope="session")
def seeds(trays):
    return seedcube.load_seeds(trays)


@pytest.fixture(scope="session")
def new_seeds():
    """Extracts new trays of the same varieties, after `change` has had the cube. Labels are the truth."""
    from seedcube.seeds.extraction import extract_array

    def make(count=2, change=lambda cube: cube, counts=(10, 10), **scene):
        sets = []
        for number in range(count):
            cube, truth = make_tray(counts, [77, number], **SCENE | scene)
            noisy = change(cube) + np.random.default_rng(number).normal(0, 0.005, cube.shape)
            found = extract_array(noisy.astype(np.float32), truth.wavelengths)
            objects = truth.labels[found.table.y.round().astype(int), found.table.x.round().astype(int)]
            found = found.with_columns(label=truth.classes[objects - 1], seed_id=f"{number}" + found.table.seed_id)
            sets.append(replace(found, trays={}))
        return concatenate(sets)

    return make


@pytest.fixture(scope="session")
def spectral_run(trays, tmp_path_factory):
    return seedcube.train(trays, model="lda", out=tmp_path_factory.mktemp("lda") / "run").out
