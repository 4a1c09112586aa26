"""The seed set, its store and its readers."""
