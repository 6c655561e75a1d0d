"""Priors that are not conjugate, on the likelihood of a model that is."""
