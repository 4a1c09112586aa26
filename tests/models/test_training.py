import os
import signal

import numpy as np
import pandas as pd
import pytest
import torch
from lightning import Callback, LightningModule

from seedcube.datamodules.arrays import ArrayDataModule, Examples
from seedcube.errors import SeedcubeError
from seedcube.models import supervision
from seedcube.models.base import Fitting
from seedcube.models.training import run_trainer


class Small(LightningModule):
    def __init__(self, rate=0.05):
        super().__init__()
        torch.manual_seed(0)
        self.rate, self.steps = rate, 0
        self.layers = torch.nn.Sequential(torch.nn.Linear(4, 8), torch.nn.Dropout(0.3), torch.nn.Linear(8, 2))

    def training_step(self, batch):
        self.steps += 1
        loss = torch.nn.functional.cross_entropy(self.layers(batch[0]["x"]), batch[1])
        self.log("loss", loss, on_step=False, on_epoch=True, batch_size=len(batch[1]))
        return loss

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), self.rate, momentum=0.9)


class At(Callback):
    def __init__(self, step, action):
        self.step, self.action = step, action

    def on_train_batch_start(self, trainer, *_):
        if trainer.global_step == self.step:
            self.action(trainer)


def fit(folder, *callbacks, rate=0.05, **fitting):
    x = np.random.default_rng(0).normal(size=(40, 4)).astype(np.float32)
    noise = {"x": lambda batch: batch + 0.1 * torch.randn_like(batch)}
    data = ArrayDataModule(Examples({"x": x}, (x[:, 0] > 0).astype(int)), batch_size=10, augment=noise)
    module = Small(rate)
    history = run_trainer(module, data, Fitting(folder=folder, **fitting), callbacks, max_epochs=6, accelerator="cpu")
    return module, history


def same_weights(first, second):
    return all(torch.equal(a, b) for a, b in zip(first.parameters(), second.parameters(), strict=True))


def crash(trainer):
    raise MemoryError


def terminate(trainer):
    os.kill(os.getpid(), signal.SIGTERM)


def test_a_fit_cut_in_mid_epoch_resumes_to_the_same_weights_and_log(tmp_path, monkeypatch):
    monkeypatch.setattr(supervision, "SAVING_SHARE", 1e9)
    whole, history = fit(tmp_path / "whole")
    with pytest.raises(MemoryError):
        fit(tmp_path / "cut", At(14, crash))
    resumed, resumed_history = fit(tmp_path / "cut")
    assert resumed.steps == 12
    assert same_weights(whole, resumed)
    assert resumed_history == history
    logs = [pd.read_csv(tmp_path / name / "metrics.csv") for name in ("whole", "cut")]
    pd.testing.assert_frame_equal(*logs, check_like=True)
    assert logs[0]["epoch"].tolist() == list(range(6))


def test_a_fit_that_stopped_early_is_not_trained_again(tmp_path):
    first, history = fit(tmp_path, At(7, lambda trainer: setattr(trainer, "should_stop", True)))
    again, same_history = fit(tmp_path)
    assert (first.steps, again.steps) == (8, 0)
    assert same_weights(first, again)
    assert same_history == history


@pytest.mark.parametrize(("step", "left"), [(9, 12), (22, 0)])
def test_sigterm_saves_and_exits_non_zero(tmp_path, step, left):
    handler = signal.getsignal(signal.SIGTERM)
    with pytest.raises(SystemExit) as stopped:
        fit(tmp_path, At(step, terminate))
    assert stopped.value.code == 143
    assert signal.getsignal(signal.SIGTERM) == handler
    resumed, _ = fit(tmp_path)
    assert resumed.steps == left
    assert same_weights(resumed, fit(None)[0])


def test_sigterm_does_not_wait_for_a_long_epoch(tmp_path, monkeypatch):
    monkeypatch.setattr(supervision, "GRACE_SECONDS", -1)
    with pytest.raises(SystemExit) as stopped:
        fit(tmp_path, At(5, terminate), At(6, crash))
    assert stopped.value.code == 143
    assert same_weights(fit(tmp_path)[0], fit(None)[0])


def test_a_nan_loss_stops_with_advice():
    with pytest.raises(SeedcubeError, match=r"NaN.*learning_rate"):
        fit(None, rate=1e30)


@pytest.mark.parametrize(
    ("fitting", "message"),
    [
        ({"trainer": {"max_epoch": 2}}, "Did you mean 'max_epochs'"),
        ({"trainer": {"accelerator": "abacus"}}, "trainer.accelerator=abacus"),
        ({"logger": "tensorbord"}, "Did you mean 'tensorboard'"),
    ],
)
def test_mistaken_settings_are_named(fitting, message):
    with pytest.raises(SeedcubeError, match=message):
        fit(None, **fitting)


def test_the_users_settings_win_and_tensorboard_is_written(tmp_path):
    _, history = fit(tmp_path, trainer={"max_epochs": 2}, logger="tensorboard")
    assert len(history) == 2
    assert list(tmp_path.glob("events.out.tfevents*"))


def test_a_fit_without_a_folder_writes_and_prints_nothing(tmp_path, monkeypatch, capfd, recwarn):
    monkeypatch.chdir(tmp_path)
    fit(None)
    assert not list(tmp_path.iterdir())
    assert capfd.readouterr() == ("", "")
    assert not recwarn.list
