"""Reads draws that were made elsewhere, with their weights, divergences and evidence.

Draws that are unfinished or transposed are refused, since a verdict on them would blame the sampler wrongly.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logsumexp

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.errors import InputError
from conjcheck.analytic.core.phrases import listed
from conjcheck.analytic.core.variables import Variable
from conjcheck.mcmc_models.engines.plan import pooled_evidence
from conjcheck.validation.cases.draws import brms, weighting
from conjcheck.validation.cases.draws.arrays import arrays_by_name, as_array
from conjcheck.validation.cases.draws.drawn import Drawn
from conjcheck.validation.cases.draws.fit_objects import open_fit
from conjcheck.validation.cases.draws.gathering import Names, gather, has_variable, missing_variable, notes_on_entries
from conjcheck.validation.cases.draws.origin import origin_of
from conjcheck.validation.cases.draws.recorded import recorded_density
from conjcheck.validation.cases.draws.spellings import abridged, stem_of
from conjcheck.validation.cases.draws.tabular import ColumnArrays, by_chain
from conjcheck.validation.options import Drawing

# ArviZ's and NumPyro's, Stan's, and Turing's.
DIVERGENCE_NAMES = ("diverging", "divergent__", "numerical_error")
# A chain of fewer draws is too short for the usual diagnostics.
FEWEST_DRAWS = 8

# With this many chains, the first two axes may have been swapped.
_MANY_CHAINS = 16
# They are taken as swapped if neighbouring chains have a correlation above this,
_LEAST_CORRELATION = 0.05
# and this many standard errors from zero,
_LEAST_STANDARD_ERRORS = 6
# and this many times that of neighbouring draws.
_LEAST_CORRELATION_RATIO = 2
# From this correlation on the chains are copies. Those are not misshapen, and get a verdict that says so.
_CORRELATION_OF_COPIES = 0.99


class _TrackedArrays(Mapping[str, Any]):
    """Arrays by name, which remember those that were read, so that a note can name the others."""

    def __init__(self, arrays: Mapping[str, Any]) -> None:
        self._arrays = arrays
        self.read_names: set[str] = set()

    def __contains__(self, name: object) -> bool:
        return name in self._arrays

    def __iter__(self) -> Iterator[str]:
        return iter(self._arrays)

    def __len__(self) -> int:
        return len(self._arrays)

    def __getitem__(self, name: str) -> Any:
        self.read_names.add(name)
        return self._arrays[name]


def collect(
    variables: Sequence[Variable], source: Any, names: Names, drawing: Drawing, optional: Collection[str] = ()
) -> Drawn:
    """Returns the draws of `variables`, with notes on how they were read.

    `source` is arrays by name, a list of chains, a DataFrame, a DataTree or a library's own fit. It may lack
    the `optional` variables. `drawing` is what the user has said of the draws, such as their kind and their weights.
    """
    fit = open_fit(source)
    source = fit.draws
    if fit.is_approximate:
        drawing = replace(drawing, kind="variational")
    if isinstance(source, pd.DataFrame):
        frame, drawing = _with_weights_in_rows(source, drawing)
        source = table_by_chain(frame, variables, names, drawing)
    arrays = arrays_by_name(source)
    brms_names = brms.names_in_brms(variables, arrays, names)
    names = {**brms_names, **names}
    absent = _absent_variables(variables, arrays, names, optional)

    parameters = _TrackedArrays(arrays)
    values = gather(variables, parameters, names, absent)
    if not values:
        raise missing_variable(variables[0].name, arrays)
    unweighted = Drawn(values, "independent" if drawing.kind == "variational" else drawing.kind)

    # Weights and divergences may stand beside the parameters, or in a group of their own.
    statistics = _TrackedArrays(dict(arrays) | dict(_sample_stats(source)))
    drawn = weighting.apply_weights(unweighted, statistics, drawing)
    if drawn is unweighted and drawing.kind != "variational":
        model_names = {variable.name for variable in variables} | parameters.read_names
        drawn = replace(drawn, recorded=recorded_density(arrays, _sample_stats(source), model_names, drawn.shape))
    divergences = _count_divergences(statistics)
    origin = origin_of(source, statistics, has_divergences=divergences is not None)
    origin = origin._replace(library=fit.library or origin.library, was_careful=fit.was_careful or origin.was_careful)
    if drawing.kind == "variational":
        origin = origin._replace(method="variational")

    read_names = parameters.read_names | statistics.read_names
    if drawn.recorded and drawn.recorded.is_named_surely:
        read_names.add(drawn.recorded.name)
    unread = [str(name) for name in statistics if name not in read_names]
    notes = list(drawn.notes)
    if drawn.log_weights is None and drawing.repeats is None:
        drawn = replace(drawn, unused_weights=weighting.like_weights(unread))
        notes += map(weighting.note_on_unused_weights, drawn.unused_weights)
    notes += brms.note_on_names(brms_names)
    notes += _note_on_unjudged(arrays, unread, absent)
    notes += notes_on_entries(variables, arrays, names)

    _require_finished(drawn)
    _require_chains_first(drawn)
    log_evidence = drawing.log_evidence or _smc_evidence(statistics, *unweighted.shape)
    unmatched = _last_entries(arrays, unread, drawn.shape)
    return replace(
        drawn, log_evidence=log_evidence, divergences=divergences, notes=notes, origin=origin, unmatched=unmatched
    )


def table_by_chain(
    frame: pd.DataFrame, variables: Sequence[Variable], names: Names, drawing: Drawing, quantities: Collection[str] = ()
) -> ColumnArrays:
    """Returns a table's columns as arrays shaped (chain, draw).

    The variables, the columns that the user has named, and any other `quantities` are never taken to number the rows.
    """
    stated_columns = [name for name in (*names.values(), *drawing.weighting.values()) if isinstance(name, str)]
    reserved = {*(variable.name for variable in variables), *stated_columns, *quantities}
    repeats_column = drawing.repeats if isinstance(drawing.repeats, str) else None
    return by_chain(frame, reserved, repeats_column)


def join_runs(runs: Sequence[Drawn]) -> Drawn:
    """Returns the chains of several runs of one length as one run."""
    first = runs[0]
    log_weights_by_run = [run.log_weights for run in runs if run.log_weights is not None]
    if 0 < len(log_weights_by_run) < len(runs):
        raise InputError("some of the files have weights, and some have none")
    for run in runs:
        if unshared_names := run.values.keys() ^ first.values.keys():
            raise InputError(f"some of the files have {min(unshared_names)}, and some do not")

    values = {name: np.concatenate([run.values[name] for run in runs]) for name in first.values}
    log_weights = None
    if log_weights_by_run:
        # Each run's weights are only known up to a factor of its own.
        log_weights = np.concatenate([of_run - logsumexp(of_run) for of_run in log_weights_by_run])
    divergence_counts = [run.divergences for run in runs if run.divergences is not None]
    divergences = sum(divergence_counts) if divergence_counts else None
    shared_names = [name for name in first.unmatched if all(name in run.unmatched for run in runs)]
    unmatched = {name: np.concatenate([run.unmatched[name] for run in runs]) for name in shared_names}
    notes = list(dict.fromkeys(note for run in runs for note in run.notes))
    records = [run.recorded for run in runs if run.recorded]
    recorded = None
    if len(records) == len(runs):
        recorded = records[0]._replace(values=np.concatenate([record.values for record in records]))
    joined = replace(first, values=values, log_weights=log_weights, unmatched=unmatched, recorded=recorded)
    return replace(joined, divergences=divergences, notes=notes)


def _with_weights_in_rows(frame: pd.DataFrame, drawing: Drawing) -> tuple[pd.DataFrame, Drawing]:
    """Makes a column of weights that are given for each row, so that they move with the rows when those are sorted."""
    for option, stated in drawing.weighting.items():
        if not isinstance(stated, str) and np.shape(stated) == (len(frame),):
            column: Any = f"{option}__"
            return frame.assign(**{column: np.asarray(stated)}), replace(drawing, **{option: column})
    return frame, drawing


def _absent_variables(
    variables: Sequence[Variable], arrays: Mapping[str, Any], names: Names, optional: Collection[str]
) -> list[str]:
    """Returns the names of the optional variables that the draws lack."""
    model_names = {variable.name for variable in variables}
    absent = []
    for variable in variables:
        if variable.name in optional and not has_variable(variable, arrays, names, model_names):
            absent.append(variable.name)
    return absent


def _sample_stats(source: Any) -> Mapping[str, Any]:
    """Returns ArviZ's group of the sampler's statistics, or nothing if the source has none."""
    try:
        return arrays_by_name(source["sample_stats"])
    except (KeyError, TypeError, IndexError):
        return {}


def _count_divergences(statistics: Mapping[str, Any]) -> int | None:
    for name in DIVERGENCE_NAMES:
        if name in statistics:
            return int(np.nansum(as_array(name, statistics[name])))
    return None


def _smc_evidence(statistics: Mapping[str, Any], n_chains: int, n_draws: int) -> tuple[float, float] | None:
    """Returns the log evidence that PyMC's SMC estimated, and its standard error. Other fits have none."""
    name = "log_marginal_likelihood"
    if name not in statistics:
        return None
    # Each chain has a row of stages, or one cell with a list of them, which is NaN until the last.
    cells = np.asarray(statistics[name], dtype=object).ravel()
    stages = np.concatenate([np.ravel(as_array(name, cell)) for cell in cells])
    estimates = stages[np.isfinite(stages)]
    if len(estimates) != n_chains:
        return None
    return pooled_evidence(estimates, stages.size / n_chains, n_draws)


