"""What TVM's three tuners share: one task for a whole model, which Tenon's tuner measures, and a log of its records."""
