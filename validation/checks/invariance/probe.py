"""Evaluates the model's density at and around some draws. This is the costly part of the checks that need no reference.

First the density is evaluated at every draw, which may show that the draws cannot be tested, or cannot be right. Then
they are scored along some moves, and searched for a wild draw and a missed mode. `against_density.py` judges what is
found, so that one probe serves both before and after a reference is known.

Positions are shaped (coordinate, draw), chain after chain.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from conjcheck.analytic.core.allowance import OutOfTime, current_allowance
from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.phrases import listed
from conjcheck.analytic.core.progress import ProgressReport, report
from conjcheck.analytic.core.variables import Params, flatten
from conjcheck.front_ends.density import ModelDensity
from conjcheck.front_ends.interface import ProbabilisticModel
from conjcheck.validation.cases.draws.drawn import Drawn
from conjcheck.validation.cases.draws.outside import FEWEST_DRAWS
from conjcheck.validation.checks.draws.diagnostics import support_failure
from conjcheck.validation.checks.draws.error_bars import ErrorBars
from conjcheck.validation.checks.draws.obstacles import Inspection, inspect_alone
from conjcheck.validation.checks.draws.scores import Precision
from conjcheck.validation.checks.draws.statistics import Test, Tester
from conjcheck.validation.checks.invariance.modes import MassSearch, MissedMass
from conjcheck.validation.checks.invariance.moves import Moves, counted
from conjcheck.validation.checks.invariance.selection import MoveSelection, least_values, select_moves
from conjcheck.validation.checks.invariance.wild import wildness
from conjcheck.validation.results.records.draws import Check, Sampled

# No chain is thinned to fewer draws than this, unless time is short.
_SHORTEST_CHAIN = 200
# The density is evaluated at about this many draws at a time.
_BATCH = 8000
# Rounding may put this share of the draws on an edge of the support, or just past it.
ROUNDED_AWAY = 0.01
# Rounding may lower the log density of a typical draw by this much, as measured at so many draws.
_MOST_ROUNDING_FALL = 0.05
_NUDGED_DRAWS = 64
# Rounding may change a constant by this share of its size.
_SHAKEN = 1e-4
# The draws from the prior at which climbs start.
_PRIOR_STARTS = 24
# The shares of the time that is left for a value at each draw, and for the moves. The search for modes has the rest.
_SHARE_AT_DRAWS = 0.05
_SHARE_FOR_MOVES = 0.7
# Fewer draws than this could pass with a mean that is off by far more than a usable fit's.
_FEWEST_AFFORDED = 200
# The values of the density that a search for modes usually takes.
_SEARCH_VALUES = 5000
# The counted seconds for each kind of move, usually and in a brief probe.
_MOVE_SECONDS = 0.4
_BRIEF_MOVE_SECONDS = 0.02
# A brief probe thins the draws until its fewest moves take so long, but not below this number.
_BRIEF_SECONDS = 0.1
_FEWEST_BRIEF_DRAWS = 1000


@dataclass(frozen=True)
class Orbits:
    """The thinned draws along their moves, and the mass that was found beyond them."""

    shape: tuple[int, int]
    positions: Array
    # Each coordinate's name and ESS.
    names: list[str]
    ess: Array
    inspection: Inspection
    selection: MoveSelection
    missed: MissedMass
    # Why other modes were not looked for, if they were not.
    why_no_search: str | None


@dataclass(frozen=True)
class Probe:
    """All that was found. A later step is None if an earlier one showed that it could not be taken."""

    # Why the density could not be used at all, as a clause.
    obstacle: str | None = None
    # If the obstacle is time: the counted seconds that would do.
    seconds_needed: float | None = None
    wildest: Test | None = None
    # The draws at which the density is zero or overflows: their number, their share, and the check that they fail.
    lost: int = 0
    lost_share: float = 0.0
    lost_check: Check | None = None
    orbits: Orbits | None = None
    # The number of draws that were looked at, if there was not time for all.
    afforded: int | None = None
    # Whether it made few moves, as it does where a reference is expected.
    is_brief: bool = False


def probe_density(
    model: ProbabilisticModel,
    drawn: Drawn,
    parameters: Mapping[str, Sampled],
    most_draws: int,
    rng: np.random.Generator,
    *,
    is_brief: bool = False,
) -> Probe:
    """`parameters` are the draws' summaries, which give each entry's ESS. Moves are made from about `most_draws`."""
    density = model.density
    if density is None:
        return Probe(f"it cannot be read: {model.why_unreadable}")
    positions = density.positions(drawn.values)
    if positions is None:
        return Probe("the draws lack some of the model's free variables")

    seconds_per_value = 1e-9 * max(density.problem.log_density.work, 1)
    seconds_per_draw = seconds_per_value * least_values(density, model.priors)
    seconds_needed = seconds_per_draw * _SHORTEST_CHAIN * drawn.shape[0] + seconds_per_value * _SEARCH_VALUES
    too_slow = Probe("it is too slow for the budget", seconds_needed / _SHARE_FOR_MOVES)
    seconds = current_allowance().left
    movable = _SHARE_FOR_MOVES * seconds / seconds_per_draw
    if movable < min(_FEWEST_AFFORDED, positions.shape[1]):
        return too_slow

    report(ProgressReport("Holding the draws to the model's density"))
    total = positions.shape[1]
    drawn, positions = _thinned(drawn, positions, total / max(_SHARE_AT_DRAWS * seconds / seconds_per_value, movable))
    length = drawn.shape[1]
    if is_brief:
        most_draws = int(np.clip(_BRIEF_SECONDS / seconds_per_draw, _FEWEST_BRIEF_DRAWS, most_draws))
    usual_stride = min(positions.shape[1] // most_draws, length // _SHORTEST_CHAIN)
    stride = max(usual_stride, positions.shape[1] / movable)
    try:
        move_seconds = _BRIEF_MOVE_SECONDS if is_brief else _MOVE_SECONDS
        probe = replace(_probe(model, drawn, positions, parameters, stride, move_seconds, rng), is_brief=is_brief)
    except OutOfTime:
        return too_slow
    if positions.shape[1] < total:
        return replace(probe, afforded=positions.shape[1])
    return probe


def _probe(
    model: ProbabilisticModel,
    drawn: Drawn,
    positions: Array,
    parameters: Mapping[str, Sampled],
    stride: float,
    move_seconds: float,
    rng: np.random.Generator,
) -> Probe:
    """The density is evaluated at all these draws, and one in every `stride` is moved."""
    density = model.density
    assert density is not None
    if _is_too_rounded(model, density, drawn, rng):
        return Probe("the draws have too few digits for it")

    log_densities = _log_densities(density, positions)
    is_lost = ~np.isfinite(log_densities)
    wildest = _wildest_draw(density, drawn, positions, log_densities)
    probe = Probe(wildest=wildest, lost=int(is_lost.sum()), lost_share=float(is_lost.mean()))
    if is_lost.any():
        probe = replace(probe, lost_check=_check_lost_draws(density, positions, log_densities))
        if probe.lost_share > ROUNDED_AWAY:
            return probe
        positions = positions.copy()
        positions[:, is_lost] = positions[:, rng.choice(np.flatnonzero(~is_lost), probe.lost)]
    drawn, positions = _thinned(drawn, positions, stride)
    return replace(probe, orbits=_orbits(model, drawn, positions, parameters, move_seconds, rng))


def _orbits(
    model: ProbabilisticModel,
    drawn: Drawn,
    positions: Array,
    parameters: Mapping[str, Sampled],
    move_seconds: float,
    rng: np.random.Generator,
) -> Orbits:
    """Of draws that all have a density."""
    density = model.density
    assert density is not None
    names = density.coordinate_names
    inspection = inspect_alone(drawn, continuous_entries(model, drawn.values))
    moves = Moves(density.problem, positions, drawn.shape)
    ess = _ess_by_coordinate(names, parameters, inspection.bars)
    selection = select_moves(density, model.priors, moves, ess, move_seconds, rng)

    prior_draws = model.priors.joint_positions(_PRIOR_STARTS, rng) if model.priors else None
    why_no_search = None
    try:
        search = MassSearch(moves, prior_draws, inspection.bars.shares.ravel(), rng)
        missed = search.missed(ess)
        if moves.continuous.size and not search.can_climb:
            why_no_search = "there is no gradient to climb by"
    except OutOfTime:
        missed = MissedMass(0, 0.0)
        why_no_search = "the density is too slow for the budget"
    return Orbits(drawn.shape, positions, names, ess, inspection, selection, missed, why_no_search)


def continuous_entries(model: ProbabilisticModel, values: Params) -> dict[str, Array]:
    """The draws of the free entries, but for discrete and constant ones."""
    free = [variable for variable in model.variables if variable.name in model.free_names and variable.name in values]
    continuous = {}
    for name, draws in flatten(free, values).items():
        if (draws != np.round(draws)).any() and not _is_constant(model, name, draws):
            continuous[name] = draws
    return continuous


def _is_constant(model: ProbabilisticModel, entry: str, draws: Array) -> bool:
    if np.ptp(draws) == 0 and len(draws) > 1:
        return True
    # Only the model can tell a constant that rounding shakes from a posterior that is too narrow for its digits.
    is_narrow = np.ptp(draws) <= _SHAKEN * np.abs(draws).max()
    return bool(is_narrow) and model.density is not None and model.density.is_fixed(entry)


def _log_densities(density: ModelDensity, positions: Array) -> Array:
    """The log density of each draw, or NaN where its position is not finite."""
    batches = np.array_split(positions, 1 + positions.shape[1] // _BATCH, axis=1)
    log_densities = np.concatenate([counted(density.problem.log_density)(batch)[0] for batch in batches])
    return np.where(np.isfinite(positions).all(axis=0), log_densities, np.nan)


def _is_too_rounded(model: ProbabilisticModel, density: ModelDensity, drawn: Drawn, rng: np.random.Generator) -> bool:
    """Whether rounding lowers most draws' density. Digits that do for each marginal may not do for a narrow ridge."""
    chosen = rng.permutation(math.prod(drawn.shape))[:_NUDGED_DRAWS]
    sample = {name: values.reshape(1, -1, *values.shape[2:])[:, chosen] for name, values in drawn.values.items()}
    nudged = dict(sample)
    for name, values in sample.items():
        if continuous_entries(model, {name: values}):
            step = Precision.of({name: values}).step
            nudged[name] = values * (1 + step * rng.uniform(-0.5, 0.5, values.shape))
    centre = density.positions(sample)
    forward = density.positions(nudged)
    assert centre is not None and forward is not None
    # Averaging over a nudge and its opposite takes out the slope, and leaves the curvature.
    backward = 2 * centre - forward
    falls = _log_densities(density, centre) - (_log_densities(density, forward) + _log_densities(density, backward)) / 2
    return bool(np.mean(falls > _MOST_ROUNDING_FALL) > 0.5)


