defaults:
  - /pipeline@_here_
  - _self_

_target_: seedcube.models.classical.linear.LDA
scale: none  # LDA standardises for itself
shrinkage: null  # towards the identity, above 0 and up to 1; null cross-validates it
