"""Training images a second, beside a plain script with the same network, size, batch and augmentation.

It runs on the GPU if there is one, and needs no data and no download.
"""

import tempfile
import time
from pathlib import Path

import cv2
import torch
from harness import Row, show
from lightning import Callback
from peers import plain_lightning as plain

import seedcube
from seedcube.models.networks.image import ImageNetwork
from seedcube.seeds.crops import crop_recipe, make_crops
from seedcube.simulate.trays import write_trays

ON_CARD = torch.cuda.is_available()
SCANS, EPOCHS = (32, 4) if ON_CARD else (2, 3)


class Stopwatch(Callback):
    """Counts from the second epoch, when workers have started and kernels are chosen."""

    def on_train_epoch_start(self, trainer, module):
        if trainer.current_epoch == 1:
            self.start = self.now()

    def on_train_epoch_end(self, trainer, module):
        self.end = self.now()

    def now(self):
        if ON_CARD:
            torch.cuda.synchronize()
        return time.perf_counter()

    def rate(self, images):
        return images * (EPOCHS - 1) / (self.end - self.start)


def measure():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_trays(folder / "trays", 3, SCANS, 32, lines=400, samples=480, bands=8)
        seeds = seedcube.extract(folder / "trays", out=folder / "seeds").folder
        seeds = seedcube.load_seeds(seeds)
        crops = make_crops(seeds, crop_recipe(seeds, [2, 4, 6], plain.SIZE))
        for number, (label, crop) in enumerate(zip(seeds.labels, crops, strict=True)):
            (folder / "crops" / label).mkdir(parents=True, exist_ok=True)
            cv2.imwrite(str(folder / "crops" / label / f"{number}.jpg"), (255 * crop.transpose(1, 2, 0)).astype("u1"))

        peer = Stopwatch()
        loader = plain.loader(plain.pictures(folder / "crops", True), True)
        plain.trainer(EPOCHS, peer).fit(plain.Classifier(3, pretrained=False), loader)
        ours = Stopwatch()
        same = {"size": plain.SIZE, "epochs": EPOCHS, "schedule": "one_cycle", "pretrained": False}
        ImageNetwork(callbacks=[ours], **same).fit(seeds)
    device, target = (torch.cuda.get_device_name(), "2x") if ON_CARD else ("the CPU", "1.4x")
    rates = ours.rate(len(seeds)), peer.rate(len(seeds))
    yield Row(f"MobileNetV2 at 224 px, on {device}", rates[0], "images/s", rates[1], "plain script", target, True)


if __name__ == "__main__":
    show(measure())
