"""Runs loaded artifacts."""
