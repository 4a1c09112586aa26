"""Lightning datamodules for crops, spectra or both."""
