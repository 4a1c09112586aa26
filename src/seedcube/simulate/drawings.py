"""Awkward pictures of trays in a few channels, for testing segmentation on more than the varieties' neat eggs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import cv2
import numpy as np
from numpy.typing import NDArray

from seedcube.simulate import layouts
from seedcube.simulate.layouts import Outline

Form = Literal["oval", "blocky", "pointed", "kidney", "lumpy"]
Colour = tuple[float, ...]


@dataclass(frozen=True)
class Drawing:
    """What can be asked of a picture."""

    seeds: int = 40
    area: float = 500  # of a usual seed, in pixels
    spread: float = 1.3  # areas run from area / spread to area * spread
    aspect: float = 1.7
    form: Form = "oval"
    layout: Literal["grid", "poured"] = "poured"
    overlap: float = 0  # the share of its radius by which a seed may ride over its neighbour
    colours: tuple[Colour, ...] = ((0.22, 0.36, 0.5, 0.55),)  # seeds take them in turn
    ground: Colour = (0.05, 0.05, 0.05, 0.05)
    rim: float = 0.7  # brightness at a seed's rim, relative to its centre
    crease: float = 1  # likewise, along its midline
    mottle: float = 0.03
    shadow: float = 1  # light left in the seeds' shadows
    glow: float = 0  # share of the light that scatters over half a seed's radius
    uneven: float = 0  # share of the light lost in the darkest corner
    texture: float = 0.03  # of the ground, relative
    blur: float = 0  # pixels
    noise: float = 0.004


def draw_tray(seed: int = 0, **options: Any) -> tuple[NDArray[np.float32], NDArray[np.int32]]:
    """A (lines, samples, channels) picture and its true labels; options are Drawing's."""
    drawing, rng = Drawing(**options), np.random.default_rng(seed)
    outlines = [_outline(drawing, rng) for _ in range(drawing.seeds)]
    radius = np.sqrt(drawing.area / np.pi / drawing.aspect)
    longest = max((max(outline.mask.shape) for outline in outlines), default=radius * 20)
    if drawing.layout == "grid":
        side = int((longest + 5) * 1.1 * np.ceil(np.sqrt(drawing.seeds))) + 8
        corners = layouts.on_grid(outlines, side, side, rng)
    else:
        side = int(1.5 * np.sqrt(drawing.seeds * drawing.area * drawing.spread**0.5) + 1.5 * longest)
        corners = layouts.poured([_core(outline, drawing.overlap) for outline in outlines], side, side, rng)

    labels, picture = np.zeros((side, side), np.int32), np.zeros((side, side, len(drawing.ground)), np.float32)
    mottle = 1 + drawing.mottle * _blotches(side, max(0.6, radius / 12), rng)
    for number, (outline, corner) in enumerate(zip(outlines, corners, strict=True), 1):
        where = tuple((np.argwhere(outline.mask) + corner).T)
        relief = drawing.rim + (1 - drawing.rim) * np.sqrt(1 - outline.radius**2)
        relief *= 1 - (1 - drawing.crease) * np.exp(-((outline.across / 0.14) ** 2))
        colour = np.array(drawing.colours[number % len(drawing.colours)]) * rng.lognormal(0, 0.06)
        labels[where], picture[where] = number, np.outer(relief * mottle[where], colour)
    shadows = np.roll(labels > 0, round(0.35 * radius), axis=(0, 1)).astype(np.float32)
    light = 1 - (1 - drawing.shadow) * cv2.GaussianBlur(shadows, (0, 0), radius / 8)
    light *= 1 + drawing.texture * _blotches(side, 1.5, rng)
    picture[labels == 0] = np.outer(light[labels == 0], drawing.ground)
    return _photograph(picture, drawing, radius, rng), labels


def _photograph(picture: NDArray, drawing: Drawing, radius: float, rng: np.random.Generator) -> NDArray[np.float32]:
    for share, sigma in ((drawing.glow, radius / 2), (1, drawing.blur)):
        if share and sigma:
            picture = (1 - share) * picture + share * np.atleast_3d(cv2.GaussianBlur(picture, (0, 0), sigma))
    y, x = np.indices(picture.shape[:2]) / len(picture)
    dimness = 1 - np.exp(-3 * ((y - rng.uniform(0.2, 0.8)) ** 2 + (x - rng.uniform(0.2, 0.8)) ** 2))
    picture = picture * (1 - drawing.uneven * dimness / dimness.max())[..., None]
    return rng.normal(picture, drawing.noise).astype(np.float32)


