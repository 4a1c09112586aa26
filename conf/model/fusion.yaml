# Crop, spectrum and shape together. The keys of timm.yaml set the crop branch,
# and those of cnn1d.yaml the spectrum branch, as in model.spectrum.channels=32.
defaults:
  - mobilenet_v2
  - cnn1d@spectrum
  - _self_

_target_: seedcube.models.networks.fusion.FusionNetwork
