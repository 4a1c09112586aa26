"""Seeds' outlines, and where they lie on a tray."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from seedcube.errors import SeedcubeError

MARGIN = 3  # pixels kept clear along the tray's edge
Corner = tuple[int, int]


@dataclass(frozen=True)
class Outline:
    """A seed in its bounding box. The other arrays have a value for each pixel of the mask."""

    mask: NDArray[np.bool_]
    along: NDArray[np.float64]  # -1 at the narrow tip to 1 at the broad base
    across: NDArray[np.float64]  # about -1 to 1
    radius: NDArray[np.float64]  # 0 at the centre to 1 on the rim


def draw_outline(length: float, aspect: float, roughness: float, rng: np.random.Generator) -> Outline:
    """A slightly uneven egg at a random angle."""
    reach = int(length * 0.7) + 2
    y, x = np.mgrid[-reach : reach + 1, -reach : reach + 1] + rng.uniform(-0.5, 0.5, (2, 1, 1))
    angle = rng.uniform(0, 2 * np.pi)
    along = (x * np.cos(angle) + y * np.sin(angle)) / (length / 2)
    across = (y * np.cos(angle) - x * np.sin(angle)) / (length / 2 / aspect) / (1 + 0.12 * along.clip(-1, 1))
    bearing = np.arctan2(across, along)
    waves = sum(rng.normal(0, roughness) * np.cos(turns * bearing + rng.uniform(0, 7)) for turns in (3, 4, 5))
    radius = np.hypot(along, across) / (1 + waves)
    mask = radius < 1
    return Outline(mask[mask.any(1)][:, mask.any(0)], along[mask], across[mask], radius[mask])


def grid_shape(count: int, lines: int, samples: int) -> tuple[int, int]:
    """The rows and columns whose cells are nearest to square."""
    columns = max(1, round(np.sqrt(count * samples / lines)))
    return max(1, -(-count // columns)), columns


def on_grid(outlines: Sequence[Outline], lines: int, samples: int, rng: np.random.Generator) -> list[Corner]:
    """Row by row, each seed a little off its cell's centre and touching no other."""
    shape = grid_shape(len(outlines), lines, samples)
    cell = (np.array([lines, samples]) - 2 * MARGIN) / shape
    corners = []
    for number, outline in enumerate(outlines):
        slack = (cell - outline.mask.shape) / 2
        if slack.min() < 1:
            raise _crowded(len(outlines), lines, samples)
        jitter = rng.uniform(-1, 1, 2) * np.minimum(slack - 1, 0.08 * cell)
        top, left = np.rint(MARGIN + cell * divmod(number, shape[1]) + slack + jitter)
        corners.append((int(top), int(left)))
    return corners


def poured(outlines: Sequence[Outline], lines: int, samples: int, rng: np.random.Generator) -> list[Corner]:
    """Each seed falls near the middle and slides to the nearest free place, so most lie in chains and clumps."""
    taken = np.ones((lines, samples), np.float32)
    taken[MARGIN:-MARGIN, MARGIN:-MARGIN] = 0
    scatter = 0.36 * np.sqrt(sum(outline.radius.size for outline in outlines))
    corners = []
    for outline in outlines:
        height, width = outline.mask.shape
        if height > lines or width > samples:
            raise _crowded(len(outlines), lines, samples)
        free = np.argwhere(cv2.matchTemplate(taken, outline.mask.astype(np.float32), cv2.TM_CCORR) < 0.5)
        if not len(free):
            raise _crowded(len(outlines), lines, samples)
        fall = rng.normal([(lines - height) / 2, (samples - width) / 2], scatter)
        top, left = free[((free - fall) ** 2).sum(1).argmin()]
        taken[top : top + height, left : left + width] += outline.mask
        corners.append((int(top), int(left)))
    return corners


def _crowded(count: int, lines: int, samples: int) -> SeedcubeError:
    return SeedcubeError(f"{count} seeds do not fit in {lines} x {samples} pixels. Ask for fewer or a shorter length.")
