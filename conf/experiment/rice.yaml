# @package _global_
defaults:
  - override /model: csa_svm

test_size: 0.333

# What `train` fits, and the settings that every pipeline below starts from.
model:
  range: [400, 1000]
  lenient: true
  preprocess: msc
  select: spa
  scale: minmax
  C_range: [0.01, 20000]
  gamma_range: [0.01, 100]
  crows: 15
  iterations: 100
  flight: 2.5
  awareness: 0.1
  steps:
    spa: {min_bands: 5, max_bands: 30}
    peaks: {n_components: 3, max_bands: 7}
    even: {count: 16}
    random: {count: 16}
    glcm: {properties: [entropy, contrast, correlation, homogeneity, energy, variance], summaries: [mean]}

recipe:
  title: The rice study
  published: a crow-search fitness of 0.97 on 6 varieties
  seed_split: kennard_stone  # where whole scans cannot be held out
  grids:
    - models: [svm]
      preprocess: [raw, msc, snv, d2]
      select: [full]
    - models: [svm, csa_svm]
      preprocess: [msc]
      select: [full]
    - models: [svm, csa_svm]
      preprocess: [msc]
      select: [spa, peaks]
      features: [spectra, glcm, spectra+glcm]
    - models: [svm]
      preprocess: [msc]
      select: [even, random]
