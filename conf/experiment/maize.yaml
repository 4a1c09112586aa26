# @package _global_
defaults:
  - override /model: mobilenet_v2

test_size: 0.2

# What `train` fits, and the settings that every network below starts from.
model:
  bands: [1156, 1191, 1463]
  bands_fallback: true
  size: 224
  aligned: false
  local: false
  optimizer: sgd
  learning_rate: 0.1
  momentum: 0.9
  weight_decay: 1.0e-4
  schedule: constant
  epochs: 100
  batch_size: 32
  balance: false
  smoothing: 0
  zero_head: false
  augment: [horizontal_flip, vertical_flip, brightness, salt_pepper, noise, blur]

recipe:
  title: The maize study
  published: 92.5% for SVM, 93.1% with texture and 99.5% for MobileNetV2, on 3 grades of vigour
  settings:  # for every model that has these keys
    range: [886, 1703]
    lenient: true
    preprocess: sg+msc
    scale: standard
    steps:
      spa: {max_bands: 28}
      lbp: {wavelengths: [1156, 1191, 1463], variance: 0.98}
  grids:
    - {models: [tree], select: [full, pca, spa], criterion: [gini, entropy]}
    - {models: [svm, rf, xgboost], select: [full, pca, spa], kernel: [linear, rbf]}
    - {models: [tree], select: [pca], features: [lbp, spectra+lbp], criterion: [gini, entropy]}
    - {models: [svm, rf, xgboost], select: [pca], features: [lbp, spectra+lbp], kernel: [linear, rbf]}
    - {models: [resnet18, mobilenet_v2, densenet121, efficientnet_b0, efficientnet_b2]}
