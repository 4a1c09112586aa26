"""Models that classify features made from spectra, texture and shape. Only training a BP network imports torch."""
