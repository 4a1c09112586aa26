"""Find the seeds in a picture of a tray, with nothing to tune."""

from dataclasses import dataclass, replace

import cv2
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from seedcube.errors import SeedcubeError
from seedcube.seeds.foreground import Foreground, find_foreground, find_objects, find_sheet
from seedcube.seeds.ground import Image, measure_contrast
from seedcube.seeds.numbering import number_seeds
from seedcube.seeds.rejection import give_reasons, is_strip
from seedcube.seeds.shape import SPECK, Box, Bytes, Piece, find_pieces, square
from seedcube.seeds.splitting import split_clumps


@dataclass(frozen=True, eq=False)
class Segmentation:
    """Seed k + 1 is row k of `seeds`. Positions and sizes are in pixels; y is the line and x the sample."""

    labels: NDArray[np.int32]  # (lines, samples): seeds from 1 in reading order, 0 elsewhere
    seeds: pd.DataFrame  # y, x, row, column, area, length, width, roundness
    rejected: pd.DataFrame  # y, x, area, reason
    ground: NDArray[np.bool_]  # (lines, samples): bare ground, clear of every object
    regions: NDArray[np.int32]  # the pixels to take spectra from: `labels`, or a square in each seed
    boxes: list[Box]
    outlines: list[NDArray[np.int32]]  # as OpenCV contours: the seeds', then the rejected objects'


def segment(
    image: Image,
    *,
    variance: bool = False,
    region: int | None = None,
    min_area: int | None = None,
    max_area: int | None = None,
    split: bool = True,
) -> Segmentation:
    """Segment (lines, samples, channels) reflectance in a few bands, or a photo in 0..1; NaN marks dead pixels.

    `variance` works on the spread of each pixel over the channels. `region` is the side of a square at each seed's
    centre. `min_area` and `max_area` replace the automatic limits. `split=False` leaves touching seeds as one.
    """
    _check_options(region=region, min_area=min_area, max_area=max_area)
    image = _prepare(image, variance)
    shape = image.shape[:2]
    foreground, pieces, within = _find_pieces(image, split)
    reasons = give_reasons(pieces, shape, min_area, max_area, split)
    seeds = [piece for piece, reason in zip(pieces, reasons, strict=True) if not reason]
    others = [(piece, reason) for piece, reason in zip(pieces, reasons, strict=True) if reason]
    others.sort(key=lambda other: other[0].centre)

    measures = np.array([(*seed.centre, *seed.axes, seed.roundness) for seed in seeds]).reshape(-1, 5)
    order, rows, columns = number_seeds(measures[:, :2], float(np.median(measures[:, 3])) if seeds else 0)
    seeds = [seeds[index] for index in order]
    y, x, length, width, roundness = measures[order].T
    area = np.array([seed.area for seed in seeds], np.int64)
    table = {"y": y, "x": x, "row": rows, "column": columns, "area": area}
    labels = np.zeros(shape, np.int32)
    for number, seed in enumerate(seeds, 1):
        np.copyto(labels[seed.box], number, where=seed.mask.view(bool))
    covered = foreground.mask | ~within if within is not None else foreground.mask
    for piece in pieces:
        covered[piece.box] |= piece.mask
    rejected = [(*piece.centre, piece.area, reason) for piece, reason in others]
    return Segmentation(
        labels=labels,
        seeds=pd.DataFrame(table | {"length": length, "width": width, "roundness": roundness}),
        rejected=pd.DataFrame(rejected, columns=["y", "x", "area", "reason"]),
        ground=cv2.dilate(covered, square(max(2, round(foreground.radius / 6)))) == 0,
        regions=labels if region is None else _centre_squares(labels, seeds, region),
        boxes=[seed.box for seed in seeds],
        outlines=[piece.outline for piece in seeds] + [piece.outline for piece, _ in others],
    )


