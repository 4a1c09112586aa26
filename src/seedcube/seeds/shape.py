"""A connected piece of a mask, and the measures of its shape."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

Bytes = NDArray[np.uint8]
Box = tuple[slice, slice]
CONVEX = 0.965  # solidity; two equal ellipses that touch have 0.88
SPECK = 20  # pixels; anything smaller is never a seed


@dataclass(eq=False)
class Piece:
    """An object in its bounding box. Contours are (points, 1, 2) as x, y in the whole picture."""

    top: int
    left: int
    mask: Bytes  # 1 on the object
    outline: NDArray[np.int32]

    @property
    def box(self) -> Box:
        return slice(self.top, self.top + self.mask.shape[0]), slice(self.left, self.left + self.mask.shape[1])

    def around(self, margin: int) -> Box:
        lines, samples = self.box
        return np.s_[
            max(lines.start - margin, 0) : lines.stop + margin, max(samples.start - margin, 0) : samples.stop + margin
        ]

    @cached_property
    def area(self) -> int:
        return cv2.countNonZero(self.mask)

    @cached_property
    def filled_area(self) -> float:
        """With the holes, by Pick's theorem."""
        return cv2.contourArea(self.outline) + len(self.outline) / 2 + 1

    @cached_property
    def hull(self) -> NDArray[np.int32]:
        return cv2.convexHull(self.outline)

    @cached_property
    def solidity(self) -> float:
        """The share of the convex hull's pixels that it covers; exactly 1 for a convex object of any size."""
        return self.area / hull_pixels(self.hull)

    @cached_property
    def sides(self) -> tuple[float, float]:
        """Of the smallest rectangle around it, the longer first."""
        first, second = cv2.minAreaRect(self.hull)[1]
        return max(first, second) + 1, min(first, second) + 1

    @property
    def boxiness(self) -> float:
        """1 for a rectangle, 0.79 for an ellipse."""
        return self.filled_area / (self.sides[0] * self.sides[1])

    @cached_property
    def moments(self) -> dict[str, float]:
        return cv2.moments(self.mask, binaryImage=True)

    @property
    def centre(self) -> tuple[float, float]:
        """Line and sample."""
        return self.top + self.moments["m01"] / self.area, self.left + self.moments["m10"] / self.area

    @cached_property
    def axes(self) -> tuple[float, float]:
        """Length and width: the axes of the ellipse with the same second moments."""
        xx, xy, yy = (self.moments[name] / self.area for name in ("mu20", "mu11", "mu02"))
        mean, half_gap = (xx + yy) / 2, (((xx - yy) / 2) ** 2 + xy**2) ** 0.5
        return 4 * (mean + half_gap) ** 0.5, 4 * max(mean - half_gap, 1 / 16) ** 0.5

    @property
    def ovalness(self) -> float:
        """1 for an ellipse, 0.95 for a rectangle, 0.83 for a triangle."""
        return self.area / (np.pi / 4 * self.axes[0] * self.axes[1] + 1e-9)

    @property
    def roundness(self) -> float:
        """4 area / (pi length^2): 1 for a disc. Unlike a ratio to the perimeter, it holds at any resolution."""
        return min(1.0, 4 * self.area / (np.pi * max(self.axes[0], 1) ** 2))

    @cached_property
    def radius(self) -> float:
        """Twice the area over the perimeter: a disc's radius, and nearly that of the seeds in a clump."""
        rim = self.area - cv2.countNonZero(cv2.erode(self.mask, None, borderValue=0))
        return 2.4 * self.area / rim

    def plugged(self) -> Piece:
        """Filled, if its holes are markings: the gaps in a clump come with a scalloped outline."""
        holed = 0.6 * self.filled_area < self.area < self.filled_area
        return self.filled() if holed and self.filled_area > CONVEX * hull_pixels(self.hull) else self

    def filled(self) -> Piece:
        if self.area >= self.filled_area:
            return self
        mask = cv2.drawContours(self.mask.copy(), [self.outline], 0, 1, cv2.FILLED, offset=(-self.left, -self.top))
        return Piece(self.top, self.left, mask, self.outline)


def hull_pixels(hull: NDArray[np.int32]) -> float:
    """The pixels in and on a polygon, by Pick's theorem."""
    corners = hull[:, 0]
    sides = corners - corners[np.arange(-1, len(corners) - 1)]
    return cv2.contourArea(hull) + int(np.gcd(sides[:, 0], sides[:, 1]).sum()) / 2 + 1


