defaults:
  - /pipeline@_here_
  - _self_

_target_: seedcube.models.classical.trees.Forest
n_estimators: 200
criterion: gini  # or entropy
min_samples_leaf: 1
