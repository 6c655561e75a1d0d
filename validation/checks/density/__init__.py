"""Checks of what a sampler is given: the log density, its transforms and its gradient.

- `overall` runs the next three, and orders their results.
- `shape` compares the model's log density with the exact one.
- `jacobian` and `gradient` compare what the model states with finite differences.
- `mode` compares the model's optimum with the exact mode.
- `recorded` compares the log density that came with some draws with the model's, allowing for the `jacobian_terms`
  of other transforms, unless the draws may be in `other_coordinates`.
- `differences` holds the finite differences that these share.
"""
