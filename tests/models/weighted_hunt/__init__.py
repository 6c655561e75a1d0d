"""A hunt for wrong weighted answers and wrong verdicts, on models of 10 to 300 parameters whose posterior is known.

Each family draws a model's sizes, priors, likelihood and data from a seed. Its truth is a set of exact draws, made by
quadrature in one or two dimensions and then by a symmetry, a rotation or a shear. None of it uses the solver.
"""

from importlib import import_module

from tests.models.weighted_hunt.truth import FAMILIES

__all__ = ["FAMILIES"]

# Importing a module registers its families.
for _kind in ("funnels", "group_modes", "heavy_tails", "skewed_effects", "symmetries"):
    import_module(f"{__name__}.{_kind}")
