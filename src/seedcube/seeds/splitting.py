"""Part touching seeds: cut wherever a contact may be, then rejoin the parts that make one convex seed together."""

import heapq
from collections import defaultdict

import cv2
import numpy as np

from seedcube.seeds.contacts import follow_edges
from seedcube.seeds.foreground import Foreground
from seedcube.seeds.halves import join_halves
from seedcube.seeds.notches import facing_cuts, find_notches, lone_cut
from seedcube.seeds.repair import by_count, by_discs, by_ellipses, by_valleys, misshape, repair
from seedcube.seeds.shape import CONVEX, SPECK, Piece, find_pieces, hull_pixels, neighbours, typical_area, united

WORKING_RADIUS = 9  # pixels; smaller seeds are enlarged to show their notches


def split_clumps(objects: list[Piece], foreground: Foreground) -> list[Piece]:
    """The seeds that make up these objects. Shape alone gives a first answer, and the sizes in that a second."""
    lines = {whole: None for whole in objects if _is_line(whole, foreground.radius)}
    objects = [whole for whole in objects if whole not in lines]
    groups = [[whole] if whole.solidity > CONVEX else _rejoin(_first_cuts(whole, foreground)) for whole in objects]
    everything = [part for group in groups for part in group]
    typical = typical_area(everything)
    # A few parts do not tell a seed's size: they may be the halves of the only seed.
    known = sum(0.5 < part.area / typical < 2 for part in everything) > 2
    clear = [part for part in everything if part.area > typical / 2 and not foreground.is_faint(part)]
    usual = float(np.median([misshape(part) for part in clear] or [0]))

    def by_size(parts: list[Piece]) -> list[Piece]:
        return _rejoin([piece for part in parts for piece in _further_cuts(part, foreground, typical)], typical)

    methods = [
        lambda pool, group: _rejoin(by_ellipses(pool, group), typical),
        lambda pool, _: _rejoin(by_ellipses(pool, by_discs(pool)), typical),
        lambda pool, _: by_size([pool]),
        lambda pool, _: by_size(_share(pool, by_valleys(pool, foreground.level, foreground.radius), foreground.radius)),
        lambda pool, _: _rejoin(by_ellipses(pool, by_count(pool, typical)), typical),
    ]
    seeds = []
    for whole, group in zip(objects, groups, strict=True):
        if _is_one_seed(whole.area, whole.solidity, typical if known else whole.area / 1.3):
            seeds.append(whole)
        else:
            parts = by_size(group)
            flaw = np.average([misshape(part) for part in parts], weights=[part.area for part in parts])
            if flaw > usual + 0.08 and whole.area > 3 * typical and foreground.is_faint(whole):
                parts = [whole]  # a patch of ground in another light
            elif known:
                parts = repair(parts, methods, typical, usual)
            seeds += follow_edges(whole, parts, foreground.level) if len(parts) > 1 else parts
    return [*join_halves(seeds), *lines]


def _is_line(piece: Piece, radius: float) -> bool:
    """A ring, a hair or a tray's partitions: any cut would make seeds of it, but it is nowhere thick."""
    if piece.solidity > 0.75:
        return False
    depth = cv2.distanceTransform(np.pad(piece.mask, 1), cv2.DIST_L2, cv2.DIST_MASK_5).max()
    return bool(depth < max(2.5, 0.5 * piece.radius, 0.35 * radius))


def _is_one_seed(area: float, solidity: float, typical: float | None) -> bool:
    """The larger an object is beside the others, the more convex it must be to pass for one seed."""
    if typical is None:
        return solidity > CONVEX
    return solidity > 0.91 + 0.075 * min(max((area / typical - 1.15) / 0.65, 0), 1)


def _first_cuts(whole: Piece, foreground: Foreground) -> list[Piece]:
    if whole.area < 2 * SPECK:
        return [whole]
    mask = whole.mask & foreground.cores[whole.box]
    seams = cv2.connectedComponents(whole.mask - mask)[0]
    if seams > 8 * whole.area / (np.pi * foreground.radius**2) + 2:  # more than there are contacts: a mottled coat
        mask = whole.mask
    cores = find_pieces(mask, whole.top, whole.left, 4)
    parts = [part for core in cores for part in ([core] if core.solidity > CONVEX else _cut(core, foreground, 0.55))]
    return _share(whole, parts, foreground.radius)


