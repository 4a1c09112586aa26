"""A training step as CUDA graphs. At these batch sizes a card otherwise waits for Python to launch each kernel."""

import warnings
from collections.abc import Callable

import torch
from torch import Tensor, nn


def replayed(network: nn.Module, example: Tensor) -> Callable[[Tensor], Tensor]:
    """Record the forward and backward passes for batches shaped like `example`, under the autocast now in force.

    A network that reads values back from the card cannot be recorded, and is returned as it is.
    """
    statistics = [buffer.clone() for buffer in network.buffers()]
    mixed = {"dtype": torch.get_autocast_dtype("cuda"), "enabled": torch.is_autocast_enabled("cuda")}
    with torch.autocast("cuda", cache_enabled=False, **mixed):  # a cached cast would keep the first weights for ever
        if not _waits_for_card(network, example):
            # Wrapped, because the library replaces the forward method of the module that it is given.
            network = torch.cuda.make_graphed_callables(nn.Sequential(network), (example.clone(),), 2, True)
    for buffer, before in zip(network.buffers(), statistics, strict=True):
        buffer.copy_(before)  # the trial passes are no part of training
    return network


def _waits_for_card(network: nn.Module, example: Tensor) -> bool:
    """Asked first, because a recording that fails leaves torch's random generator unusable."""
    network(example)  # the first pass chooses kernels, which waits
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        torch.cuda.set_sync_debug_mode("warn")
        try:
            network(example)
        finally:
            torch.cuda.set_sync_debug_mode("default")
    return any("synchronizing CUDA operation" in str(warning.message) for warning in caught)
