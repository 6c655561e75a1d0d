"""Every check of one set of draws against the model's density, alone or beside a reference."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.stats import rankdata

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.variables import Params, flatten
from conjcheck.front_ends.density import ModelDensity
from conjcheck.front_ends.interface import ProbabilisticModel
from conjcheck.front_ends.parts import Priors
from conjcheck.validation.cases.draws.drawn import Drawn
from conjcheck.validation.cases.draws.outside import FEWEST_DRAWS
from conjcheck.validation.checks.draws.diagnostics import describe_draws
from conjcheck.validation.checks.draws.error_bars import ErrorBars, effective_size
from conjcheck.validation.checks.draws.examine import Examined, as_checks, gross_error
from conjcheck.validation.checks.draws.obstacles import copies, inspect_alone, obstacles
from conjcheck.validation.checks.draws.scores import Precision
from conjcheck.validation.checks.draws.statistics import Test, Tester
from conjcheck.validation.checks.invariance.modes import Search, least_mass
from conjcheck.validation.checks.invariance.moves import SCALE_POINTS, Line, Moves
from conjcheck.validation.checks.invariance.orbits import POINTS
from conjcheck.validation.checks.invariance.wild import wildness
from conjcheck.validation.results.records.draws import Check, Sampled
from conjcheck.validation.results.verdicts import GOOD_R_HAT, LEAST_ESS, Verdict, from_p
from conjcheck.validation.results.wording import by_variable, listed

# The counted nanoseconds that each kind of move may take, and the fewest and most lines of each kind.
_BUDGET, _FEWEST_LINES, _MOST_LINES = 4e8, 2, 24
# Without a gradient to say where to look, more are needed.
_BLIND_BUDGET = 5e9
# Longer runs are thinned to about this many draws, but no chain to fewer than the second.
_MOST_DRAWS, _SHORTEST = 8000, 200
# A reference has tested every draw, so beside it a run of the usual length is enough.
_MOST_DRAWS_BESIDE = 4000
# Rounding may put this share of the draws on an edge of the support, or just past it.
_ROUNDED_AWAY = 0.01
# The gap that those leave in a tail is itself a fault to the tests. A reference has no need to risk that.
_ROUNDED_AWAY_BESIDE = 0.001
# Rounding may lower the log density of a typical draw by this much; and the draws at which that is measured.
_MOST_ROUNDING_FALL, _NUDGED = 0.05, 64
# Beside a reference's tests, which keep their own level, these have this share of it again.
_SHARE_BESIDE = 0.25
_PRIOR_STARTS = 24
# One chain's ESS is too rough to count below this.
_TRUSTED_ESS = 20
# No run that is looked at is long enough to be blamed for missing less.
_NOTABLE_MASS = 1e-3


class _Lines(NamedTuple):
    by_name: dict[str, Line]
    # For each, the number of lines that it was chosen from.
    chosen_from: dict[str, float]
    untested: list[int]


def _mixing(found: Mapping[str, Sampled]) -> list[Check]:
    """A discrete entry may rightly never move."""
    sizes = {name: each.ess_bulk for name, each in found.items() if each.ess_bulk} or dict.fromkeys(found, 1.0)
    name = min(sizes, key=sizes.__getitem__)
    checks = [Check.diagnostic(name, "least ESS", sizes[name] >= LEAST_ESS, value=sizes[name], tolerance=LEAST_ESS)]
    if r_hats := {name: each.r_hat for name, each in found.items() if each.r_hat}:
        name = max(r_hats, key=r_hats.__getitem__)
        checks += [
            Check.diagnostic(name, "R-hat", r_hats[name] <= GOOD_R_HAT, value=r_hats[name], tolerance=GOOD_R_HAT)
        ]
    return checks


def _impossible(name: str, detail: str) -> Check:
    return Check(kind="diagnostic", quantity=name, statistic="support", outcome=Verdict.DISAGREE, detail=detail)


def _unusable(density: ModelDensity, positions: Array, heights: Array) -> Check:
    is_lost = ~np.isfinite(heights)
    is_outside = np.isnan(positions).any(axis=0) | (np.isneginf(heights) & np.isfinite(positions).all(axis=0))
    lost = {u.name: (~np.isfinite(positions[u.coordinates])).any(axis=0).sum() for u in density.problem.unknowns}
    name = max(lost, key=lost.__getitem__) if any(lost.values()) else listed(list(lost))
    if is_outside.mean() > _ROUNDED_AWAY:
        return _impossible(name, f"the model gives {is_outside.sum():,} of them a density of zero")
    return Check.diagnostic(name, "scores", False, value=is_lost.sum())


def _lines(density: ModelDensity, priors: Priors | None, moves: Moves, ess: Array, rng: np.random.Generator) -> _Lines:
    names, found = density.coordinate_names, _Lines({}, {}, [])
    work = moves.problem.log_density.work * moves.positions.shape[1]

    def affordable(points: int, budget: float = _BUDGET) -> int:
        return int(np.clip(budget / (work * points), _FEWEST_LINES, _MOST_LINES))

    def add(name: str, line: Line, chosen_from: float = 1) -> None:
        name = f"{name} (coordinate {line.coordinate})" if name in found.by_name else name
        found.by_name[name], found.chosen_from[name] = line, chosen_from

    order, count = moves.continuous, affordable(POINTS, _BUDGET if moves.slopes else _BLIND_BUDGET)
    is_screened = len(order) > count and moves.slopes is not None
    order = moves.by_suspicion(ess) if is_screened else order[np.argsort(ess[order])]
    for at in order[:count]:
        add(names[at], moves.along_covariance(at, rng), len(order) / count if is_screened else 1)
    discrete, steps = rng.permutation(np.flatnonzero(moves.is_discrete)), affordable(POINTS, _BLIND_BUDGET)
    for at in discrete[:steps]:
        add(names[at], moves.to_neighbours(at, rng))
    found.untested.extend(sorted([*([] if is_screened else order[count:]), *discrete[steps:]]))
    if priors:
        hierarchy = priors.hierarchy
        scales = sorted((at for at in hierarchy.scales if not moves.is_discrete[at]), key=ess.__getitem__)
        for at in scales[: affordable(SCALE_POINTS)]:
            add(f"{names[at]} (with {listed(hierarchy.scales[at])})", moves.with_effects(at, hierarchy, rng))
    return found


def _chances(values: Array, ess: float, bars: ErrorBars) -> tuple[Array, float]:
    """The chains that count, and the independent chances that they had to reach a tail.

    Each chain that mixes has had its own, even if another was stuck and the ESS of all together is small.
    """
    every = np.ones(bars.chains, dtype=bool)
    if bars.kind != "chains":
        return every, ess
    sizes = np.array([effective_size(rankdata(chain)[None]) if np.ptp(chain) else 0 for chain in values])
    is_trusted = sizes >= _TRUSTED_ESS
    return (is_trusted, sizes[is_trusted].sum()) if sizes[is_trusted].sum() > ess else (every, ess)


def _beyond(line: Line, values: Array, bars: ErrorBars) -> tuple[Array, str]:
    """The mass that each draw's lattice shows past the last draw, on the side where there is more."""
    points = values + line.orbit.steps * line.step
    sides = {"below": points < values.min(), "above": points > values.max()}
    masses = {side: (line.orbit.probabilities * is_beyond).sum(axis=0) for side, is_beyond in sides.items()}
    side = max(masses, key=lambda side: masses[side].sum())
    return masses[side].reshape(bars.chains, bars.length), side


