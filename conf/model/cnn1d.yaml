# A convolutional network on whitened mean spectra.
defaults:
  - /network@_here_
  - _self_

_target_: seedcube.models.networks.spectrum.SpectrumNetwork
residual: false  # blocks of two convolutions with a shortcut, instead of single convolutions
depth: 1  # convolutions or blocks after the first convolution
channels: 16
shrinkage: null  # of the whitening, as a share of the mean variance; null is chosen on the training seeds
noise: 0.4  # added after whitening, in standard deviations within a class
augment: [offset, slope, gain]
learning_rate: 5.0e-3
weight_decay: 0.3
schedule: one_cycle
epochs: null  # null is about 800 steps, in 5 to 80 epochs
batch_size: 96
smoothing: 0.1
