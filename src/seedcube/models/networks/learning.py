"""How a network learns: its loss, its optimiser and a schedule that ends when there is no more to learn."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from lightning import LightningModule
from torch import Tensor, nn

from seedcube.datamodules.arrays import Batch
from seedcube.errors import SeedcubeError, suggest
from seedcube.models.networks.replay import replayed

CHOICES = {"optimizer": ("adamw", "sgd"), "schedule": ("adaptive", "one_cycle", "constant")}
WARM_STEPS = 20
COOL_STEPS = 40
COOL_SHARE = 0.35  # of the whole schedule
LEARNED = 0.97  # training accuracy from which the adaptive schedule cools down
PATIENCE_STEPS = 120
COMPILE_STEPS = 100_000  # on a card, from about here the minute that compiling takes is won back
SETTLING_SEEDS = 512


@dataclass(eq=False, repr=False, kw_only=True)
class Learning:
    """The settings that all networks share; conf/network.yaml explains them."""

    optimizer: str = "adamw"
    learning_rate: float = 2e-3
    momentum: float = 0.9
    weight_decay: float = 0.01
    schedule: str = "adaptive"
    epochs: int | None = 40
    batch_size: int = 32
    balance: bool = True
    smoothing: float = 0.05
    compile: bool | None = None
    cuda_graph: bool = True

    def check(self) -> None:
        for key, known in CHOICES.items():
            if (value := getattr(self, key)) not in known:
                raise SeedcubeError(f"There is no model.{key}={value}. {suggest(str(value), known)}")
        if self.epochs is not None:
            check_range("epochs", self.epochs, 1, 100_000, int)
        check_range("batch_size", self.batch_size, 2, 1_000_000, int)
        check_range("learning_rate", self.learning_rate, 0, math.inf)
        check_range("weight_decay", self.weight_decay, 0, math.inf)
        check_range("momentum", self.momentum, 0, 0.9999)
        check_range("smoothing", self.smoothing, 0, 0.9)


def check_range(key: str, value: Any, least: float, most: float, kind: Any = int | float) -> None:
    if isinstance(value, bool) or not isinstance(value, kind) or not least <= value <= most:
        number = "a whole number" if kind is int else "a number"
        limit = f" to {most:g}" if math.isfinite(most) else " up"
        raise SeedcubeError(f"model.{key} must be {number} from {least:g}{limit}, not {value}.")


class Learner(LightningModule):
    """Trains `network`, which turns a batch's one input into class scores. `counts` are the seeds in each class."""

    def __init__(self, network: nn.Module, settings: Learning, counts: Tensor) -> None:
        super().__init__()
        self.network, self.settings = network, settings
        weights = counts.sum() / (len(counts) * counts) if settings.balance else torch.ones(len(counts))
        self.register_buffer("class_weights", weights.float())
        self.losses: list[float] = []  # one an epoch
        self.cooling: list[int] | None = None  # the epochs at which the rate starts to fall and reaches zero
        self._scores: Callable[[Tensor], Tensor] | None = None
        self._steps: list[Tensor] = []  # loss and accuracy of each in this epoch

    def get_extra_state(self) -> dict[str, Any]:
        return {"losses": self.losses, "cooling": self.cooling}

    def set_extra_state(self, state: dict[str, Any]) -> None:
        self.losses, self.cooling = state["losses"], state["cooling"]

    @property
    def last_epoch(self) -> int:
        allowed = math.ceil(self._most_steps / self.trainer.num_training_batches)
        return min(allowed, self.cooling[1]) if self.cooling else allowed

    def configure_optimizers(self) -> torch.optim.Optimizer:
        settings = self.settings
        # Lightning cannot clip gradients for an optimiser that unscales them itself.
        fused = self.device.type in ("cpu", "cuda") and not self.trainer.gradient_clip_val
        shared = {"lr": settings.learning_rate, "weight_decay": settings.weight_decay, "fused": fused}
        if settings.optimizer == "sgd":
            return torch.optim.SGD(self.parameters(), momentum=settings.momentum, **shared)
        return torch.optim.AdamW(self.parameters(), betas=(settings.momentum, 0.999), **shared)

    def on_train_start(self) -> None:
        trainer = self.trainer
        limits = [
            trainer.max_epochs * trainer.num_training_batches,
            trainer.max_steps * trainer.accumulate_grad_batches,
        ]
        self._most_steps = min((limit for limit in limits if limit > 0), default=10**9)

    def _fastest(self, example: Tensor) -> Callable[[Tensor], Tensor]:
        settings, trainer, network = self.settings, self.trainer, self.network
        pays = example.is_cuda and settings.schedule != "adaptive" and self._most_steps >= COMPILE_STEPS
        if pays if settings.compile is None else settings.compile:
            network = torch.compile(network)
        # A replay overwrites its gradients, which must therefore be neither summed up nor sent meanwhile.
        if settings.cuda_graph and example.is_cuda and trainer.world_size == trainer.accumulate_grad_batches == 1:
            network = replayed(network, example)
        return network.__call__  # a module would join the checkpoint a second time

    def on_train_batch_start(self, batch: Batch, batch_idx: int) -> None:
        for group in self.trainer.optimizers[0].param_groups:
            group["lr"] = self.settings.learning_rate * self._rate(batch_idx)

    def _rate(self, batch: int) -> float:
        """Up in a line, level, and down in a line; one_cycle has no level part."""
        if self.settings.schedule == "constant":
            return 1.0
        steps, end = self.trainer.num_training_batches, self._most_steps
        step = self.current_epoch * steps + batch
        warm = min(WARM_STEPS, 0.2 * end) if self.settings.schedule == "adaptive" else 0.1 * end
        fall = COOL_SHARE * end if self.settings.schedule == "adaptive" else end - warm
        rates = [1.0, (step + 1) / warm, (end - step) / fall]
        if self.cooling:
            start, stop = (epoch * steps for epoch in self.cooling)
            rates.append((stop - step) / (stop - start))
        return max(0.0, min(rates))

    def training_step(self, batch: Batch) -> Tensor:
        inputs, targets = batch
        self._scores = self._scores or self._fastest(*inputs.values())
        scores = self._scores(*inputs.values()).float()
        losses = nn.functional.cross_entropy(scores, targets, reduction="none", label_smoothing=self.settings.smoothing)
        weights = self.class_weights[targets]
        loss = (losses * weights).mean()
        # Weighted like the loss, so that a rare class that is not yet learned keeps the schedule going.
        right = ((scores.argmax(dim=1) == targets) * weights).sum() / weights.sum()
        self._steps.append(torch.stack([loss.detach(), right]))  # logging each would cost as much as a small step
        return loss

    def on_train_epoch_end(self) -> None:
        if not self._steps:
            return
        loss, accuracy = self.trainer.strategy.reduce(torch.stack(self._steps).mean(dim=0), reduce_op="mean").tolist()
        self._steps.clear()
        self.log_dict({"loss": loss, "accuracy": accuracy}, rank_zero_only=True)
        self.losses.append(loss)
        done, steps = self.current_epoch + 1, self.trainer.num_training_batches
        if self.settings.schedule == "adaptive" and not self.cooling:
            patience = max(2, math.ceil(PATIENCE_STEPS / steps))
            stalled = done > patience and min(self.losses[-patience:]) > 0.98 * min(self.losses[:-patience])
            if stalled or accuracy >= LEARNED:
                self.cooling = [done, done + math.ceil(max(COOL_STEPS / steps, done * COOL_SHARE))]
        if self.cooling and done >= self.cooling[1]:
            self.trainer.should_stop = True

    def on_train_end(self) -> None:
        self._scores = None  # frees the graphs' memory
        # After a short schedule, batch normalisation's running averages still remember earlier weights.
        if self.settings.schedule != "constant":
            batches = zip(range(math.ceil(SETTLING_SEEDS / self.settings.batch_size)), self.trainer.train_dataloader)  # noqa: B905
            inputs = [next(iter(batch[0].values())) for _, batch in batches]
            with self.trainer.precision_plugin.forward_context():
                torch.optim.swa_utils.update_bn(inputs, self.network, self.device)
