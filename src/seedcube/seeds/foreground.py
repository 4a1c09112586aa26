"""From contrast to a mask of objects. Each object's edge is set by its own contrast, not by one threshold."""

from dataclasses import dataclass

import cv2
import numpy as np

from seedcube.seeds.ground import Contrast
from seedcube.seeds.shape import SPECK, Bytes, Piece, find_pieces, grown, shrunk, square, weighted_median

# Shares of the greatest contrast nearby.
EDGE = 0.38  # where an object ends
SEAM = 0.6  # a line this dark may part two seeds
CREASE = 0.15  # a line no darker than this may lie within one seed
GLOW = 0.15  # light that a bright seed scatters on the ground stays below this
FAINTEST = 0.04


@dataclass(frozen=True)
class Foreground:
    """Masks of 0 and 255."""

    mask: Bytes
    cores: Bytes  # the mask without its dark seams, which may be contacts or creases
    level: Bytes
    radius: float  # of a usual seed, roughly


def find_foreground(contrast: Contrast) -> Foreground:
    level = contrast.level
    radius = _usual_radius(contrast)
    if radius > 16:  # large seeds show speckles and hairs that would fray the mask
        level = cv2.medianBlur(level, 2 * round(radius / 16) + 1)
    significant = cv2.compare(level, contrast.floor, cv2.CMP_GT)
    lit = significant & ~contrast.shade
    reach = max(1, round(radius / 4))
    body = cv2.morphologyEx(level, cv2.MORPH_OPEN, square(max(1, reach // 2)))  # without glints and dust
    near, far = cv2.dilate(body, square(reach + 1)), cv2.dilate(body, square(round(2.5 * radius)))

    mask = lit & _above(level, EDGE, near) & _above(level, GLOW, far)
    faint = significant & ~(lit & _above(level, EDGE, far)) & _above(level, FAINTEST, far)
    _add_faint_seeds(mask, faint, level, far, contrast.shade, radius)
    cores = mask & _above(level, SEAM, cv2.morphologyEx(level, cv2.MORPH_CLOSE, square(reach)))
    mask |= cv2.morphologyEx(mask, cv2.MORPH_CLOSE, square(reach)) & lit & _above(level, CREASE, near)
    if radius > 6:  # hairs, scratches and the rims of dishes
        mask &= grown(shrunk(mask, radius / 6), radius / 6 + 1)
    return Foreground(mask, cores & mask, level, radius)


def stands_out(piece: Piece, level: Bytes) -> bool:
    """Whether the contrast falls steeply along much of the outline, as it does not around a stain or a glow."""
    return _open_rim(piece, level, cv2.mean(level[piece.box], piece.mask)[0]) > 0.3


def _above(level: Bytes, share: float, reference: Bytes) -> Bytes:
    return cv2.compare(level, cv2.convertScaleAbs(reference, alpha=share**0.5), cv2.CMP_GE)


def _usual_radius(contrast: Contrast) -> float:
    """From a rough mask, leaving out what may be a strip, a label or a frame where there is anything else."""
    level = contrast.level
    mask = cv2.compare(level, contrast.floor, cv2.CMP_GT) & ~contrast.shade
    mask &= _above(level, EDGE, cv2.dilate(level, square(8)))
    pieces = find_pieces(mask, least=SPECK)
    inner = [piece for piece in pieces if piece.boxiness < 0.92 and piece.radius > 2.5]
    whole = [piece for piece in inner if piece.mask.shape[0] < len(mask) and piece.mask.shape[1] < mask.shape[1]]
    if sum(piece.area for piece in whole) > 0.02 * sum(piece.area for piece in inner):
        inner = whole
    if not (pieces := inner or pieces):
        return 4.0
    weights = [piece.area / piece.radius * cv2.mean(level[piece.box], piece.mask)[0] ** 2 for piece in pieces]
    return weighted_median(
        [
            (piece.filled() if piece.area > 0.9 * piece.filled_area and piece.solidity > 0.87 else piece).radius
            for piece in pieces
        ],
        weights,
    )


def _add_faint_seeds(mask: Bytes, faint: Bytes, level: Bytes, far: Bytes, shade: Bytes, radius: float) -> None:
    """Admit dark seeds beside bright ones. Unlike a glow or a shadow, they are thick and have an edge of their own."""
    depth = max(1.0, 0.35 * radius)
    thick = shrunk(faint, depth)
    if not thick.any():
        return
    for piece in find_pieces(grown(thick, 1.5 * depth) & faint, least=SPECK):
        values = level[piece.box]
        own = float(np.median(values[piece.mask > 0]))
        for part in find_pieces(piece.mask & (values > EDGE**0.5 * own), piece.top, piece.left, SPECK):
            dim = own < 0.45 * cv2.mean(far[part.box], part.mask)[0] or cv2.mean(shade[part.box], part.mask)[0] > 127
            needed = 0.6 if dim and part.ovalness < 0.97 else 0.25
            if _open_rim(part, level, own) > needed and part.radius < 4 * radius:
                mask[part.box] |= 255 * part.mask


def _open_rim(piece: Piece, level: Bytes, own: float) -> float:
    """The share of the outline from which the contrast falls to the ground within a short way."""
    reach = max(2, round(piece.radius / 5))
    box = piece.around(reach)
    x, y = (piece.outline[:, 0] - (box[1].start, box[0].start)).T
    lowest = cv2.erode(level[box], square(reach))[y, x]
    return np.count_nonzero(lowest < 0.3**0.5 * own) / len(lowest)
