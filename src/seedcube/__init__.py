"""Hyperspectral scans of seeds to a validated classifier, a report and one ONNX file."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from seedcube.errors import SeedcubeError

if TYPE_CHECKING:
    from seedcube.seeds.seedset import SeedSet
    from seedcube.workflows.classifier import load_model
    from seedcube.workflows.compare import compare
    from seedcube.workflows.demo import demo
    from seedcube.workflows.explain import explain
    from seedcube.workflows.export import export
    from seedcube.workflows.extract import extract
    from seedcube.workflows.inspect import inspect
    from seedcube.workflows.loading import load_seeds
    from seedcube.workflows.predict import predict
    from seedcube.workflows.train import train

__version__ = "0.1.0"
__all__ = [
    "SeedSet",
    "SeedcubeError",
    "compare",
    "demo",
    "explain",
    "export",
    "extract",
    "inspect",
    "load_model",
    "load_seeds",
    "predict",
    "train",
]

_HOMES = {"SeedSet": "seeds.seedset", "load_model": "workflows.classifier", "load_seeds": "workflows.loading"}


def __getattr__(name: str) -> Any:
    """Import on first use, so that `--help` and `predict` never wait for the training libraries."""
    if name not in __all__:
        raise AttributeError(f"module 'seedcube' has no attribute {name!r}")
    return getattr(import_module(f"seedcube.{_HOMES.get(name, f'workflows.{name}')}"), name)
