import numpy as np
import pytest
import torch

from seedcube.callbacks.swarm import SwarmStart
from seedcube.models.base import Fitting
from seedcube.models.classical.bp import BP, BPForest
from seedcube.models.classical.bp_training import BPModule, Schedule
from seedcube.models.classical.perceptron import SwarmLoss


def test_the_swarms_loss_is_torchs_cross_entropy():
    random, sizes = np.random.default_rng(0), (5, 4, 6, 3)
    values, targets = random.normal(size=(20, 5)), np.arange(20) % 3
    loss, module = SwarmLoss(sizes, values, targets), BPModule(sizes, Schedule(0.1, 0, 1, 0, 32)).double()
    positions = random.uniform(-2, 2, (4, len(loss.fan_ins)))
    for position, found in zip(positions, loss(positions), strict=True):
        torch.nn.utils.vector_to_parameters(torch.from_numpy(position), module.parameters())
        expected = torch.nn.functional.cross_entropy(module(torch.from_numpy(values)), torch.from_numpy(targets))
        assert found == pytest.approx(expected.item(), rel=1e-4)


def test_training_starts_from_the_swarms_best_weights(make_seeds):
    network = BP(hidden=6, epochs=2, swarm=SwarmStart(limit=2)).fit(make_seeds()).network_
    assert len(network.swarm) == 51
    assert network.losses[0] == pytest.approx(network.swarm[-1], rel=1e-3, abs=1e-5)
    assert network.swarm[-1] < network.swarm[0] / 2


@pytest.mark.parametrize("goal", [0, 0.05])
def test_a_logged_fit_equals_an_unlogged_one(goal, make_seeds, tmp_path):
    seeds, model = make_seeds(), BP(epochs=30, goal=goal)
    plain, logged = (model.fit(seeds, Fitting(folder=folder)).network_ for folder in (None, tmp_path))
    assert plain.losses == pytest.approx(logged.losses)
    assert np.array_equal(plain.layers[0][0], logged.layers[0][0])
    assert (len(plain.losses) == 30) == (goal == 0)
    assert (tmp_path / "metrics.csv").is_file()


def test_trainer_options_reach_lightning(make_seeds):
    assert BP().fit(make_seeds(), Fitting(trainer={"max_epochs": 3})).describe()["epochs"] == 3


def test_bp_rf_averages_probabilities_by_held_out_accuracy(make_seeds):
    seeds = make_seeds()
    model = BPForest(epochs=1, learning_rate=1e-9).fit(seeds)  # a network that has learned nothing
    scaled = model.scaler_(seeds.spectra)
    network, forest = model.network_.probabilities(scaled), model.grove_.probabilities(scaled)
    assert model.share_ < 0.45
    assert np.allclose(model.predict_proba(seeds), model.share_ * network + (1 - model.share_) * forest)
