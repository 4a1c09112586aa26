"""Tell seeds from whatever else lies on a tray, and say why."""

from bisect import bisect

import cv2
import numpy as np

from seedcube.seeds.shape import SPECK, Piece, typical_area

DUST = "dust"
STRIP = "strip or label"
CUT = "cut by the edge"
LARGE = "too large"
SMALL = "too small"
CLUMP = "touching seeds that could not be parted"
IRREGULAR = "not shaped like a seed"
SMALLEST_SEEDS = 32  # pixels; where the usual object is smaller, the tray holds only dust


def is_strip(piece: Piece) -> bool:
    """Whether it is a rectangle, or far too long for a seed. Small seeds can be rectangles by accident."""
    length, width = piece.sides
    boxy = piece.boxiness > (0.94 if length < 5 * width else 0.88) and (width > 12 or length > 4 * width)
    return boxy or (length > 11 * width and piece.boxiness > 0.7)


def fills_frame(piece: Piece, shape: tuple[int, ...]) -> bool:
    """Whether it is the one seed of a tightly cut scan."""
    spans = min(piece.mask.shape[0] / shape[0], piece.mask.shape[1] / shape[1]) > 0.75
    return spans and piece.solidity > 0.88 and piece.area > 0.2 * shape[0] * shape[1] and piece.boxiness < 0.96


def give_reasons(
    pieces: list[Piece], shape: tuple[int, ...], min_area: int | None, max_area: int | None, split: bool
) -> list[str]:
    """For each piece, why it is no seed; "" if it is one. Limits that are given replace the automatic ones."""
    cut = {piece for piece in pieces if _is_cut(piece, shape) and not fills_frame(piece, shape)}
    typical = typical_area([piece for piece in pieces if piece not in cut] or pieces)
    areas = sorted(piece.area for piece in pieces if piece.area >= SPECK and piece.solidity > 0.9)

    def alike(piece: Piece) -> int:
        return bisect(areas, piece.area * 1.5) - bisect(areas, piece.area / 1.5)

    def is_dust(piece: Piece) -> bool:
        if piece.area > typical / 8:
            return typical < SMALLEST_SEEDS
        # A second, much smaller kind of seed comes in numbers and in one size; dust comes in all sizes.
        return piece.area < max(50, typical**0.5) or alike(piece) < max(4, 0.6 * bisect(areas, typical / 8))

    usual = [piece for piece in pieces if 0.7 < piece.area / typical < 1.4] or pieces
    usual_width, usual_ovalness = np.median([(piece.axes[1], piece.ovalness) for piece in usual] or [(0, 0)], axis=0)

    def is_scrap(piece: Piece) -> bool:
        """Writing, a tray's partition or a chip of a seed: both slighter and less oval than the seeds."""
        flaw = usual_ovalness - piece.ovalness
        thin = piece.axes[1] < 0.45 * usual_width and piece.axes[0] > 3 * piece.axes[1]
        return bool((thin and flaw > 0.015) or (piece.area < 0.5 * typical and flaw > 0.03))

    def reason(piece: Piece) -> str:
        size = piece.area / typical
        if piece.area < (min_area or SPECK):
            return SMALL if piece.area >= SPECK else DUST
        if is_strip(piece) and not fills_frame(piece, shape) and (piece.boxiness > 0.97 or alike(piece) < 5):
            return STRIP
        if piece in cut:
            return CUT
        if min_area is None and is_dust(piece):
            return DUST
        if (piece.area > max_area) if max_area else (split and size > 8 and alike(piece) < 2):
            return LARGE
        if split and size > 1.7 and piece.solidity < 0.88:
            return CLUMP
        if split and (piece.solidity < 0.75 or piece.sides[1] < 3.5 or (min_area is None and is_scrap(piece))):
            return IRREGULAR
        return ""

    return [reason(piece) for piece in pieces]


def _is_cut(piece: Piece, shape: tuple[int, ...]) -> bool:
    """Whether the picture's border takes more than a sliver: an oval that meets it along half its breadth lost 3%."""
    for axis, span in enumerate(piece.box):
        for end, touches in ((0, span.start == 0), (-1, span.stop == shape[axis])):
            if touches:
                chords = cv2.reduce(piece.mask, 1 - axis, cv2.REDUCE_SUM, dtype=cv2.CV_32S).ravel()
                if chords[end] > 0.5 * chords.max():
                    return True
    return False
