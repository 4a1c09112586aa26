"""Matplotlib figures as pictures for a page."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import matplotlib
from matplotlib.figure import Figure

from seedcube.reports.page import Picture

AXIS_TITLES = {"nm": "Wavelength (nm)", "cm-1": "Wavenumber (1/cm)", "band": "Band"}


@dataclass(frozen=True)
class Canvas:
    figure: Figure

    def picture(self, caption: str) -> Picture:
        buffer = io.BytesIO()
        self.figure.savefig(buffer, format="svg", metadata=dict.fromkeys(["Date", "Creator", "Format", "Type"]))
        return Picture(buffer.getvalue(), "image/svg+xml", caption)


@contextmanager
def canvas(width: float = 6.4, height: float = 3.4) -> Iterator[Canvas]:
    """A figure in the house style, sized in inches. Call `picture` inside the block.

    Text stays text in the SVG, so the browser's fonts draw it and class names in any script show.
    """
    style = matplotlib.rc_context(
        {
            "svg.fonttype": "none",
            "svg.hashsalt": "seedcube",
            "text.parse_math": False,
            "font.size": 10,
            "axes.spines.top": False,
            "axes.spines.right": False,
            "legend.frameon": False,
        }
    )
    with style, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        yield Canvas(Figure((width, height), layout="constrained"))
