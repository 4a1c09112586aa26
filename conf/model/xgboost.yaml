defaults:
  - /pipeline@_here_
  - _self_

_target_: seedcube.models.classical.trees.XGBoost
n_estimators: 100
max_depth: 4
learning_rate: 0.15
subsample: 0.7
colsample_bytree: 0.5
