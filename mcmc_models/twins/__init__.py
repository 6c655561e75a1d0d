"""Each conjugate model written again, in PyMC."""
