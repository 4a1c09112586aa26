"""Record where an image network looks, while it trains and on the held-out seeds."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from lightning import Callback, LightningModule, Trainer

from seedcube.errors import SeedcubeError
from seedcube.evaluation.sampling import even_sample
from seedcube.files import write_csv
from seedcube.models.networks.attention import attend, mapper, pictures
from seedcube.models.networks.backbones import CropClassifier
from seedcube.models.networks.image import ImageNetwork
from seedcube.models.networks.names import method_name
from seedcube.reports.attention import Attention, attention_section, progress_section
from seedcube.reports.page import Section
from seedcube.seeds.seedset import SeedSet

RECORDS = 8  # each time that the number of epochs doubles


class GradCAM(Callback):
    """Follows one training seed of the first `followed` classes, and maps up to `most` held-out seeds."""

    def __init__(self, method: str = "gradcam", layer: str | None = None, followed: int = 4, most: int = 500) -> None:
        method_name(method)
        self.method, self.layer, self.followed, self.most = method, layer, followed, most
        self.maps: dict[int, torch.Tensor] = {}  # by epoch
        self.pictures = torch.empty(0)
        self.attention: Attention | None = None

    def state_dict(self) -> dict[str, Any]:
        return {"maps": self.maps, "pictures": self.pictures}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.maps, self.pictures = state_dict["maps"], state_dict["pictures"]

    def on_fit_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if not isinstance(getattr(pl_module, "network", None), CropClassifier):
            raise SeedcubeError("The Grad-CAM callback is for image networks. Take it out of model.callbacks.")

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        epoch = trainer.current_epoch + 1
        if epoch % (1 << (epoch // (2 * RECORDS)).bit_length()) == 0:
            self._record(trainer, pl_module, epoch)

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._record(trainer, pl_module, trainer.current_epoch)

    def _record(self, trainer: Trainer, pl_module: LightningModule, epoch: int) -> None:
        if not trainer.is_global_zero or not self.followed:
            return
        inputs, targets = trainer.datamodule.training
        crops = torch.from_numpy(inputs["image"][np.unique(targets, return_index=True)[1][: self.followed]])
        with mapper(pl_module.network, self.method, self.layer) as maps:
            self.maps[epoch] = torch.from_numpy(maps(crops))
        self.pictures = torch.from_numpy(pictures(pl_module.network, crops))

    def sections(self, model: ImageNetwork, held_out: SeedSet) -> list[Section]:
        seeds = held_out[even_sample(held_out.labels, self.most)]
        self.attention = attend(model, seeds, model.predict_proba(seeds), self.method, self.layer)
        sections = [attention_section(self.attention)]
        if self.maps:
            maps = {epoch: each.numpy() for epoch, each in self.maps.items()}
            sections.append(progress_section(model.classes_[: self.followed].tolist(), self.pictures.numpy(), maps))
        return sections

    def save(self, run: Path) -> None:
        if self.attention is not None:
            write_csv(run / "attention.csv", self.attention.table.round(4))
