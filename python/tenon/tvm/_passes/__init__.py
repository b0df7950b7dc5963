"""Rewrites of Relay functions."""
