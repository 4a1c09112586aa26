import numpy as np
import pytest

from seedcube import SeedcubeError
from seedcube.seeds.curves import read_panel_curve, read_wavelength_file


@pytest.mark.parametrize(
    "text",
    [
        "nm,R\n400,0.98\n600.5,0.99\n800,0.97\n",
        "R,nm\n0.98,400\n0.99,600.5\n0.97,800\n",
        "No;nm;%R\n1;800;97,0\n2;600,5;99,0\n3;400;98,0\n",
        "Panel 12\n\num\tR\n0.4\t0.98\n0.6005\t0.99\n0.8\t0.97\n",
        "波长,反射率\n４００,0.98\n600.5,0.99\n800,0.97\n",
        "400,600.5,800\n0.98,0.99,0.97\n",
    ],
)
def test_a_panel_curve(tmp_path, text):
    (tmp_path / "panel.csv").write_text(text, encoding="utf-8")
    np.testing.assert_allclose(read_panel_curve(tmp_path / "panel.csv"), [[400, 600.5, 800], [0.98, 0.99, 0.97]])


def test_wavelengths_among_band_numbers_and_widths(tmp_path):
    (tmp_path / "w.csv").write_text("band,fwhm,nm\n5,2.1,900\n6,2.3,901\n7,2.2,902\n8,2.1,903\n")
    assert read_wavelength_file(tmp_path / "w.csv") == [900, 901, 902, 903]


@pytest.mark.parametrize("row", [0, 2, 4])
@pytest.mark.parametrize("read", [read_panel_curve, read_wavelength_file])
def test_a_gap_is_refused(tmp_path, read, row):
    rows = [f"{'n/a' if index == row else 400 + 50 * index},0.9{index}" for index in range(5)]
    (tmp_path / "x.csv").write_text("\n".join(["nm,R", *rows]))
    with pytest.raises(SeedcubeError, match="gap"):
        read(tmp_path / "x.csv")
