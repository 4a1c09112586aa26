"""Neural networks under Lightning: timm backbones on crops, 1D networks on spectra, and their fusion."""
