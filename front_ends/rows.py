"""A model row by row: how it would replicate the rows that it has, and what it expects at new ones."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.rows import Rows
from conjcheck.analytic.core.variables import Params
from conjcheck.analytic.derived import Derived


class Predictor(NamedTuple):
    """A model at some new rows."""

    # Each row's cells, as JSON.
    inputs: Sequence[dict[str, Any]]
    # The variables that it is given.
    needs: Collection[str]
    # From draws (draw, ...) to the expected values, if the model has any, and new observations, both (draw, row).
    draw: Callable[[Params, np.random.Generator], tuple[Array | None, Array]]
    # By row: the columns in which it names a new group.
    new_groups: Mapping[int, list[str]] = {}
    # The rows whose moments may be infinite, though no draws would show it.
    heavy: Collection[int] = ()
    # The number that stands for each level of an ordered response.
    levels: Mapping[str, float] = {}
    # For one row: those of the two distributions that are known without draws.
    known: Callable[[int], tuple[Derived | None, Derived | None]] | None = None


class RowLikelihood(NamedTuple):
    """The distribution of each row of a ready model or a formula, with what a check of its fit must know."""

    # With y; and perhaps count, event, and the trials, exposure or se.
    rows: Rows
    # From draws and some of those rows to a frozen SciPy distribution, shaped (draw, row).
    law: Callable[[Mapping[str, Any], Rows], Any]
    # What its statistics are: of groups' estimates, of counts or of yes and no; or of measurements in this range.
    kind: Literal["groups", "counts", "binary", "real", "positive", "unit"]
    # A regression's sparse design, and the terms that are single columns. Both are indexed by the column "row".
    design: Any = None
    inputs: Mapping[str, Array] = {}
    # Whether a parameter sets the rise in the hazard.
    has_shape: bool = True

    def simulate(self, params: Params, rows: Rows, rng: np.random.Generator) -> Array:
        """A new y for these rows under each draw, shaped (draw, row)."""
        draws = np.shape(next(iter(params.values())))[0]
        return self.law(params, rows).rvs((draws, len(rows)), random_state=rng)


class Lifetimes(NamedTuple):
    """The observed lifetimes of one arm."""

    times: Array
    # 1 where the lifetime ended, and 0 where it was censored.
    events: Array
    # How many times each row occurred.
    counts: Array


class SurvivalModel(NamedTuple):
    """A model of lifetimes, for a figure of survival."""

    # By label. A model without arms has one, under None.
    arms: Mapping[str | None, Lifetimes]
    # From posterior draws to a function of time, which gives the share that survives, shaped (draw, arm).
    survival_function: Callable[[Params, np.random.Generator], Callable[[float], Array]]
