"""A model of the hunt, and what brute force cannot find out about it."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import pymc as pm

from tests.models.truths.truth import Truth


class Case(NamedTuple):
    # Declares the variables. It returns the truth if that has a closed form.
    write: Callable[[], Truth | None]
    # By variable: the values of a discrete one (0 and 1 if not given), or where to cut a continuous one's axis.
    at: Mapping[str, Sequence[float]]
    is_improper: bool = False
    # By entry, the mean and sd: infinite if it does not exist, and NaN if it is left to brute force.
    moments: Mapping[str, tuple[float, float]] = {}

    @property
    def kind(self) -> str:
        """The name of the module that the case is filed in."""
        return self.write.__module__.split(".")[-1]

    def pose(self) -> tuple[pm.Model, Truth | None]:
        with pm.Model() as model:
            return model, self.write()


CASES: dict[str, Case] = {}


def case(write: Any = None, /, *, is_improper: bool = False, moments: Any = None, **at: Sequence[float]) -> Any:
    def register(write: Callable[[], Truth | None]) -> None:
        if write.__name__ in CASES:
            raise ValueError(f"two models are called {write.__name__}")
        CASES[write.__name__] = Case(write, at, is_improper, moments or {})

    return register(write) if write else register