def find_pieces(mask: Bytes, top: int = 0, left: int = 0, least: int = 1) -> list[Piece]:
    """The connected pieces of a mask whose corner lies at (top, left), of at least `least` pixels."""
    pieces = []
    for outline in cv2.findContours(mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE, offset=(left, top))[0]:
        x, y, width, height = cv2.boundingRect(outline)
        if width * height < least or cv2.contourArea(outline, oriented=True) > 0:  # holes run the other way
            continue
        window = mask[y - top : y - top + height, x - left : x - left + width]
        reached = np.zeros((height + 2, width + 2), np.uint8)
        start = (int(outline[0, 0, 0]) - x, int(outline[0, 0, 1]) - y)
        area = cv2.floodFill(window.copy(), reached, start, 0, flags=8 | cv2.FLOODFILL_MASK_ONLY | 1 << 8)[0]
        if area >= least:
            pieces.append(Piece(y, x, reached[1:-1, 1:-1], outline))
    return pieces


def united(pieces: Sequence[Piece]) -> Piece | None:
    """One piece from several, if they touch."""
    top, left = min(piece.top for piece in pieces), min(piece.left for piece in pieces)
    bottom, right = (max(piece.box[axis].stop for piece in pieces) for axis in (0, 1))
    mask = np.zeros((bottom - top, right - left), np.uint8)
    for piece in pieces:
        mask[piece.top - top :, piece.left - left :][: piece.mask.shape[0], : piece.mask.shape[1]] |= piece.mask
    found = find_pieces(mask, top, left)
    return found[0] if len(found) == 1 else None


def neighbours(pieces: list[Piece], gap: int = 0) -> list[tuple[int, int]]:
    """The pairs whose boxes meet, or come within `gap` pixels of it."""
    corners = np.array([(piece.left, piece.top) for piece in pieces])
    sizes = np.array([piece.mask.shape[::-1] for piece in pieces]) + gap
    first, second = near_pairs(corners, 1.5 * sizes.max())
    meet = ((corners[first] <= (corners + sizes)[second]) & (corners[second] <= (corners + sizes)[first])).all(1)
    return list(zip(first[meet].tolist(), second[meet].tolist(), strict=True))


def near_pairs(points: NDArray[np.int32], reach: float) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Each pair of points within reach, once. Sorting by line keeps a clump of thousands from costing their square."""
    order = np.argsort(points[:, 1])
    x, y = points[order].T
    pairs = [np.zeros((2, 0), np.intp)]
    for start in range(0, len(order), 256):
        block = slice(start, start + 256)
        later = slice(start, np.searchsorted(y, y[block][-1] + reach, "right"))
        close = (x[block, None] - x[later]) ** 2 + (y[block, None] - y[later]) ** 2 <= reach**2
        pairs.append(start + np.array(np.nonzero(np.triu(close, 1))))
    first, second = order[np.concatenate(pairs, axis=1)]
    return first, second


def weighted_quantile(values: ArrayLike, weights: ArrayLike, share: float) -> float:
    """Ten times quicker than np.quantile on a trayful of values."""
    order = np.argsort(values)
    totals = np.cumsum(np.asarray(weights)[order])
    return float(np.asarray(values)[order[np.searchsorted(totals, share * totals[-1])]])


def without_giants(pieces: list[Piece]) -> list[Piece]:
    """Leave out one or two objects, such as a round white tile, that dwarf a number of seeds of one size."""
    areas = np.sort([piece.area for piece in pieces if piece.area > 2 * SPECK])
    if len(areas) < 6:
        return pieces
    middle = areas[len(areas) // 2]
    alike = np.count_nonzero((areas > middle / 1.5) & (areas < middle * 1.5))
    if alike < max(5, 0.7 * len(areas)) or areas[-3] > 8 * middle:
        return pieces
    return [piece for piece in pieces if piece.area <= 8 * middle or piece.solidity < CONVEX]


def typical_area(pieces: Sequence[Piece]) -> float:
    """A usual seed's area. Weighing by size outvotes many specks of dust, but not by so much that one label wins."""
    sizeable = [piece for piece in pieces if piece.area >= SPECK]
    whole = [piece for piece in sizeable if piece.solidity > 0.9 and piece.boxiness < 0.94]
    areas = np.array([piece.area for piece in without_giants(whole) or sizeable] or [SPECK])
    return weighted_quantile(areas, areas**0.6, 0.5)


def square(reach: int) -> Bytes:
    return np.ones((2 * reach + 1, 2 * reach + 1), np.uint8)


def grown(mask: Bytes, radius: float) -> Bytes:
    """Dilate by an octagon, which is nearly a disc and far quicker than one."""
    diamond = round(0.586 * radius)
    if diamond:
        mask = cv2.dilate(mask, cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3)), iterations=diamond)
    return cv2.dilate(mask, square(round(radius) - diamond))


def shrunk(mask: Bytes, radius: float) -> Bytes:
    """Erode a mask of 0 and 255 likewise."""
    return ~grown(~mask, radius)
