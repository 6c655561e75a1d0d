"""Calls a sampler under test, and reads what it returns as draws.

This runs inside the user's own tests, so whatever is wrong with the sampler or its result is an `AssertionError`.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.errors import InputError
from conjcheck.analytic.core.variables import Variable
from conjcheck.validation.cases.draws.arrays import as_array
from conjcheck.validation.cases.draws.drawn import Drawn
from conjcheck.validation.cases.draws.gathering import Names
from conjcheck.validation.cases.draws.outside import collect
from conjcheck.validation.cases.draws.weighting import is_weightless
from conjcheck.validation.options import Drawing

# How many of a run's first draws are compared with those of the run before.
_OPENING_DRAWS = 100
# Equal openings show an ignored seed only if they have more distinct draws than this. A stuck chain has fewer.
_MOST_DISTINCT_WHEN_STUCK = 10


@dataclass
class SamplerUnderTest:
    """A user's sampler as a function from a number of draws and a seed to a `Drawn`."""

    # Takes the number of draws and a seed. It returns unconstrained positions shaped (chain, draw, dim), or arrays by
    # name; either may be in a tuple, followed by log weights and perhaps by the log evidence.
    run: Callable[[int, int], Any]
    # The target's name and dimension.
    name: str
    dim: int
    # From unconstrained positions to the variables' values.
    constrain: Callable[[Array], Mapping[str, Array]]
    variables: Sequence[Variable]
    names: Names
    drawing: Drawing

    def __post_init__(self) -> None:
        self._previous_opening = np.empty(0)
        # On how the last result was read.
        self.notes: Sequence[str] = ()

    def __call__(self, draws: int, seed: int) -> Drawn:
        call = f"{self.name}: run(draws={draws}, seed={seed})"
        try:
            result = self.run(draws, seed)
        except Exception as error:
            raise AssertionError(f"{call} raised {type(error).__name__}: {error}") from error
        try:
            drawn = self._read(result, draws)
            self._require_new_draws(drawn)
        except InputError as error:
            raise AssertionError(f"{call} returned what cannot be judged: {error}") from None
        self.notes = drawn.notes
        return drawn

    def _read(self, result: Any, n_draws: int) -> Drawn:
        drawing = self.drawing
        if isinstance(result, tuple) and len(result) in (2, 3):
            log_evidence = result[2] if len(result) == 3 else drawing.log_evidence
            drawing = Drawing(drawing.kind, log_weights=result[1], log_evidence=log_evidence)
            result = result[0]
        if isinstance(result, Mapping):
            return collect(self.variables, result, self.names, drawing)
        if result is None:
            raise InputError("None, and not the draws")

        positions = as_array("the sampler", result)
        # Weighted or independent draws have no chains, and may lack that axis.
        if positions.ndim == 2 and (drawing.weighting or drawing.kind in ("independent", "variational")):
            positions = positions[None]
        self._require_shape(positions.shape, n_draws)
        log_weights = None if drawing.log_weights is None else as_array("the weights", drawing.log_weights)
        _require_finite(positions, log_weights)
        return collect(self.variables, self.constrain(positions), {}, drawing)

    def _require_shape(self, shape: tuple[int, ...], n_draws: int) -> None:
        message = f"the shape must be (chain, draw, dim), such as (4, {n_draws}, {self.dim}), and it is {shape}"
        if shape == (n_draws, self.dim):
            raise InputError(f"{message}: for one chain, add an axis in front")
        if len(shape) != 3 or shape[2] != self.dim:
            raise InputError(message)
        if shape[0] == n_draws and shape[1] < n_draws:
            raise InputError(f"{message}: swap the first two axes")
        if 0 in shape:
            raise InputError(message)

    def _require_new_draws(self, drawn: Drawn) -> None:
        """Raises if the first chain opens as it did in the previous call, which had another seed."""
        previous = self._previous_opening
        first_variable = next(iter(drawn.values.values()))
        opening = np.array(first_variable[0, :_OPENING_DRAWS])
        self._previous_opening = opening
        if np.array_equal(previous, opening) and len(np.unique(opening, axis=0)) > _MOST_DISTINCT_WHEN_STUCK:
            raise InputError("the same draws as on another seed. Take all randomness from the seed")


def _require_finite(positions: Array, log_weights: Array | None) -> None:
    """Raises unless all positions, shaped (chain, draw, dim), are finite. A draw of no weight may be anything."""
    is_wrong = ~np.isfinite(positions).all(axis=2)
    if log_weights is not None and log_weights.size == is_wrong.size:
        is_wrong &= ~is_weightless(log_weights).reshape(is_wrong.shape)
    if not is_wrong.any():
        return
    chain, draw = np.argwhere(is_wrong)[0]
    fault = "NaN" if np.isnan(positions[chain, draw]).any() else "infinite"
    raise InputError(
        f"{is_wrong.sum():,} of {is_wrong.size:,} draws are not finite; the one at [{chain}, {draw}] is {fault}"
    )
