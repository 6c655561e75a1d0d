"""Importance sampling in many dimensions, from a normalising flow that is fitted to the density's gradient.

`sampler.py` runs the stages. `layout.py` sorts the coordinates into the `tiers.py` of a `transport.py`, whose axes have
`shapes.py`. `fitting.py` fits that map, `funnels.py` finds its `necks.py`, and `rivals.py` looks for other modes.
`scouts.py` widens it, and `proposal.py` anneals its draws where their weights would be uneven. The answer then comes
from a run of weighted draws, as it does for any other proposal (see `../importance/run.py`), and `witnesses.py` looks
for mass that those miss.
"""
