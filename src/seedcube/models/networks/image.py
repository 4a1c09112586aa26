"""A timm network on false-colour crops."""

import copy
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import nn

from seedcube.datamodules.augmentation import ImageAugmentation
from seedcube.datamodules.crops import CropDataModule
from seedcube.deploy.graph import Graph, Tensor
from seedcube.errors import SeedcubeError
from seedcube.folders import FORMAT
from seedcube.models.base import Fitting, Outputs, Prediction
from seedcube.models.networks.backbones import CropClassifier, find_weights, fixed_size
from seedcube.models.networks.colours import choose_bands, find_bands, fit_stretch
from seedcube.models.networks.exporting import export
from seedcube.models.networks.learning import check_range
from seedcube.models.networks.names import NETWORK_FILE
from seedcube.models.networks.network import Network, chunks, softmax
from seedcube.reports.page import Notice, Section
from seedcube.seeds.crops import crop_recipe, make_crops, window
from seedcube.seeds.seedset import SeedSet

SIZES = (56, 112, 224)  # each ends in a 7 x 7 map
MOST_SHRINKING = 5  # scan pixels to a crop's pixel
MOST_EPOCHS = 40
BATCH_VALUES = 2**19  # in a batch of crops outside training


@dataclass(eq=False, repr=False, kw_only=True)
class ImageNetwork(Network):
    """conf/model/timm.yaml explains the settings."""

    name: str = "mobilenetv2_100.ra_in1k"
    pretrained: bool | str = True
    bands: str | Sequence[float] = "auto"
    bands_fallback: bool = False
    size: int | None = None
    aligned: bool = True
    map_size: int = 7
    local: bool = True
    zero_head: bool = True
    augment: Sequence[str] = ("horizontal_flip", "vertical_flip", "rotation", "brightness")

    def _fit(self, seeds: SeedSet, targets: NDArray[np.intp], fitting: Fitting) -> None:
        self.check()
        size = self._size(seeds)
        bands, project = self._bands(seeds)
        recipe = crop_recipe(seeds, bands, size, bool(self.aligned))
        self.inputs_, self.unit_ = {"image": recipe}, seeds.unit
        stretch = torch.from_numpy(fit_stretch(seeds, bands))[..., None, None]
        augmentation = ImageAugmentation(self.kinds, stretch[0], stretch[1], degrees=15 if self.aligned else 180)

        self.architecture_: dict[str, Any] = {
            "name": self.name,
            "bands": len(bands),
            "classes": len(self.classes_),
            "size": size,
            "map_size": self.map_size,
            "local": bool(self.local),
            "project": project,
        }
        weights = find_weights(self.name, self.pretrained)
        torch.manual_seed(fitting.seed)
        network = CropClassifier(**self.architecture_, weights=weights).to(memory_format=torch.channels_last)
        network.stretch.copy_(stretch)
        if self.zero_head:
            network.start_at_zero(blocks=weights is None)
        batch_size = self._batch_size(len(seeds))
        data = CropDataModule(
            seeds, targets, recipe, augmentation, batch_size=batch_size, seed=fitting.seed, folder=fitting.folder
        )
        self.on_card_ = torch.cuda.is_available() and fitting.trainer.get("accelerator") != "cpu"
        self._train(network, data, fitting, self.epochs or MOST_EPOCHS, precision="mixed")

    def _size(self, seeds: SeedSet) -> int:
        check_range("map_size", self.map_size, 1, 64, int)
        side, fixed = window(seeds), fixed_size(self.name)
        if self.size is None or self.size == "auto":
            return fixed or next((size for size in SIZES if side <= MOST_SHRINKING * size), SIZES[-1])
        check_range("size", self.size, 32, 1024, int)
        return self.size

    def _bands(self, seeds: SeedSet) -> tuple[list[int], list[int] | None]:
        """The bands of a crop and, for a learned projection, the three among them that it starts from."""
        self.note_ = ""
        if self.bands in ("auto", None):
            return choose_bands(seeds), None
        if self.bands == "all":
            return self.bands_.tolist(), np.searchsorted(self.bands_, choose_bands(seeds)).tolist()
        wanted: Any = self.bands if isinstance(self.bands, list | tuple) else [self.bands]
        if not wanted or not all(isinstance(value, int | float) for value in wanted):
            raise SeedcubeError(f"model.bands is auto, all or wavelengths such as [850,650,550], not {self.bands}.")
        try:
            return find_bands(seeds, wanted), None
        except SeedcubeError:
            if not self.bands_fallback:
                raise
        self.note_ = (
            f"The data lacks the recipe's wavelengths ({', '.join(f'{value:g}' for value in wanted)} nm), "
            "so the false-colour bands were chosen on the training seeds."
        )
        return choose_bands(seeds), None

    @property
    def batch(self) -> int:
        """How many crops to handle at a time, outside training."""
        return max(2, BATCH_VALUES // (self.architecture_["size"] ** 2 * max(3, self.architecture_["bands"] // 4)))

    @property
    def device(self) -> str:
        return "cuda" if self.on_card_ else "cpu"

    def infer(self, seeds: SeedSet) -> Prediction:
        network, parts = self.network_.to(self.device), []
        # A card's shortened floats would not match the model file.
        with torch.no_grad(), torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
            for chunk in chunks(seeds, self.batch):
                embedding = network.embed(torch.from_numpy(make_crops(chunk, self.inputs_["image"])).to(self.device))
                parts.append((softmax(network.head(embedding)), embedding.cpu().double().numpy()))
        network.cpu()
        return Prediction(*(np.concatenate(part) for part in zip(*parts, strict=True)))

    def _example(self) -> torch.Tensor:
        return torch.zeros(2, *self.network_.crop_shape)

    def to_onnx(self, graph: Graph, inputs: Mapping[str, Tensor]) -> Outputs:
        exported = export(_Exported(self.network_), self._example(), Outputs._fields)
        return Outputs(**graph.include(exported, {"x": inputs["image"]}))

    def describe(self) -> dict[str, Any]:
        recipe = self.inputs_["image"]
        shown = ", ".join(f"{round(self.wavelengths_[band], 1):g}" for band in recipe["bands"])
        colours = f"bands {shown}" if self.unit_ == "band" else f"{shown} {self.unit_}"
        return {
            "architecture": self.name,
            "pretrained": bool(self.pretrained),
            "size": recipe["size"],
            "colours": f"learned from {len(recipe['bands'])} bands" if self.architecture_["project"] else colours,
            **super().describe(),
            **({"note": self.note_} if self.note_ else {}),
        }

    def choices(self) -> list[Section]:
        return [Section("False colour", [Notice(self.note_)])] if self.note_ else []

    def save(self, run: Path) -> None:
        super().save(run)
        facts = {
            "format": FORMAT,
            "architecture": self.architecture_,
            "inputs": self.inputs_,
            "classes": self.classes_.tolist(),
            "wavelengths": self.wavelengths_.tolist(),
        }
        tensors = {name: tensor.contiguous() for name, tensor in self.network_.state_dict().items()}
        (run / NETWORK_FILE).write_bytes(save(tensors, {"seedcube": json.dumps(facts)}))

    @classmethod
    def load(cls, path: Path) -> Self:
        """The network that `save` stored, ready to infer and to be explained. Nothing is downloaded."""
        try:
            with safe_open(path, "pt") as file:
                facts = json.loads(file.metadata()["seedcube"])
                tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
            model = cls(name=facts["architecture"]["name"], pretrained=False)
            model.architecture_, model.inputs_ = facts["architecture"], facts["inputs"]
            model.classes_, model.wavelengths_ = np.array(facts["classes"]), np.array(facts["wavelengths"])
            model.network_ = CropClassifier(**model.architecture_, weights=None).to(memory_format=torch.channels_last)
            model.network_.load_state_dict(tensors)
        except (SafetensorError, OSError, KeyError, TypeError, RuntimeError, json.JSONDecodeError) as error:
            raise SeedcubeError(f"{path} is damaged. Restore it from a copy, or train again.") from error
        model.network_.eval()
        model.on_card_ = torch.cuda.is_available()
        return model


class _Exported(nn.Module):
    def __init__(self, network: CropClassifier) -> None:
        super().__init__()
        # Pooling channels-last maps would export as index arithmetic, which phones' accelerators lack.
        self.network = copy.deepcopy(network).to(memory_format=torch.contiguous_format)

    def forward(self, crops: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        embedding = self.network.embed(crops)
        return self.network.head(embedding).softmax(dim=1), embedding