def _last_entries(arrays: Mapping[str, Any], names: Sequence[str], shape: tuple[int, int]) -> dict[str, Array]:
    """Returns the last entry of each of these variables that has numbers in that shape of chains and draws."""
    last_columns = {stem_of(name): name for name in names if name in arrays}
    entries: dict[str, Array] = {}
    for stem, name in last_columns.items():
        with suppress(InputError):
            values = np.atleast_2d(as_array(name, arrays[name]))
            if values.shape[:2] != shape and shape[0] == 1:
                values = values[None]
            if values.shape[:2] == shape and values.size:
                entries[stem] = values.reshape(*shape, -1)[..., -1].copy()
    return entries


def _note_on_unjudged(arrays: Mapping[str, Any], unread: Sequence[str], absent: Sequence[str]) -> list[str]:
    """Returns a note if some arrays match no variable. It also names the variables that are absent."""
    unjudged = [name for name in unread if name in arrays]
    if isinstance(arrays, ColumnArrays):
        unjudged += arrays.dropped_columns
    if not unjudged:
        return []
    note = f"Not judged, as they match no variable that is checked: {listed(abridged(unjudged))}."
    if absent:
        note += f" The draws lack {listed(absent, 8)}; names= or --var maps a name."
    return [note]


def _require_finished(drawn: Drawn) -> None:
    """Raises if a chain ends in draws that are NaN in every variable, as room that was never filled is."""
    n_chains, n_draws = drawn.shape
    is_empty = np.ones((n_chains, n_draws), dtype=bool)
    for values in drawn.values.values():
        is_empty &= np.isnan(values).reshape(n_chains, n_draws, -1).all(axis=2)
    ends_empty = is_empty[:, -1]
    if not ends_empty.any() or is_empty.all():
        return
    chain = int(ends_empty.argmax())
    n_made = np.flatnonzero(~is_empty[chain]).max(initial=-1) + 1
    raise InputError(
        f"the run is unfinished: chain {chain + 1} has {n_made:,} of {n_draws:,} draws, and then NaN. "
        "Finish it, or cut every chain to the draws that were made"
    )


