from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import seedcube
from seedcube import SeedSet
from seedcube.evaluation.splits import plan_splits
from seedcube.models.auto import heads
from seedcube.models.auto.model import Auto
from seedcube.seeds.seedset import PatchList
from seedcube.simulate.trays import write_trays


def accuracy(model, seeds):
    return (model.predict(seeds) == seeds.labels).mean()


def rings(count, seed):
    """Two classes with the same mean, which no linear model can part."""
    rng = np.random.default_rng(seed)
    inner, angles = rng.random(count) < 0.5, rng.uniform(0, 2 * np.pi, count)
    plane = np.where(inner, 1, 4)[:, None] * np.column_stack([np.cos(angles), np.sin(angles), *np.zeros((4, count))])
    return SeedSet.from_arrays(0.5 + 0.01 * (plane + rng.normal(0, 0.3, plane.shape)), np.where(inner, "in", "out"))


def test_noise_scores_chance_and_is_not_called_certain(make_seeds):
    training, new = (make_seeds(signal=0, drift=0, seeds=30, seed=seed).with_columns(group="") for seed in (0, 1))
    model = Auto().fit(training)
    assert accuracy(model, new) == pytest.approx(1 / 3, abs=0.08)
    assert model.predict_proba(new).max(axis=1).mean() < 0.48


def test_labels_that_follow_only_the_scan_are_not_called_certain(make_seeds):
    model = Auto().fit(make_seeds(signal=0, drift=3, scans=6, bands=40))
    new = make_seeds(signal=0, drift=3, scans=60, seeds=2, bands=40, seed=1)
    assert accuracy(model, new) == pytest.approx(1 / 3, abs=0.1)
    assert model.predict_proba(new).max(axis=1).mean() < 0.6


def test_probabilities_are_calibrated(make_seeds):
    model = Auto().fit(make_seeds(signal=1.5, scans=10))
    new = make_seeds(signal=1.5, scans=100, seeds=10, seed=1)
    assert model.predict_proba(new).max(axis=1).mean() == pytest.approx(accuracy(model, new), abs=0.06)


def test_it_learns_to_ignore_what_varies_between_scans(make_seeds):
    def drifting(scans, seed):
        seeds = make_seeds(classes=2, scans=scans, seeds=30, signal=3, drift=0, seed=seed)
        offsets = np.random.default_rng(seed).normal(0, 0.1, 2 * scans)[pd.factorize(seeds.groups)[0]]
        return replace(seeds, spectra=(seeds.spectra + np.outer(offsets, np.eye(20)[0])).astype(np.float32))

    model = Auto().fit(drifting(3, 0))
    assert accuracy(model, drifting(20, 1)) > 0.87  # the band that does not drift allows 0.93


def test_few_scans_with_more_bands_than_seeds_are_learned(make_seeds):
    def wide(scans, seed):
        seeds = make_seeds(classes=2, scans=scans, seeds=15, bands=120, signal=0, seed=seed)
        dip = 0.008 * np.outer(seeds.labels == "v1", np.hanning(120))
        return replace(seeds, spectra=(seeds.spectra - dip).astype(np.float32))

    assert accuracy(Auto().fit(wide(2, 0)), wide(20, 1)) > 0.88


def test_it_finds_a_boundary_that_is_not_linear_and_repeats_itself():
    first, second = (Auto().fit(rings(300, 0)).predict_proba(rings(300, 1)) for _ in range(2))
    assert (np.array(["in", "out"])[first.argmax(axis=1)] == rings(300, 1).labels).mean() > 0.97
    assert np.array_equal(first, second)


def test_many_seeds_are_learned_through_landmarks(monkeypatch):
    monkeypatch.setattr(heads, "MOST_LANDMARKS", 100)
    seeds, new = rings(2000, 0), rings(300, 1)
    head = heads.fit_kernel(
        heads.Space(seeds.spectra, (seeds.labels == "out") * 1, seeds.groups, 0), 1e-3, heads.KernelShape()
    )
    assert head.weights.shape == (100, 2)
    assert (head.scores(new.spectra).argmax(axis=1) == (new.labels == "out")).mean() > 0.97


def test_a_spent_budget_still_gives_a_model_and_says_so(make_seeds):
    model = Auto(budget=1e-6).fit(make_seeds(signal=5))
    assert model.describe()["search"]["cut_short"]
    assert accuracy(model, make_seeds(signal=5, seed=1)) > 0.9


@pytest.mark.parametrize("bands", [1, 2, 40])
def test_the_smallest_data_trains_and_exports(tmp_path, bands):
    spectra = np.random.default_rng(0).normal(0, 0.01, (6, bands)) + np.repeat([0.2, 0.8], 3)[:, None]
    assert seedcube.train(SeedSet.from_arrays(spectra, list("aaabbb")), out=tmp_path).accuracy == 1


def test_a_constant_band_and_negative_values_do_no_harm(make_seeds, tmp_path):
    seeds = make_seeds(signal=5)
    spectra = np.where(np.arange(20) == 9, 0, seeds.spectra - 0.5).astype(np.float32)
    assert seedcube.train(replace(seeds, spectra=spectra), out=tmp_path).accuracy > 0.9


def test_bands_gives_a_model_of_those_wavelengths_alone(make_table, spectra_csv, tmp_path):
    result = seedcube.train(spectra_csv, bands=3, out=tmp_path / "run")
    curve = {point["bands"]: point["accuracy"] for point in result.metrics["model"]["band_curve"]}
    assert result.metrics["model"]["wavelengths"] == [800, 820, 840]
    assert curve[1] < curve[3]
    new = make_table(signal=4, seed=1)
    new[[800, 820, 840]].to_csv(tmp_path / "device.csv", index=False)
    model = seedcube.load_model(result.out)
    assert (model.predict(tmp_path / "device.csv")["predicted"] == new["variety"]).mean() > 0.9


def test_it_uses_pixels_where_the_mean_spectrum_says_little(tmp_path):
    write_trays(tmp_path / "trays", 2, 2, 20, signal="none", bands=6, lines=140, samples=170)
    seeds = seedcube.load_seeds(tmp_path / "trays")
    patches = list(seeds.patches())
    for row in np.flatnonzero(seeds.labels == "variety_b"):
        patches[row] = patches[row]._replace(values=patches[row].values.copy())
        patches[row].values[:, ::2] *= 0.7
    result = seedcube.train(replace(seeds, pixels=PatchList(patches)), out=tmp_path / "run")
    assert result.accuracy > 0.9
    assert result.metrics["model"]["inputs"] != "spectra"
    assert "What auto chose" in result.report.read_text()


@pytest.mark.parametrize(("name", "least"), [("Barley", 0.85), ("Chickpea", 0.95)])
def test_real_grains_beat_tuned_scikit_learn(real_data, name, least):
    seeds = seedcube.load_seeds(real_data / "tables" / f"{name}.data.csv")
    train, test = plan_splits(seeds).splits[0]
    assert accuracy(Auto(budget=300).fit(seeds[train]), seeds[test]) > least
