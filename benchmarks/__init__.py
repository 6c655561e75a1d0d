"""Measurements: error rates (`make study`), and speed against hand-written baselines (`make bench`).

Their models are in tests/models. A study exits with status 1 if it does worse than its claims in tests/claims.
"""
