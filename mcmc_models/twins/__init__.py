"""Twins: each conjugate model written again, in PyMC, so that a sampler can be held against the closed form.

A twin sees the prior's numbers and the rows, and nothing that the closed form has computed. `twin` says how one is
written, and `building` makes it a target.
"""
