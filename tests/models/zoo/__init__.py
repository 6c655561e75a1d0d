"""Models of every kind that `cc.solve` takes, and traps for it. Importing a module registers its families."""

from importlib import import_module

from tests.models.zoo.family import FAMILIES

__all__ = ["FAMILIES"]

_CORE = ("pairs", "regressions", "hierarchies", "counts", "series", "smooth", "mixtures")
_FURTHER = ("discrete", "derived", "latent", "effects", "styles", "awkward", "walls", "traps", "hidden")
for _module in (*_CORE, *_FURTHER):
    import_module(f"{__name__}.{_module}")
