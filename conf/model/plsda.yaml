defaults:
  - /pipeline@_here_
  - _self_

_target_: seedcube.models.classical.linear.PLSDA
scale: standard
n_components: null  # null cross-validates it
