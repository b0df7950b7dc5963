"""Compiles source models, at once or as their inputs arrive."""
