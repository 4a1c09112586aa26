"""Preprocessing and wavelength selection, as scikit-learn estimators."""

from seedcube.spectra.cars import CARS
from seedcube.spectra.preprocessing import MSC, SNV, Absorbance, MinMax, SavitzkyGolay
from seedcube.spectra.selection import BandUnion, EvenBands, LoadingPeaks, RandomBands, WavelengthRange
from seedcube.spectra.spa import SPA

__all__ = [
    "CARS",
    "MSC",
    "SNV",
    "SPA",
    "Absorbance",
    "BandUnion",
    "EvenBands",
    "LoadingPeaks",
    "MinMax",
    "RandomBands",
    "SavitzkyGolay",
    "WavelengthRange",
]
