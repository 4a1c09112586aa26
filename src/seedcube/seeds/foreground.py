"""From contrast to a mask of objects. Each object's edge is set by its own contrast, not by one threshold."""

from dataclasses import dataclass

import cv2
import numpy as np

from seedcube.seeds.ground import Contrast
from seedcube.seeds.shape import (
    CONVEX,
    SPECK,
    Bytes,
    Piece,
    find_pieces,
    grown,
    shrunk,
    square,
    weighted_quantile,
    without_giants,
)

# Shares of the greatest contrast nearby.
EDGE = 0.4  # where an object ends
SEAM = 0.66  # a line this dark may part two seeds
CREASE = 0.22  # a line no darker than this may lie within one seed
GLOW = 0.15  # light that a bright seed scatters on the ground stays below this
FAINTEST = 0.04
LISTED = 4  # pixels; smaller specks are not even listed as dust
SMALLEST_SHEET = 8000  # pixels


@dataclass(frozen=True)
class Foreground:
    """Masks of 0 and 255."""

    mask: Bytes
    cores: Bytes  # the mask without its dark seams, which may be contacts or creases
    level: Bytes
    radius: float  # of a usual seed, roughly
    bright: float  # the level of a bright seed

    def is_faint(self, piece: Piece) -> bool:
        return bool(cv2.mean(self.level[piece.box], piece.mask)[0] < (EDGE * 0.7) ** 0.5 * self.bright)


def find_foreground(contrast: Contrast) -> Foreground:
    level = contrast.level
    radius, bright, mottled = _survey(contrast)
    if mottled or radius > 16:  # speckles and hairs would fray the mask
        level = cv2.medianBlur(level, 2 * max(1, round(radius / (6 if mottled else 16))) + 1)

    def beyond(share: float) -> Bytes:
        return cv2.threshold(level, max(contrast.floor, share**0.5 * bright), 255, cv2.THRESH_BINARY)[1]

    lit = ~contrast.shade
    reach = max(1, round(radius / 4))
    body = cv2.morphologyEx(level, cv2.MORPH_OPEN, square(max(2, reach)))  # without glints and dust
    near = cv2.dilate(body, square(reach + 1))
    off_seeds = cv2.threshold(body, GLOW**0.5 * bright, 255, cv2.THRESH_BINARY_INV)[1]
    level = np.minimum(
        level, cv2.convertScaleAbs(near, alpha=1.2) | off_seeds
    )  # a glint would outshine its seed's edge
    mask = beyond(GLOW) & lit & _above(level, EDGE, near)
    _add_faint_seeds(mask, beyond(FAINTEST) & ~(beyond(EDGE) & lit), level, contrast.shade, radius, bright)

    cores = mask & _above(level, SEAM, cv2.morphologyEx(level, cv2.MORPH_CLOSE, square(reach)))
    mask |= cv2.morphologyEx(mask, cv2.MORPH_CLOSE, square(reach)) & beyond(0) & lit & _above(level, CREASE, near)
    return Foreground(mask, cores, level, radius, bright)


def find_sheet(contrast: Contrast) -> Bytes | None:
    """A mask of a large convex object, if there is one, which may be a sheet, tray or dish that holds the seeds."""
    step = 1 + min(contrast.level.shape) // 200
    mask = (contrast.level[::step, ::step] > contrast.floor).view(np.uint8)
    outline = max(
        cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0], key=cv2.contourArea, default=None
    )
    if outline is None:
        return None
    area, hull = cv2.contourArea(outline), cv2.convexHull(outline)
    if area < max(0.15 * mask.size, SMALLEST_SHEET / step**2, 0.95 * cv2.contourArea(hull)):
        return None
    sheet = cv2.fillConvexPoly(np.zeros_like(contrast.level), hull * step, 255)
    return shrunk(sheet, 2 + area**0.5 * step / 100)


def find_objects(foreground: Foreground) -> list[Piece]:
    """The mask's pieces, without stains and glows, and freed of hairs, scratches and the rims of dishes."""
    objects = []
    for piece in find_pieces(foreground.mask, least=LISTED):
        if piece.area < SPECK:
            objects.append(piece)
        elif _stands_out(piece, foreground.level):
            piece = piece.plugged()
            hairy = piece.solidity < CONVEX and foreground.radius > 6
            objects += _trimmed(piece, foreground.radius / 6) if hairy else [piece]
    return objects


def _trimmed(piece: Piece, depth: float) -> list[Piece]:
    thick = grown(shrunk(np.pad(255 * piece.mask, 1), depth), depth + 1)[1:-1, 1:-1]
    return [part.plugged() for part in find_pieces(piece.mask & thick, piece.top, piece.left, SPECK)] or [piece]


