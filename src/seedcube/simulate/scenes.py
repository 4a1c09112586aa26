"""A tray's true reflectance, in memory."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, get_args, get_type_hints

import cv2
import numpy as np
from numpy.typing import NDArray

from seedcube.errors import SeedcubeError, suggest
from seedcube.simulate import layouts, varieties
from seedcube.simulate.layouts import Outline

STONE = "stone"
SPOT_ALONG = 0.5  # the planted spot lies halfway from the centre to the broad end
CLUTTER_SHARE = 0.25  # of the lines, at the top, for the strip and the label


@dataclass(frozen=True)
class Scene:
    """What can be asked of a tray."""

    lines: int = 180
    samples: int = 216
    bands: int = 48
    wavelengths: tuple[float, float] = (400, 1000)  # nm, first and last
    layout: Literal["grid", "poured"] = "grid"
    ground: Literal["dark", "light"] = "dark"
    length: float | None = None  # of a seed, in pixels; by default two thirds of a grid's cell
    aspect: float = 1.6  # length over width
    signal: Literal["all", "spot", "band", "none"] = "all"  # where the class shows
    separation: float = 4.0  # between classes, in standard deviations within one
    drift: float = 1.0  # from scan to scan, relative to the usual
    noise: float = 1.0  # of the sensor, relative to the usual
    dark_seeds: float = 0.0  # the share that reflect a third as much
    stones: int = 0
    clutter: bool = False  # a paper strip, a label and dust

    def __post_init__(self) -> None:
        for name, kind in get_type_hints(Scene).items():
            value, choices = getattr(self, name), [word for word in get_args(kind) if isinstance(word, str)]
            if choices and value not in choices:
                raise SeedcubeError(f"A simulated tray has no {name} '{value}'. {suggest(str(value), choices)}")


@dataclass(frozen=True, eq=False)
class Truth:
    """What lies on a tray. Seed k has the label k + 1; a grid is numbered row by row."""

    labels: NDArray[np.int32]  # (lines, samples): 0 off the seeds and stones
    classes: NDArray[np.str_]  # (seeds,): the variety's name, or STONE
    spectra: NDArray[np.float32]  # (seeds, bands): mean reflectance
    centres: NDArray[np.float64]  # (seeds, 2): line, sample
    wavelengths: NDArray[np.float64]
    spots: NDArray[np.bool_]  # (lines, samples): where signal="spot" planted the class
    band: int  # where signal="band" planted it
    path: Path | None = None  # the scan's header, if it was written


def make_tray(
    counts: Sequence[int] = (10, 10, 10), seed: int | Sequence[int] = 0, **options: Any
) -> tuple[NDArray[np.float32], Truth]:
    """Noiseless (lines, samples, bands) reflectance with `counts[k]` seeds of class k; options are Scene's."""
    scene, rng = Scene(**options), np.random.default_rng(seed)
    wavelengths = np.linspace(*scene.wavelengths, scene.bands)
    kinds = rng.permutation(np.repeat([*range(len(counts)), -1], [*counts, scene.stones]))
    separation = scene.separation if scene.signal == "all" else 0
    traits = [varieties.draw_traits(max(kind, 0), separation, rng) for kind in kinds]
    outlines, corners = _lay_out(scene, kinds, traits, rng)

    # A batch's moisture and the lamp's warming move every seed of a scan alike.
    batch = rng.normal(0, 0.25 * scene.drift, len(varieties.TRAIT_POSITIONS))
    gain = np.exp(np.polyval(rng.normal(0, 0.015 * scene.drift, 2), np.linspace(-1, 1, scene.bands)))
    dark = rng.permutation(len(kinds)) < round(scene.dark_seeds * len(kinds))
    cube = _bare_tray(scene, rng)
    labels, spots = np.zeros(cube.shape[:2], np.int32), np.zeros(cube.shape[:2], bool)
    spectra, centres = np.zeros((len(kinds), scene.bands), np.float32), np.zeros((len(kinds), 2))
    for index, (kind, trait, outline, corner) in enumerate(zip(kinds, traits, outlines, corners, strict=True)):
        place = np.argwhere(outline.mask) + corner
        where = tuple(place.T)
        if kind < 0:
            pixels = np.outer(_relief(outline, rng), varieties.stone_spectrum(scene.bands, rng))
        else:
            spectrum = varieties.seed_spectrum(wavelengths, trait.spectral + batch) * rng.lognormal(0, 0.03)
            pixels = np.outer(_relief(outline, rng) * _markings(outline, trait), spectrum)
            if scene.signal == "band":
                pixels *= varieties.planted_factor(scene.bands, kind, 0.015)
            if scene.signal == "spot":
                spots[where] = spot = np.hypot((outline.along - SPOT_ALONG) * scene.aspect, outline.across) < 0.5
                pixels[spot] *= varieties.spot_factor(scene.bands, kind)
        pixels *= gain / (3 if dark[index] else 1)
        cube[where], labels[where] = pixels, index + 1
        spectra[index], centres[index] = pixels.mean(0), place.mean(0)
    classes = np.array([STONE if kind < 0 else varieties.variety_name(kind) for kind in kinds], str)
    return cube, Truth(labels, classes, spectra, centres, wavelengths, spots, varieties.planted_band(scene.bands))


