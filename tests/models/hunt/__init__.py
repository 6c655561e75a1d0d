"""Small, awkward models as people write them, each written without regard to how the solver works.

`CASES` holds them by name. Each module is one kind of model or trap, and importing it registers its cases. `case.py`
says what a case is, and `data.py` has the columns that they share.
"""

from importlib import import_module

from tests.models.hunt.case import CASES

__all__ = ["CASES", "KINDS"]

KINDS = (
    "awkward_data",
    "censoring",
    "constraints",
    "curves",
    "derived",
    "discrete",
    "extreme_scales",
    "families",
    "heavy_tails",
    "hidden_modes",
    "improper",
    "indexing",
    "kinks",
    "many_parameters",
    "mixtures",
    "point_masses",
    "potentials",
    "ridges",
    "series",
    "vague_priors",
    "walls",
)
for _kind in KINDS:
    import_module(f"{__name__}.{_kind}")
