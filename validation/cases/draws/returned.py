"""What a sampler under test returns, as draws; or an `AssertionError` that says what is wrong with it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.errors import InputError
from conjcheck.analytic.core.variables import Variable
from conjcheck.validation.cases.draws.drawn import Drawn
from conjcheck.validation.cases.draws.gathering import Names, as_array
from conjcheck.validation.cases.draws.outside import collect
from conjcheck.validation.options import Drawing

_OPENING = 100  # draws


@dataclass
class Returned:
    """Calls `run` and reads its result."""

    run: Callable[[int, int], Any]
    name: str
    dim: int
    constrain: Callable[[Array], Mapping[str, Array]]
    variables: Sequence[Variable]
    names: Names
    drawing: Drawing

    def __post_init__(self) -> None:
        self._opening = np.empty(0)
        # On how the last result was read.
        self.notes: Sequence[str] = ()

    def __call__(self, draws: int, seed: int) -> Drawn:
        call = f"{self.name}: run(draws={draws}, seed={seed})"
        try:
            result = self.run(draws, seed)
        except Exception as error:
            raise AssertionError(f"{call} raised {type(error).__name__}: {error}") from error
        try:
            drawn = self._fresh(self._read(result, draws))
        except InputError as error:
            raise AssertionError(f"{call} returned what cannot be judged: {error}") from None
        self.notes = drawn.notes
        return drawn

    def _read(self, result: Any, draws: int) -> Drawn:
        drawing = self.drawing
        if isinstance(result, tuple) and len(result) in (2, 3):
            result, weights, *evidence = result
            log_evidence = evidence[0] if evidence else drawing.log_evidence
            drawing = Drawing(drawing.kind, log_weights=weights, log_evidence=log_evidence)
        if isinstance(result, Mapping):
            return collect(self.variables, result, self.names, drawing)
        if result is None:
            raise InputError("None, and not the draws")
        positions = as_array("the sampler", result)
        if positions.ndim == 2 and (drawing.weighting or drawing.kind == "independent"):
            positions = positions[None]
        self._require_shape(positions.shape, draws)
        weights = None if drawing.log_weights is None else as_array("the weights", drawing.log_weights)
        self._require_finite(positions, weights)
        return collect(self.variables, self.constrain(positions), {}, drawing)

    def _require_shape(self, shape: tuple[int, ...], draws: int) -> None:
        wanted = f"the shape must be (chain, draw, dim), such as (4, {draws}, {self.dim}), and it is {shape}"
        if len(shape) == 3 and shape[2] == self.dim and shape[0] == draws > shape[1]:
            raise InputError(f"{wanted}: swap the first two axes")
        if len(shape) != 3 or shape[2] != self.dim or 0 in shape:
            raise InputError(wanted + ": for one chain, add an axis in front" * (shape == (draws, self.dim)))

    @staticmethod
    def _require_finite(positions: Array, log_weights: Array | None) -> None:
        wrong = ~np.isfinite(positions).all(axis=2)
        if log_weights is not None and log_weights.size == wrong.size:
            # A draw of no weight may be anything.
            wrong &= ~(log_weights < log_weights.max() - 700).reshape(wrong.shape)
        if wrong.any():
            chain, draw = np.argwhere(wrong)[0]
            what = "NaN" if np.isnan(positions[chain, draw]).any() else "infinite"
            raise InputError(
                f"{wrong.sum():,} of {wrong.size:,} draws are not finite; the one at [{chain}, {draw}] is {what}"
            )

    def _fresh(self, drawn: Drawn) -> Drawn:
        before, self._opening = self._opening, np.array(next(iter(drawn.values.values()))[0, :_OPENING])
        if np.array_equal(before, self._opening) and len(np.unique(before, axis=0)) > 10:
            raise InputError("the same draws as on another seed. Take all randomness from the seed")
        return drawn
