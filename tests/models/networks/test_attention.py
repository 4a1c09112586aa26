import numpy as np
import pandas as pd
import pytest
import torch

import seedcube
from seedcube import SeedcubeError
from seedcube.models.networks.attention import attend
from seedcube.models.networks.image import ImageNetwork
from seedcube.models.networks.names import NETWORK_FILE
from seedcube.simulate.scenes import SPOT_ALONG


@pytest.fixture(scope="module")
def run(spotted_trays, tmp_path_factory):
    from_scratch = {"model": "mobilenet_v2", "model.pretrained": False, "model.epochs": 12}
    return seedcube.train(spotted_trays, out=tmp_path_factory.mktemp("run"), **from_scratch)


def peaks_on_the_spot(model, seeds):
    """The share of maps that peak within a sixth of the seed's length from the planted spot's centre."""
    attention, hits = attend(model, seeds, model.predict_proba(seeds)), []
    for heat, mask in zip(attention.maps, attention.masks, strict=True):
        lines, samples = np.nonzero(mask > 0.5)
        length = np.ptp(lines) + 1
        spot = lines.min() + length * (1 + SPOT_ALONG) / 2, samples.mean()
        hits.append(np.hypot(*np.subtract(np.unravel_index(heat.argmax(), heat.shape), spot)) < length / 6)
    return np.mean(hits)


def test_attention_lands_on_the_planted_spot(run, spotted):
    shares = pd.read_csv(run.out / "attention.csv")[["base", "middle", "tip", "off_seed"]].mean()
    assert run.accuracy > 0.9
    assert peaks_on_the_spot(ImageNetwork.load(run.out / NETWORK_FILE), spotted[::4]) > 0.7
    assert shares.sum() == pytest.approx(1, abs=0.01)
    assert shares["base"] > 2 * shares["tip"]
    assert "Attention during training" in run.report.read_text(encoding="utf-8")


def test_with_random_weights_it_does_not(run, spotted):
    model, shares = ImageNetwork.load(run.out / NETWORK_FILE), []
    for seed in range(4):
        torch.manual_seed(seed)
        for layer in model.network_.modules():
            if hasattr(layer, "reset_parameters"):
                layer.reset_parameters()
        shares.append(peaks_on_the_spot(model, spotted[::6]))
    assert np.mean(shares) < 0.35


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