def _require_chains_first(drawn: Drawn) -> None:
    """Raises if the draws seem to be shaped (draw, chain, ...).

    They then look like many very short chains, or are correlated from chain to chain and not from draw to draw.
    """
    n_chains, n_draws = drawn.shape
    if drawn.kind == "independent" or n_chains < _MANY_CHAINS:
        return
    hint = f"the draws are shaped ({n_chains}, {n_draws}), which looks like (draw, chain): transpose the first two axes"
    if n_draws < FEWEST_DRAWS and drawn.kind is None:
        raise InputError(f"{hint}, or state their kind if these are {n_chains:,} very short chains")

    first_entry = next(iter(drawn.values.values())).reshape(n_chains, n_draws, -1)[..., 0]
    signs = np.sign(first_entry - np.median(first_entry))
    across_chains = abs(_correlation_of_neighbouring_rows(signs))
    along_chains = abs(_correlation_of_neighbouring_rows(signs.T))
    threshold = max(
        _LEAST_CORRELATION, _LEAST_STANDARD_ERRORS / np.sqrt(signs.size), _LEAST_CORRELATION_RATIO * along_chains
    )
    if threshold < across_chains < _CORRELATION_OF_COPIES:
        raise InputError(f"{hint}. Each draw is like the same draw of the next chain, not the next of its own")


def _correlation_of_neighbouring_rows(signs: Array) -> float:
    """Returns the mean product of each row with the next. That is a correlation, for signs about the median."""
    if len(signs) < 2:
        return 0.0
    return float(np.mean(signs[1:] * signs[:-1]))
