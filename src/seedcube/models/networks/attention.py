"""Where on a seed an image network finds its evidence, by the methods of the grad-cam library."""

import contextlib
import copy
import io
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from seedcube.errors import SeedcubeError, suggest
from seedcube.models.networks.backbones import CropClassifier
from seedcube.models.networks.image import ImageNetwork
from seedcube.models.networks.names import method_name
from seedcube.models.networks.network import chunks
from seedcube.progress import track
from seedcube.reports.attention import PARTS, Attention
from seedcube.seeds.crops import make_crops, make_masks, place
from seedcube.seeds.seedset import Patch, SeedSet

Maps = NDArray[np.float32]
WHOLE_GRADIENT = {"FullGrad", "ShapleyCAM"}  # these go back to the picture itself


@contextlib.contextmanager
def mapper(network: CropClassifier, method: str, layer: str | None = None) -> Iterator[Callable[..., Maps]]:
    """Yield a function from crops to (seeds, size, size) maps, 0 to 1, for given classes or the network's choice."""
    import pytorch_grad_cam  # takes a second, which runs without attention need not pay
    from pytorch_grad_cam.utils.model_targets import ClassifierOutputTarget

    name = method_name(method)
    network = copy.deepcopy(network).eval()  # the library leaves hooks, gradients and evaluation mode behind
    target = _layer(network, layer)
    if name not in WHOLE_GRADIENT:
        # The backward pass then ends at the target, which makes it a small part of the forward one.
        network.requires_grad_(False)
        target.register_forward_hook(lambda _, __, output: output.detach().requires_grad_())
    with contextlib.redirect_stdout(io.StringIO()):
        cam = getattr(pytorch_grad_cam, name)(network, [] if name == "FullGrad" else [target])

    def maps(crops: Tensor, classes: NDArray[np.intp] | None = None) -> Maps:
        targets = None if classes is None else [ClassifierOutputTarget(int(each)) for each in classes]
        with torch.inference_mode(False), torch.enable_grad(), contextlib.redirect_stderr(io.StringIO()):
            return np.nan_to_num(cam(crops, targets))

    try:
        yield maps
    finally:
        cam.activations_and_grads.release()


def _layer(network: CropClassifier, name: str | None) -> nn.Module:
    if name is None:
        return network.tap
    layers = dict(network.backbone.named_modules())
    if name not in layers:
        raise SeedcubeError(f"The network has no layer '{name}'. {suggest(name, filter(None, layers))}")
    shapes: list[Any] = []
    with torch.no_grad(), layers[name].register_forward_hook(lambda _, __, output: shapes.append(output.shape)):
        network(torch.zeros(1, *network.crop_shape, device=network.head.weight.device))
    if not shapes or len(shapes[0]) != 4 or not 1 < shapes[0][2] == shapes[0][3]:
        raise SeedcubeError(f"layer={name} gives no feature map. Choose a convolutional stage, or leave layer= out.")
    return layers[name]


def pictures(network: CropClassifier, crops: Tensor) -> NDArray[np.float32]:
    """(seeds, 3, size, size) in 0 to 1: what the network sees, or three channels of it."""
    with torch.no_grad():
        colours = network.colours(crops.to(network.head.weight.device)).cpu().numpy()
    shown = colours[:, np.linspace(0, colours.shape[1] - 1, 3).round().astype(int)]
    if network.mixture is not None:  # a learned mixture has no range of its own
        low, high = shown.min(axis=(0, 2, 3), keepdims=True), shown.max(axis=(0, 2, 3), keepdims=True)
        shown = (shown - low) / np.maximum(high - low, 1e-9)
    return np.asarray(shown.clip(0, 1))


def attend(
    model: ImageNetwork,
    seeds: SeedSet,
    probabilities: NDArray[np.floating],
    method: str = "gradcam",
    layer: str | None = None,
) -> Attention:
    """Map each labelled seed for its most probable class, and stand each map upright."""
    recipe, chosen = model.inputs_["image"], probabilities.argmax(axis=1)
    planes: list[Maps] = []
    shares = []
    with mapper(model.network_.to(model.device), method, layer) as maps:
        for chunk in track(list(chunks(seeds, model.batch)), "Mapping attention"):
            crops, masks = torch.from_numpy(make_crops(chunk, recipe)), make_masks(chunk, recipe)
            heats = maps(crops, chosen[len(planes) : len(planes) + len(chunk)])
            for heat, picture, mask in zip(heats, pictures(model.network_, crops), masks, strict=True):
                stack = np.concatenate([heat[None], mask[None], picture])
                if not recipe["aligned"]:
                    stack = place(Patch(stack, mask), {"size": len(mask), "window": len(mask), "aligned": True})
                planes.append(stack)
                shares.append(_shares(stack[0], stack[1], off_seed=heat[~mask].sum(), whole=heat.sum()))
    model.network_.cpu()
    table = seeds.table[["seed_id", "label"]]
    table = table.assign(predicted=model.classes_[chosen], confidence=probabilities.max(axis=1).astype(float))
    stacks = np.array(planes)
    table = table.join(pd.DataFrame(shares, columns=PARTS))
    return Attention(method_name(method), table, stacks[:, 0], stacks[:, 1], stacks[:, 2:])


def _shares(heat: Maps, mask: Maps, off_seed: float, whole: float) -> list[float]:
    """Of an upright seed's attention: on the lowest, middle and top third of its length, and off it."""
    on_seed = (heat * mask).sum(axis=1)
    if whole == 0:
        return [np.nan] * len(PARTS)
    lines = np.flatnonzero(mask.max(axis=1) >= mask.max() / 2)
    edges = np.linspace(lines[0], lines[-1] + 1, 4)
    edges[[0, -1]] = 0, len(on_seed)
    thirds = np.diff(np.interp(edges, np.arange(len(on_seed) + 1), np.append(0, on_seed.cumsum())))
    return [*(thirds[::-1] / max(thirds.sum(), 1e-12) * (1 - off_seed / whole)), off_seed / whole]