def _check_options(**sizes: int | None) -> None:
    for name, size in sizes.items():
        if size is not None and (isinstance(size, bool) or not isinstance(size, int | np.integer) or size < 1):
            raise SeedcubeError(f"{name}={size} is not a size in pixels. Give a whole number from 1 up.")
    if (sizes["min_area"] or 0) > (sizes["max_area"] or np.inf):
        raise SeedcubeError(f"min_area={sizes['min_area']} is above max_area={sizes['max_area']}. Swap them.")


def _prepare(image: Image, variance: bool) -> Image:
    image = np.atleast_3d(np.asarray(image, np.float32))
    if image.ndim != 3 or not image.size:
        raise SeedcubeError(f"Segmentation needs a (lines, samples, channels) picture, not one of {image.shape}.")
    border = np.concatenate([image[0], image[-1], image[:, 0], image[:, -1]])
    if np.isfinite(border).any(1).mean() < 0.4:  # the ground was masked out
        image = np.where(np.isfinite(image).any(2, keepdims=True), image, np.float32(0))
    alive = np.isfinite(image[:: 1 + len(image) // 32]).mean((0, 1)) > 0.5
    if alive.any() and not alive.all():
        image = image[..., alive]
    if variance and image.shape[2] < 2:
        raise SeedcubeError("A variance image needs two bands or more. Give a wider range.")
    # The root of the variance grows in step with reflectance, so a seed's edge stays where it is.
    return image.std(2, keepdims=True) if variance else image


def _find_pieces(image: Image, split: bool) -> tuple[Foreground, list[Piece], Bytes | None]:
    """The objects on the ground and, if that ground is a sheet or dish that lies on another, its extent."""
    contrast = measure_contrast(image)
    foreground, within = find_foreground(contrast), None
    objects = find_objects(foreground)
    if (sheet := find_sheet(contrast)) is not None:
        inner = measure_contrast(image, sheet)
        on_sheet = find_foreground(replace(inner, level=inner.level & sheet))
        contents = find_objects(on_sheet)
        beside = [piece for piece in objects if not sheet[piece.box].any()]
        # The shading and the markings of one large seed barely stand out from the rest of it.
        if on_sheet.bright > 1.6 * inner.floor and _holds_the_seeds(contents, beside, sheet):
            foreground, objects, within = on_sheet, contents, sheet

    strips = [piece for piece in objects if is_strip(piece) and piece.area > 0.7 * piece.filled_area]
    objects = [piece for piece in objects if not any(_lies_on(piece, strip) for strip in strips)]
    pieces = split_clumps(objects, foreground) if split else objects
    pieces = [piece.filled() if piece.area > 0.6 * piece.filled_area else piece for piece in pieces + strips]
    return foreground, pieces, within


def _holds_the_seeds(contents: list[Piece], beside: list[Piece], sheet: Bytes) -> bool:
    """Whether a large object is itself the ground, not a label with writing or a seed with markings."""
    inside, outside = (
        [piece for piece in pieces if piece.area > 2 * SPECK and piece.radius > 3 and not is_strip(piece)]
        for pieces in (contents, beside)
    )
    ovals = sum(piece.ovalness > 0.96 and piece.solidity > 0.93 for piece in inside)
    more = sum(piece.area for piece in inside) > sum(piece.area for piece in outside if piece.solidity > 0.6)
    return more and (ovals >= max(3, len(inside) / 3) or is_strip(find_pieces(sheet)[0]))


def _lies_on(piece: Piece, strip: Piece) -> bool:
    return piece is strip or cv2.pointPolygonTest(strip.hull, piece.outline[0, 0].tolist(), False) > 0


def _centre_squares(labels: NDArray[np.int32], seeds: list[Piece], side: int) -> NDArray[np.int32]:
    """Each seed's pixels within a square about the pixel of it that is nearest its centre."""
    regions = np.zeros_like(labels)
    for number, seed in enumerate(seeds, 1):
        pixels = np.argwhere(seed.mask) + np.array([seed.top, seed.left])
        middle = pixels[np.square(pixels - seed.centre).sum(1).argmin()]
        inside = ((pixels >= middle - side // 2) & (pixels < middle - side // 2 + side)).all(1)
        regions[tuple(pixels[inside].T)] = number
    return regions
