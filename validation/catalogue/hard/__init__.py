"""Targets that are hard for samplers, and have exact answers.

Each is a file whose docstring says what it is hard for. It has `model()`; `exact()`, if there is a closed form; and
`SPREAD`, if its chains must start further apart than usual. A file is imported only when its target is used.
"""

import ast
from functools import cached_property
from importlib import import_module, resources
from typing import Any

from conjcheck.analytic.reference import Reference

_NAMES = (
    "funnel",
    "banana",
    "ill-conditioned",
    "high-dimensional",
    "heavy-tails",
    "separated-modes",
    "eight-schools-centred",
    "eight-schools",
    "varying-intercepts",
    "local-level",
    "collinear-regression",
    "near-boundary",
)


class Hard:
    def __init__(self, name: str) -> None:
        self.name = name
        self._file = name.replace("-", "_")

    @property
    def _module(self) -> Any:
        return import_module(f"{__name__}.{self._file}")

    @cached_property
    def about(self) -> str:
        """Read without importing the file, which would load PyMC."""
        source = resources.files(__name__).joinpath(f"{self._file}.py").read_text(encoding="utf-8")
        return " ".join(str(ast.get_docstring(ast.parse(source))).split())

    @cached_property
    def model(self) -> Any:
        import pymc as pm

        from conjcheck.mcmc_models.tensors import with_our_settings

        with pm.Model(model=None) as model:
            with_our_settings(self._module.model)()
        return model

    @cached_property
    def closed_form(self) -> Reference | None:
        return self._module.exact() if hasattr(self._module, "exact") else None

    @property
    def spread(self) -> float | None:
        return getattr(self._module, "SPREAD", None)


HARD = {name: Hard(name) for name in _NAMES}
