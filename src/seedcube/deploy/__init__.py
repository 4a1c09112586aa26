"""Writing and checking model files, and running them without torch."""
