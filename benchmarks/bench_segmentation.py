"""Segmentation with no options, beside a watershed that is tuned on each set's own truth."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import product

import cv2
import numpy as np
import pandas as pd
from harness import Row, real_data, seconds, show
from peers import watershed
from spectral.io import envi

from seedcube.seeds.segmentation import segment
from seedcube.simulate.drawings import draw_tray, mosaic, overlaps
from seedcube.simulate.scenes import make_tray

PEER = "tuned watershed"
SEEDS = range(100, 106)  # of the random generator; no test uses them
Tray = tuple[np.ndarray, np.ndarray]
DRAWN = {
    "seeds of 55 pixels": {"area": 55, "spread": 1.1},
    "slender seeds": {"aspect": 3.5},
    "dark seeds among light": {"colours": ((0.22, 0.36, 0.5, 0.55),) * 2 + ((0.08, 0.1, 0.13, 0.15),)},
    "light ground, shadows, uneven light": {"ground": (0.85,) * 4, "shadow": 0.6, "uneven": 0.4, "blur": 0.6},
    "seeds that overlap by 30% of a radius": {"overlap": 0.3},
}


def simulated(seed: int, **options: object) -> Tray:
    cube, truth = make_tray([50], seed, bands=6, **options)
    planes = np.random.default_rng(seed).normal(np.moveaxis(cube, 2, 0), 0.004).astype(np.float32)
    return np.moveaxis(planes, 0, 2), truth.labels


def found(trays: list[Tray], method: Callable[[np.ndarray], np.ndarray]) -> float:
    return 100 * np.mean(
        np.concatenate([overlaps(truth, method(picture)).max(1, initial=0) >= 0.8 for picture, truth in trays])
    )


def beside_watershed(work: str, trays: list[Tray], target: str = "") -> Row:
    picture, truth = trays[0]
    sign = np.sign(picture[truth > 0].mean() - picture[truth == 0].mean())
    radius = np.sqrt(np.mean(truth > 0) * truth.size / truth.max() / np.pi)
    peer = max(
        found(
            trays,
            lambda picture, a=blur, b=spacing: watershed.segment(
                sign * picture.mean(2), a * radius, max(1, round(b * radius))
            ),
        )
        for blur, spacing in product((0.06, 0.12, 0.24), (0.4, 0.7, 1))
    )
    ours = found(trays, lambda picture: segment(picture).labels)
    return Row(f"Seeds found at IoU 0.8, {work}", ours, "%", peer, PEER, target, higher_is_better=True)


def reflectance_errors(picture: np.ndarray, truth: np.ndarray) -> Iterator[float]:
    labels = segment(picture).labels
    for number, matches in enumerate(overlaps(truth, labels), 1):
        if matches.max() >= 0.8:
            yield np.abs(picture[labels == matches.argmax() + 1].mean(0) - picture[truth == number].mean(0)).max()


def photo(name: str) -> np.ndarray:
    return cv2.imread(str(real_data() / name)).astype(np.float32) / 255


def measure() -> Iterator[Row]:
    for ground in ("dark", "light"):
        trays = [simulated(seed, lines=300, samples=320, layout="poured", ground=ground) for seed in SEEDS]
        yield beside_watershed(f"poured on a {ground} ground (simulated)", trays, "98%")
        worst = max(error for tray in trays for error in reflectance_errors(*tray))
        yield Row("Worst error in a seed's reflectance, on those", worst, "", target="0.01")
    for work, options in DRAWN.items():
        yield beside_watershed(f"{work} (simulated)", [draw_tray(seed, **options) for seed in SEEDS[:4]])
    kernels = [np.array(envi.open(path).load()) for path in sorted(real_data().glob("wheat-kernels/*/*.hdr"))]
    for layout in ("grid", "poured"):
        trays = [mosaic(kernels[start::3], layout, seed=start) for start in range(3)]
        yield beside_watershed(f"{layout} mosaics of 142 real wheat kernels", trays, "none split")

    centres = pd.read_csv(real_data() / "tray-photos/lentil-centres.csv")
    hits = count = 0
    for name, truth in centres.groupby("image"):
        labels = segment(photo(f"tray-photos/{name}")).labels
        hits, count = hits + len(set(labels[truth["y"], truth["x"]]) - {0}), count + labels.max()
    yield Row("F1 on photos of 155 touching lentils (real)", 2 * hits / (count + len(centres)), "", target="0.98")
    yield Row("Soybeans counted (real)", len(segment(photo("tray-photos/soybean_touch.jpg")).seeds), "", target="30")
    singles = [*kernels, *(str(path) for path in sorted(real_data().glob("rice-grains/*/*.jpg")))]
    ones = [len(segment(photo(each) if isinstance(each, str) else each).seeds) == 1 for each in singles]
    yield Row(
        "Exactly one seed in 142 wheat scans and 1,000 rice photos (real)", 100 * np.mean(ones), "%", target="100%"
    )

    for layout in ("grid", "poured"):
        picture, _ = simulated(SEEDS[0], lines=600, samples=640, layout=layout)
        peer = seconds(lambda picture=picture: watershed.segment(picture.mean(2), 2, 12), 5)
        yield Row(
            f"Segment 600 x 640 x 6, 50 seeds, {layout}", seconds(partial(segment, picture), 5), "s", peer, "watershed"
        )


if __name__ == "__main__":
    show(measure())
