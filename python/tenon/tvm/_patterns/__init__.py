"""Dataflow patterns."""
