defaults:
  - /pipeline@_here_
  - _self_

_target_: seedcube.models.classical.trees.Tree
criterion: gini  # or entropy
max_depth: null
min_samples_leaf: 2
