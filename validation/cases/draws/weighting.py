"""Weights and repeat counts. They are used only where the user states them, since any name may be a quantity's."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.errors import InputError, unknown
from conjcheck.validation.cases.draws.drawn import Drawn
from conjcheck.validation.cases.draws.gathering import as_array
from conjcheck.validation.limits import require_within
from conjcheck.validation.options import Drawing

# R's posterior package keeps this name for log weights, so it states them.
R_LOG_WEIGHT = ".log_weight"
# Names that samplers give to weights and counts. An unused column with one of them gets a note.
_SUGGESTIVE = ("weight", "weights", "log_weight", "log_weights", "logwt", "logw", "count", "counts", "repeats")
_THINNED = "The chains differ in length, so the longer ones were thinned evenly to that of the shortest."


def _per_draw(option: str, stated: Any, available: Mapping[str, Any], shape: tuple[int, int]) -> Array:
    """`stated` is a variable's name, or the values themselves."""
    if isinstance(stated, str) and stated not in available:
        raise InputError(f"{option}: {unknown('variable', stated, map(str, available))}")
    values = as_array(option, available[stated] if isinstance(stated, str) else stated)
    if values.shape not in (shape, (shape[0] * shape[1],)):
        raise InputError(f"{option}: there must be one weight for each draw, shaped {shape}, not {values.shape}")
    return values.reshape(shape)


def _weighted(drawn: Drawn, log_weights: Array) -> Drawn:
    """A draw of no weight may be anything, so the heaviest stands in for it."""
    if not (log_weights < np.inf).all() or not np.isfinite(log_weights).any():
        raise InputError("the weights must be finite, not negative, and not all zero")
    weightless = log_weights < log_weights.max() - 700
    heaviest = np.unravel_index(log_weights.argmax(), log_weights.shape)
    values = {
        name: np.where(weightless.reshape(*weightless.shape, *[1] * (array.ndim - 2)), array[heaviest], array)
        for name, array in drawn.values.items()
    }
    return replace(drawn, values=values, log_weights=log_weights)


def _evenly_spaced(length: int, kept: int) -> Array:
    return np.arange(kept) * length // kept


def _selected(drawn: Drawn, chains: Array | slice, draws: Array) -> Drawn:
    return replace(
        drawn,
        values={name: values[chains, draws] for name, values in drawn.values.items()},
        log_weights=None if drawn.log_weights is None else drawn.log_weights[chains, draws],
    )


def thinned(drawn: Drawn, length: int) -> Drawn:
    if drawn.shape[1] == length:
        return drawn
    kept = _selected(drawn, slice(None), _evenly_spaced(drawn.shape[1], length))
    return replace(kept, notes=[*drawn.notes, _THINNED])


def _repeated(drawn: Drawn, counts: Array) -> Drawn:
    """Each draw as many times as a Metropolis chain stayed there."""
    if not (np.isfinite(counts).all() and (counts >= 0).all() and (counts % 1 == 0).all() and counts.any()):
        raise InputError("repeats must be whole numbers from 0, and not all zero. For importance weights, use weights")
    require_within("draws in a run", counts.sum())
    require_within("sampled values", counts.sum() * sum(values[0, 0].size for values in drawn.values.values()))
    chains = np.flatnonzero(counts.any(axis=1))
    visits = [np.repeat(np.arange(counts.shape[1]), counts[chain].astype(int)) for chain in chains]
    shortest = min(map(len, visits))
    draws = np.array([visited[_evenly_spaced(len(visited), shortest)] for visited in visits])
    drawn = _selected(drawn, chains[:, None], draws)
    if shortest < max(map(len, visits)):
        return replace(drawn, notes=[*drawn.notes, _THINNED])
    return drawn


def as_stated(drawn: Drawn, available: Mapping[str, Any], drawing: Drawing) -> Drawn:
    """The draws with their weights, or repeated. `available` holds the variables that are not parameters."""
    if drawing.log_weights is not None:
        drawn = _weighted(drawn, _per_draw("log_weights", drawing.log_weights, available, drawn.shape))
    elif drawing.weights is not None:
        weights = _per_draw("weights", drawing.weights, available, drawn.shape)
        with np.errstate(all="ignore"):
            drawn = _weighted(drawn, np.log(weights))
    elif R_LOG_WEIGHT in available:
        drawn = _weighted(drawn, _per_draw(R_LOG_WEIGHT, R_LOG_WEIGHT, available, drawn.shape))
        drawn = replace(drawn, notes=[*drawn.notes, f"The draws were weighted by {R_LOG_WEIGHT!r}."])
    if drawing.repeats is not None:
        drawn = _repeated(drawn, _per_draw("repeats", drawing.repeats, available, drawn.shape))
    return drawn


def on_unused(unread: Iterable[str]) -> list[str]:
    """For draws that were judged without weights or counts."""
    return [
        f"Each draw was counted once, and {name!r} was not used. If it holds weights, log weights or repeat counts, "
        "this verdict is void: name it with weights=, log_weights= or repeats=, or the flag of that name."
        for name in unread
        if name.casefold() in _SUGGESTIVE
    ]
