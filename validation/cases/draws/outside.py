"""Draws that were made elsewhere: what came with them, and whether they are fit to be judged."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import logsumexp

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.errors import InputError, unknown
from conjcheck.analytic.core.variables import Variable
from conjcheck.mcmc_models.engines.plan import pooled_evidence
from conjcheck.validation.cases.draws.drawn import Drawn
from conjcheck.validation.cases.draws.gathering import Names, as_array, gather, offered, on_entries, variables_of
from conjcheck.validation.cases.draws.spellings import in_short
from conjcheck.validation.cases.draws.tabular import COUNT_NAMES, Tabled, evenly_spaced
from conjcheck.validation.options import Drawing
from conjcheck.validation.results.wording import listed

# The names under which weights are taken unasked, and whether each holds logarithms.
WEIGHT_NAMES = dict.fromkeys(("log_weights", "log_weight", ".log_weight", "logwt"), True)
WEIGHT_NAMES |= dict.fromkeys(COUNT_NAMES, False)
# ArviZ's and NumPyro's, Stan's, and Turing's.
DIVERGENCE_NAMES = ("diverging", "divergent__", "numerical_error")
FEWEST_DRAWS = 8
_MANY_CHAINS = 16
_IF_OWN = "If that is a quantity of your own, rename it."
_THINNED = "The chains differ in length, so the longer ones were thinned evenly to that of the shortest."


class _Watched(Mapping[str, Any]):
    """Remembers which variables were read, so that the others can be named."""

    def __init__(self, variables: Mapping[str, Any]) -> None:
        self.unwatched, self.read = variables, set[str]()

    def __contains__(self, name: object) -> bool:
        return name in self.unwatched

    def __iter__(self) -> Iterator[str]:
        return iter(self.unwatched)

    def __len__(self) -> int:
        return len(self.unwatched)

    def __getitem__(self, name: str) -> Any:
        self.read.add(name)
        return self.unwatched[name]


def _statistics_of(source: Any) -> Mapping[str, Any]:
    with suppress(KeyError, TypeError, IndexError):
        return variables_of(source["sample_stats"])
    return {}


def _could_weigh(available: Mapping[str, Any], name: str, shape: tuple[int, int]) -> bool:
    if name not in available or np.size(available[name]) != np.prod(shape):
        return False
    # A quantity of the user's may well have this name, and one that is ever negative must be such.
    return name != "weight" or bool((as_array(name, available[name]) >= 0).all())


def _weights(available: _Watched, given: Any, shape: tuple[int, int]) -> tuple[Array | None, list[str]]:
    """Log weights shaped (chain, draw), and a note if they were found unasked."""
    notes, is_log = [], True
    if given is None:
        if (
            given := next((name for name in WEIGHT_NAMES if _could_weigh(available.unwatched, name, shape)), None)
        ) is None:
            return None, []
        notes, is_log = [f"The draws were weighted by {given!r}. {_IF_OWN}"], WEIGHT_NAMES[given]
    if isinstance(given, str) and given not in available:
        raise InputError(f"log_weights: {unknown('variable', given, map(str, available))}")
    weights = as_array("the weights", available[given] if isinstance(given, str) else given)
    if weights.shape not in (shape, (shape[0] * shape[1],)):
        raise InputError(f"there must be one weight for each draw, shaped {shape}, not {weights.shape}")
    with np.errstate(all="ignore"):
        logs = (weights if is_log else np.log(weights)).reshape(shape)
    if not (logs < np.inf).all() or not np.isfinite(logs).any():
        raise InputError("the weights must be finite, not negative, and not all zero")
    return logs, notes


def _without_weightless(values: dict[str, Array], log_weights: Array) -> dict[str, Array]:
    """A draw of no weight may be anything, so the heaviest stands in for it."""
    weightless = log_weights < log_weights.max() - 700
    heaviest = np.unravel_index(log_weights.argmax(), log_weights.shape)
    return {
        name: np.where(weightless.reshape(*weightless.shape, *[1] * (array.ndim - 2)), array[heaviest], array)
        for name, array in values.items()
    }


def _require_finished(values: Mapping[str, Array]) -> None:
    empty = np.all([np.isnan(array).reshape(*array.shape[:2], -1).all(axis=2) for array in values.values()], axis=0)
    if empty[:, -1].any() and not empty.all():
        chain, length = int(empty[:, -1].argmax()), empty.shape[1]
        made = np.flatnonzero(~empty[chain]).max(initial=-1) + 1
        raise InputError(
            f"the run is unfinished: chain {chain + 1} has {made:,} of {length:,} draws, and then NaN. "
            "Finish it, or cut every chain to the draws that were made"
        )


def _neighbour_correlation(standard: Array) -> float:
    return float(np.mean(standard[1:] * standard[:-1])) if len(standard) > 1 else 0.0


def _require_upright(drawn: Drawn) -> None:
    chains, length = drawn.shape
    hint = f"the draws are shaped ({chains}, {length}), which looks like (draw, chain): transpose the first two axes"
    if drawn.kind == "independent" or chains < _MANY_CHAINS:
        return
    if length < FEWEST_DRAWS and drawn.kind is None:
        raise InputError(f"{hint}, or state their kind if these are {chains:,} very short chains")
    first = next(iter(drawn.values.values())).reshape(chains, length, -1)[..., 0]
    sides = np.sign(first - np.median(first))
    across, along = abs(_neighbour_correlation(sides)), abs(_neighbour_correlation(sides.T))
    # Chains that are exact copies are not misshapen, and get a verdict that says so.
    if max(0.05, 6 / np.sqrt(sides.size), 2 * along) < across < 0.99:
        raise InputError(f"{hint}. Each draw is like the same draw of the next chain, not the next of its own")


def reserved_names(variables: Sequence[Variable], names: Names, drawing: Drawing) -> set[str]:
    """The columns whose meaning is settled. Where weights are given, no column holds counts."""
    theirs = [name for name in (*names.values(), drawing.log_weights) if isinstance(name, str)]
    return {*(variable.name for variable in variables), *theirs, *COUNT_NAMES * (drawing.log_weights is not None)}


def _on_table(table: Tabled) -> list[str]:
    counted = f"Each row was repeated as many times as its {table.counted_by!r} says. {_IF_OWN}"
    return [counted] * bool(table.counted_by) + [_THINNED] * table.is_thinned


def _on_unread(unread: Sequence[str], absent: Sequence[str]) -> list[str]:
    if not unread:
        return []
    note = f"Not judged, as they match no variable that is checked: {listed(in_short(unread))}."
    return [note + f" The draws lack {listed(absent, 8)}; names= or --var maps a name." * bool(absent)]


def _smc_evidence(statistics: Mapping[str, Any], shape: tuple[int, int]) -> tuple[float, float] | None:
    """PyMC's SMC gives each chain a row of stages, or a list of them, which is NaN until the last."""
    if "log_marginal_likelihood" not in statistics:
        return None
    rows = np.asarray(statistics["log_marginal_likelihood"], dtype=object).ravel()
    stages = np.concatenate([np.ravel(as_array("log_marginal_likelihood", each)) for each in rows])
    estimates = stages[np.isfinite(stages)]
    return pooled_evidence(estimates, stages.size / shape[0], shape[1]) if len(estimates) == shape[0] else None


