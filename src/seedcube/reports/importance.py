"""Importance over wavelength, drawn on the mean spectrum."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from seedcube.reports.drawing import AXIS_TITLES, canvas
from seedcube.reports.page import Notice, Picture, Section

PEAKS = 3
LEAST_PEAK = 0.3
PEAKS_APART = 0.08  # of the range
CAPTION = "Orange: importance, with the highest set to 1. Black: the mean spectrum."


@dataclass(frozen=True)
class Importance:
    wavelengths: NDArray[np.float64]
    unit: str
    mean: NDArray[np.floating]  # (bands,): the mean spectrum
    values: NDArray[np.float64]  # (bands,): 0 to 1; NaN where the model does not read the band
    seeds: int

    def peaks(self) -> list[float]:
        """The middle of each stretch that matters most, highest first."""
        left, found = np.nan_to_num(self.values), list[float]()
        while len(found) < PEAKS and left.max() >= LEAST_PEAK:
            tied = np.flatnonzero(left == left.max())
            found.append(float(self.wavelengths[tied[len(tied) // 2]]))
            left[np.abs(self.wavelengths - found[-1]) <= PEAKS_APART * np.ptp(self.wavelengths)] = 0
        return found

    def verdict(self) -> str:
        if not (peaks := self.peaks()):
            return "No stretch of the spectrum changes the model's answers when it alone is hidden."
        named = ", ".join(f"{round(peak, 0 if peak >= 100 else 2):g}" for peak in peaks)
        where = f"band{'s' * (len(peaks) > 1)} {named}" if self.unit == "band" else f"{named} {self.unit}"
        return f"The model relies most on {where}."

    def table(self) -> pd.DataFrame:
        rows = pd.DataFrame({"wavelength": self.wavelengths, "importance": self.values.round(4), "mean": self.mean})
        return rows.dropna(subset="importance")


def wavelength_section(importance: Importance) -> Section:
    picture, method = importance_picture({"": importance}), _method(f"{importance.seeds} ")
    return Section("Wavelengths that matter", [Notice(importance.verdict()), picture, method])


def wavelength_comparison(runs: Mapping[str, Importance]) -> Section:
    verdicts = [f"{name}: {importance.verdict()}" for name, importance in runs.items()]
    return Section("Wavelengths that matter, side by side", [importance_picture(runs), *verdicts, _method("")])


def _method(count: str) -> str:
    return (
        f"One stretch of bands at a time was hidden from {count}held-out seeds, and filled in from their other bands. "
        "Importance is how far that lowered the log odds of the class that the model chose. A stretch whose "
        "information is also found elsewhere scores low, so a low score does not show that it holds none."
    )


def importance_picture(runs: Mapping[str, Importance]) -> Picture:
    """A panel a run."""
    one_axis = len({importance.unit for importance in runs.values()}) == 1
    with canvas(7.2, 1.2 + 1.8 * len(runs)) as drawing:
        panels = drawing.figure.subplots(len(runs), sharex=one_axis, squeeze=False)[:, 0]
        for axes, (name, importance) in zip(panels, runs.items(), strict=True):
            _draw(axes, importance)
            axes.set_title(name, loc="left")
            if axes is panels[-1] or not one_axis:
                axes.set_xlabel(AXIS_TITLES[importance.unit])
        return drawing.picture(CAPTION)


def _draw(axes: Any, importance: Importance) -> None:
    grid, values = importance.wavelengths, importance.values
    read = np.isfinite(values)
    if read.sum() < 40:
        axes.vlines(grid[read], 0, values[read], color="tab:orange", linewidth=5)
    else:
        axes.fill_between(grid, values, step="mid", color="tab:orange", alpha=0.7, linewidth=0)
    axes.set(ylabel="Importance", ylim=(0, 1.05))
    if importance.unit == "band":
        axes.xaxis.get_major_locator().set_params(integer=True)
    spectrum = axes.twinx()
    spectrum.plot(grid, importance.mean, color="black", linewidth=1.2)
    spectrum.set_ylabel("Mean spectrum")
    spectrum.spines.right.set_visible(True)
