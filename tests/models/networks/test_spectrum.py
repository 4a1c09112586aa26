import numpy as np
import pytest

import seedcube
from seedcube.models.importance import wavelength_importance
from seedcube.models.networks.fusion import fit_weights
from seedcube.models.networks.spectrum import SpectrumNetwork
from seedcube.simulate.scenes import make_tray


@pytest.mark.parametrize("model", ["cnn1d", "resnet1d"])
def test_a_1d_network_learns_and_its_file_takes_spectra_as_measured(model, make_seeds, tmp_path):
    run = seedcube.train(make_seeds(signal=5), model=model, out=tmp_path, **{"model.epochs": 12})
    new = make_seeds(signal=5, seed=1)
    assert run.accuracy > 0.9
    assert (seedcube.load_model(run.model_file)(new.spectra)["predicted"] == new.labels).mean() > 0.9


def test_importance_lands_on_the_planted_band():
    truth = make_tray([60, 60], lines=200, samples=240, bands=48, signal="band")[1]
    spectra = np.random.default_rng(0).normal(truth.spectra, 0.002)
    seeds = seedcube.SeedSet.from_arrays(spectra, truth.classes, truth.wavelengths)
    model = SpectrumNetwork(epochs=15).fit(seeds[::2])
    found = wavelength_importance(model.predict_proba, seeds[1::2], model.bands_).table()
    assert abs(found["importance"].argmax() - truth.band) <= 1


def test_a_rare_class_is_not_given_up(make_seeds):
    seeds, new = make_seeds(classes=2, scans=4, seeds=50, drift=0), make_seeds(classes=2, drift=0, seed=1)
    model = SpectrumNetwork(epochs=10).fit(seeds[(seeds.labels == "v0") | (np.arange(len(seeds)) % 8 == 0)])
    assert (model.predict(new[new.labels == "v1"]) == "v1").mean() > 0.5


@pytest.mark.parametrize("seeds_a_scan", [1, 2, 50])
def test_accuracy_on_real_chickpeas_however_they_are_grouped(seeds_a_scan, real_data):
    seeds = seedcube.load_seeds(real_data / "tables/Chickpea.data.csv")
    seeds = seeds.with_columns(group=(np.arange(len(seeds)) // seeds_a_scan).astype(str))
    held_out = np.arange(len(seeds)) % 5 == 0
    model = SpectrumNetwork().fit(seeds[~held_out])
    assert (model.predict(seeds[held_out]) == seeds.labels[held_out]).mean() > 0.93


def test_fusion_gives_no_say_to_a_branch_that_guesses():
    rng, targets = np.random.default_rng(0), np.arange(300) % 3
    good, guessing = rng.normal(2 * np.eye(3)[targets]), rng.normal(0, 3, (300, 3))
    weights = fit_weights(np.stack([good, guessing]), targets)
    assert weights[0] == pytest.approx(2, abs=0.5)  # the likelihood ratio of these normal distributions
    assert weights[1] < 0.1


def test_fusion_trains_and_its_file_takes_all_three_inputs(spotted, tmp_path):
    small = {"name": "mobilenetv2_035", "pretrained": False, "size": 32, "epochs": 1, "spectrum.epochs": 10}
    run = seedcube.train(spotted, model="fusion", out=tmp_path, **{f"model.{key}": small[key] for key in small})
    assert set(seedcube.load_model(run.model_file).metadata.inputs) == {"image", "spectra", "shape"}
    assert run.accuracy > 0.9


@pytest.mark.gpu
def test_a_1d_network_learns_on_a_card(make_seeds, tmp_path):
    run = seedcube.train(make_seeds(signal=5), model="cnn1d", out=tmp_path, trainer={"accelerator": "cuda"})
    assert run.accuracy > 0.9
