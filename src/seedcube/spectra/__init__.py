"""Preprocessing and wavelength selection, as scikit-learn estimators."""
