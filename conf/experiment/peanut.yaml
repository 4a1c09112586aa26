# @package _global_
defaults:
  - override /model: pso_bp

test_size: 0.333

# What `train` fits, and the settings that every pipeline below starts from.
model:
  range: [400, 900]
  lenient: true
  preprocess: sg
  select: spa
  scale: standard
  hidden: [6]
  learning_rate: 0.01
  weight_decay: 0
  epochs: 500
  goal: 1.0e-5
  swarm: {particles: 30, iterations: 50, c1: 2.0, c2: 2.0, inertia: [0.8, 0.4], speed: 1.0, limit: 2.0}
  steps:
    sg: {window_length: 13, polyorder: 2}
    spa: {min_bands: 5, max_bands: 40, scale: true}
    even: {count: 25}
    random: {count: 25}

recipe:
  title: The peanut study
  published: 98.7% for PSO-BP and 96.6% for BP, on 7 varieties
  grids:
    - models: [pso_bp, bp, rf, rbf_net]
      preprocess: [sg]
      select: [spa]
    - models: [svm]
      preprocess: [sg]
      select: [spa, even, random]
      kernel: [linear]
