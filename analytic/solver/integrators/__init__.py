"""Integrators: each sums over the variables that the eliminators leave, and measures its error.

`base.py` has their interface, and `../plan.py` chooses among them.
"""
