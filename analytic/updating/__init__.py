"""The base classes of a closed form, which is a prior with its likelihood that rows of data update.

- `model`: the interface that every closed form has.
- `one_parameter`, `labelled`: its two main kinds, with a scalar parameter or with labelled vectors and matrices.
- `conflict`: the test of whether the data conflict with the prior.
- `posterior`: a closed form as a `Reference` for the checks.
"""
