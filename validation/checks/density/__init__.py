"""Checks of what a sampler is given: the log density, its transforms and its gradient. They need no draws.

- `overall` runs the next three, and orders their results.
- `shape` compares the model's log density with the exact one.
- `jacobian` and `gradient` compare what the model states with finite differences.
- `mode` compares the model's optimum with the exact mode.
- `other_parameters` maps between the reference's parameters and a model that uses different ones.
- `differences` holds the finite differences that these share.
"""
