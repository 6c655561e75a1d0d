"""Posteriors from NumPy and SciPy alone. Nothing here reads a PyMC graph or shares code with the solver."""
