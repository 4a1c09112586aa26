"""One module a verb: what the command line runs, and the Python API."""
