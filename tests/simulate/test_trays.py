import numpy as np
import pytest
from scipy import ndimage
from spectral.io import envi

from seedcube.errors import SeedcubeError
from seedcube.simulate.scenes import make_tray
from seedcube.simulate.trays import write_lot, write_trays

SMALL = {"lines": 80, "samples": 96, "bands": 12}


def counts(truth, prefix=""):
    header = truth.path.with_name(prefix + truth.path.name)
    return np.array(envi.open(header, header.with_suffix(".raw")).load())


def test_spy_and_the_formula_recover_the_truth(tmp_path):
    truth = write_lot(tmp_path, [4, 2], **SMALL)
    white, dark = (counts(truth, prefix).mean(0) for prefix in ("WHITEREF_", "DARKREF_"))
    reflectance = (counts(truth) - dark) / (white - dark)
    for number, spectrum in enumerate(truth.spectra, 1):
        assert reflectance[truth.labels == number].mean(0) == pytest.approx(spectrum, abs=0.004)
    assert sorted(truth.classes) == ["variety_a"] * 4 + ["variety_b"] * 2
    assert envi.read_envi_header(truth.path)["wavelength"][0] == "400.0"
    assert (white - dark)[0].mean() < 0.75 * (white - dark)[48].mean(), "the light falls off toward the sides"


def test_trays_lie_in_class_folders_and_repeat(tmp_path):
    first, again = (write_trays(tmp_path / name, 2, 2, 4, **SMALL) for name in "ab")
    assert [truth.path.parents[2].name for truth in first] == ["variety_a"] * 2 + ["variety_b"] * 2
    assert all(np.array_equal(counts(one), counts(other)) for one, other in zip(first, again, strict=True))
    assert not np.array_equal(first[0].labels, first[1].labels)


def test_poured_seeds_touch_and_seeds_on_a_grid_do_not():
    def objects(layout):
        return ndimage.label(make_tray([20], layout=layout, bands=2)[1].labels > 0, np.ones((3, 3)))[1]

    assert objects("grid") == 20 and objects("poured") < 10


@pytest.mark.parametrize(("options", "message"), [({"layout": "pored"}, "'poured'"), ({"length": 90}, "do not fit")])
def test_impossible_trays_are_refused(options, message):
    with pytest.raises(SeedcubeError, match=message):
        make_tray(**options)
