# The keys that every classical model has, as in model.preprocess=[sg,snv] or model.steps.spa.max_bands=20.
range: null  # keep only these wavelengths, as in [400,900]
preprocess: null  # in order, any of: sg, d1, d2, snv, msc, minmax, absorbance
select: null  # spa, cars, peaks, pca, even or random; [cars,spa] is one after the other, and spa+cars their union
features: spectra  # any of: spectra, glcm, glcm_pc1, lbp, shape
scale: auto  # none, standard, minmax, whiten or discriminant; auto tries whitening against standard
drift: 30  # in whitening and LDA, how many times over to count variation between scans; 0 is the textbook form
lenient: false  # where the data lacks the wavelengths asked for, use those that it has and say so
steps:
  sg: {window_length: 11, polyorder: 2}  # also for the derivatives d1 and d2
  absorbance: {floor: 1.0e-4}
  spa: {max_bands: 40, min_bands: 1, scale: true, prune: true, folds: 3}
  cars: {runs: 50, folds: 10, n_components: 10, sample: 0.8, scale: false}
  peaks: {n_components: 3, max_bands: 10, prominence: 0.05}
  even: {count: 20}
  random: {count: 20}
  pca: {n_components: 20}  # below 1, the share of the variance to keep
  glcm: {wavelengths: null, max_bands: 30, levels: 8, properties: null, summaries: [mean]}
  lbp: {wavelengths: null, variance: 0.98}
