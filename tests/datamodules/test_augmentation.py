import numpy as np
import pytest
import torch

from seedcube import SeedcubeError
from seedcube.datamodules.augmentation import IMAGE_KINDS, SPECTRUM_KINDS, ImageAugmentation, SpectrumAugmentation

ENDS = torch.zeros(3, 1, 1), torch.ones(3, 1, 1)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.parametrize("kind", IMAGE_KINDS)
def test_each_kind_changes_some_seeds_of_a_batch_and_leaves_the_ground_black(kind, device):
    torch.manual_seed(0)
    crops = torch.nn.functional.pad(0.2 + 0.5 * torch.rand(64, 3, 12, 12, device=device), [6] * 4)
    changed = ImageAugmentation([kind], *ENDS)(crops)
    assert 3 < (changed != crops).flatten(1).any(dim=1).sum() < 50
    assert not changed[..., :2].any()
    assert torch.allclose(changed.sum(dim=(1, 2, 3)), crops.sum(dim=(1, 2, 3)), rtol=0.11)


@pytest.mark.parametrize("kind", SPECTRUM_KINDS)
def test_a_spectrum_changes_by_a_straight_line_or_a_factor(kind):
    torch.manual_seed(0)
    spectra = 0.2 + torch.rand(16, 30, dtype=torch.float64)
    changed = SpectrumAugmentation([kind], spread=0.05, gain=0.05)(spectra)
    change = (changed / spectra - 1 if kind == "gain" else changed - spectra).numpy()
    assert np.allclose(np.diff(change, 2 if kind == "slope" else 1), 0)
    assert 0.02 < np.abs(change).max() <= 0.05


def test_a_kind_of_the_other_input_is_refused():
    with pytest.raises(SeedcubeError, match="no kind 'slope'"):
        ImageAugmentation(["slope"], *ENDS)
