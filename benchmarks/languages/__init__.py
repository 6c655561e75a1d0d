"""Stan and NumPyro, beside PyMC."""
