import base64
from dataclasses import replace

import numpy as np
import onnxruntime
import pytest

import seedcube
from seedcube.deploy.screen import fit_screen
from seedcube.seeds.crops import crop_recipe

PLACE = np.linspace(-1, 1, 24, dtype=np.float32)
SEEN = [3, 12, 20]  # by the image model
CHANGES = {
    "another species": lambda cube: cube * (1 - 0.2 * np.isin(np.arange(24), [7, 8, 16])),
    "a lamp that changed colour": lambda cube: cube * (1 + 0.3 * PLACE),
    "wavelengths off by a band": lambda cube: cube[..., [*range(1, 24), 23]],
}


@pytest.fixture(scope="module", params=["image", "spectral"])
def model(request, centroids, seeds, spectral_run, tmp_path_factory):
    if request.param == "spectral":
        return seedcube.load_model(spectral_run)
    image = centroids(seeds, {"image": crop_recipe(seeds, SEEN, 16)})
    return seedcube.load_model(image.write(tmp_path_factory.mktemp("image") / "model.onnx", seeds))


def test_stones_are_unknown_and_seeds_are_not(model, new_seeds):
    called = model(new_seeds(4, counts=(8, 8), stones=4))
    stones = called["label"] == "stone"
    assert stones.sum() >= 12
    assert called["unknown"][stones].all()
    assert called["unknown"][~stones].mean() < 0.1


@pytest.mark.parametrize("change", CHANGES)
def test_strange_spectra_are_unknown_whatever_bands_the_model_sees(model, new_seeds, change):
    assert model(new_seeds(1, CHANGES[change]))["unknown"].mean() >= 0.95


def test_one_scan_of_each_class_still_lets_new_scans_pass_and_stops_stones(seeds, new_seeds):
    screen = fit_screen(seeds[seeds.table["scan"].str.endswith("_01")], ["image"])
    lot = new_seeds(4, counts=(8, 8), stones=4)
    (scores,) = onnxruntime.InferenceSession(base64.b64decode(screen)).run(None, {"spectra": lot.spectra})
    assert (scores[lot.labels == "stone"] > 1).all()
    assert (scores[lot.labels != "stone"] > 1).mean() < 0.05


def test_a_model_of_a_photos_colours_is_screened_by_shape(seeds):
    assert fit_screen(seeds, ["spectra"]) is None
    screen = onnxruntime.InferenceSession(base64.b64decode(fit_screen(replace(seeds, source="photo"), ["spectra"])))
    shapes = seeds.table[["area", "length", "width", "roundness"]].to_numpy(np.float32)
    assert (screen.run(None, {"shape": shapes})[0] > 1).mean() < 0.03
    assert (screen.run(None, {"shape": shapes * np.float32([4, 2, 2, 1])})[0] > 1).all()
