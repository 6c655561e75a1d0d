"""Measurements: error rates of the verdict, and speed against hand-written baselines."""
