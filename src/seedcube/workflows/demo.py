"""`seedcube demo`: the whole job on simulated trays, with no download."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from seedcube.errors import SeedcubeError
from seedcube.folders import check_free
from seedcube.progress import console
from seedcube.simulate.trays import write_lot, write_trays
from seedcube.simulate.varieties import variety_name
from seedcube.workflows.config import Config, configure, out_path
from seedcube.workflows.explain import explain
from seedcube.workflows.export import export
from seedcube.workflows.extract import extract
from seedcube.workflows.predict import PredictResult, predict
from seedcube.workflows.train import TrainResult, train

FOLDERS = ["trays", "lot", "seeds", "auto", "network", "explanation", "mobile", "prediction"]
LIMITS = {"scans": (2, 50), "seeds": (12, 200), "seed": (0, 2**31 - 1)}
SCENE: dict[str, Any] = {"lines": 240, "samples": 280, "bands": 64, "separation": 5.0}
OFF_TYPES = [2, 1]
STONES = 1


@dataclass(frozen=True)
class DemoResult:
    out: Path
    auto: TrainResult
    network: TrainResult
    prediction: PredictResult

    def summary(self) -> str:
        lot = self.prediction.summary().splitlines()[0]
        return "\n".join(
            [
                "The demo's data is simulated, so its figures say nothing about real seeds.",
                f"Default model: {self.auto.metrics['headline']}",
                f"MobileNetV2:   {self.network.metrics['headline']}",
                f"A lot with {sum(OFF_TYPES)} off-types and {STONES} stone: {lot}",
                "",
                "Open these in a browser:",
                f"  {self.auto.report}",
                f"  {self.network.report}",
                f"  {self.out / 'explanation' / 'report.html'}",
                f"  {self.prediction.report}",
                f"Model file: {self.auto.model_file}",
                f"For phones: {self.out / 'mobile' / 'model.onnx'}",
            ]
        )


def demo(**options: Any) -> DemoResult:
    """Simulate trays, then extract, train, explain, export and predict. Options are those of `seedcube demo --help`."""
    return run(configure("demo", **options))


def run(config: Config) -> DemoResult:
    for key, (least, most) in LIMITS.items():
        if not isinstance(config[key], int) or not least <= config[key] <= most:
            raise SeedcubeError(f"{key}={config[key]} must be a whole number from {least} to {most:,}.")
    out = out_path(config, "demo")
    check_free(out, FOLDERS, config["overwrite"])

    def into(name: str, step: str) -> Config:
        console.print(step, markup=False)
        return {"out": out / name, "overwrite": config["overwrite"]}

    console.print("Simulating raw ENVI trays of three varieties, and a mixed lot")
    write_trays(out / "trays", 3, config["scans"], config["seeds"], config["seed"], **SCENE)
    counts = [config["seeds"] - sum(OFF_TYPES) - STONES, *OFF_TYPES]
    write_lot(out / "lot", counts, config["seed"], stones=STONES, **SCENE)
    seeds = extract(out / "trays", **into("seeds", "Extracting the seeds")).folder
    auto = train(seeds, folds=config["scans"], **into("auto", "Training the default model"))
    from_scratch = {
        "model": "mobilenet_v2",
        "model.pretrained": False,
        "model.epochs": 14,
        "trainer": config["trainer"],
    }
    network = train(seeds, **from_scratch, **into("network", "Training MobileNetV2 from random weights"))
    explain([network.out, auto.out], **into("explanation", "Explaining both"))
    export(network.out, target="mobile", **into("mobile", "Exporting the network for phones"))
    judged = {"model": auto.out, "declared": variety_name(0), "minimum": 0.96}
    return DemoResult(out, auto, network, predict(out / "lot", **judged, **into("prediction", "Testing the lot")))
