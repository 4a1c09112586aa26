import copy

import numpy as np
import pandas as pd
import pytest
import torch

import seedcube
from seedcube import SeedcubeError
from seedcube.models.networks.attention import attend
from seedcube.models.networks.image import ImageNetwork
from seedcube.models.networks.names import NETWORK_FILE


@pytest.fixture(scope="module")
def run(spotted_trays, tmp_path_factory):
    from_scratch = {"model": "mobilenet_v2", "model.pretrained": False, "model.epochs": 12}
    return seedcube.train(spotted_trays, out=tmp_path_factory.mktemp("run"), **from_scratch)


def test_attention_lands_on_the_planted_spot(run):
    shares = pd.read_csv(run.out / "attention.csv")[["base", "middle", "tip", "off_seed"]].mean()
    assert run.accuracy > 0.9
    assert shares.sum() == pytest.approx(1, abs=0.01)
    assert shares["base"] > max(0.4, 3 * shares["tip"])
    assert "Attention during training" in run.report.read_text(encoding="utf-8")


def test_with_random_weights_it_does_not(run, spotted):
    trained, seeds, leads = ImageNetwork.load(run.out / NETWORK_FILE), spotted[::6], []
    for seed in range(3):
        model = copy.deepcopy(trained)
        torch.manual_seed(seed)
        for layer in model.network_.modules():
            if isinstance(layer, torch.nn.Conv2d | torch.nn.Linear):
                layer.reset_parameters()
        shares = attend(model, seeds, model.predict_proba(seeds)).table[["base", "tip"]].fillna(0).mean()
        leads.append(shares["base"] - shares["tip"])
    assert np.mean(leads) < 0.12


def test_runs_stand_side_by_side_under_another_method_with_no_download(run, spotted_trays, tmp_path, monkeypatch):
    spectral = seedcube.train(spotted_trays, model="lda", out=tmp_path / "lda")
    monkeypatch.setattr("seedcube.models.networks.backbones.hf_hub_download", None)
    result = seedcube.explain([run.out, spectral.out], method="LayerCAM", most=10, out=tmp_path / "why")
    (attention,) = result.attention.values()
    assert (attention.method, len(attention.table), list(result.importance)) == ("LayerCAM", 10, ["lda"])
    assert attention.table["base"].mean() > 2 * attention.table["tip"].mean()
    assert len(list(tmp_path.glob("why/maps/*/mean-map.png"))) == 2


@pytest.mark.parametrize(
    ("options", "message"), [({"method": "gradcan"}, "Did you mean 'gradcam'"), ({"layer": "block.4"}, "blocks.4")]
)
def test_a_mistyped_method_or_layer_gets_a_suggestion(run, options, message, tmp_path):
    with pytest.raises(SeedcubeError, match=message):
        seedcube.explain(run.out, out=tmp_path / "why", **options)
    assert not (tmp_path / "why").exists()