def _lay_out(
    scene: Scene, kinds: NDArray[np.int_], traits: list[varieties.Traits], rng: np.random.Generator
) -> tuple[list[Outline], list[layouts.Corner]]:
    top = round(CLUTTER_SHARE * scene.lines) if scene.clutter else 0
    room = (scene.lines - top, scene.samples)
    cell = min((np.array(room) - 2 * layouts.MARGIN) / layouts.grid_shape(len(kinds), *room))
    outlines = []
    for kind, trait in zip(kinds, traits, strict=True):
        length = (scene.length or cell * 2 / 3) * (1 + 0.05 * np.clip(rng.normal(), -2, 2))
        aspect = max(1, scene.aspect * np.exp(0.07 * trait.look[0]))
        length, aspect, roughness = (0.85 * length, 1.2, 0.03) if kind < 0 else (length, aspect, 0.008)
        outlines.append(layouts.draw_outline(length, aspect, roughness, rng))
    place = layouts.on_grid if scene.layout == "grid" else layouts.poured
    return outlines, [(top + line, sample) for line, sample in place(outlines, *room, rng)]


def _relief(outline: Outline, rng: np.random.Generator) -> NDArray[np.float64]:
    """A rounded, slightly mottled surface, which is darker toward the rim."""
    return (0.68 + 0.32 * np.sqrt(1 - outline.radius**2)) * rng.normal(1, 0.015, outline.radius.size)


def _markings(outline: Outline, traits: varieties.Traits) -> NDArray[np.float64]:
    """Stripes along the seed, and a darker germ at its base."""
    stripes, germ = np.clip((traits.look[1:] + 1.5) * [0.04, 0.06], 0, [0.25, 0.35])
    lines = 0.5 - 0.5 * np.cos(3 * np.pi * outline.across)
    return (1 - stripes * (lines - 0.5)) * (1 - germ * varieties.bump(outline.along, 0.8, 0.25))


def _bare_tray(scene: Scene, rng: np.random.Generator) -> NDArray[np.float32]:
    """A faintly woven ground, with any clutter. All of it is grey."""
    lines, samples = scene.lines, scene.samples
    weave = cv2.GaussianBlur(rng.normal(0, 1, (lines, samples)), (0, 0), 1)
    grey = 0.04 + 0.01 * weave if scene.ground == "dark" else 0.88 + 0.02 * weave
    if scene.clutter:
        paper, ink = (0.85, 0.08) if scene.ground == "dark" else (0.1, 0.8)
        for line, sample in rng.integers(0, (lines, samples), (25, 2)):
            grey[line : line + rng.integers(1, 4), sample : sample + rng.integers(1, 4)] = rng.uniform(0.3, 0.6)
        grey[round(0.02 * lines) : round(0.08 * lines)] = paper
        label = grey[round(0.11 * lines) : round(0.22 * lines), round(0.1 * samples) : round(0.4 * samples)]
        writing = np.zeros(label.shape, np.uint8)
        cv2.putText(writing, "LOT 7", (len(label) // 3, len(label) * 3 // 4), 0, len(label) / 45, 255)
        label[:] = np.where(writing > 127, ink, paper)
    return grey.astype(np.float32)[..., None] * np.linspace(0.96, 1.04, scene.bands, dtype=np.float32)
