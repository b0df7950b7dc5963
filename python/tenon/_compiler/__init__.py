"""Compiles a Source, at once or as its inputs arrive. It knows nothing of the frameworks."""