def collect(
    variables: Sequence[Variable], source: Any, names: Names, drawing: Drawing, optional: Collection[str] = ()
) -> Drawn:
    """`source` is a mapping of arrays, a DataFrame or a DataTree. It need not have the `optional` variables."""
    given = variables_of(source, reserved_names(variables, names, drawing))
    available = _Watched(given)
    absent = [v.name for v in variables if v.name in optional and not offered(v, available, names)]
    variables = [variable for variable in variables if variable.name not in absent]
    drawn = Drawn(gather(variables, available, names), drawing.kind, log_evidence=drawing.log_evidence)
    parameters = {*(variable.name for variable in variables), *(n for n in names.values() if isinstance(n, str))}
    others = _Watched({name: given[name] for name in given if name not in parameters} | dict(_statistics_of(source)))
    log_weights, notes = _weights(others, drawing.log_weights, drawn.shape)
    values = drawn.values if log_weights is None else _without_weightless(drawn.values, log_weights)
    divergences = next((int(np.nansum(as_array(n, others[n]))) for n in DIVERGENCE_NAMES if n in others), None)
    unread = [str(name) for name in given if name not in available.read and name not in others.read]
    if isinstance(given, Tabled):
        notes, unread = [*notes, *_on_table(given)], [*unread, *given.unplaced]
    notes += [*_on_unread(unread, absent), *on_entries(variables, given, names)]
    _require_finished(values)
    _require_upright(drawn)
    drawn = replace(drawn, log_evidence=drawn.log_evidence or _smc_evidence(others, drawn.shape))
    return replace(drawn, values=values, log_weights=log_weights, divergences=divergences, notes=notes)


def thinned(drawn: Drawn, length: int) -> Drawn:
    if drawn.shape[1] == length:
        return drawn
    kept = evenly_spaced(drawn.shape[1], length)
    return replace(
        drawn,
        values={name: values[:, kept] for name, values in drawn.values.items()},
        log_weights=None if drawn.log_weights is None else drawn.log_weights[:, kept],
        notes=[*drawn.notes, _THINNED],
    )


def joined(parts: Sequence[Drawn]) -> Drawn:
    """The chains of several runs of one length."""
    first, weights = parts[0], [part.log_weights for part in parts if part.log_weights is not None]
    if 0 < len(weights) < len(parts):
        raise InputError("some of the files have weights, and some have none")
    for part in parts:
        for name in part.values.keys() ^ first.values.keys():
            raise InputError(f"some of the files have {name}, and some do not")
    counts = [part.divergences for part in parts if part.divergences is not None]
    return replace(
        first,
        values={name: np.concatenate([part.values[name] for part in parts]) for name in first.values},
        # Each run's weights are only known up to a factor of its own.
        log_weights=np.concatenate([logs - logsumexp(logs) for logs in weights]) if weights else None,
        divergences=sum(counts) if counts else None,
        notes=list(dict.fromkeys(note for part in parts for note in part.notes)),
    )
