"""`seedcube export`: other forms of a run's model file."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from seedcube.deploy.runtime import ModelFile
from seedcube.errors import SeedcubeError, suggest
from seedcube.features.inputs import make_inputs
from seedcube.files import write_json
from seedcube.folders import FORMAT, check_free, output_folder
from seedcube.seeds.seedset import SeedSet
from seedcube.workflows.config import Config, configure, input_paths, out_path
from seedcube.workflows.runs import MODEL, Run

if TYPE_CHECKING:
    from seedcube.deploy.mobile import MobileModel

TARGETS = ("mobile",)
PRECISIONS = ("full", "float16", "int8")
FILES = [MODEL, "export.json", "samples"]
SAMPLES = 8
SPELLINGS = {"float32": "full", "fp32": "full", "32": "full", "fp16": "float16", "16": "float16", "8": "int8"}


@dataclass(frozen=True)
class ExportResult:
    out: Path
    mobile: MobileModel

    @property
    def model_file(self) -> Path:
        return self.out / MODEL

    def summary(self) -> str:
        mobile = self.mobile
        rows = [
            f"{name:<8}{got.bytes / 1e6:>7.2f} MB{got.milliseconds:>9.2f} ms{got.accuracy:>10.1%}{got.unknown:>9.1%}"
            for name, got in (("Before", mobile.before), ("After", mobile.after))
        ]
        verdicts = ", ".join(f"{name}: {verdict}" for name, verdict in mobile.checker.items())
        on_cpu = mobile.float64 or set(mobile.checker.values()) == {"no"}
        reason = "It needs float64, so run it" if mobile.float64 else "Run it"
        return "\n".join(
            [
                f"For phones, with fixed shapes and {mobile.form}:",
                f"{'Size':>18}{'Latency':>12}{'Accuracy':>10}{'Unknown':>9}",
                *rows,
                f"Accuracy is on {mobile.held_out:,} held-out seeds; latency is for one seed on one core here.",
                f"ONNX Runtime's mobile checker says {verdicts}." + f" {reason} on the phone's CPU." * on_cpu,
                f"Inputs: {', '.join(f'{name} {list(shape)}' for name, shape in mobile.inputs.items())}.",
                f"Model: {self.model_file}",
            ]
        )


def export(run: Path | str | None = None, **options: Any) -> ExportResult:
    """Write a run's model for phones. The options are those of `seedcube export --help`."""
    return _export(configure("export", run=run, **options))


def run(config: Config) -> ExportResult:
    return _export(config)


def _export(config: Config) -> ExportResult:
    precision = str(config["precision"]).lower()
    precision = SPELLINGS.get(precision, precision)
    for key, value, known in (("target", str(config["target"]), TARGETS), ("precision", precision, PRECISIONS)):
        if value not in known:
            raise SeedcubeError(f"There is no {key} '{value}'. {suggest(value, known)}")
    trained = Run.open(config["run"])
    out = out_path(config, "export")
    # A folder of its own inside the run harms nothing, but the run's files must never be replaced.
    inputs = [trained.model_file, *input_paths(config | {"run": None})]
    check_free(out, FILES, config["overwrite"], inputs)
    paths = trained.model_file, trained.evaluated_model_file
    for path in set(paths):
        ModelFile(path)  # names a damaged file before the data is read
    training, held_out = trained.seeds(config["data"])
    from seedcube.deploy.mobile import make_mobile  # ONNX Runtime's tools import torch, so mistakes are named first

    mobile = make_mobile(paths[0].read_bytes(), paths[1].read_bytes(), training, held_out, precision)
    with output_folder(out, "export", FILES, overwrite=config["overwrite"], inputs=inputs) as folder:
        (folder / MODEL).write_bytes(mobile.content)
        facts = {key: value for key, value in asdict(mobile).items() if key != "content"}
        samples = _write_samples(folder / "samples", ModelFile(mobile.content), held_out)
        write_json(folder / "export.json", {"format": FORMAT, "precision": precision, **facts, "samples": samples})
    return ExportResult(out, mobile)


def _write_samples(folder: Path, model: ModelFile, held_out: SeedSet) -> list[str]:
    """Write the inputs of a few seeds, to try on a phone, and return the labels that it should give them."""
    inputs = make_inputs(model.conform(held_out[:: -(-len(held_out) // SAMPLES)]), model.metadata.inputs)
    folder.mkdir()
    for name, values in inputs.items():
        np.save(folder / f"{name}.npy", np.ascontiguousarray(values))
    return list(model.classes[model.run(inputs).probabilities.argmax(axis=1)])
