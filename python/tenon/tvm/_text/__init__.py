"""Relay's text."""
