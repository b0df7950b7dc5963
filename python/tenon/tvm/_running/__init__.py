"""Compiled libraries and their executors."""
