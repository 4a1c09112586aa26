"""Where to cut a clump. Two seeds that touch leave a notch on each side of the contact, and the two face each other."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from seedcube.seeds.shape import Bytes, near_pairs

LEAST_TURN = np.radians(30)
PINHOLE = 2.7  # the outline, in arms, below which a hole has no corners to speak of
LONGEST_CUT = 5.0  # radii
STEPS = np.linspace(0.1, 0.9, 11)[:, None, None]
Cut = tuple[list[int], list[int]]  # two points, as x, y


class Notches(NamedTuple):
    points: NDArray[np.int32]  # (notches, 2): x, y
    directions: NDArray[np.float64]  # unit vectors into the clump; zero for a pinhole, which may face any way
    turns: NDArray[np.float64]  # radians


def find_notches(mask: Bytes, radius: float) -> Notches:
    """The sharpest points of the concave stretches of a mask's outline and of its holes."""
    contours = cv2.findContours(mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0]
    arm = max(3, round(0.45 * radius))
    pinholes = [contour for contour in contours if len(contour) < PINHOLE * arm and cv2.contourArea(contour, True) > 0]
    rings = [contour[:, 0] for contour in contours if len(contour) >= PINHOLE * arm]
    found = Notches(np.zeros((0, 2), np.int32), np.zeros((0, 2)), np.zeros(0))
    if rings:
        found = _corners(rings, arm)
    centres = np.array([contour[:, 0].mean(0).round() for contour in pinholes], np.int32).reshape(-1, 2)
    holes = (centres, np.zeros(centres.shape), np.full(len(centres), 2.0))
    return Notches(*(np.r_[corners, more] for corners, more in zip(found, holes, strict=True)))


def _corners(rings: list[NDArray[np.int32]], arm: int) -> Notches:
    points = np.concatenate(rings)
    lengths = np.array([len(ring) for ring in rings])
    size, start = np.repeat(lengths, lengths), np.repeat(np.cumsum(lengths) - lengths, lengths)
    place, arms = np.arange(len(points)) - start, np.clip(size // 7, 2, arm)
    z = points[:, 0] + 1j * points[:, 1]
    before, after = z - z[start + (place - arms) % size], z[start + (place + arms) % size] - z
    turns = np.angle(after * before.conj())
    at = np.flatnonzero((turns > LEAST_TURN) & (turns < 3.1))
    offsets = np.clip(np.arange(-arm, arm + 1)[:, None], -arms[at], arms[at])
    sharpness = turns + 1e-9 * place  # breaks ties
    at = at[sharpness[at] >= sharpness[start[at] + (place[at] + offsets) % size[at]].max(0, initial=0)]
    inward = before[at] / np.abs(before[at]) - after[at] / np.abs(after[at])
    inward /= np.abs(inward)
    return Notches(points[at], np.column_stack([inward.real, inward.imag]), turns[at])


def facing_cuts(notches: Notches, mask: Bytes, level: Bytes, radius: float, least_facing: float) -> list[Cut]:
    """Pair notches off, the shortest, straightest and darkest cuts first; `least_facing` is a cosine."""
    first, second = near_pairs(notches.points, LONGEST_CUT * radius)
    chords = notches.points[second] - notches.points[first]
    lengths = np.hypot(*chords.T) + 1e-9
    pinhole = np.logical_not(notches.directions.any(1))
    facing = np.array([(notches.directions[end] * chords).sum(1) * sign for end, sign in ((first, 1), (second, -1))])
    # A pixel's error in either end swings a short chord a long way.
    facing = np.where(pinhole[[first, second]], 0.85, np.minimum((facing + 1) / lengths, 1))
    keep = (facing.min(0) > least_facing) & (facing.mean(0) > least_facing + 0.15)
    first, second, chords, lengths, facing = first[keep], second[keep], chords[keep], lengths[keep], facing[:, keep]

    x, y = np.moveaxis(np.rint(notches.points[first] + STEPS * chords).astype(int), 2, 0)
    inside = (mask[y, x] == 0).sum(0) <= np.where(lengths < radius, 5, 2)
    aside = np.rint(0.3 * radius * chords[:, ::-1] * (1, -1) / lengths[:, None]).astype(int).T[:, None]
    on, left, right = (
        np.square(
            level[(y + side * aside[1]).clip(0, len(mask) - 1), (x + side * aside[0]).clip(0, mask.shape[1] - 1)],
            dtype=float,
        )[2:-2].mean(0)
        for side in (0, 1, -1)
    )
    # A contact shows as a valley, or as a step from one seed's brightness to the other's.
    plainness = (np.minimum(on, (left + right) / 2) / (np.maximum(left, right) + 1)).clip(0.4, 1) ** 2
    bluntness = 2 * np.pi - notches.turns[first] - notches.turns[second]
    costs = (lengths + radius) * (1 + 2 * (2 - facing.sum(0))) * (2 + bluntness) * plainness

    uses = np.where(pinhole, 3, 1).tolist()
    drawn, cuts = np.zeros_like(mask), []
    for pair in np.flatnonzero(inside)[np.argsort(costs[inside])].tolist():
        one, other = first[pair], second[pair]
        if uses[one] and uses[other] and not (lengths[pair] > 6 and drawn[y[2:-2, pair], x[2:-2, pair]].any()):
            uses[one] -= 1
            uses[other] -= 1
            cuts.append((notches.points[one].tolist(), notches.points[other].tolist()))
            cv2.line(drawn, *cuts[-1], 1, max(2, round(radius / 5)))
    return cuts


def lone_cut(notches: Notches, mask: Bytes) -> list[Cut]:
    """From the sharpest notch straight through, for a contact whose other notch is hidden."""
    turns = notches.turns * notches.directions.any(1)
    if not len(turns) or turns.max() < 1.9 * LEAST_TURN:
        return []
    point, direction = notches.points[turns.argmax()], notches.directions[turns.argmax()]
    swings = np.linspace(-0.5, 0.5, 9)
    rays = complex(*direction) * np.exp(1j * swings) * np.arange(2, 2 + sum(mask.shape))[:, None] + complex(*point)
    x, y = np.rint(rays.real).astype(int), np.rint(rays.imag).astype(int)
    lengths = np.pad(mask, 1)[(y + 1).clip(0, mask.shape[0] + 1), (x + 1).clip(0, mask.shape[1] + 1)].argmin(0)
    best = ((lengths + 2) * (1 + swings**2)).argmin()
    return [(point.tolist(), [int(x[lengths[best], best]), int(y[lengths[best], best])])]
