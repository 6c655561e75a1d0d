"""The front end for PyMC. Its density, structure, priors and simulator are all read from the model's graph."""
