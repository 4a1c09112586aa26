# timm.yaml has the other keys.
defaults:
  - timm
  - _self_

name: efficientnet_b0.ra_in1k