def _stands_out(piece: Piece, level: Bytes) -> bool:
    """Whether the contrast falls steeply along much of the outline, as it does not around a stain or a glow."""
    return _open_rim(piece, level, cv2.mean(level[piece.box], piece.mask)[0]) > 0.3


def _above(level: Bytes, share: float, reference: Bytes) -> Bytes:
    return cv2.compare(level, cv2.convertScaleAbs(reference, alpha=share**0.5), cv2.CMP_GE)


def _survey(contrast: Contrast) -> tuple[float, float, bool]:
    """A usual seed's radius, a bright one's level and whether coats are mottled, from a rough mask of likely seeds."""
    level = contrast.level
    mask = cv2.threshold(level, contrast.floor, 255, cv2.THRESH_BINARY)[1] & ~contrast.shade
    mask &= _above(level, EDGE, cv2.dilate(cv2.erode(level, square(2)), square(10)))
    pieces = find_pieces(mask, least=SPECK)
    inner = [piece for piece in pieces if piece.boxiness < 0.92 and piece.radius > 2.5]
    whole = [piece for piece in inner if piece.mask.shape[0] < len(mask) and piece.mask.shape[1] < mask.shape[1]]
    if sum(piece.area for piece in whole) > 0.02 * sum(piece.area for piece in inner):
        inner = whole
    if not (pieces := without_giants(inner) or pieces):
        return 4.0, 0.0, False
    levels = np.array([cv2.mean(level[piece.box], piece.mask)[0] for piece in pieces])
    weights = levels**2 * [piece.area / piece.radius for piece in pieces]
    plain, markings = zip(
        *(_unmarked(piece, level, own) for piece, own in zip(pieces, levels, strict=True)), strict=True
    )
    radius = weighted_quantile([piece.radius for piece in plain], weights, 0.5)
    per_seed = np.pi * radius**2 * np.array(markings) / [piece.area for piece in plain]
    mottled = weighted_quantile(per_seed, weights, 0.5) > 2.5
    return radius, weighted_quantile(levels, weights, 0.75), mottled


def _unmarked(piece: Piece, level: Bytes, own: float) -> tuple[Piece, int]:
    """The piece without the holes through which no ground shows, and their number."""
    if piece.area >= piece.filled_area or piece.plugged() is not piece:
        return piece.plugged(), 0
    count, holes = cv2.connectedComponents(piece.filled().mask - piece.mask, connectivity=4)
    marking = np.bincount(holes[level[piece.box] < GLOW**0.5 * own], minlength=count) == 0
    marking[0] = False
    sizeable = np.bincount(holes.ravel()) > (piece.radius / 10) ** 2
    return Piece(piece.top, piece.left, piece.mask | marking[holes], piece.outline), int((marking & sizeable).sum())


def _add_faint_seeds(mask: Bytes, faint: Bytes, level: Bytes, shade: Bytes, radius: float, bright: float) -> None:
    """Admit dark seeds beside bright ones. Unlike a glow or a shadow, they are thick and have an edge of their own."""
    depth = max(1.0, 0.35 * radius)
    thick = shrunk(faint, depth)
    if not thick.any():
        return
    for piece in find_pieces(grown(thick, 1.5 * depth) & faint, least=SPECK):
        values = level[piece.box]
        own = float(np.median(values[piece.mask > 0]))
        for part in find_pieces(piece.mask & (values > EDGE**0.5 * own), piece.top, piece.left, SPECK):
            dim = own < GLOW**0.5 * bright or cv2.mean(shade[part.box], part.mask)[0] > 127
            needed = 0.25 if not dim else 0.85 if part.area < 1.5 * radius**2 else 0.6 if part.ovalness < 0.97 else 0.25
            if _open_rim(part, level, own) > needed and part.radius < 4 * radius:
                mask[part.box] |= 255 * part.mask


def _open_rim(piece: Piece, level: Bytes, own: float) -> float:
    """The share of the outline across which the contrast falls from its height to the ground within a short way."""
    reach = max(2, round(piece.radius / 5))
    box = piece.around(reach)
    x, y = (piece.outline[:, 0] - (box[1].start, box[0].start)).T
    steep = cv2.erode(level[box], square(reach))[y, x] < 0.3**0.5 * own
    if cv2.minMaxLoc(level[piece.box], piece.mask)[1] > 1.3 * own:
        near, deep = (cv2.dilate(level[box], square(depth))[y, x] for depth in (reach, 3 * reach))
        steep &= near > 0.5**0.5 * deep
    return np.count_nonzero(steep) / len(steep)
