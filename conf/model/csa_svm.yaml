defaults:
  - /pipeline@_here_
  - _self_

_target_: seedcube.models.classical.crow_svm.CrowSVM
C_range: [0.01, 20000]
gamma_range: null  # null follows the spread of the scaled features
crows: 15
iterations: 100
flight: 2.5
awareness: 0.1  # the chance that a crow jumps to a random point
folds: 5  # of the training seeds, for fitness
