"""HTML pages and figures, made from plain results."""
