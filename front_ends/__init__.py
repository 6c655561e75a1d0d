"""One interface for a user's model, and a front end for each library that models are written in.

`interface.py` has the interface, `ProbabilisticModel`. Its parts are described in `density.py`, `parts.py` and
`rows.py`. The folders `pymc`, `bambi`, `stan`, `numpyro` and `function` implement it, and `registry.py` chooses among
them. That is the only place where a model's type is tested.
"""
