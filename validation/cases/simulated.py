"""What the calibration of a user's own model asks of it."""

from collections.abc import Callable, Mapping
from typing import Any, Protocol

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.validation.options import Settings
from conjcheck.validation.results.records.case import CaseRecord
from conjcheck.validation.results.records.draws import Check

# By name, shaped (chain, draw, ...).
type Fitted = Mapping[str, Array]


class Simulations(Protocol):
    @property
    def is_discrete(self) -> bool: ...

    def description(self) -> CaseRecord: ...

    def content(self) -> Any:
        """All else that the outcomes depend on, as JSON. If None, they are never reused."""

    def simulate(self, settings: Settings, rng: np.random.Generator) -> tuple[Mapping[str, Array], Mapping[str, Array]]:
        """The true free variables, and the data."""

    def fit(
        self,
        data: Mapping[str, Array],
        settings: Settings,
        own: Callable | None,
        rng: np.random.Generator,
        careful: bool,
    ) -> Fitted:
        """By the user's `own` sampler, if there is one."""

    def quantities(self, values: Fitted, data: Mapping[str, Array]) -> Fitted:
        """The scalars that are ranked, with the log likelihood last."""

    def audit(self, rng: np.random.Generator) -> list[Check]:
        """Of the model's densities against its forward draws."""
