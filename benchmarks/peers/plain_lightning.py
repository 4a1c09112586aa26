"""The usual timm, torchvision and Lightning script: 224 px, loader workers, AdamW and a one-cycle schedule.

As a program, it takes a folder of class folders and a number of epochs, and prints the accuracy on a held-out quarter.
"""

import os
import sys

import timm
import torch
from lightning import LightningModule, Trainer, seed_everything
from sklearn.model_selection import train_test_split
from torch.utils.data import DataLoader, Subset
from torchvision.datasets import ImageFolder
from torchvision.transforms import v2

NAME, SIZE = "mobilenetv2_100.ra_in1k", 224
RESIZE = [v2.ToImage(), v2.Resize((SIZE, SIZE))]
AUGMENT = [
    v2.RandomHorizontalFlip(),
    v2.RandomVerticalFlip(),
    v2.RandomApply([v2.RandomRotation(15)]),
    v2.RandomApply([v2.ColorJitter(brightness=0.1)]),
]
NORMALISE = [v2.ToDtype(torch.float32, scale=True), v2.Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225])]


class Classifier(LightningModule):
    def __init__(self, classes, pretrained=True):
        super().__init__()
        self.network = timm.create_model(NAME, pretrained=pretrained, num_classes=classes)

    def training_step(self, batch):
        return torch.nn.functional.cross_entropy(self.network(batch[0]), batch[1])

    def test_step(self, batch):
        self.log("accuracy", (self.network(batch[0]).argmax(dim=1) == batch[1]).float().mean())

    def configure_optimizers(self):
        optimizer = torch.optim.AdamW(self.parameters())
        steps = self.trainer.estimated_stepping_batches
        schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 1e-3, total_steps=steps, pct_start=0.15)
        return [optimizer], [{"scheduler": schedule, "interval": "step"}]


def pictures(folder, training):
    return ImageFolder(folder, v2.Compose([*RESIZE, *AUGMENT * training, *NORMALISE]))


def loader(dataset, training):
    options = {"num_workers": min(8, os.cpu_count()), "pin_memory": torch.cuda.is_available()}
    return DataLoader(dataset, 32, shuffle=training, persistent_workers=True, **options)


def trainer(epochs, *callbacks):
    quiet = dict.fromkeys(["logger", "enable_checkpointing", "enable_progress_bar", "enable_model_summary"], False)
    card = {"precision": "16-mixed", "benchmark": True} if torch.cuda.is_available() else {}
    return Trainer(max_epochs=epochs, devices=1, callbacks=list(callbacks), **quiet, **card)


def main(folder, epochs):
    seed_everything(0)
    augmented, plain = pictures(folder, True), pictures(folder, False)
    train, test = train_test_split(range(len(plain)), test_size=0.25, stratify=plain.targets)
    fitter, model = trainer(epochs), Classifier(len(plain.classes))
    fitter.fit(model, loader(Subset(augmented, train), True))
    print(100 * fitter.test(model, loader(Subset(plain, test), False), verbose=False)[0]["accuracy"])


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
