"""What watches over every fit: checkpoints that resume exactly, SIGTERM, a loss that is no number, and progress."""

import signal
import threading
import time
from pathlib import Path
from typing import Any

import numpy as np
import torch
from lightning import Callback, LightningModule, Trainer
from lightning.pytorch.callbacks import Checkpoint
from rich.progress import Progress

from seedcube.errors import SeedcubeError
from seedcube.files import atomic
from seedcube.progress import console

History = list[dict[str, float]]
CHECKPOINT = "last.ckpt"
SAVING_SHARE = 0.03  # of the training time; epochs that are quicker than a save are not all saved
GRACE_SECONDS = 10  # SLURM kills 30 s after SIGTERM


class Supervisor(Checkpoint):
    """Saves only between epochs and seeds each epoch afresh, so a resumed fit repeats an unbroken one."""

    def __init__(self, seed: int, folder: Path | None) -> None:
        self.seed, self.folder = seed, folder
        self.history: History = []
        self.finished = False
        self._stopping = False
        self._terminated_at: float | None = None
        self._next_save = 0.0
        self._losses: list[torch.Tensor] = []

    def state_dict(self) -> dict[str, Any]:
        return {"history": self.history, "finished": self.finished}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.history, self.finished = state_dict["history"], state_dict["finished"]

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        # Lightning's own handler exits with 0 in mid-epoch. It puts back the program's handler when the fit ends.
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, self._note_sigterm)
        for logger in trainer.loggers:
            for row in self.history:
                logger.log_metrics({name: value for name, value in row.items() if name != "step"}, int(row["step"]))

    def _note_sigterm(self, *_: object) -> None:
        self._terminated_at = self._terminated_at or time.monotonic()

    def on_train_epoch_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        entropy = np.random.SeedSequence([self.seed, trainer.current_epoch, trainer.global_rank])
        # torch.manual_seed also records a stack trace for each absent kind of device, which costs a millisecond.
        seeder = torch.default_generator if pl_module.device.type == "cpu" else torch
        seeder.manual_seed(int(entropy.generate_state(1)[0]))

    def on_train_batch_end(self, trainer: Trainer, pl_module: LightningModule, outputs: Any, *_: Any) -> None:
        if outputs:
            self._losses.append(outputs["loss"].detach())  # read once an epoch, because reading stalls a GPU
        if self._terminated_at and time.monotonic() > self._terminated_at + GRACE_SECONDS:
            self._leave(trainer)

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        diverged = bool(self._losses) and not torch.stack(self._losses).isfinite().all()
        self._losses.clear()
        due = trainer.is_global_zero and time.monotonic() > self._next_save
        diverged, terminated, due = _on_any_device(trainer, diverged, self._terminated_at is not None, due)
        if diverged:
            raise SeedcubeError(
                f"The loss stopped being a number (NaN) in epoch {trainer.current_epoch + 1}. "
                "Lower model.learning_rate; on a GPU, also try trainer.precision=32."
            )
        logged = {name: float(value) for name, value in trainer.callback_metrics.items()}
        self.history.append({"epoch": trainer.current_epoch, "step": trainer.global_step - 1, **logged})
        # Lightning does not record a wish to stop, so a fit resumed from its last epoch would train on.
        last = trainer.should_stop or trainer.current_epoch + 1 == trainer.max_epochs
        if (due or terminated) and not last:
            self._save(trainer)
        if terminated and not last:
            self._leave(trainer)
        self._stopping = terminated

    def finish(self, trainer: Trainer) -> None:
        """Replace the checkpoint with the outcome, which is all that a later call for the same fit needs."""
        self.finished = True
        if self.folder and trainer.is_global_zero:
            states = {callback.state_key: state for callback in trainer.callbacks if (state := callback.state_dict())}
            with atomic(self.folder / CHECKPOINT) as scratch:
                torch.save({"state_dict": trainer.lightning_module.state_dict(), "callbacks": states}, scratch)
        if self._stopping:
            self._leave(trainer)

    def _save(self, trainer: Trainer) -> None:
        if self.folder is None:
            return
        start = time.monotonic()
        # Lightning copies from the system's temporary folder, which a kill can cut short.
        scratch = self.folder / f"next-{CHECKPOINT}"
        trainer.save_checkpoint(scratch, weights_only=False)
        if trainer.is_global_zero:
            scratch.replace(self.folder / CHECKPOINT)
        for logger in trainer.loggers:
            logger.save()
        self._next_save = start + (time.monotonic() - start) / SAVING_SHARE

    def _leave(self, trainer: Trainer) -> None:
        if trainer.is_global_zero:
            kept = " Whole epochs are saved: continue with seedcube train resume=DIR." if self.folder else ""
            console.print(f"Stopped by SIGTERM.{kept}", markup=False, highlight=False, soft_wrap=True)
        raise SystemExit(128 + signal.SIGTERM)


def _on_any_device(trainer: Trainer, *flags: bool) -> list[bool]:
    """Make the devices agree, or some would wait for ever on the others."""
    counts = torch.tensor(flags, dtype=torch.float32, device=trainer.strategy.root_device)
    return [count > 0 for count in trainer.strategy.reduce(counts, reduce_op="sum").tolist()]


class EpochBar(Callback):
    def __init__(self) -> None:
        self._bar = Progress(console=console, transient=True, disable=not (console.is_terminal or console.is_jupyter))
        self._task = self._bar.add_task("Training", total=None)

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if trainer.is_global_zero:
            self._bar.start()

    def on_train_batch_end(self, trainer: Trainer, pl_module: LightningModule, *args: Any) -> None:
        epochs = getattr(pl_module, "last_epoch", trainer.max_epochs)  # a schedule may bring its end forward
        done = trainer.current_epoch + (args[-1] + 1) / trainer.num_training_batches
        self._bar.update(self._task, completed=done, total=epochs if epochs > 0 else None)

    def on_train_epoch_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        loss = trainer.callback_metrics.get("loss")
        remark = "" if loss is None else f", loss {float(loss):.3f}"
        self._bar.update(self._task, description=f"Training: epoch {trainer.current_epoch + 1}{remark}")

    def close(self) -> None:
        if self._bar.live.is_started:
            self._bar.stop()