def _outline(drawing: Drawing, rng: np.random.Generator) -> Outline:
    aspect = drawing.aspect * rng.uniform(0.9, 1.1)
    half_width = np.sqrt(drawing.area * drawing.spread ** rng.uniform(-1, 1) / np.pi / aspect)
    reach = int(1.5 * aspect * half_width) + 2
    y, x = np.mgrid[-reach : reach + 1, -reach : reach + 1] + rng.uniform(-0.5, 0.5, (2, 1, 1))
    turned = (x + 1j * y) * np.exp(1j * rng.uniform(0, 2 * np.pi)) / half_width
    along, across = turned.real / aspect, turned.imag
    if drawing.form == "kidney":
        across = across + 0.75 * along**2 - 0.2
    if drawing.form in ("pointed", "blocky"):
        across = across / (1 + (0.45 if drawing.form == "pointed" else 0.2) * along.clip(-1, 1))
    power = {"blocky": 3.2, "pointed": 1.8}.get(drawing.form, 2)
    radius = (np.abs(along) ** power + np.abs(across) ** power) ** (1 / power)
    if drawing.form == "lumpy":
        bearing = np.arctan2(across, along)
        radius /= 1 + sum(0.1 / turns * np.cos(turns * bearing + rng.uniform(0, 7)) for turns in range(3, 8))
    mask = radius < 1
    return Outline(mask[mask.any(1)][:, mask.any(0)], along[mask], across[mask], radius[mask])


def _core(outline: Outline, overlap: float) -> Outline:
    """The part of a seed that no other may cover."""
    mask = outline.mask.copy()
    mask[outline.mask] = outline.radius < 1 - overlap / 2
    return Outline(mask, outline.along, outline.across, outline.radius)


def _blotches(side: int, sigma: float, rng: np.random.Generator) -> NDArray[np.float32]:
    blotches = cv2.GaussianBlur(rng.standard_normal((side, side), np.float32), (0, 0), sigma)
    return blotches / blotches.std()


def overlaps(truth: NDArray[np.int32], found: NDArray[np.int32]) -> NDArray[np.float64]:
    """Intersection over union of (true seeds, found seeds), from two label images."""
    shape = (int(truth.max()) + 1, int(found.max()) + 1)
    shared = np.bincount(np.ravel_multi_index((truth, found), shape).ravel(), minlength=shape[0] * shape[1])
    shared = shared.reshape(shape)
    return (shared / np.maximum(shared.sum(1, keepdims=True) + shared.sum(0) - shared, 1))[1:, 1:]


def mosaic(
    kernels: Sequence[NDArray[np.float32]], layout: str = "grid", ground: float = 0.035, seed: int = 0
) -> tuple[NDArray[np.float32], NDArray[np.int32]]:
    """A tray and its labels from real scans of one light seed each. A grid takes each scan whole, with its ground."""
    rng = np.random.default_rng(seed)
    masks = [kernel.mean(2) > 0.25 * np.quantile(kernel.mean(2), 0.98) for kernel in kernels]
    outlines = [Outline(mask, *np.zeros((3, mask.sum()))) for mask in masks]
    side = int(np.ceil(np.sqrt(len(masks)))) * (max(max(mask.shape) for mask in masks) + 4) + 8
    corners = (layouts.on_grid if layout == "grid" else layouts.poured)(outlines, side, side, rng)
    picture = rng.normal(ground, ground / 15, (side, side, kernels[0].shape[2])).astype(np.float32)
    labels = np.zeros((side, side), np.int32)
    for number, (kernel, mask, (top, left)) in enumerate(zip(kernels, masks, corners, strict=True), 1):
        box = np.s_[top : top + mask.shape[0], left : left + mask.shape[1]]
        labels[box][mask] = number
        np.copyto(picture[box], kernel, where=(mask | (layout == "grid"))[..., None])
    return picture, labels
