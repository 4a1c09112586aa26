"""Everything that fits a seed set, behind the interface in `base`."""