def _unvisited(statistic: str, name: str, mass: float, ess: float, tries: float, where: str) -> Check:
    """As many independent draws as the ESS would all have missed that much with this probability."""
    p = min(1.0, tries * (1 - min(mass, 0.999)) ** ess)
    detail = f"at least {mass:.0%} of the posterior lies {where}" if from_p(p) is not Verdict.AGREE else None
    outcome = Verdict.DISAGREE if from_p(p) is Verdict.DISAGREE else Verdict.AGREE
    return Check(
        kind="diagnostic", quantity=name, statistic=statistic, outcome=outcome, value=mass, adjusted_p=p, detail=detail
    )


def _missed_tail(
    density: ModelDensity, moves: Moves, lines: _Lines, ess: Array, bars: ErrorBars, share: float
) -> Check:
    names, found = density.coordinate_names, []
    scales = [line for line in lines.by_name.values() if len(line.orbit.steps) == SCALE_POINTS]
    for line in lines.by_name.values():
        # The necks of funnels are where tails are missed, so they share a level of their own.
        tries = 2 * (
            len(scales) if any(line is each for each in scales) else math.ceil(sum(lines.chosen_from.values()))
        )
        values, name, mass, chances = moves.positions[line.coordinate], names[line.coordinate], 0.0, 0.0
        masses, side = _beyond(line, values, bars)
        if masses.mean() > _NOTABLE_MASS:
            counted, chances = _chances(values.reshape(masses.shape), ess[line.coordinate], bars)
            # A reversible chain avoids a set of mass m for n steps with a chance of at most (1 - gap × m)^n, and its
            # slowest function has an ESS of n × gap / (2 - gap).
            chances *= 2 / (1 + chances / masses[counted].size) if bars.kind == "chains" else 1
            size = bars.precision(masses).ess if counted.all() else effective_size(masses[counted])
            mass = least_mass(masses[counted], size)
        found.append(_unvisited("missed tail", name, mass, chances, tries / share, f"{side} every draw of {name}"))
    return min(found, key=lambda check: check.adjusted_p or 0)


