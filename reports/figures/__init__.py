"""Figures, from the numbers in a record. Each is a `Chart`, which `svg` and `canvas` both draw."""
