defaults:
  - /pipeline@_here_
  - _self_

_target_: seedcube.models.classical.kernels.RBFNetwork
centres: 500  # at most; they are training seeds
gamma: null  # null cross-validates it
