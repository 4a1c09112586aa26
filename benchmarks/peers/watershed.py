"""The usual way to part seeds: Otsu's threshold, then a watershed on the distance to the ground."""

import numpy as np
from scipy import ndimage
from skimage.feature import peak_local_max
from skimage.filters import threshold_otsu
from skimage.segmentation import watershed


def segment(grey: np.ndarray, blur: float, spacing: int) -> np.ndarray:
    """Labels of light seeds on a dark ground. `blur` and `spacing`, in pixels, are what a user tunes."""
    mask = ndimage.binary_opening(grey > threshold_otsu(grey))
    depth = ndimage.distance_transform_edt(mask)
    peaks = peak_local_max(ndimage.gaussian_filter(depth, blur), spacing, labels=mask, exclude_border=False)
    markers = np.zeros(grey.shape, np.int32)
    markers[tuple(peaks.T)] = np.arange(1, len(peaks) + 1)
    return watershed(-depth, markers, mask=mask)
