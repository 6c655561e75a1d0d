"""Latent variables that are nearly Gaussian given the rest: a Laplace approximation, and weights that correct it."""
