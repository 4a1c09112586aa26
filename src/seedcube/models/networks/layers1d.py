"""Convolutional networks along the wavelengths."""

import math

import torch
from torch import Tensor, nn

from seedcube.models.networks.conditioning import Conditioning

PLACES = 24  # along the spectrum, after the first convolution
HIDDEN = 256


class SpectrumClassifier(nn.Module):
    """Takes (seeds, bands) spectra as measured. `layers` takes them conditioned.

    Nothing pools over the wavelengths, because where an absorption lies is what names it.
    """

    def __init__(
        self, conditioning: Conditioning, classes: int, channels: int, depth: int, residual: bool, noise: float
    ) -> None:
        super().__init__()
        self.floor, self.noise = conditioning.floor, noise * conditioning.noise
        self.register_buffer("mean", torch.tensor(conditioning.mean))
        self.register_buffer("into", torch.tensor(conditioning.into))
        self.register_buffer("back", torch.tensor(conditioning.back, dtype=torch.float32))
        bands = len(conditioning.mean)
        stride = math.ceil(bands / PLACES)
        self.layers = nn.Sequential(
            nn.Unflatten(1, (1, bands)),
            nn.Conv1d(1, channels, 2 * stride + 1, stride, padding=stride),
            *(_Residual(channels) if residual else _convolution(channels) for _ in range(depth)),
            nn.Flatten(),
            nn.Linear(channels * math.ceil(bands / stride), HIDDEN),
            nn.GELU(),
            nn.Linear(HIDDEN, classes),
        )

    def forward(self, spectra: Tensor) -> Tensor:
        values = spectra.double() if self.floor is None else spectra.double().clamp(min=self.floor).log()
        whitened = ((values - self.mean) @ self.into).float()
        if self.training:
            whitened = whitened + self.noise * torch.randn_like(whitened)
        return self.layers(whitened @ self.back)


def _convolution(channels: int) -> nn.Sequential:
    return nn.Sequential(nn.GELU(), nn.Conv1d(channels, channels, 3, padding=1))


class _Residual(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.branch = nn.Sequential(_convolution(channels), _convolution(channels))
        nn.init.zeros_(self.branch[-1][-1].weight)  # each block starts as the identity, and needs no normalisation

    def forward(self, x: Tensor) -> Tensor:
        return x + self.branch(x)
