defaults:
  - /pipeline@_here_
  - _self_

_target_: seedcube.models.classical.svm.SVM
kernel: rbf  # or linear
C: null  # null cross-validates it
gamma: null  # of the rbf kernel, on the scaled features; null cross-validates it
