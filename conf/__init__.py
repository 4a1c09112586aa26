"""Hydra configs, installed as `seedcube.conf`."""
