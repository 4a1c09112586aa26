"""What the bare tray looks like, and how far each pixel stands out from it."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

Image = NDArray[np.float32]  # (lines, samples, channels)
Bytes = NDArray[np.uint8]  # (lines, samples)

PROBES = 56  # pixels sampled along each side to model the ground
SIGNIFICANT = 4.5  # standard deviations of the ground
BLOCK_PIXELS = 40_000  # worked on at a time, so that the intermediates stay in the cache
# Exponents of y and x in the surface that follows the light, simplest first.
TERMS = np.array([(degree - x, x) for degree in range(5) for x in range(degree + 1)])


@dataclass(frozen=True)
class Contrast:
    """Distance from the ground. It is stored as a square root, so that one byte spans faint and bright seeds."""

    level: Bytes
    floor: float  # the level that the ground's own texture does not reach
    shade: Bytes  # 255 where a pixel could be the ground in shadow


@dataclass(frozen=True)
class Ground:
    """The ground at a grid of probes, and the whitening that makes its variation alike in all directions."""

    surface: NDArray[np.float32]  # (probe lines, probe samples, channels)
    whitening: NDArray[np.float32]  # (channels, channels)
    residuals: NDArray[np.float32]  # (probes, channels), whitened


def measure_contrast(image: Image, within: Bytes | None = None) -> Contrast:
    """Model the ground that lines the picture's border, or the rim of the region `within`, and compare all to it."""
    ground = _fit_ground(image, within)
    typical = _typical_distance(ground.residuals)
    if typical < 3 * SIGNIFICANT and min(image.shape[:2]) > 16:
        image = _smooth(image, 1.0 if typical > 1.5 * SIGNIFICANT else 1.5)
        ground = _fit_ground(image, within)
    return _compare(image, ground)


def _smooth(image: Image, sigma: float) -> Image:
    planes = [cv2.GaussianBlur(_mended(plane.copy()), (0, 0), sigma) for plane in np.moveaxis(image, 2, 0)]
    return np.moveaxis(np.array(planes), 0, 2)


def _mended(plane: NDArray[np.float32]) -> NDArray[np.float32]:
    """Fill dead pixels from their neighbours, in place: a dead column would otherwise cut seeds in two."""
    for reach in (3, 7, 31):
        dead = ~np.isfinite(plane)
        if not dead.any():
            return plane
        plane[dead] = 0
        live = cv2.blur((~dead).astype(np.float32), (reach, reach))[dead]
        plane[dead] = cv2.blur(plane, (reach, reach))[dead] / np.where(live > 1e-4, live, np.nan)
    return np.nan_to_num(plane, copy=False)


def _fit_ground(image: Image, within: Bytes | None) -> Ground:
    at = np.ix_(*(np.linspace(0, size - 1, min(size, PROBES)).round().astype(int) for size in image.shape[:2]))
    probes = image[at]
    shape, values = probes.shape[:2], probes.reshape(-1, image.shape[2])
    region = np.isfinite(values).all(1)
    if not region.all():
        values = np.stack([_mended(plane.copy()).ravel() for plane in np.moveaxis(probes, 2, 0)], axis=1)
    if within is not None:
        region &= within[at].ravel() > 0
    if not region.any():
        region[:] = True
    bare, colour = _rim_colour(values, region, shape)

    y, x = (np.vander(np.linspace(-1, 1, size, dtype=np.float32), 5, True) for size in shape)
    terms = (y[:, None, TERMS[:, 0]] * x[None, :, TERMS[:, 1]]).reshape(len(values), -1)
    least = 0.002 + 0.008 * float(np.abs(colour).mean())
    bare = _spread(bare, values, region, shape, least)
    # Where little ground shows, as around one tightly cut seed, a flexible surface would climb onto the seed.
    for count in (6, 15, 15) if bare.sum() > 0.25 * region.sum() else (1, 1, 1):
        surface = _fit_surface(terms[:, :count], values, bare)
        if count > 6:
            surface += _local_mean(values - surface, bare, shape)
        distance = _norms(values - surface)
        near = region & (distance < 3 * max(_quantile(distance[bare], 0.5), least))
        # Next to a seed the ground holds its glow or its shadow, which would draw the surface up the seed's flank.
        clear = _eroded(near | ~region, shape, cv2.BORDER_REPLICATE) & region
        bare = clear if clear.sum() > 0.15 * near.sum() else near

    residuals = values - surface
    variances, axes = np.linalg.eigh(residuals[bare].T @ residuals[bare] / bare.sum())
    # Texture is mostly in brightness, so colour counts for more; but only so much, or a pale germ would vanish.
    whitening = (axes / np.sqrt(np.maximum(variances, max(variances[-1] / 9, least**2)))).astype(np.float32)
    return Ground(surface.reshape(probes.shape), whitening, residuals[region] @ whitening)