def _wildest_draw(density: ModelDensity, drawn: Drawn, positions: Array, log_densities: Array) -> Test:
    bars = ErrorBars(drawn)
    weights = bars.shares.ravel()
    chances, coordinates, sides = wildness(density.problem, positions, log_densities, weights)
    name = density.coordinate_names[coordinates[np.argmin(chances / weights)]]
    return Tester(bars).extreme_draw(name, chances.reshape(drawn.shape), sides)


def _check_lost_draws(density: ModelDensity, positions: Array, log_densities: Array) -> Check:
    """The check for too many draws without a density: a fault if they lie outside the support, and else a doubt."""
    counts = {}
    for unknown in density.problem.unknowns:
        counts[unknown.name] = (~np.isfinite(positions[unknown.coordinates])).any(axis=0).sum()
    # Where every position is finite, no one variable can be blamed.
    name = max(counts, key=counts.__getitem__) if any(counts.values()) else listed(list(counts))
    has_zero_density = np.isneginf(log_densities) & np.isfinite(positions).all(axis=0)
    is_outside = np.isnan(positions).any(axis=0) | has_zero_density
    if is_outside.mean() > ROUNDED_AWAY:
        return support_failure(name, f"the model gives {is_outside.sum():,} of them a density of zero")
    return Check.diagnostic(name, "scores", False, value=(~np.isfinite(log_densities)).sum())


def _thinned(drawn: Drawn, positions: Array, factor: float) -> tuple[Drawn, Array]:
    """The draws and their positions, thinned alike by at least this factor."""
    chains, length = drawn.shape
    stride = max(1, min(math.ceil(factor), length // FEWEST_DRAWS))
    log_weights = None if drawn.log_weights is None else drawn.log_weights[:, ::stride]
    values = {name: draws[:, ::stride] for name, draws in drawn.values.items()}
    positions = positions.reshape(-1, chains, length)[..., ::stride].reshape(len(positions), -1)
    return replace(drawn, values=values, log_weights=log_weights), positions


def _ess_by_coordinate(names: list[str], parameters: Mapping[str, Sampled], bars: ErrorBars) -> Array:
    """Each coordinate's ESS. One that is not named after an entry that moved gets the least of all."""
    by_entry = {name: min(summary.ess_bulk, bars.most_ess) for name, summary in parameters.items() if summary.ess_bulk}
    least = min(by_entry.values(), default=1.0)
    return np.array([by_entry.get(name, least) for name in names])
