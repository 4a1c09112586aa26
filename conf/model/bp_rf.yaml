defaults:
  - bp
  - _self_

_target_: seedcube.models.classical.bp.BPForest
n_estimators: 50
min_samples_leaf: 6