def _further_cuts(piece: Piece, foreground: Foreground, typical: float, rounds: int = 5) -> list[Piece]:
    """Cut what is still a clump, on weaker evidence."""
    if not rounds or piece.area < 2 * SPECK or _is_one_seed(piece.area, piece.solidity, typical):
        return [piece]
    # A small seed against a large one is no larger than usual. A ring or a hair is far less solid than either.
    doubtful = piece.area > 1.35 * typical or (piece.area > typical and 0.75 < piece.solidity < 0.86)
    for least_facing in (0.55, 0.1, None) if doubtful else (0.55,):
        if len(parts := _share(piece, _cut(piece, foreground, least_facing), foreground.radius)) > 1:
            return [seed for part in parts for seed in _further_cuts(part, foreground, typical, rounds - 1)]
    return [piece]


def _cut(piece: Piece, foreground: Foreground, least_facing: float | None) -> list[Piece]:
    """What is left of a piece when it is cut between facing notches or, without `least_facing`, from a lone one."""
    radius = min(max(piece.radius, foreground.radius / 2), 1.5 * foreground.radius)
    zoom = 3 if radius < WORKING_RADIUS * 0.7 else 1
    mask, level = piece.mask.copy(), foreground.level[piece.box]
    if zoom > 1:
        mask, level = (cv2.resize(picture, None, fx=zoom, fy=zoom) for picture in (255 * mask, level))
        mask = (mask > 140).view(np.uint8)
    notches = find_notches(mask, zoom * radius)
    if least_facing is None:
        cuts = lone_cut(notches, mask)
    else:
        cuts = facing_cuts(notches, mask, level, zoom * radius, least_facing) if len(notches.points) > 1 else []
    if not cuts:
        return [piece]
    mask = piece.mask.copy()
    for start, end in (np.array(cuts) // zoom).tolist():
        cv2.line(mask, start, end, 0, 1, cv2.LINE_4)
        for point in (start, end):  # a notch's tip may meet the ground only at a corner
            cv2.circle(mask, point, 1, 0, cv2.FILLED)
    return find_pieces(mask, piece.top, piece.left, 4)


def _share(whole: Piece, parts: list[Piece], radius: float) -> list[Piece]:
    """Give each pixel of the whole to the nearest part."""
    if len(parts) < 2:
        return [whole]
    inner = [Piece(part.top - whole.top, part.left - whole.left, part.mask, part.outline) for part in parts]
    labels = np.zeros(whole.mask.shape, np.int32)
    for number, part in enumerate(inner, 1):
        np.copyto(labels[part.box], number, where=part.mask.view(bool))
    unclaimed = labels == 0
    _, nearest = cv2.distanceTransformWithLabels(
        unclaimed.view(np.uint8), cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL
    )
    spare = unclaimed & whole.mask.view(bool)
    labels[spare] = labels[~unclaimed][nearest[spare] - 1]
    pieces = []
    for number, part in enumerate(inner, 1):
        lines, samples = part.around(3 + round(radius / 2))
        mask = (labels[lines, samples] == number).view(np.uint8)
        pieces.append(
            max(find_pieces(mask, whole.top + lines.start, whole.left + samples.start), key=lambda piece: piece.area)
        )
    return pieces


def _rejoin(parts: list[Piece], typical: float | None = None) -> list[Piece]:
    """Merge neighbours that make one seed, the most convex union first."""
    if len(parts) < 2:
        return parts
    pieces = dict(enumerate(parts))
    beside: dict[int, set[int]] = defaultdict(set)
    queue: list[tuple[float, int, int]] = []

    def offer(one: int, other: int) -> None:
        beside[one].add(other)
        beside[other].add(one)
        if (merit := _merit(pieces[one], pieces[other], typical)) > 0:
            heapq.heappush(queue, (-merit, one, other))

    for one, other in neighbours(parts):
        offer(one, other)
    number = len(parts)
    while queue:
        _, one, other = heapq.heappop(queue)
        if one in pieces and other in pieces and (union := united([pieces[one], pieces[other]])):
            number += 1
            pieces[number] = union
            del pieces[one], pieces[other]
            for neighbour in sorted((beside[one] | beside[other]) & pieces.keys()):
                offer(number, neighbour)
    return list(pieces.values())


def _merit(one: Piece, other: Piece, typical: float | None) -> float:
    """How well two neighbours make one seed; 0 if they do not."""
    area = one.area + other.area
    small, large = (one, other) if one.area < other.area else (other, one)
    crumb = typical is not None and small.area < 0.3 * min(typical, large.area)
    outline = cv2.convexHull(np.concatenate([one.hull, other.hull]))
    if not crumb and not _is_one_seed(area, area / (cv2.contourArea(outline) + 1), typical):
        return 0
    hull = hull_pixels(outline)
    if _is_one_seed(area, area / hull, typical):
        return area / hull
    # A crumb belongs to the neighbour whose outline it completes.
    return 0.5 * area / hull if crumb and hull - large.area / large.solidity < 1.3 * small.area else 0
