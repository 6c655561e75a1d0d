"""The priors of a PyMC model."""

from functools import cached_property

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.variables import Params
from conjcheck.front_ends.pymc.by_row import ByRow
from conjcheck.front_ends.pymc.describing import prior_draws
from conjcheck.front_ends.pymc.hierarchy import PymcHierarchy
from conjcheck.front_ends.pymc.unscalable import unscalable_priors


class PymcPriors:
    """It satisfies `parts.Priors`, which says what each member means."""

    def __init__(self, by_row: ByRow) -> None:
        self._by_row = by_row
        self._model = by_row.model

    @cached_property
    def hierarchy(self) -> PymcHierarchy:
        traced = self._by_row.traced
        return PymcHierarchy(traced, traced.coordinates)

    @cached_property
    def unscalable(self) -> set[str]:
        return unscalable_priors(self._model)

    def transform(self, name: str) -> str | None:
        return getattr(self._model.rvs_to_transforms[self._model[name]], "name", None)

    def log_density(self, name: str, draws: Params) -> Array:
        return self._by_row.log_prior(name, draws)

    def draws(self, name: str, count: int, rng: np.random.Generator) -> Array:
        return prior_draws(self._model, name, count, rng)

    def joint_positions(self, count: int, rng: np.random.Generator) -> Array:
        return self._by_row.traced.joint_prior_draws(count, rng)
