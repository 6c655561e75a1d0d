"""Holds one set of draws to the model's density.

First the density is evaluated at every draw, which may show that the draws cannot be tested, or cannot be right. Then
they are scored along some moves, and searched for a wild draw, a missed mode and a missed tail.

Positions are shaped (coordinate, draw), chain after chain.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.phrases import listed
from conjcheck.analytic.core.variables import Params, flatten
from conjcheck.front_ends.density import ModelDensity
from conjcheck.front_ends.interface import ProbabilisticModel
from conjcheck.validation.cases.draws.drawn import Drawn
from conjcheck.validation.checks.draws.diagnostics import support_failure
from conjcheck.validation.checks.draws.error_bars import ErrorBars
from conjcheck.validation.checks.draws.obstacles import copies, inspect_alone
from conjcheck.validation.checks.draws.scores import Precision
from conjcheck.validation.checks.draws.significance import as_checks, gross_error
from conjcheck.validation.checks.draws.statistics import Test, Tester
from conjcheck.validation.checks.invariance.missed_mass import check_missed_mode, check_missed_tail, unless_unbalanced
from conjcheck.validation.checks.invariance.modes import MassSearch
from conjcheck.validation.checks.invariance.moves import Moves
from conjcheck.validation.checks.invariance.selection import select_moves
from conjcheck.validation.checks.invariance.wild import wildness
from conjcheck.validation.results.records.draws import Check, Sampled
from conjcheck.validation.results.verdicts import Verdict
from conjcheck.validation.results.wording import by_variable

# No chain is thinned to fewer draws than this.
_SHORTEST_CHAIN = 200
# The density is evaluated at about this many draws at a time.
_BATCH = 8000
# Rounding may put this share of the draws on an edge of the support, or just past it.
_ROUNDED_AWAY = 0.01
# Rounding may lower the log density of a typical draw by this much, as measured at so many draws.
_MOST_ROUNDING_FALL = 0.05
_NUDGED_DRAWS = 64
# The draws from the prior at which climbs start.
_PRIOR_STARTS = 24


class Thoroughness(NamedTuple):
    """How far the checks go, which depends on whether a reference has judged the draws too."""

    # Whether these checks are the only ones, so that they must report all that they could not test.
    is_alone: bool
    # Their share of the usual level.
    share: float
    # Longer runs are thinned to about this many draws.
    most_draws: int
    # Up to this share of the draws may lack a density, and are replaced by others.
    most_lost: float


ALONE = Thoroughness(is_alone=True, share=1.0, most_draws=8000, most_lost=_ROUNDED_AWAY)
# The reference's tests keep their own level, and have seen every draw, so a run of the usual length is enough. Lost
# draws leave a gap in a tail that these tests would take for a fault, and there is no need to risk that.
BESIDE_REFERENCE = Thoroughness(is_alone=False, share=0.25, most_draws=4000, most_lost=0.001)


@dataclass(frozen=True)
class InvarianceResult:
    checks: list[Check] = field(default_factory=list)
    # What was not looked at, each as a phrase.
    unchecked: list[str] = field(default_factory=list)
    # By the name of each move, the scores of the thinned draws, shaped (chain, draw).
    scores: dict[str, Array] = field(default_factory=dict)
    tests: list[Test] = field(default_factory=list)


def check_against_density(
    model: ProbabilisticModel,
    drawn: Drawn,
    parameters: Mapping[str, Sampled],
    thoroughness: Thoroughness,
    rng: np.random.Generator,
) -> InvarianceResult:
    """Runs every check that needs the density. `parameters` are the draws' summaries, which give each entry's ESS."""
    density = model.density
    if density is None:
        return InvarianceResult(unchecked=[f"the density, since it cannot be read: {model.why_unreadable}"])
    positions = density.positions(drawn.values)
    if positions is None:
        return InvarianceResult(unchecked=["the density, since the draws lack some of the model's free variables"])
    if _is_too_rounded(model, density, drawn, rng):
        return InvarianceResult(unchecked=["the density, since the draws have too few digits for it"])

    log_densities = _log_densities(density, positions)
    wildest = _wildest_draw(density, drawn, positions, log_densities)
    is_lost = ~np.isfinite(log_densities)
    if is_lost.mean() > thoroughness.most_lost:
        lost = _check_lost_draws(density, positions, log_densities)
        if thoroughness.is_alone or lost.outcome == Verdict.DISAGREE:
            return InvarianceResult([lost])
        checks = as_checks([wildest], share=thoroughness.share)
        return InvarianceResult(checks, ["the density, since it is zero or overflows at some of the draws"])
    unchecked = []
    if is_lost.any():
        unchecked.append(f"{is_lost.sum():,} of the draws, at which the density is zero or overflows")
        positions[:, is_lost] = positions[:, rng.choice(np.flatnonzero(~is_lost), is_lost.sum())]

    thinned, positions = _thinned(drawn, positions, thoroughness.most_draws)
    result = _check_along_moves(model, thinned, positions, parameters, wildest, thoroughness, rng)
    return replace(result, unchecked=[*unchecked, *result.unchecked])


def _check_along_moves(
    model: ProbabilisticModel,
    drawn: Drawn,
    positions: Array,
    parameters: Mapping[str, Sampled],
    wildest: Test,
    thoroughness: Thoroughness,
    rng: np.random.Generator,
) -> InvarianceResult:
    """The checks of draws that all have a density. The test of the `wildest` draw shares their level."""
    density = model.density
    assert density is not None
    names = density.coordinate_names
    share = thoroughness.share
    inspection = inspect_alone(drawn, continuous_entries(model, drawn.values))
    bars = inspection.bars
    tester = Tester(bars)
    moves = Moves(density.problem, positions, drawn.shape)
    ess = _ess_by_coordinate(names, parameters, bars)
    selection = select_moves(density, model.priors, moves, ess, rng)

    scores = {}
    tests = [wildest]
    entry_tested = {wildest.quantity: wildest.quantity}
    for name, (move, chosen_from) in selection.chosen.items():
        scores[name] = move.orbit.scores.reshape(drawn.shape)
        entry_tested[name] = names[move.coordinate]
        for test in tester.uniformity(name, scores[name]):
            tests.append(test._replace(terms=math.ceil(test.terms * chosen_from)))
    test_checks = as_checks(tests, share=share)
    for check in test_checks[1:]:
        if check.detail and len(positions) > 1:
            check.detail += ", given the other parameters"

    prior_draws = model.priors.joint_positions(_PRIOR_STARTS, rng) if model.priors else None
    search = MassSearch(moves, prior_draws, bars.shares.ravel(), rng)
    missed = search.missed(ess)
    missed_mode = check_missed_mode(missed, names, ess, share)
    means = {test.quantity: test for test in tests if test.statistic == "mean"}
    checks = [
        *test_checks,
        gross_error(tester, means, scores, separate=not copies(inspection, ess.min()), share=share),
        unless_unbalanced(missed_mode, test_checks, entry_tested, is_apart=missed.is_apart),
    ]
    if bars.weights is None:
        missed_tail = check_missed_tail(list(selection.chosen.values()), positions, names, ess, bars, share)
        checks.append(unless_unbalanced(missed_tail, test_checks, entry_tested))

    unchecked = []
    if thoroughness.is_alone and selection.untested:
        unchecked.append(by_variable([names[coordinate] for coordinate in selection.untested]))
    if thoroughness.is_alone and moves.continuous.size and not search.can_climb:
        unchecked.append("other modes, since there is no gradient to climb by")
    return InvarianceResult(checks, unchecked, scores, tests)


def continuous_entries(model: ProbabilisticModel, values: Params) -> dict[str, Array]:
    """The draws of the free entries, but for discrete and constant ones."""
    free = [variable for variable in model.variables if variable.name in model.free_names and variable.name in values]
    continuous = {}
    for name, draws in flatten(free, values).items():
        is_fixed = np.ptp(draws) == 0 and len(draws) > 1
        if (draws != np.round(draws)).any() and not is_fixed:
            continuous[name] = draws
    return continuous


def _log_densities(density: ModelDensity, positions: Array) -> Array:
    """The log density of each draw, or NaN where its position is not finite."""
    batches = np.array_split(positions, 1 + positions.shape[1] // _BATCH, axis=1)
    log_densities = np.concatenate([density.problem.log_density(batch)[0] for batch in batches])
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
    if is_outside.mean() > _ROUNDED_AWAY:
        return support_failure(name, f"the model gives {is_outside.sum():,} of them a density of zero")
    return Check.diagnostic(name, "scores", False, value=(~np.isfinite(log_densities)).sum())


def _thinned(drawn: Drawn, positions: Array, most_draws: int) -> tuple[Drawn, Array]:
    """The draws and their positions, thinned alike."""
    chains, length = drawn.shape
    stride = max(1, min(chains * length // most_draws, length // _SHORTEST_CHAIN))
    log_weights = None if drawn.log_weights is None else drawn.log_weights[:, ::stride]
    values = {name: draws[:, ::stride] for name, draws in drawn.values.items()}
    positions = positions.reshape(-1, chains, length)[..., ::stride].reshape(len(positions), -1)
    return replace(drawn, values=values, log_weights=log_weights), positions


def _ess_by_coordinate(names: list[str], parameters: Mapping[str, Sampled], bars: ErrorBars) -> Array:
    """Each coordinate's ESS. One that is not named after an entry that moved gets the least of all."""
    by_entry = {name: min(summary.ess_bulk, bars.most_ess) for name, summary in parameters.items() if summary.ess_bulk}
    least = min(by_entry.values(), default=1.0)
    return np.array([by_entry.get(name, least) for name in names])
