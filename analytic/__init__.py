"""Closed-form posteriors. NumPy, SciPy and pandas only."""
