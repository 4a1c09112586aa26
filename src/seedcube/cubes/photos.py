"""A photo as a scan of three bands: red, green and blue."""

import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from seedcube.cubes.cube import Cube, check_shape
from seedcube.errors import SeedcubeError


def open_photo(path: Path) -> Cube:
    """The photo as a viewer shows it: turned as its EXIF says, and with nothing showing through where it is clear."""
    opacity = _opacity(path)
    # OpenCV keeps 16 bits, which Pillow does not. It is given bytes, as it cannot open a Chinese path on Windows.
    picture = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH)
    if picture is None:
        raise SeedcubeError(f"{path} is damaged, truncated or not a picture. Copy or export it again.")
    scale = np.iinfo(picture.dtype).max if picture.dtype.kind == "u" else 1
    if opacity is not None and opacity.shape == picture.shape[:2] and 0 < (opaque := opacity > 127).mean() < 1:
        picture[~opaque] = scale if picture[opaque].mean() < 0.2 * scale else 0
    return Cube(path, np.moveaxis(picture, 2, 0)[::-1], photo=True, scale=scale)


def _opacity(path: Path) -> NDArray[Any] | None:
    """The alpha channel, if there is one. A picture past the limits is refused before it is unpacked."""
    from PIL import Image, ImageOps, UnidentifiedImageError

    warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)  # ours is the limit that counts
    try:
        with suppress(UnidentifiedImageError), Image.open(path) as image:
            check_shape(path, (3, image.height, image.width))
            if image.has_transparency_data:
                return np.asarray(ImageOps.exif_transpose(image).convert("RGBA").getchannel("A"))
    except Image.DecompressionBombError as error:
        raise SeedcubeError(f"{path} has too many pixels: {error} Scale it down.") from error
    return None
