# timm.yaml has the other keys.
defaults:
  - timm
  - _self_

name: densenet121.ra_in1k
