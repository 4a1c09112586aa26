import copy

import pytest
import torch
from torch import nn

from seedcube.models.networks.replay import replayed

pytestmark = pytest.mark.gpu


def small(*more):
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(6, 16), nn.BatchNorm1d(16), *more, nn.Linear(16, 3)).cuda()


@pytest.mark.parametrize("mixed", [False, True])
def test_replayed_steps_reach_the_same_weights_and_statistics(mixed):
    plain, batches = small(), torch.randn(8, 10, 6, device="cuda")
    recorded = copy.deepcopy(plain)
    with torch.autocast("cuda", enabled=mixed):
        replay = replayed(recorded, batches[0])
    assert replay is not recorded
    for network, scores in ((plain, plain), (recorded, replay)):
        optimizer = torch.optim.SGD(network.parameters(), 0.1, momentum=0.9)
        for batch in batches:
            optimizer.zero_grad()
            with torch.autocast("cuda", enabled=mixed):
                loss = (scores(batch) - batch[:, :3]).square().mean()
            loss.backward()
            optimizer.step()
    torch.testing.assert_close(recorded.state_dict(), plain.state_dict(), atol=1e-4, rtol=1e-3)


def test_each_replay_drops_other_units():
    batch = torch.randn(10, 6, device="cuda")
    replay = replayed(small(nn.Dropout()), batch)
    assert not torch.equal(replay(batch).clone(), replay(batch))


def test_a_network_that_reads_from_the_card_runs_unrecorded():
    class Reading(nn.Module):
        def forward(self, x):
            return x / x.abs().max().item()

    network = small(Reading())
    assert replayed(network, torch.randn(10, 6, device="cuda")) is network
