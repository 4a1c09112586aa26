"""A cut is straight and a contact is not: move each cut onto the edge that shows beside it."""

import cv2
import numpy as np

from seedcube.seeds.shape import Bytes, Piece, find_pieces, square

SLACK = 0.3  # of a seed's radius: how far a cut may move
FAINTEST_EDGE = 4  # levels
SPOILT = 0.015  # of ovalness


def follow_edges(whole: Piece, parts: list[Piece], level: Bytes) -> list[Piece]:
    """The parts of a clump, regrown from their middles until they meet at the sharpest step in contrast."""
    reach = max(2, round(SLACK * float(np.median([part.radius for part in parts]))))
    top, left = whole.top - reach, whole.left - reach
    labels = np.zeros(np.add(whole.mask.shape, 2 * reach), np.float32)
    boxes = [Piece(part.top - top, part.left - left, part.mask, part.outline) for part in parts]
    for number, part in enumerate(boxes, 1):
        np.copyto(labels[part.box], number, where=part.mask.view(bool))
    ground = len(parts) + 1
    markers = np.where(labels > 0, labels, np.float32(ground))
    contested = (cv2.dilate(labels, square(reach)) != cv2.erode(markers, square(reach))) & (labels > 0)
    markers = np.where(contested, 0, markers).astype(np.int32)
    picture = np.pad(cv2.convertScaleAbs(level[whole.box], alpha=1 / FAINTEST_EDGE) * whole.mask, reach)
    grown = cv2.watershed(cv2.cvtColor(picture, cv2.COLOR_GRAY2BGR), markers)

    # OpenCV leaves the pixels where two regions meet to neither; each goes with the neighbour most like it.
    y, x = np.nonzero(contested & ((grown < 0) | (grown == ground)))
    ys, xs = y + np.array([[-1], [1], [0], [0]]), x + np.array([[0], [0], [-1], [1]])
    beside, values = grown[ys, xs], picture.astype(np.int16)
    unlike = np.where((beside > 0) & (beside < ground), 2 * abs(values[ys, xs] - values[y, x]), 999)
    unlike += beside != labels[y, x]
    grown[y, x] = np.where(unlike.min(0) < 999, beside[unlike.argmin(0), np.arange(len(y))], labels[y, x])
    grown[~contested] = labels[~contested]

    def regrown(index: int) -> Piece:
        lines, samples = boxes[index].around(reach)
        mask = (grown[lines, samples] == index + 1).view(np.uint8)
        found = find_pieces(mask, top + lines.start, left + samples.start)
        return max(found, key=lambda piece: piece.area, default=parts[index])

    moved = [regrown(index) for index in range(len(parts))]
    # An edge that spoils a seed's shape was a marking on its coat.
    spoilt = [False, *(new.ovalness < old.ovalness - SPOILT for old, new in zip(parts, moved, strict=True))]
    if not any(spoilt):
        return moved
    first = labels.astype(np.int32)
    undone = (grown != first) & (np.take(spoilt, first) | np.take(spoilt, grown))
    touched = {*grown[undone].tolist(), *first[undone].tolist()}
    grown[undone] = first[undone]
    return [regrown(index) if index + 1 in touched else piece for index, piece in enumerate(moved)]
