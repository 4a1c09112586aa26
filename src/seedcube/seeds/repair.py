"""A second opinion on the few parts of a clump that look unlike the other seeds."""

from collections.abc import Callable, Iterator

import cv2
import numpy as np

from seedcube.seeds.shape import Bytes, Piece, find_pieces, neighbours, square, united

Method = Callable[[Piece, list[Piece]], list[Piece]]
ROUNDS = 3  # one mended seed often frees its neighbour
TOLERANCE = 0.045  # of misshape beyond the usual


def misshape(piece: Piece) -> float:
    return 2 - piece.solidity - piece.ovalness


def repair(pieces: list[Piece], methods: list[Method], typical: float, usual: float) -> list[Piece]:
    """Pool each odd piece with its neighbours, part the pool by other methods, and keep the most seed-like result."""

    def cost(group: list[Piece]) -> float:
        # Any cut makes its parts more convex, so each part has a price.
        return sum(piece.area * misshape(piece) + 0.04 * typical for piece in group)

    def is_odd(piece: Piece) -> bool:
        return misshape(piece) > usual + (TOLERANCE if 0.5 < piece.area / typical < 1.7 else TOLERANCE / 3)

    kept, tried = dict.fromkeys(pieces), set()
    for group in (group for _ in range(ROUNDS) for group in _pools(list(kept), set(filter(is_odd, kept)))):
        if frozenset(group) not in tried and all(piece in kept for piece in group) and (pool := united(group)):
            tried.add(frozenset(group))
            best = group
            for method in methods:
                best = min(best, method(pool, group), key=cost)
                if not any(map(is_odd, best)):
                    break
            if cost(best) < 0.9 * cost(group):
                for piece in group:
                    del kept[piece]
                kept |= dict.fromkeys(best)
    return list(kept)


def _pools(pieces: list[Piece], odd: set[Piece]) -> Iterator[list[Piece]]:
    """Each odd piece, the worst first, with those that it shares a long border with."""
    if not odd:
        return
    beside: dict[Piece, list[Piece]] = {piece: [] for piece in pieces if piece in odd}
    for pair in neighbours(pieces):
        one, other = (pieces[index] for index in pair)
        for piece, neighbour in ((one, other), (other, one)):
            if piece in odd and _border(piece, neighbour) > (0.04 if neighbour in odd else 0.1) * len(piece.outline):
                beside[piece].append(neighbour)
    for piece in sorted(beside, key=misshape, reverse=True):
        yield [piece, *beside[piece]]


def _border(piece: Piece, other: Piece) -> int:
    """How many points of a piece's outline touch the other piece."""
    reach = cv2.dilate(cv2.copyMakeBorder(other.mask, 2, 2, 2, 2, cv2.BORDER_CONSTANT), None)
    x, y = (piece.outline[:, 0] - (other.left - 2, other.top - 2)).clip(0, np.array(reach.shape[::-1]) - 1).T
    return int(reach[y, x].sum())


def by_discs(pool: Piece) -> list[Piece]:
    """Part around the largest discs that fit, which suits round seeds even where they overlap and show no notch."""
    depth = cv2.distanceTransform(np.pad(pool.mask, 1), cv2.DIST_L2, cv2.DIST_MASK_5)[1:-1, 1:-1]
    y, x = np.nonzero(pool.mask)
    free, least = depth[y, x], 0.45 * depth.max()
    gaps: list[np.ndarray] = []
    while free.max() > least and len(gaps) < 30:
        centre = free.argmax()
        radius = free[centre]
        gaps.append(np.hypot(y - y[centre], x - x[centre]) - radius)
        free = np.where(gaps[-1] < 0.35 * radius, 0, free)
    return _pieces(pool, y, x, np.argmin(gaps, axis=0))


def by_count(pool: Piece, typical: float) -> list[Piece]:
    """Part into as many seeds as its area holds, starting from points that lie far apart."""
    y, x = np.nonzero(pool.mask)
    gaps = [np.hypot(y - y.mean(), x - x.mean())]
    for _ in range(min(max(round(pool.area / typical), 1), 12)):
        start = np.min(gaps[1:] or gaps, axis=0).argmax()
        gaps.append(np.hypot(y - y[start], x - x[start]))
    return _pieces(pool, y, x, np.argmin(gaps[1:], axis=0))


def by_valleys(pool: Piece, level: Bytes, radius: float) -> list[Piece]:
    """What is left without even shallow valleys of contrast, which are all that blur leaves of a contact."""
    values = level[pool.box]
    bridged = cv2.morphologyEx(values, cv2.MORPH_CLOSE, square(max(1, round(radius / 2))))
    ridges = pool.mask & (values > 0.94 * bridged) & (values > 0.85 * cv2.mean(values, pool.mask)[0])
    return find_pieces(ridges, pool.top, pool.left, max(4, round(radius**2 / 4)))


def by_ellipses(pool: Piece, parts: list[Piece]) -> list[Piece]:
    """Let each part's ellipse claim the pixels that lie deepest in it, a few times over."""
    step = 1 + int((pool.area / len(parts)) ** 0.5 / 25)
    y, x = np.nonzero(pool.mask)
    owners = np.zeros(pool.mask.shape, np.intp)
    for number, part in enumerate(parts):
        owners[part.top - pool.top :, part.left - pool.left :][np.nonzero(part.mask)] = number
    terms = np.array([np.ones(len(y)), y, x, y * y, x * y, x * x])
    sample = (y % step == 0) & (x % step == 0)
    known, owner = terms[:, sample], owners[y, x][sample]
    for _ in range(8):
        sums = known @ (owner[:, None] == np.unique(owner))
        _, my, mx, yy, xy, xx = sums / sums[0]
        yy, xy, xx = yy - my * my + 0.1, xy - mx * my, xx - mx * mx + 0.1
        determinant = yy * xx - xy * xy
        a, b, c = np.array([xx, -xy, yy]) / determinant
        constant = a * my * my + 2 * b * my * mx + c * mx * mx
        distance = np.array([constant, -2 * (a * my + b * mx), -2 * (c * mx + b * my), a, 2 * b, c]).T
        owner = (distance @ known).argmin(0)
    return _pieces(pool, y, x, (distance @ terms).argmin(0))


def _pieces(pool: Piece, y: np.ndarray, x: np.ndarray, owner: np.ndarray) -> list[Piece]:
    labels = np.full(pool.mask.shape, -1, np.int16)
    labels[y, x] = owner
    masks = ((labels == number).view(np.uint8) for number in np.unique(owner))
    return [piece for mask in masks for piece in find_pieces(mask, pool.top, pool.left)]
