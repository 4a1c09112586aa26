"""Any timm architecture as a classifier of crops, with the stretch inside it and a feature map fine enough to read."""

import logging
from functools import partial
from pathlib import Path
from typing import Any

import timm
import torch
from huggingface_hub import hf_hub_download, try_to_load_from_cache
from torch import Tensor, nn

from seedcube.errors import SeedcubeError, suggest

DARKEST = 0.15  # where the stretch puts a seed's darkest pixels, so that its outline stands out from the ground
BRIGHTEST = 1.25
USUAL_COVER = 0.25  # of a crop, by its seed


class CropClassifier(nn.Module):
    """Takes crops as measured. Its arguments are plain values, from which a saved network is built again.

    With `project`, a learned mixture of all bands makes the three channels, starting from these three positions.
    With `local`, evidence stays where it is found: the last stage starts out pointwise, and each cell of the last
    feature map counts by how much of it the seed covers.
    """

    def __init__(
        self,
        name: str,
        bands: int,
        classes: int,
        size: int,
        map_size: int,
        local: bool = False,
        project: list[int] | None = None,
        weights: Path | None = None,
    ) -> None:
        super().__init__()
        channels = len(project) if project else bands
        self.backbone = _create(name, channels, size, weights)
        self.tap = nn.Identity()  # the last feature map passes through here, channels first
        self.crop_shape, self.local = (bands, size, size), local
        self.register_buffer("stretch", torch.tensor([0.0, 1.0]).view(2, 1, 1, 1).repeat(1, bands, 1, 1))
        for key in ("mean", "std"):
            values = torch.tensor(self.backbone.pretrained_cfg[key])
            self.register_buffer(key, (values if len(values) == channels else values.mean()).view(-1, 1, 1))
        self.register_buffer("start", torch.eye(bands)[project] if project else None)
        self.mixture = nn.Parameter(torch.zeros(channels, bands)) if project else None

        self.eval()
        probe = torch.zeros(1, channels, size, size)
        with torch.no_grad():
            try:
                for layer in _refine(self.backbone, probe, map_size):
                    if local and weights:
                        _make_pointwise(layer)
                width = self.embed(torch.zeros(1, *self.crop_shape)).shape[1]
            except (RuntimeError, AssertionError, ValueError) as error:
                native = self.backbone.pretrained_cfg["input_size"][-1]
                raise SeedcubeError(f"{name} cannot take crops of {size} px. Try model.size={native}.") from error
        self.head = nn.Linear(width, classes)
        for layer in self.backbone.modules():
            if isinstance(layer, nn.Conv2d) and layer.groups > 1 and layer.stride != (1, 1):
                layer.forward = partial(_strided_depthwise, layer)
            elif isinstance(layer, nn.ReLU6):
                layer.inplace = False  # its gradient needs the input, which would be copied first

    def colours(self, crops: Tensor) -> Tensor:
        """The picture that the backbone sees, before its own normalisation: about 0 to 1."""
        low, high = self.stretch[0], self.stretch[1]
        gain = (1 - DARKEST) / (high - low)
        stretched = (crops * gain + (DARKEST - low * gain)).clamp(0.0, BRIGHTEST)
        if self.mixture is None:
            return stretched
        # Divided, so that an optimiser's step moves the picture about as much with 200 bands as with 10.
        mixture = self.start + self.mixture * (10 / self.mixture.shape[1])
        return nn.functional.conv2d(stretched, mixture[..., None, None])

    def embed(self, crops: Tensor) -> Tensor:
        picture = (self.colours(crops) - self.mean) / self.std
        if not (torch.jit.is_tracing() or torch.compiler.is_exporting()):
            picture = picture.contiguous(memory_format=torch.channels_last)
        features = self.backbone.forward_features(picture)
        if features.ndim == 3:  # a transformer's tokens; its class token has no place on the seed
            tokens = features[:, getattr(self.backbone, "num_prefix_tokens", 0) :]
            side = round(int(tokens.shape[1]) ** 0.5)
            maps = tokens.transpose(1, 2).reshape(-1, int(tokens.shape[2]), side, side)
            return self._tapped(maps, crops).mean(dim=(2, 3))
        if getattr(self.backbone, "output_fmt", "NCHW") == "NHWC":
            features = self._tapped(features.permute(0, 3, 1, 2), crops).permute(0, 2, 3, 1)
        else:
            features = self._tapped(features, crops)
        return self.backbone.forward_head(features, pre_logits=True)

    def _tapped(self, features: Tensor, crops: Tensor) -> Tensor:
        if self.local:
            # Late cells see the whole crop, so unchecked they gather the seed's evidence on the empty ground beside it.
            seed = (crops[:, :1] * crops[:, :1] * 1e8).clamp(max=1.0)
            side = int(features.shape[-1])
            step = self.crop_shape[1] // side
            cover = nn.functional.avg_pool2d(seed, self.crop_shape[1] - step * (side - 1), step)
            features = features * (cover / USUAL_COVER).to(features.dtype)
        if self.training and features.requires_grad and features.is_cpu:
            # Pooling hands back a gradient in the other layout, which sends the last layers down a slow path.
            features.register_hook(lambda gradient: gradient.contiguous(memory_format=torch.channels_last))
        return self.tap(features)

    def start_at_zero(self, blocks: bool) -> None:
        """Zero the classifier, whose random gradients would scramble pretrained features.

        With `blocks`, also start each block that has a shortcut as the identity. A new network then learns sooner, and
        keeps evidence near where it found it.
        """
        for weights in self.head.parameters():
            nn.init.zeros_(weights)
        for block in self.backbone.modules() if blocks else ():
            norms = [layer for layer in block.children() if isinstance(layer, nn.BatchNorm2d)]
            if getattr(block, "has_skip", False) and norms:
                nn.init.zeros_(norms[-1].weight)

    def forward(self, crops: Tensor) -> Tensor:
        return self.head(self.embed(crops))


