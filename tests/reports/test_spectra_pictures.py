import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg

from seedcube.reports import spectra
from seedcube.reports.drawing import Canvas


@pytest.mark.parametrize("selections", [1, 3])
def test_a_band_that_is_always_chosen_shows_dark_at_its_wavelength(selections, monkeypatch):
    monkeypatch.setattr(Canvas, "picture", lambda sheet, _: sheet.figure)
    shares = {f"selection {row}": np.array([0, 0, 1, 0]) for row in range(selections)}
    figure = spectra.frequencies(spectra.Axis(np.array([400.0, 450, 600, 900]), "nm"), shares, 5)
    pixels = FigureCanvasAgg(figure)
    pixels.draw()
    blue = np.asarray(pixels.buffer_rgba())[::-1, :, 2]
    places = figure.axes[0].transData.transform([(600, 0), (450, 0)]).astype(int)
    assert [blue[y, x] < 50 for x, y in places] == [True, False]
