"""Adaptive importance sampling, for posteriors that no quadrature can reach.

`sampler.py` runs the stages: `mode_search.py` finds the modes, `adaptation.py` fits a `proposal.py` to pilot draws,
and `run.py` draws from a `source.py` into a `pool.py` until the marginals are accurate enough.
"""
