defaults:
  - /pipeline@_here_
  - _self_

_target_: seedcube.models.classical.knn.KNN
k: null  # null cross-validates it
metric: euclidean  # or cityblock, chebyshev, correlation, cosine, mahalanobis, minkowski, seuclidean
p: 3  # the power of minkowski
