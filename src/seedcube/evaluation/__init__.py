"""Splits, metrics and lot statistics."""
