"""A picture of a scan with its seeds outlined and numbered, and what was left out in red."""

import cv2
import numpy as np
from numpy.typing import NDArray

from seedcube.seeds.segmentation import Segmentation

SUFFIX = ".jpg"
LEGIBLE_SEED = 26  # pixels across that a seed needs to carry its number
MOST_PIXELS = 4_000_000  # to which a picture is enlarged
LONGEST_SIDE = 65_000  # JPEG's limit
GREEN, RED, WHITE, BLACK = (80, 255, 80), (60, 60, 255), (255, 255, 255), (0, 0, 0)
FONT = cv2.FONT_HERSHEY_SIMPLEX


def draw_overlay(image: NDArray[np.float32], segmentation: Segmentation) -> bytes:
    """A JPEG of the (lines, samples, channels) image that was segmented, its channels in ascending wavelength."""
    picture = _false_colour(np.atleast_3d(image))
    lines, samples = picture.shape[:2]
    seeds, rejected = segmentation.seeds, segmentation.rejected
    size = float(np.median(seeds["area"].to_numpy())) ** 0.5 if len(seeds) else LEGIBLE_SEED
    wanted = max(np.ceil(LEGIBLE_SEED / size), 240 // max(lines, samples))
    zoom = min(max(1, min(wanted, int((MOST_PIXELS / lines / samples) ** 0.5))), LONGEST_SIDE / max(lines, samples))
    outlines = segmentation.outlines
    if zoom != 1:
        picture = cv2.resize(picture, (max(1, round(samples * zoom)), max(1, round(lines * zoom))))
        outlines = [((outline + 0.5) * zoom).astype(np.int32) for outline in outlines]
    weight = max(1, round(size * zoom / 70))
    cv2.polylines(picture, outlines[len(seeds) :], True, RED, weight)
    cv2.polylines(picture, outlines[: len(seeds)], True, GREEN, weight)

    scale = min(max(0.36, size * zoom / 110), 0.6 * weight)
    for number, (y, x) in enumerate(zip(seeds["y"].tolist(), seeds["x"].tolist(), strict=True), 1):
        _write(picture, str(number), (y + 0.5) * zoom, (x + 0.5) * zoom, scale, WHITE)
    for y, x, area, reason in zip(*(rejected[name].tolist() for name in ("y", "x", "area", "reason")), strict=True):
        if area > size**2 / 4:
            _write(picture, reason, (y + 0.5) * zoom, (x + 0.5) * zoom, 0.8 * scale, RED)
    return cv2.imencode(SUFFIX, picture, [cv2.IMWRITE_JPEG_QUALITY, 88])[1].tobytes()


def _false_colour(image: NDArray[np.float32]) -> NDArray[np.uint8]:
    last = image.shape[2] - 1
    planes = [image[..., channel] for channel in (last // 4, last // 2, last - last // 4)]
    probes = np.array([plane[:: 1 + len(plane) // 64, :: 1 + plane.shape[1] // 64] for plane in planes]).ravel()
    brightest = np.quantile(np.nan_to_num(probes, posinf=0, neginf=0), 0.995)
    return cv2.merge([cv2.convertScaleAbs(plane, alpha=235 / max(float(brightest), 0.25)) for plane in planes])


def _write(picture: NDArray[np.uint8], text: str, y: float, x: float, scale: float, colour: tuple[int, ...]) -> None:
    """Write on a black plate, centred on a point but within the picture."""
    weight = max(1, round(1.5 * scale))
    (width, height), _ = cv2.getTextSize(text, FONT, scale, weight)
    left = max(0, min(round(x - width / 2), picture.shape[1] - width))
    base = max(height, min(round(y + height / 2), picture.shape[0] - 2))
    cv2.rectangle(picture, (left - 1, base - height), (left + width, base + 1), BLACK, cv2.FILLED)
    cv2.putText(picture, text, (left, base), FONT, scale, colour, weight, cv2.LINE_AA)
