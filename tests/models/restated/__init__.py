"""Kinds of model from the zoo, each written out in PyMC, Stan and NumPyro. Importing a module registers its models."""

from importlib import import_module

from tests.models.restated.restatement import RESTATED

__all__ = ["RESTATED"]

for _module in ("multilevel", "regressions", "others"):
    import_module(f"{__name__}.{_module}")
