"""Random changes to whole batches, on the device that trains. They act on values as measured."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional
from torchvision.transforms.v2 import functional as transforms

from seedcube.errors import SeedcubeError, suggest
from seedcube.spectra.whitening import class_means

IMAGE_KINDS = ("horizontal_flip", "vertical_flip", "rotation", "brightness", "salt_pepper", "noise", "blur")
SPECTRUM_KINDS = ("offset", "slope", "gain")
BASELINE_SHARE = 0.1


@dataclass(frozen=True)
class ImageAugmentation:
    """For (seeds, bands, size, size) crops. The ground stays zero, as it is in every crop that the model will meet."""

    kinds: Sequence[str]
    low: Tensor  # (bands, 1, 1): the ends of the stretch, which scale the noise
    high: Tensor
    degrees: float = 180

    def __post_init__(self) -> None:
        _check(self.kinds, IMAGE_KINDS)

    def __call__(self, crops: Tensor) -> Tensor:
        changes: Mapping[str, tuple[float, Callable[[Tensor], Tensor]]] = {
            "horizontal_flip": (0.5, transforms.horizontal_flip),
            "vertical_flip": (0.5, transforms.vertical_flip),
            "rotation": (0.5, self._rotate),
            "brightness": (0.5, lambda x: x * (1 + 0.1 * _uniform(x))),
            "blur": (0.2, lambda x: transforms.gaussian_blur(x, [3, 3])),
            "noise": (0.2, self._noise),
            "salt_pepper": (0.2, self._salt_pepper),
        }
        for kind, (chance, change) in changes.items():
            if kind in self.kinds:
                crops = torch.where(_uniform(crops).abs() < chance, change(crops), crops)
        return crops

    def _rotate(self, crops: Tensor) -> Tensor:
        """Each seed by an angle of its own, where torchvision turns a whole batch by one."""
        angle = math.radians(self.degrees) * _uniform(crops).flatten()
        cos, sin, zero = angle.cos(), angle.sin(), torch.zeros_like(angle)
        matrices = torch.stack([cos, -sin, zero, sin, cos, zero], dim=1).view(-1, 2, 3)
        grid = functional.affine_grid(matrices, list(crops.shape), align_corners=False)
        return functional.grid_sample(crops, grid, align_corners=False)

    def _noise(self, crops: Tensor) -> Tensor:
        deviation = 0.04 * (self.high - self.low).to(crops.device, non_blocking=True)
        return crops + deviation * torch.randn_like(crops) * (crops != 0)

    def _salt_pepper(self, crops: Tensor) -> Tensor:
        draw = torch.rand_like(crops[:, :1])
        specks = torch.where(draw < 0.01, *(end.to(crops.device, non_blocking=True) for end in (self.low, self.high)))
        return torch.where((draw < 0.02) & (crops != 0), specks, crops)


@dataclass(frozen=True)
class SpectrumAugmentation:
    """For (seeds, bands) spectra: what a seed's distance from the lamp and its scattering do to a baseline."""

    kinds: Sequence[str]
    spread: float  # the largest offset and tilt, in the spectra's own unit
    gain: float  # the largest relative change

    def __post_init__(self) -> None:
        _check(self.kinds, SPECTRUM_KINDS)

    @classmethod
    def sized_for(cls, kinds: Sequence[str], spectra: NDArray[np.float32], targets: NDArray[np.intp]) -> Self:
        """Changes that are small beside the differences in brightness between seeds of one class."""
        levels = spectra.mean(axis=1, dtype=np.float64)
        spread = BASELINE_SHARE * float((levels - class_means(levels[:, None], targets)[targets, 0]).std())
        return cls(kinds, spread, min(spread / (float(np.abs(spectra).mean()) or 1.0), 0.5))

    def __call__(self, spectra: Tensor) -> Tensor:
        spectra = spectra.double()  # whitening would magnify the rounding of float32 sums
        if "gain" in self.kinds:
            spectra = spectra * (1 + self.gain * _uniform(spectra))
        if "offset" in self.kinds:
            spectra = spectra + self.spread * _uniform(spectra)
        if "slope" in self.kinds:
            ramp = torch.linspace(-1, 1, spectra.shape[1], dtype=spectra.dtype, device=spectra.device)
            spectra = spectra + self.spread * _uniform(spectra) * ramp
        return spectra


def _uniform(batch: Tensor) -> Tensor:
    """A number between -1 and 1 for each seed, shaped to broadcast."""
    return 2 * torch.rand(len(batch), *[1] * (batch.ndim - 1), dtype=batch.dtype, device=batch.device) - 1


def _check(kinds: Sequence[str], known: Sequence[str]) -> None:
    for kind in kinds:
        if kind not in known:
            raise SeedcubeError(f"model.augment has no kind '{kind}' for this model. {suggest(str(kind), known)}")
