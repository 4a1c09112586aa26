"""A crease as dark as the ground leaves two halves that do not touch. Together they make a better oval than apart."""

import cv2
import numpy as np

from seedcube.seeds.shape import CONVEX, SPECK, Piece, find_pieces, neighbours, square

HALF_OVAL = 0.975  # ovalness; half an ellipse has 0.95
WHOLE_OVAL = 0.988


def join_halves(pieces: list[Piece]) -> list[Piece]:
    halves = [piece for piece in pieces if piece.area >= SPECK and piece.ovalness < HALF_OVAL]
    if len(halves) < 2:
        return pieces
    reach = max(1, round(float(np.median([half.radius for half in halves])) / 2))
    pairs = [(halves[one], halves[other]) for one, other in neighbours(halves, 2 * reach)]
    wholes = [(whole, pair) for pair in pairs if (whole := _bridged(*pair, reach))]
    kept = dict.fromkeys(pieces)
    for whole, (one, other) in sorted(wholes, key=lambda found: -found[0].ovalness):
        if one in kept and other in kept:
            del kept[one], kept[other]
            kept[whole] = None
    return list(kept)


def _bridged(one: Piece, other: Piece, reach: int) -> Piece | None:
    """The two with the narrow gap between them, if that makes an oval."""
    hull = cv2.convexHull(np.concatenate([one.hull, other.hull]))
    if one.area + other.area < 0.8 * cv2.contourArea(hull):
        return None
    left, top, width, height = cv2.boundingRect(hull)
    left, top = left - reach - 1, top - reach - 1
    mask = np.zeros((height + 2 * reach + 2, width + 2 * reach + 2), np.uint8)
    for half in (one, other):
        mask[half.top - top :, half.left - left :][: half.mask.shape[0], : half.mask.shape[1]] |= half.mask
    whole, *rest = find_pieces(cv2.morphologyEx(mask, cv2.MORPH_CLOSE, square(reach)), top, left)
    return whole if not rest and whole.solidity > CONVEX and whole.ovalness > WHOLE_OVAL else None
