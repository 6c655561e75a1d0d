"""Importance sampling in many dimensions, from a normalising flow that is fitted to the density's gradient.

`sampler.py` runs the stages. `layout.py` sorts the coordinates into the `tiers.py` of a `transport.py`, whose axes have
`shapes.py`. `fitting.py` fits that map, `scouts.py` widens it and looks for mass that it misses, `rivals.py` looks for
other modes, and `proposal.py` anneals its draws where their weights would be uneven. The answer then comes from a run
of weighted draws, as it does for any other proposal (see `../importance/run.py`).
"""
