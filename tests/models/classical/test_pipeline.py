from dataclasses import replace

import numpy as np
import pytest

from seedcube.models.classical import steps
from seedcube.models.classical.knn import KNN
from seedcube.models.classical.linear import LDA
from seedcube.models.classical.scaling import SCALES
from seedcube.models.classical.sharing import sharing
from seedcube.workflows.config import model_config

QUICK = {"cars": {"runs": 8, "folds": 3}, "spa": {"max_bands": 6}}


@pytest.mark.parametrize(
    "options",
    [
        *({"preprocess": name} for name in [*steps.TRANSFORMS, "absorbance+sg+snv"]),
        *({"select": name} for name in [*steps.SELECTORS, "pca", "cars+spa", ["cars", "spa"], ["even", "pca"]]),
        *({"scale": name} for name in SCALES),
        *({"features": name} for name in ["glcm", "glcm_pc1", "lbp", "shape"]),
        {"range": [450, 950], "select": "peaks", "features": "spectra+glcm+glcm_pc1+lbp+shape"},
    ],
    ids=str,
)
def test_every_step_learns_and_exports(options, make_seeds, assert_exports):
    model, new = LDA(steps=QUICK, **options).fit(make_seeds(pixels=True)), make_seeds(60, seed=1, pixels=True)
    assert (model.predict(new) == new.labels).mean() > 0.8
    assert_exports(model, new)


def test_long_spectra_flat_spectra_and_unusable_bands_export(make_seeds, assert_exports):
    seeds = make_seeds(30, 600)
    seeds.spectra[0], seeds.spectra[:, 5] = 0, np.nan
    seeds = replace(seeds, usable=np.arange(600) != 5)
    for preprocess in ("d1+snv", "msc", "minmax"):
        assert_exports(LDA(preprocess=preprocess, shrinkage=0.1).fit(seeds), seeds)


def test_a_union_and_a_chain_of_selectors(make_seeds):
    cars, spa, union, chain = (
        set(LDA(select=select, steps=QUICK).fit(make_seeds()).describe()["wavelengths"])
        for select in ("cars", "spa", "cars+spa", ["cars", "spa"])
    )
    assert union == cars | spa
    assert chain <= cars


def test_shared_steps_run_once_and_change_no_result(make_seeds):
    seeds, new = make_seeds(), make_seeds(seed=1)
    options = [{"select": "spa", "k": 1}, {"select": "cars+spa", "k": 5}, {"select": "spa", "preprocess": "snv"}]
    with sharing():
        models = [KNN(steps=QUICK, **each).fit(seeds) for each in options]
        together = [model.predict_proba(new) for model in models]
    first, second, third = (model.features_.selectors[-1] for model in models)
    assert first is second is not third
    for each, found in zip(options, together, strict=True):
        assert np.array_equal(KNN(steps=QUICK, **each).fit(seeds).predict_proba(new), found)


def test_a_lenient_model_says_that_it_uses_other_wavelengths(make_seeds):
    lbp = {"lbp": {"wavelengths": [1156, 1191]}}
    model = LDA(range=[950, 1680], features="spectra+lbp", steps=lbp, lenient=True).fit(make_seeds(pixels=True))
    assert len(model.bands_) == 30
    assert ["950-1680 nm" in model.features_.notes[0], "1156" in model.features_.notes[1]] == [True, True]


def test_the_report_shows_the_bands_that_the_model_uses(make_seeds):
    model = LDA(preprocess="snv", select=["cars", "spa"], steps=QUICK).fit(make_seeds())
    captions = [block.caption for block in model.choices()[0].blocks]
    assert [caption.split()[0] for caption in captions] == ["Each", "CARS", "SPA"]
    assert all(f"{wavelength:.5g}" in captions[2] for wavelength in model.describe()["wavelengths"])


def test_the_config_lists_each_steps_own_defaults():
    assert model_config("lda")["steps"] == steps.DEFAULTS
