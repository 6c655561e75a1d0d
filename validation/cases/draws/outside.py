"""Draws that were made elsewhere: what came with them, and whether they are fit to be judged."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logsumexp

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.errors import InputError
from conjcheck.analytic.core.variables import Variable
from conjcheck.mcmc_models.engines.plan import pooled_evidence
from conjcheck.validation.cases.draws import brms, weighting
from conjcheck.validation.cases.draws.drawn import Drawn
from conjcheck.validation.cases.draws.gathering import (
    Names,
    as_array,
    gather,
    missing,
    offered,
    on_entries,
    variables_of,
)
from conjcheck.validation.cases.draws.spellings import in_short
from conjcheck.validation.cases.draws.tabular import Tabled, by_chain
from conjcheck.validation.options import Drawing
from conjcheck.validation.results.wording import listed

# ArviZ's and NumPyro's, Stan's, and Turing's.
DIVERGENCE_NAMES = ("diverging", "divergent__", "numerical_error")
FEWEST_DRAWS = 8
_MANY_CHAINS = 16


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


def table_by_chain(
    frame: pd.DataFrame, variables: Sequence[Variable], names: Names, drawing: Drawing, quantities: Collection[str] = ()
) -> Tabled:
    """The parameters, the columns that the user has named, and any other `quantities` never place a row."""
    theirs = [name for name in (*names.values(), *drawing.weighting.values()) if isinstance(name, str)]
    reserved = {*(variable.name for variable in variables), *theirs, *quantities}
    return by_chain(frame, reserved, drawing.repeats if isinstance(drawing.repeats, str) else None)


def _with_weights_in_rows(frame: pd.DataFrame, drawing: Drawing) -> tuple[pd.DataFrame, Drawing]:
    """Weights that are given for each row must move with the rows, when those are sorted by chain and draw."""
    for option, stated in drawing.weighting.items():
        if not isinstance(stated, str) and np.shape(stated) == (len(frame),):
            column: Any = f"{option}__"
            return frame.assign(**{column: np.asarray(stated)}), replace(drawing, **{option: column})
    return frame, drawing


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
    """`source` is arrays by name, a list of chains, a DataFrame or a DataTree. It may lack `optional` variables."""
    if isinstance(source, pd.DataFrame):
        frame, drawing = _with_weights_in_rows(source, drawing)
        source = table_by_chain(frame, variables, names, drawing)
    given = variables_of(source)
    available = _Watched(given)
    in_brms = brms.names_in_brms(variables, given, names)
    names = {**in_brms, **names}
    ours = {variable.name for variable in variables}
    absent = [v.name for v in variables if v.name in optional and not offered(v, given, names, ours)]
    values = gather(variables, available, names, absent)
    if not values:
        raise missing(variables[0].name, given)
    drawn = Drawn(values, drawing.kind, log_evidence=drawing.log_evidence)
    shape = drawn.shape
    others = _Watched(dict(given) | dict(_statistics_of(source)))
    drawn = weighting.as_stated(drawn, others, drawing)
    divergences = next((int(np.nansum(as_array(n, others[n]))) for n in DIVERGENCE_NAMES if n in others), None)
    unread = [str(name) for name in others if name not in available.read and name not in others.read]
    notes = [*drawn.notes]
    if drawn.log_weights is None and drawing.repeats is None:
        notes += weighting.on_unused(unread)
    unjudged = [name for name in unread if name in given]
    if isinstance(given, Tabled):
        unjudged += given.unplaced
    notes += [*brms.on_names(in_brms), *_on_unread(unjudged, absent), *on_entries(variables, given, names)]
    _require_finished(drawn.values)
    _require_upright(drawn)
    log_evidence = drawn.log_evidence or _smc_evidence(others, shape)
    return replace(drawn, log_evidence=log_evidence, divergences=divergences, notes=notes)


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