def _strided_depthwise(layer: nn.Conv2d, x: Tensor) -> Tensor:
    """On a CPU this layer's gradient takes 25 times as long in bfloat16 as in float32, and half of a whole step."""
    if not (x.is_cpu and x.dtype == torch.bfloat16):
        return type(layer).forward(layer, x)
    with torch.autocast("cpu", enabled=False):
        return type(layer).forward(layer, x.float()).bfloat16()


def is_backbone(name: str) -> bool:
    return bool(timm.is_model(name))


def fixed_size(name: str) -> int | None:
    """The one size of picture that an architecture takes, if it takes no other."""
    card = _card(name)
    return card.input_size[-1] if card and card.fixed_input_size else None


def find_weights(name: str, pretrained: bool | str) -> Path | None:
    """The file of pretrained weights: the user's own, or the hub's, which is downloaded once."""
    ways_out = "model.pretrained=FILE with weights fetched elsewhere, or train from scratch with model.pretrained=false"
    if not pretrained:
        return None
    if pretrained is not True:
        if not Path(pretrained).expanduser().is_file():
            raise SeedcubeError(f"There is no file of weights at model.pretrained={pretrained}. Check the path.")
        return Path(pretrained).expanduser()
    card = _card(name)
    if card is None or not card.hf_hub_id:
        raise SeedcubeError(f"timm has no pretrained weights for {name}. Give {ways_out}.")
    file = card.hf_hub_filename or "model.safetensors"
    if isinstance(cached := try_to_load_from_cache(card.hf_hub_id, file), str):
        return Path(cached)
    try:
        return Path(hf_hub_download(card.hf_hub_id, file))
    except Exception as error:  # the hub's client raises those of its HTTP library too
        raise SeedcubeError(
            f"The pretrained weights of {name} could not be downloaded from "
            f"https://huggingface.co/{card.hf_hub_id} ({type(error).__name__}). Connect to the internet, "
            f"set HF_ENDPOINT to a mirror, give {ways_out}."
        ) from error


def _card(name: str) -> Any:
    if not is_backbone(name):
        raise SeedcubeError(f"timm has no architecture '{name}'. {suggest(name, timm.list_models())}")
    try:
        return timm.get_pretrained_cfg(name)
    except RuntimeError as error:
        known = timm.list_pretrained(name.split(".")[0])
        raise SeedcubeError(f"timm has no weights named '{name}'. {suggest(name, known)}") from error


def _create(name: str, channels: int, size: int, weights: Path | None) -> nn.Module:
    options = {"num_classes": 0, "in_chans": channels, "exportable": True}
    if fixed_size(name) not in (None, size):
        options["img_size"] = size
    if weights is None:
        return timm.create_model(name, **options)
    overlay = {"file": str(weights), "custom_load": weights.suffix == ".npz"}
    logging.getLogger("timm").setLevel(logging.ERROR)
    try:
        return timm.create_model(name, pretrained=True, pretrained_cfg_overlay=overlay, **options)
    except Exception as error:  # each format's reader has errors of its own
        raise SeedcubeError(
            f"{weights} does not hold weights of {name} ({type(error).__name__}). Give the .safetensors or .pth "
            "file of that architecture as model.pretrained."
        ) from error


def _refine(backbone: nn.Module, probe: Tensor, map_size: int) -> list[nn.Conv2d]:
    """Take out each stride that would bring the feature map below `map_size`, where attention could not be placed.

    Return the convolutions from the last of these on.
    """
    coarse: list[nn.Module] = []
    last_stage: list[nn.Conv2d] = []

    def note(layer: nn.Module, inputs: Any, output: Tensor) -> None:
        if layer.stride not in (1, (1, 1)) and output.shape[-1] < map_size:
            coarse.append(layer)
            last_stage.clear()
        if coarse and isinstance(layer, nn.Conv2d):
            last_stage.append(layer)

    layers = [layer for layer in backbone.modules() if isinstance(layer, nn.Conv2d | nn.MaxPool2d | nn.AvgPool2d)]
    hooks = [layer.register_forward_hook(note) for layer in layers]
    features = backbone.forward_features(probe)
    for hook in hooks:
        hook.remove()
    if features.ndim != 4 or "img_size" in vars(backbone):
        return []
    for layer in coarse:
        layer.stride = (1, 1)
        if torch.tensor(layer.kernel_size).flatten()[0] % 2 == 0:  # unpadded, so it would lose a row and a column
            if isinstance(layer, nn.Conv2d):
                layer.padding = "same"
            else:
                layer.kernel_size = 1
    return last_stage


def _make_pointwise(layer: nn.Conv2d) -> None:
    """Gather a kernel in its centre: the same on an even map, but it no longer draws evidence to the crop's middle."""
    lines, samples = layer.kernel_size
    total = layer.weight.sum(dim=(2, 3))
    layer.weight.zero_()
    layer.weight[:, :, (lines - 1) // 2, (samples - 1) // 2] = total
