"""Part touching seeds: cut wherever a contact may be, then rejoin the parts that make one convex seed together."""

import heapq

import cv2
import numpy as np
from numpy.typing import NDArray

from seedcube.seeds.foreground import Foreground
from seedcube.seeds.notches import facing_cuts, find_notches, lone_cut
from seedcube.seeds.shape import SPECK, Bytes, Piece, find_pieces, hull_pixels, typical_area, united

CONVEX = 0.965  # solidity; two equal ellipses that touch have 0.88


def split_clumps(objects: list[Piece], foreground: Foreground) -> list[Piece]:
    """The seeds that make up these objects."""
    parts = {whole: _first_cuts(whole, foreground) if whole.solidity < CONVEX else [whole] for whole in objects}
    everything = [part for group in parts.values() for part in group]
    typical = typical_area(everything)
    # A few parts do not tell a seed's size: they may be the halves of the only seed.
    known = sum(0.5 < part.area / typical < 2 for part in everything) > 2
    seeds = []
    for whole, group in parts.items():
        if _is_one_seed(whole.area, whole.solidity, typical if known else whole.area / 1.3):
            seeds.append(whole)
            continue
        if group == [whole] and whole.solidity >= CONVEX:
            group = _first_cuts(whole, foreground)
        group = [piece for part in group for piece in _further_cuts(part, foreground, typical)]
        seeds += _rejoin(whole, group, typical) if len(group) > 1 else [whole]
    return seeds


def _is_one_seed(area: float, solidity: float, typical: float) -> bool:
    """The larger an object is beside the others, the more convex it must be to pass for one seed."""
    return solidity > 0.915 + 0.07 * min(max((area / typical - 1.15) / 0.65, 0), 1)


def _first_cuts(whole: Piece, foreground: Foreground) -> list[Piece]:
    cores = find_pieces(whole.mask & foreground.cores[whole.box], whole.top, whole.left, 4)
    return [part for core in cores for part in ([core] if core.solidity > CONVEX else _cut(core, foreground, 0.55))]


def _further_cuts(piece: Piece, foreground: Foreground, typical: float, rounds: int = 5) -> list[Piece]:
    """Cut what is still a clump, on weaker evidence."""
    if not rounds or piece.area < 2 * SPECK or _is_one_seed(piece.area, piece.solidity, typical):
        return [piece]
    for least_facing in (0.55, 0.1, None):
        if least_facing is None and piece.area < 1.35 * typical:
            break
        parts = _cut(piece, foreground, least_facing)
        if len(parts) > 1 or (parts and parts[0].area < piece.area):
            return [seed for part in parts for seed in _further_cuts(part, foreground, typical, rounds - 1)]
    return [piece]


def _cut(piece: Piece, foreground: Foreground, least_facing: float | None) -> list[Piece]:
    radius = float(np.clip(piece.radius, foreground.radius / 2, 1.5 * foreground.radius))
    notches = find_notches(piece.mask, radius)
    if least_facing is None:
        cuts = lone_cut(notches, piece.mask)
    elif len(notches.points) > 1:
        cuts = facing_cuts(notches, piece.mask, foreground.level[piece.box], radius, least_facing)
    else:
        cuts = []
    if not cuts:
        return [piece]
    mask = piece.mask.copy()
    for start, end in cuts:
        cv2.line(mask, start, end, 0, 1, cv2.LINE_4)
        for point in (start, end):  # a notch's tip may meet the ground only at a corner
            cv2.circle(mask, point, 1, 0, cv2.FILLED)
    return find_pieces(mask, piece.top, piece.left, 4)


def _rejoin(whole: Piece, parts: list[Piece], typical: float) -> list[Piece]:
    """Share the clump's pixels among the parts, and merge neighbours, the most convex union first."""
    labels = _nearest_part(whole, parts)
    pieces: dict[int, Piece] = {}
    inner = Piece(0, 0, whole.mask, whole.outline)
    for number, part in enumerate(parts, 1):
        inner = Piece(part.top - whole.top, part.left - whole.left, part.mask, part.outline)
        lines, samples = inner.around(3 + round(typical**0.5 / 3))
        mask = (labels[lines, samples] == number).view(np.uint8)
        found = find_pieces(mask, whole.top + lines.start, whole.left + samples.start)
        pieces[number] = max(found, key=lambda piece: piece.area)
    neighbours: dict[int, set[int]] = {number: set() for number in pieces}
    queue: list[tuple[float, int, int]] = []

    def offer(one: int, other: int) -> None:
        neighbours[one].add(other)
        neighbours[other].add(one)
        if (merit := _merit(pieces[one], pieces[other], typical)) > 0:
            heapq.heappush(queue, (-merit, one, other))

    for one, other in _contacts(labels):
        offer(one, other)
    number = len(parts)
    while queue:
        _, one, other = heapq.heappop(queue)
        if one in pieces and other in pieces:
            number += 1
            pieces[number], neighbours[number] = united([pieces.pop(one), pieces.pop(other)]), set()
            for neighbour in sorted((neighbours[one] | neighbours[other]) & pieces.keys()):
                offer(number, neighbour)
    return list(pieces.values())


def _merit(one: Piece, other: Piece, typical: float) -> float:
    """How well two neighbours make one seed; 0 if they do not."""
    area = one.area + other.area
    hull = hull_pixels(cv2.convexHull(np.concatenate([one.hull, other.hull])))
    small, large = sorted((one, other), key=lambda piece: piece.area)
    if _is_one_seed(area, area / hull, typical):
        return area / hull
    # A crumb belongs to the neighbour whose outline it completes.
    added = hull - large.area / large.solidity
    if small.area < 0.3 * min(typical, large.area) and added < 1.3 * small.area:
        return 0.5 * area / hull
    return 0


def _nearest_part(whole: Piece, parts: list[Piece]) -> NDArray[np.int32]:
    labels = np.zeros(whole.mask.shape, np.int32)
    for number, part in enumerate(parts, 1):
        window = labels[part.top - whole.top :, part.left - whole.left :][: part.mask.shape[0], : part.mask.shape[1]]
        window[part.mask > 0] = number
    unclaimed: Bytes = (labels == 0).view(np.uint8)
    _, nearest = cv2.distanceTransformWithLabels(unclaimed, cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL)
    return labels[labels > 0][nearest - 1] * whole.mask


def _contacts(labels: NDArray[np.int32]) -> list[tuple[int, int]]:
    pairs: set[tuple[int, int]] = set()
    for one, other in ((labels[1:], labels[:-1]), (labels[:, 1:], labels[:, :-1])):
        meet = (one != other) & (one > 0) & (other > 0)
        ends = one[meet], other[meet]
        pairs.update(zip(np.minimum(*ends).tolist(), np.maximum(*ends).tolist(), strict=True))
    return sorted(pairs)
