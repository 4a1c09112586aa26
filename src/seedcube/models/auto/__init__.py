"""`model=auto`: views of the seeds, whitened classifiers on them, and a calibrated blend of the best."""
