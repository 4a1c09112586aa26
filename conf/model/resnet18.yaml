# timm.yaml has the other keys.
defaults:
  - timm
  - _self_

name: resnet18.a1_in1k
