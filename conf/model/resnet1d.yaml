# cnn1d.yaml has the other keys.
defaults:
  - cnn1d
  - _self_

residual: true
depth: 2
