"""Texture, and the inputs that a model file takes."""
