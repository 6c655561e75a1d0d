"""Priors that are not conjugate, for the likelihood of a model that is.

- `families`: the families in which any prior may be written.
- `densities`: a prior on one parameter, given by its family.
- `nonconjugate`: the models that put such a density, or a mixture of conjugate priors, on a conjugate likelihood.
"""
