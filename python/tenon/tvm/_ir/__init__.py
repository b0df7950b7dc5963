"""Relay's sizes, types, expressions and modules. The library defines what each operator means."""
