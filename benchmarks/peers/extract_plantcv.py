"""One scan's mean spectra with PlantCV, which needs an environment of its own. Usage: extract_plantcv.py NAME.raw"""

import sys
from pathlib import Path

from plantcv import plantcv as pcv

path = Path(sys.argv[1])
raw, white, dark = (
    pcv.readimage(str(path.with_name(prefix + path.name)), mode="envi") for prefix in ("", "WHITEREF_", "DARKREF_")
)
cube = pcv.hyperspectral.calibrate(raw, white, dark).array_data
grey = (255 * cube[..., cube.shape[2] // 2]).astype("uint8")
labels, count = pcv.create_labels(pcv.fill(pcv.threshold.otsu(grey), 50))
# Quicker than pcv.analyze.spectral_reflectance, which copies the cube for each seed.
print(len([cube[labels == number].mean(0) for number in range(1, count + 1)]), "seeds")
