# Any timm architecture on false-colour crops. model=NAME sets the name.
defaults:
  - /network@_here_
  - _self_

_target_: seedcube.models.networks.image.ImageNetwork
name: mobilenetv2_100.ra_in1k
pretrained: true  # from the Hugging Face hub; or false, or a file of weights
bands: auto  # three chosen on the training seeds; or any list in nm, as in [850,650,550]; or all, to learn a projection
bands_fallback: false  # where the data lacks the listed wavelengths, choose three and say so
size: null  # of a crop, in pixels; null is 56, 112 or 224, by the seeds' own size
aligned: true  # turn each seed onto its long axis
map_size: 7  # late strides are taken out until the last feature map is at least this wide
local: true  # keep evidence where it is found, so that maps point at it; false is the architecture as published
zero_head: true  # start the classifier at zero and, without pretrained weights, the residual blocks too
augment: [horizontal_flip, vertical_flip, rotation, brightness]  # also salt_pepper, noise, blur
callbacks:
  - _target_: seedcube.callbacks.gradcam.GradCAM
    method: gradcam
