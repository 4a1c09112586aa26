"""False-colour crops for Lightning: made once, and kept in memory, on the card or on disk."""

import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from seedcube.datamodules.arrays import ArrayDataModule, Examples
from seedcube.datamodules.augmentation import ImageAugmentation
from seedcube.errors import SeedcubeError
from seedcube.progress import track
from seedcube.seeds.crops import place
from seedcube.seeds.seedset import SeedSet

MEMORY_BYTES = 2**31


class CropDataModule(ArrayDataModule):
    """Batches of `image`, as measured. More than MEMORY_BYTES of crops stream from a scratch file in `folder`."""

    def __init__(
        self,
        seeds: SeedSet,
        targets: NDArray[np.intp],
        recipe: Mapping[str, Any],
        augmentation: ImageAugmentation,
        *,
        batch_size: int = 32,
        seed: int = 0,
        folder: Path | None = None,
    ) -> None:
        crops = _room((len(seeds), len(recipe["bands"]), recipe["size"], recipe["size"]), folder)
        for row, patch in enumerate(track(seeds.patches(recipe["bands"]), "Cropping", len(seeds))):
            crops[row] = place(patch, recipe)
        examples = Examples({"image": crops}, targets)
        super().__init__(examples, batch_size=batch_size, seed=seed, augment={"image": augmentation})


def _room(shape: tuple[int, ...], folder: Path | None) -> NDArray[np.float32]:
    size = 4 * int(np.prod(shape))
    if size <= MEMORY_BYTES:
        return np.empty(shape, np.float32)
    folder = folder or Path(tempfile.gettempdir())
    folder.mkdir(parents=True, exist_ok=True)
    # Writing to a mapped file on a full disk kills the process without a word.
    if size > 0.9 * shutil.disk_usage(folder).free:
        raise SeedcubeError(
            f"The crops need {size / 1e9:.1f} GB in {folder}, which has less free. "
            "Choose an out= on another disk, fewer model.bands or a smaller model.size."
        )
    with tempfile.TemporaryFile(dir=folder) as scratch:  # lives on, nameless, for as long as it is mapped
        return np.memmap(scratch, np.float32, "w+", shape=shape)