def _thinned(drawn: Drawn, most: int) -> tuple[Drawn, slice]:
    chains, length = drawn.shape
    kept = slice(None, None, max(1, min(chains * length // most, length // _SHORTEST)))
    weights = None if drawn.log_weights is None else drawn.log_weights[:, kept]
    values = {name: each[:, kept] for name, each in drawn.values.items()}
    return replace(drawn, values=values, log_weights=weights), kept


def _by_coordinate(density: ModelDensity, found: Mapping[str, Sampled], bars: ErrorBars) -> Array:
    """Each coordinate's ESS, or the least of all where it is no entry that moved."""
    sizes = {name: min(each.ess_bulk, bars.most_ess) for name, each in found.items() if each.ess_bulk}
    return np.array([sizes.get(name, min(sizes.values(), default=1.0)) for name in density.coordinate_names])


def _heights(density: ModelDensity, positions: Array) -> Array:
    blocks = np.array_split(positions, 1 + positions.shape[1] // _MOST_DRAWS, axis=1)
    heights = np.concatenate([density.problem.log_density(block)[0] for block in blocks])
    return np.where(np.isfinite(positions).all(axis=0), heights, np.nan)


def _is_too_rounded(model: ProbabilisticModel, density: ModelDensity, drawn: Drawn, rng: np.random.Generator) -> bool:
    """Digits that do for each marginal may not do for a narrow ridge."""
    some = rng.permutation(math.prod(drawn.shape))[:_NUDGED]
    values = {name: each.reshape(1, -1, *each.shape[2:])[:, some] for name, each in drawn.values.items()}
    nudged = dict(values)
    for name, each in values.items():
        if _continuous(model, {name: each}):
            step = Precision.of({name: each}).step
            nudged[name] = each * (1 + step * rng.uniform(-0.5, 0.5, each.shape))
    here, there = density.positions(values), density.positions(nudged)
    assert here is not None and there is not None
    falls = _heights(density, here) - (_heights(density, there) + _heights(density, 2 * here - there)) / 2
    return bool(np.mean(falls > _MOST_ROUNDING_FALL) > 0.5)


def _wildest(density: ModelDensity, drawn: Drawn, positions: Array, heights: Array) -> Test:
    bars = ErrorBars(drawn)
    chances, coordinates, sides = wildness(density.problem, positions, heights, bars.shares().ravel())
    name = density.coordinate_names[coordinates[np.argmin(chances / bars.shares().ravel())]]
    return Tester(bars).extreme_draw(name, chances.reshape(drawn.shape), sides)


def _as_found(missed: Check, tests: Sequence[Check], is_apart: bool = False) -> Check:
    """A bound on missed mass takes the draws to follow the density where they are.

    Draws that stray from it, as when their dependence is wrong, flow toward places that hold no mass. They are wrong,
    but need have missed nothing.
    """
    failed = [check for check in tests if check.outcome == Verdict.DISAGREE]
    if missed.outcome != Verdict.DISAGREE or not failed:
        return missed
    worst = min(failed, key=lambda check: (check.adjusted_p, -abs(check.z or 0)))
    is_explained = is_apart or worst.quantity.partition(" (")[0] == missed.quantity
    is_too_wide = any(check.statistic == "spread" and (check.z or 0) > 0 for check in failed)
    if is_explained and not is_too_wide:
        return missed
    return missed.model_copy(update={"quantity": worst.quantity, "statistic": "balance", "value": None, "detail": None})


def _continuous(model: ProbabilisticModel, values: Params) -> dict[str, Array]:
    """The draws of the free entries, but for discrete and constant ones."""
    free = [variable for variable in model.variables if variable.name in model.free_names and variable.name in values]
    continuous = {}
    for name, draws in flatten(free, values).items():
        is_fixed = np.ptp(draws) == 0 and len(draws) > 1
        if (draws != np.round(draws)).any() and not is_fixed:
            continuous[name] = draws
    return continuous


def _test(
    model: ProbabilisticModel, whole: Drawn, examined: Examined, rng: np.random.Generator, *, is_alone: bool
) -> None:
    density = model.density
    if density is None:
        examined.unchecked.append(f"the density, since it cannot be read: {model.why_unreadable}")
        return
    if (positions := density.positions(whole.values)) is None:
        examined.unchecked.append("the density, since the draws lack some of the model's free variables")
        return
    if _is_too_rounded(model, density, whole, rng):
        examined.unchecked.append("the density, since the draws have too few digits for it")
        return
    share = 1.0 if is_alone else _SHARE_BESIDE
    heights = _heights(density, positions)
    wildest = _wildest(density, whole, positions, heights)
    if (is_lost := ~np.isfinite(heights)).mean() > (_ROUNDED_AWAY if is_alone else _ROUNDED_AWAY_BESIDE):
        unusable = _unusable(density, positions, heights)
        if is_alone or unusable.outcome == Verdict.DISAGREE:
            examined.checks.append(unusable)
        else:
            examined.checks += as_checks([wildest], {}, share)
            examined.unchecked.append("the density, since it is zero or overflows at some of the draws")
        return
    if is_lost.any():
        examined.unchecked.append(f"{is_lost.sum():,} of the draws, at which the density is zero or overflows")
        positions[:, is_lost] = positions[:, rng.choice(np.flatnonzero(~is_lost), is_lost.sum())]
    drawn, kept = _thinned(whole, _MOST_DRAWS if is_alone else _MOST_DRAWS_BESIDE)
    positions = positions.reshape(-1, *whole.shape)[..., kept].reshape(len(positions), -1)
    inspection = inspect_alone(drawn, _continuous(model, drawn.values))
    bars, moves = inspection.bars, Moves(density.problem, positions, drawn.shape)
    ess, tester = _by_coordinate(density, examined.parameters, bars), Tester(bars)
    lines, tests = _lines(density, model.priors, moves, ess, rng), list[Test]()
    examined.scores = {name: line.orbit.scores.reshape(drawn.shape) for name, line in lines.by_name.items()}
    for name, scores in examined.scores.items():
        tests += [
            t._replace(terms=math.ceil(t.terms * lines.chosen_from[name])) for t in tester.uniformity(name, scores)
        ]
    means = {test.quantity: test for test in tests if test.statistic == "mean"}
    examined.tests = [wildest, *tests]
    checks = as_checks(examined.tests, {}, share)
    for check in checks[1:]:
        if check.detail and len(positions) > 1:
            check.detail += ", given the other parameters"
    starts = model.priors.joint_positions(_PRIOR_STARTS, rng) if model.priors else None
    search = Search(moves, starts, bars.shares().ravel(), rng)
    at, mass, is_apart = search.missed(ess)
    name = density.coordinate_names[at]
    statistic = "missed mode" if is_apart or mass == 0 else "missed region"
    mode = _unvisited(statistic, name, mass, ess[at], 2 * len(ess) / share, f"at values of {name} that no draw reaches")
    examined.checks += [
        *checks,
        gross_error(tester, means, examined.scores, separate=not copies(inspection, ess.min()), share=share),
        _as_found(mode, checks, is_apart),
    ]
    if bars.weights is None:
        examined.checks.append(_as_found(_missed_tail(density, moves, lines, ess, bars, share), checks))
    if is_alone and lines.untested:
        examined.unchecked.append(by_variable([density.coordinate_names[at] for at in lines.untested]))
    if is_alone and moves.continuous.size and not search.can_climb:
        examined.unchecked.append("other modes, since there is no gradient to climb by")


def examine_beside(
    model: ProbabilisticModel, drawn: Drawn, parameters: dict[str, Sampled], rng: np.random.Generator
) -> Examined:
    """For draws that a reference has judged. The density knows the far tails, and each entry given all the others."""
    examined = Examined([], parameters)
    _test(model, drawn, examined, rng, is_alone=False)
    for check in examined.checks:
        if check.kind != "diagnostic":
            check.kind = "invariance"
    return examined


def examine_alone(model: ProbabilisticModel, drawn: Drawn, rng: np.random.Generator) -> Examined:
    entries = flatten(model.judged_variables, drawn.values)
    inspection = inspect_alone(drawn, _continuous(model, drawn.values))
    bars, examined = inspection.bars, Examined([], kind=inspection.bars.kind)
    if drawn.divergences is not None:
        examined.checks.append(Check.diagnostic("chains", "divergences", True, value=drawn.divergences))
    for name in model.free_names:
        if name in drawn.values and (missing := np.isnan(drawn.values[name]).sum()):
            examined.checks.append(_impossible(name, f"NaN stands in {missing:,} of them"))
            return examined
    examined.parameters = {name: describe_draws(values, drawn, bars) for name, values in entries.items()}
    is_long = bars.length >= FEWEST_DRAWS
    examined.checks.append(Check.diagnostic("chains", "length", is_long, value=bars.length, tolerance=FEWEST_DRAWS))
    if not is_long:
        return examined
    mixing = _mixing(examined.parameters)
    examined.checks += [*mixing, *obstacles(inspection, mixing[0].value or 1)]
    _test(model, drawn, examined, rng, is_alone=True)
    return examined
