import pytest
import timm
import torch
from safetensors.torch import save_file

from seedcube import SeedcubeError
from seedcube.models.networks import backbones
from seedcube.models.networks.backbones import CropClassifier, find_weights

# Millions of parameters with three classes, as in the maize paper; its figure for B0 counts a 1000-class head.
PUBLISHED = {
    "resnet18": 11.18,
    "mobilenetv2_100": 2.23,
    "densenet121": 6.96,
    "efficientnet_b0": 4.01,
    "efficientnet_b2": 7.71,
}


@pytest.mark.parametrize(("name", "millions"), PUBLISHED.items())
def test_the_published_sizes_and_a_map_of_at_least_seven_cells(name, millions):
    network, shapes = CropClassifier(name, bands=3, classes=3, size=56, map_size=7, local=True), []
    network.tap.register_forward_hook(lambda _, __, output: shapes.append(output.shape))
    assert network(torch.rand(2, 3, 56, 56)).shape == (2, 3)
    assert min(shapes[0][2:]) >= 7
    assert sum(weights.numel() for weights in network.parameters()) / 1e6 == pytest.approx(millions, abs=0.006)


def test_a_file_of_weights_gives_timms_own_features_at_224_px(tmp_path):
    theirs = timm.create_model("mobilenetv2_050").eval()
    save_file(theirs.state_dict(), tmp_path / "weights.safetensors")
    weights = find_weights("mobilenetv2_050", str(tmp_path / "weights.safetensors"))
    ours, crops = CropClassifier("mobilenetv2_050", 3, 2, 224, 7, weights=weights), torch.rand(1, 3, 224, 224)
    expected = theirs.forward_head(theirs.forward_features((ours.colours(crops) - ours.mean) / ours.std), True)
    assert expected.norm() > 0
    assert (ours.embed(crops) - expected).norm() < 1e-4 * expected.norm()
    with pytest.raises(SeedcubeError, match="does not hold weights of resnet18"):
        CropClassifier("resnet18", 3, 2, 56, 7, weights=weights)


def test_with_no_network_the_error_names_the_ways_out(monkeypatch):
    def offline(*_):
        raise OSError

    monkeypatch.setattr(backbones, "try_to_load_from_cache", lambda *_: None)
    monkeypatch.setattr(backbones, "hf_hub_download", offline)
    with pytest.raises(SeedcubeError, match=r"HF_ENDPOINT.*pretrained=FILE.*pretrained=false"):
        find_weights("resnet18.a1_in1k", True)


def test_a_mistyped_architecture_gets_a_suggestion():
    with pytest.raises(SeedcubeError, match="resnet18"):
        find_weights("resnett18", True)