def _rim_colour(values: NDArray, region: NDArray[np.bool_], shape: tuple[int, ...]) -> tuple[NDArray, NDArray]:
    """The commonest colour along the region's rim, and the probes that have it."""
    rim = np.flatnonzero(region & ~_eroded(region, shape, cv2.BORDER_CONSTANT))
    # A tightly cut seed can take most of the border, but it leaves the corners.
    outward = np.hypot(*(np.array(np.unravel_index(rim, shape)).T / shape - 0.5).T)
    corners = rim[outward >= _quantile(outward, 0.75)]
    voters = values[np.concatenate([rim[:: 1 + len(rim) // 60], corners[:: 1 + len(corners) // 30]])]
    reach = np.sort(_norms(voters[:, None] - voters), axis=1)[:, int(0.45 * len(voters))]
    colour = voters[reach.argmin()]
    return region & (_norms(values - colour) <= 1.2 * reach.min() + 1e-6), colour


def _spread(start: NDArray, values: NDArray, region: NDArray, shape: tuple[int, ...], least: float) -> NDArray:
    """Follow the ground from where it is known through any slow change of light, but over no edge."""
    probes, steps = values.reshape(*shape, -1), np.zeros(shape, np.float32)
    steps[1:] = _norms(probes[1:] - probes[:-1])
    steps[:, 1:] = np.maximum(steps[:, 1:], _norms(probes[:, 1:] - probes[:, :-1]))
    usual = max(_quantile(steps.ravel()[start], 0.25), least)
    colour = values[start].mean(0)
    # Texture grows with the light on it.
    light = (cv2.erode(_norms(probes), None).ravel() / (_norms(colour) + least)).clip(1, 3)
    smooth = region & (cv2.blur(steps, (3, 3)).ravel() < 2.4 * usual * light)
    count, patches = cv2.connectedComponents(smooth.view(np.uint8).reshape(shape), connectivity=4)
    patches, distance = patches.ravel(), _norms(values - colour)
    sizes = np.bincount(patches, minlength=count)
    known = np.bincount(patches[start], minlength=count) > 0.05 * sizes
    # A strip across the picture hides the way to the ground beyond it.
    outer = np.bincount(patches[~_eroded(region, shape, cv2.BORDER_CONSTANT)], minlength=count) > 0.7 * min(shape)
    known |= outer & (np.bincount(patches, distance, count) < 0.35 * _quantile(distance, 0.98) * sizes)
    return start | (smooth & known[patches])


def _fit_surface(terms: NDArray, values: NDArray, bare: NDArray[np.bool_]) -> NDArray[np.float32]:
    known, seen = terms[bare], values[bare]
    mean = seen.mean(0)
    # The ridge keeps the surface level where no ground shows.
    ridge = 0.02 * np.eye(terms.shape[1], dtype=np.float32)
    return terms @ np.linalg.solve(known.T @ known + ridge, known.T @ (seen - mean)) + mean


def _local_mean(residuals: NDArray, bare: NDArray[np.bool_], shape: tuple[int, ...]) -> NDArray[np.float32]:
    """What the polynomial missed, such as a soft shadow; it fades to nothing away from bare ground."""
    weights = bare.astype(np.float32)[:, None]
    total, share = (
        cv2.GaussianBlur(part.reshape(*shape, -1), (13, 13), 2.5) for part in (residuals * weights, weights)
    )
    return total.reshape(residuals.shape) / (share.reshape(-1, 1) + 0.05)


def _compare(image: Image, ground: Ground) -> Contrast:
    lines, samples, channels = image.shape
    axes = _axes(ground)
    features = ground.residuals @ axes
    distance = _norms(features)
    scale = 255 / np.sqrt(max(float(distance.max()), 8 * SIGNIFICANT))
    projection = np.ascontiguousarray((ground.whitening @ axes).T)
    surface = np.moveaxis(ground.surface @ projection.T, 2, 0)
    across = _interpolation(samples, surface.shape[2]).T
    surface, down = surface @ across, _interpolation(lines, surface.shape[1])
    tint, deepest = _shadow_limits(features, float(np.median(surface[0, :, ::8])))

    level, shade = np.empty((lines, samples), np.uint8), np.zeros((lines, samples), np.uint8)
    step = max(8, BLOCK_PIXELS // samples)
    for top in range(0, lines, step):
        block = slice(top, top + step)
        planes = np.moveaxis(image[block], 2, 0)
        with np.errstate(invalid="ignore"):
            found = (projection @ planes.reshape(channels, -1)).reshape(3, -1, samples)
        used = np.flatnonzero(down[block].any(0))
        found -= down[block, used] @ surface[:, used]
        if not np.isfinite(cv2.sumElems(found[0])[0]):
            found = np.array([_mended(plane) for plane in found])
        brightness, colour = found[0], cv2.magnitude(found[1], found[2])
        level[block] = cv2.convertScaleAbs(cv2.sqrt(cv2.magnitude(brightness, colour)), alpha=scale)
        if tint:
            shade[block] = 255 * (
                (colour < SIGNIFICANT / 2 - tint * brightness) & (brightness < 0) & (brightness > deepest)
            ).view(np.uint8)
    return Contrast(level, scale * np.sqrt(SIGNIFICANT), shade)


def _axes(ground: Ground) -> NDArray[np.float32]:
    """(channels, 3) in whitened space: the ground's brightness, and the two strongest colours beside it."""
    brightness = (ground.surface.mean((0, 1)) + 1e-4) @ ground.whitening
    brightness /= np.linalg.norm(brightness) + 1e-12
    colours = ground.residuals - np.outer(ground.residuals @ brightness, brightness)
    strongest = np.linalg.eigh(colours.T @ colours)[1][:, :0:-1][:, :2]
    strongest = strongest - np.outer(brightness, brightness @ strongest)
    axes = np.zeros((len(brightness), 3), np.float32)
    axes[:, 0], axes[:, 1 : 1 + strongest.shape[1]] = brightness, strongest
    return axes


def _shadow_limits(features: NDArray, brightness: float) -> tuple[float, float]:
    """The most colour per unit of darkening, and the most darkening, that pass for shadow; 0 if seeds would too."""
    objects = features[_norms(features) > max(SIGNIFICANT, 0.5 * _typical_distance(features))]
    if not len(objects):
        return 0, 0
    if np.mean(objects[:, 0] > 0) > 0.6:
        return 0.25, -np.inf
    deepest = -0.65 * brightness
    dimmed = objects[objects[:, 0] < 0]
    tints = (_norms(dimmed[:, 1:]) - SIGNIFICANT / 2) / -dimmed[:, 0]
    tint = 0.4 * _quantile(np.where(dimmed[:, 0] < deepest, np.inf, tints), 0.6) if len(dimmed) else 0
    return (min(tint, 0.15), deepest) if tint > 0.02 else (0, 0)


def _typical_distance(residuals: NDArray) -> float:
    """How far objects usually stand out; 0 if none was probed."""
    distance = _norms(residuals)
    distance = distance[distance > SIGNIFICANT]
    return _quantile(distance, 0.7) if len(distance) else 0


def _interpolation(size: int, probes: int) -> NDArray[np.float32]:
    """(size, probes) weights of linear interpolation."""
    position = np.linspace(0, probes - 1, size, dtype=np.float32)[:, None]
    return np.maximum(0, 1 - np.abs(position - np.arange(probes, dtype=np.float32)))


def _eroded(flags: NDArray[np.bool_], shape: tuple[int, ...], border: int) -> NDArray[np.bool_]:
    return cv2.erode(flags.view(np.uint8).reshape(shape), None, borderType=border, borderValue=0).ravel() > 0


def _norms(vectors: NDArray) -> NDArray:
    return np.sqrt(np.square(vectors) @ np.ones(vectors.shape[-1], np.float32))


def _quantile(values: NDArray, share: float) -> float:
    """Several times quicker than np.quantile on a few thousand values."""
    rank = int(share * (len(values) - 1))
    return float(np.partition(values, rank)[rank])
