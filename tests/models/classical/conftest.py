from dataclasses import replace

import numpy as np
import onnxruntime
import pytest

from seedcube import SeedSet
from seedcube.deploy.graph import Graph
from seedcube.features.inputs import make_inputs
from seedcube.seeds.seedset import SHAPE_COLUMNS, Patch, PatchList


@pytest.fixture(scope="session")
def make_seeds():
    """Smooth spectra with scatter, in which each class has a small bump; with pixels, also its own grain."""

    def make(count=120, bands=30, classes=3, seed=0, pixels=False):
        random, codes, axis = np.random.default_rng(seed), np.arange(count) % classes, np.linspace(0, 1, bands)
        bumps = 0.03 * np.exp(-(((axis - (codes[:, None] + 0.5) / classes) / 0.1) ** 2))
        spectra = (0.3 + 0.3 * axis + bumps) * random.normal(1, 0.03, (count, 1))
        seeds = SeedSet.from_arrays(spectra + random.normal(0, 0.004, spectra.shape), codes, 400 + 600 * axis)
        if not pixels:
            return seeds
        grains = [random.random((12, 12)).repeat(code + 1, axis=1)[:, :12] for code in codes]
        patches = [
            Patch((spectrum[:, None, None] * grain).astype(np.float32), np.ones((12, 12), bool))
            for spectrum, grain in zip(seeds.spectra, grains, strict=True)
        ]
        shaped = seeds.with_columns(**{name: random.normal(9 + codes, 0.2) for name in SHAPE_COLUMNS})
        return replace(shaped, pixels=PatchList(patches), source="scan")

    return make


@pytest.fixture(scope="session")
def assert_exports():
    """Bare ONNX Runtime gives the model's probabilities, for a batch and for one seed."""

    def check(model, seeds):
        graph, inputs = Graph(), make_inputs(seeds, model.inputs_)
        outputs = model.to_onnx(graph, {name: graph.input(name, each.shape[1:]) for name, each in inputs.items()})
        proto = graph.build({"probabilities": (outputs.probabilities, [len(model.classes_)])})
        session, expected = onnxruntime.InferenceSession(proto.SerializeToString()), model.predict_proba(seeds)
        assert np.allclose(expected.sum(axis=1), 1)
        for rows in (slice(None), slice(1)):
            found = session.run(None, {name: each[rows] for name, each in inputs.items()})[0]
            assert np.abs(found - expected[rows]).max() < 1e-5

    return check
