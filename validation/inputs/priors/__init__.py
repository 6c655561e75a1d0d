"""Priors as people write them."""
