# @package _global_
defaults:
  - override /model: bp_rf

test_size: 0.2  # and each validation fold is a quarter of the rest, which makes 6:2:2

# What `train` fits, and the settings that every pipeline below starts from.
model:
  range: [448, 1024]
  lenient: true
  preprocess: snv
  select: peaks
  features: spectra+glcm+glcm_pc1
  scale: standard
  hidden: [16, 16]
  learning_rate: 0.001
  weight_decay: 0
  epochs: 1000
  goal: 1.0e-4
  n_estimators: 50
  min_samples_leaf: 6
  steps:
    peaks: {n_components: 1, max_bands: 6, prominence: 0.01}
    glcm: {properties: [contrast, correlation, energy, homogeneity], summaries: [mean, variance]}

recipe:
  title: The hawthorn study
  published: 98.9% to 100% on 3 origins
  harmonic_f1: true
  grids:
    - models: [bp, rf]
      preprocess: [raw, snv, msc, sg]
      select: [full]
      features: [spectra]
    - models: [bp, rf, bp_rf]
      preprocess: [snv]
      select: [peaks]
      features: [spectra, glcm_pc1, glcm, spectra+glcm_pc1, spectra+glcm, glcm+glcm_pc1, spectra+glcm+glcm_pc1]
