"""Turns whatever is given as a model into a format that the library reads."""
