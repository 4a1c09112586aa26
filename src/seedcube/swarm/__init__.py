"""Optimisers that know nothing of seeds."""
