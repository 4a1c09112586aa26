"""What `model=auto` chose."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from seedcube.reports.drawing import AXIS_TITLES, canvas
from seedcube.reports.page import Block, Notice, Section, Table


def blend_section(members: pd.DataFrame, candidates: int, seeds: int, cut_short: bool) -> Section:
    blocks: list[Block] = [
        f"{candidates} candidates were cross-validated on {seeds:,} training seeds, grouped as the test was. "
        "The model file blends those below, with weights that also calibrate its probabilities on the validation folds."
    ]
    if (members["classifier"] == "standard LDA").any():
        blocks.append(
            "There are too few independent scans or seeds to rank candidates reliably, "
            "so the model leans on a standard vote of LDAs that need no tuning."
        )
    if cut_short:
        blocks.append(Notice("The time budget ended the search early, so a repeated run may differ. Raise budget=."))
    return Section("What auto chose", [*blocks, Table(members.rename(columns=str.title), percent=["Share"])])


def band_section(wavelengths: NDArray[np.float64], unit: str, method: str, curve: dict[int, float]) -> Section:
    with canvas() as drawing:
        axes = drawing.figure.add_subplot(xlabel="Number of bands", ylabel="Validation accuracy (%)")
        axes.plot(list(curve), 100 * np.array(list(curve.values())), marker="o", markersize=4)
        axes.axvline(len(wavelengths), color="grey", linestyle=":")
        picture = drawing.picture(
            "Accuracy of plain LDA against the number of bands, chosen afresh inside each validation fold. "
            "The dotted line marks this model, whose own accuracy is at the top of the page."
        )
    chosen = ", ".join(f"{wavelength:g}" for wavelength in wavelengths)
    caveat = (
        "These are the scanner's narrow bands. A device with broader or noisier filters will do worse, "
        "so train again on its own measurements."
    )
    return Section("Wavelengths", [f"{AXIS_TITLES[unit]}: {chosen}. Method: {method}.", picture, caveat])
