"""PyMC models as plain functions."""
