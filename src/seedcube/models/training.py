"""The one place that builds a Lightning Trainer."""

import inspect
import logging
import warnings
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Any

import torch
from lightning import Callback, LightningDataModule, LightningModule, Trainer
from lightning.fabric.utilities.exceptions import MisconfigurationException
from lightning.fabric.utilities.warnings import PossibleUserWarning
from lightning.pytorch.accelerators import CUDAAccelerator
from lightning.pytorch.loggers import CSVLogger, Logger, TensorBoardLogger

from seedcube.errors import SeedcubeError, suggest
from seedcube.models.base import Fitting
from seedcube.models.supervision import CHECKPOINT, EpochBar, History, Supervisor

LOGGERS = ("csv", "tensorboard", "none")


def run_trainer(
    module: LightningModule,
    datamodule: LightningDataModule,
    fitting: Fitting,
    callbacks: Sequence[Callback] = (),
    **trainer_defaults: Any,
) -> History:
    """Fit `module`, or continue the fit in `fitting.folder`, and return what it logged in each epoch.

    The user's `fitting.trainer` overrides `trainer_defaults`; precision "mixed" is the fastest that the device has.
    The module ends on the CPU, in evaluation mode.
    """
    supervisor, bar = Supervisor(fitting.seed, fitting.folder), EpochBar()
    callbacks = [*callbacks, bar, supervisor]
    checkpoint = fitting.folder / CHECKPOINT if fitting.folder else None
    saved = torch.load(checkpoint, "cpu", weights_only=True) if checkpoint and checkpoint.exists() else None
    if saved and saved["callbacks"][supervisor.state_key]["finished"]:
        module.load_state_dict(saved["state_dict"])
        for callback in callbacks:
            if callback.state_key in saved["callbacks"]:
                callback.load_state_dict(saved["callbacks"][callback.state_key])
    else:
        with quiet(), closing(bar):
            trainer = _trainer(fitting, callbacks, trainer_defaults)
            trainer.fit(module.train(), datamodule=datamodule, ckpt_path=checkpoint if saved else None)
            supervisor.finish(trainer)
    module.cpu().eval()
    return supervisor.history


def _trainer(fitting: Fitting, callbacks: list[Callback], defaults: dict[str, Any]) -> Trainer:
    known = [name for name in inspect.signature(Trainer.__init__).parameters if name != "self"]
    for name in fitting.trainer:
        if name not in known:
            raise SeedcubeError(f"Lightning's Trainer has no setting trainer.{name}. {suggest(name, known)}")
    settings = {
        "accelerator": "auto",
        "devices": 1,
        "logger": _logger(fitting),
        "default_root_dir": fitting.folder,
        "enable_model_summary": False,
        "enable_progress_bar": False,
        "num_sanity_val_steps": 0,
        "use_distributed_sampler": False,
        **defaults,
        **{name: value for name, value in fitting.trainer.items() if value is not None},
    }
    on_card = settings["accelerator"] in ("auto", "gpu", "cuda") and CUDAAccelerator.is_available()
    if on_card and not settings.get("deterministic"):
        settings.setdefault("benchmark", True)
    if settings.get("precision") == "mixed":
        settings["precision"] = _mixed_precision(on_card)
    settings["callbacks"] = [*settings.get("callbacks", []), *callbacks]
    try:
        return Trainer(**settings)
    except (MisconfigurationException, ValueError, TypeError) as error:
        given = " ".join(f"trainer.{name}={value}" for name, value in fitting.trainer.items() if value is not None)
        raise SeedcubeError(f"Lightning cannot train with {given}: {error}") from error


def _mixed_precision(on_card: bool) -> str:
    if on_card:
        return "bf16-mixed" if torch.cuda.is_bf16_supported(including_emulation=False) else "16-mixed"
    # Without these instructions bfloat16 is emulated, many times slower than float32.
    return "bf16-mixed" if torch.cpu._is_avx512_bf16_supported() else "32-true"


def _logger(fitting: Fitting) -> Logger | bool:
    if fitting.logger not in LOGGERS:
        raise SeedcubeError(f"There is no logger={fitting.logger}. {suggest(fitting.logger, LOGGERS)}")
    if fitting.folder is None or fitting.logger == "none":
        return False
    if fitting.logger == "csv":
        return CSVLogger(fitting.folder, name="", version="")
    try:
        return TensorBoardLogger(fitting.folder, name="", version="", default_hp_metric=False)
    except ModuleNotFoundError as error:
        raise SeedcubeError("logger=tensorboard needs TensorBoard. Run: pip install tensorboard") from error


@contextmanager
def quiet() -> Iterator[None]:
    """Hide Lightning's banners, and its advice on loaders and folders, which users cannot act on."""
    loggers = [logging.getLogger(name) for name in ("lightning.pytorch", "lightning.fabric")]
    levels = [logger.level for logger in loggers]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", PossibleUserWarning)
        warnings.filterwarnings("ignore", "Experiment logs directory|You passed in a `val_dataloader`|.*LeafSpec")
        warnings.filterwarnings("ignore", "The AccumulateGrad node's stream")  # CUDA graphs record on their own stream
        for logger in loggers:
            logger.setLevel(logging.WARNING)
        try:
            yield
        finally:
            for logger, level in zip(loggers, levels, strict=True):
                logger.setLevel(level)
