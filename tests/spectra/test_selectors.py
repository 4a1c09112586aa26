import runpy
from pathlib import Path

import numpy as np
import pytest
from sklearn.cross_decomposition import PLSRegression
from sklearn.model_selection import KFold, cross_val_predict

from seedcube import load_seeds
from seedcube.spectra import CARS, SPA, BandUnion, EvenBands

textbook_spa = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/peers/textbook_spa.py"))["textbook_spa"]
PLANTED = [7, 19, 33]


def planted(seed=0, rows=120):
    random, labels = np.random.default_rng(seed), np.arange(rows) % 4
    values = random.normal(size=(rows, 40)) + random.normal(size=(rows, 1))
    values[:, PLANTED] += 6 * (labels[:, None] == np.arange(3))
    return values, labels


def assert_textbook(values, labels, **options):
    rows = np.random.default_rng(0).permutation(len(labels))
    training, validation = np.split(rows, [2 * len(rows) // 3])
    chain, pruned = textbook_spa(values, labels, training, validation, **options)
    found = SPA(folds=[(training, validation)], **options).fit(values, labels)
    assert found.chain_.tolist() == chain.tolist()
    assert found.bands_.tolist() == pruned.tolist()


@pytest.mark.parametrize(("seed", "rows", "scale", "least"), [(0, 120, True, 1), (1, 36, False, 1), (2, 300, True, 6)])
def test_spa_equals_the_textbook_version(seed, rows, scale, least):
    assert_textbook(*planted(seed, rows), max_bands=10, min_bands=least, scale=scale)


def test_spa_equals_the_textbook_version_on_real_grains(real_data):
    seeds = load_seeds(real_data / "tables/Barley.data.csv")[::4]
    assert_textbook(seeds.spectra[:, ::6].astype(float), seeds.labels, max_bands=20)


def test_spa_never_takes_a_flat_band_or_a_copy():
    values, labels = planted()
    values = np.column_stack([np.ones(120), values[:, PLANTED], 2 * values[:, PLANTED]])
    bands = SPA(min_bands=6, prune=False).fit(values, labels).bands_
    assert sorted((bands - 1) % 3) == [0, 1, 2]
    assert 0 not in bands


def test_cars_keeps_the_planted_bands_and_drops_most_others():
    cars = CARS(runs=30, folds=5).fit(*planted())
    assert set(PLANTED) <= set(cars.bands_)
    assert len(cars.bands_) < 15
    assert (cars.subsets_.sum(axis=1) <= np.ceil(40 * (2 / 40) ** (np.arange(30) / 29))).all()
    assert not (cars.subsets_[1:] & ~cars.subsets_[:-1]).any()


def test_cars_errors_are_those_of_scikit_learns_pls():
    values, labels = planted()
    quantity, folds = labels + 0.5, list(KFold(4).split(values))
    cars = CARS(runs=6, folds=folds, n_components=2).fit(values, quantity)
    for subset, error in zip(cars.subsets_[:4], cars.errors_[:4], strict=True):
        fits = [cross_val_predict(PLSRegression(k, scale=False), values[:, subset], quantity, cv=folds) for k in (1, 2)]
        assert error == pytest.approx(min(np.sqrt(((fit - quantity) ** 2).mean()) for fit in fits))


@pytest.mark.parametrize("selector", [SPA(10), CARS(runs=10, folds=3)])
def test_renaming_classes_changes_nothing(selector):
    values, labels = planted()
    bands = selector.fit(values, labels).bands_.tolist()
    assert selector.fit(values, np.array(["z", "b", "甲", "a"])[labels]).bands_.tolist() == bands


def test_union():
    values, labels = planted()
    union = BandUnion([SPA(5), EvenBands(2)]).fit(values, labels)
    assert set(union.bands_) == {0, 39, *SPA(5).fit(values, labels).bands_}
