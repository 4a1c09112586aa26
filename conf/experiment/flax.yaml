# @package _global_
defaults:
  - override /model: knn

test_size: 0.3

# What `train` fits, and the settings that every pipeline below starts from.
model:
  range: [950, 1680]
  lenient: true
  preprocess: sg
  select: [cars, spa]
  scale: standard
  k: 1
  metric: mahalanobis
  steps:
    cars: {runs: 50, folds: 10}
    spa: {max_bands: 140}

recipe:
  title: The flax study
  published: up to 100% on 10 varieties, with spectra of one scan on both sides of the split
  grids:
    - models: [knn]
      preprocess: [sg, sg+minmax, sg+d2]
      select: [cars, spa, cars+spa, [cars, spa]]
      metric: [cityblock, chebyshev, correlation, cosine, euclidean, mahalanobis, minkowski, seuclidean]
      k: [1, 3, 5, 7, 9]
