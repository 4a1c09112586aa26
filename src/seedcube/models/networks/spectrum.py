"""A 1D network on mean spectra."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from seedcube.datamodules.arrays import ArrayDataModule, Examples
from seedcube.datamodules.augmentation import SpectrumAugmentation
from seedcube.deploy.graph import Graph, Tensor
from seedcube.models.base import Fitting, Outputs, Prediction
from seedcube.models.networks.conditioning import fit_conditioning
from seedcube.models.networks.exporting import export
from seedcube.models.networks.layers1d import SpectrumClassifier
from seedcube.models.networks.learning import check_range
from seedcube.models.networks.network import Network, softmax
from seedcube.seeds.seedset import SeedSet

STEPS = 800  # of a fit whose epochs are not given
EPOCHS = (5, 80)
CHUNK = 4096


@dataclass(eq=False, repr=False, kw_only=True)
class SpectrumNetwork(Network):
    """conf/model/cnn1d.yaml explains the settings."""

    residual: bool = False
    depth: int = 1
    channels: int = 16
    shrinkage: float | None = None
    noise: float = 0.4
    augment: Sequence[str] = ("offset", "slope", "gain")
    learning_rate: float = 5e-3
    weight_decay: float = 0.3
    schedule: str = "one_cycle"
    epochs: int | None = None
    batch_size: int = 96
    smoothing: float = 0.1

    @property
    def quick(self) -> bool:
        return True

    def check(self) -> None:
        super().check()
        check_range("depth", self.depth, 0, 64, int)
        check_range("channels", self.channels, 1, 1024, int)
        check_range("noise", self.noise, 0, 100)
        if self.shrinkage is not None:
            check_range("shrinkage", self.shrinkage, 1e-12, 1e6)

    def _fit(self, seeds: SeedSet, targets: NDArray[np.intp], fitting: Fitting) -> None:
        self.check()
        spectra = np.ascontiguousarray(seeds.spectra[:, self.bands_])
        augmentation = SpectrumAugmentation.sized_for(self.kinds, spectra, targets)
        torch.manual_seed(fitting.seed)
        self.conditioning_ = fit_conditioning(
            spectra,
            targets,
            seeds.groups,
            lambda x: augmentation(torch.tensor(x)).numpy(),
            self.shrinkage,
            fitting.seed,
        )
        network = SpectrumClassifier(
            self.conditioning_, len(self.classes_), self.channels, self.depth, self.residual, self.noise
        )
        data = ArrayDataModule(
            Examples({"spectra": spectra}, targets),
            batch_size=self._batch_size(len(seeds)),
            seed=fitting.seed,
            augment={"spectra": augmentation},
        )
        epochs = self.epochs or int(np.clip(round(STEPS / data.steps), *EPOCHS))
        # Apple's GPUs have no float64.
        self._train(network, data, fitting, epochs, accelerator="auto" if torch.cuda.is_available() else "cpu")

    def infer(self, seeds: SeedSet) -> Prediction:
        spectra = seeds.spectra[:, self.bands_].astype(np.float64)
        with torch.no_grad():
            scores = torch.cat([self.network_(chunk) for chunk in torch.from_numpy(spectra).split(CHUNK)])
        return Prediction(softmax(scores), spectra)

    def _example(self) -> torch.Tensor:
        return torch.zeros(2, len(self.bands_))

    def to_onnx(self, graph: Graph, inputs: Mapping[str, Tensor]) -> Outputs:
        spectra = graph.columns(inputs["spectra"], self.bands_)
        layers = export(self.network_.layers, self._example(), ["scores"])
        scores = graph.include(layers, {"x": self.conditioning_.to_onnx(graph, spectra)})["scores"]
        return Outputs(graph.op("Softmax", scores, axis=1), spectra)

    def describe(self) -> dict[str, Any]:
        found = self.conditioning_
        return {
            "logarithm": found.floor is not None,
            "shrinkage": found.shrinkage,
            "drift": found.drift,
            **super().describe(),
        }
