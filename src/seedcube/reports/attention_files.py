"""Attention maps as files: pictures for a paper, and the numbers behind them."""

import re
from collections.abc import Mapping
from pathlib import Path

import cv2
import numpy as np

from seedcube.reports.attention import Attention

SIDE = 448  # pixels: 38 mm at 300 dpi


def write_maps(folder: Path, runs: Mapping[str, Attention]) -> None:
    """`maps.npz`, and for each class the mean and the report's examples; several runs get a folder each."""
    for number, (run, attention) in enumerate(runs.items(), 1):
        place = folder / _file_name(number, run) if len(runs) > 1 else folder
        place.mkdir(parents=True)
        ids = attention.table["seed_id"].to_numpy(dtype=str)
        np.savez_compressed(place / "maps.npz", seed_id=ids, maps=attention.maps, masks=attention.masks)
        for position, (label, rows) in enumerate(attention.classes().items(), 1):
            shown = {"mean": rows.tolist()}
            for kind, examples in attention.examples(rows).items():
                shown |= {_file_name(kind.lower(), ids[row]): [row] for row in examples}
            (place / (name := _file_name(position, label))).mkdir()
            for title, some in shown.items():
                for ending, heat in (("map", True), ("seed", False)):
                    picture = cv2.imencode(".png", attention.draw(some, SIDE, heat))[1]
                    (place / name / f"{title}-{ending}.png").write_bytes(picture.tobytes())


def _file_name(prefix: int | str, text: str) -> str:
    """Safe on any system, whatever a class or a seed is called."""
    return re.sub(r"[^\w-]+", "_", f"{prefix}-{text[-50:]}")
