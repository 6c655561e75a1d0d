"""The audit of a variable whose entries are independent given its parents.

Sorted forward draws cut the line into spacings, and the density is integrated over each. If the draws follow it, the
running sums are the order statistics of a uniform sample, which the inequality of Dvoretzky, Kiefer and Wolfowitz
bounds, and their total is the density's whole mass but for a few draws' worth. What the density says where no draw
falls matters only for a free variable: `log(rate) - rate * y` is a right logp for data that are positive.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import stats

from conjcheck.analytic.core.domains import Array
from conjcheck.front_ends.parts import Conditional
from conjcheck.validation.checks.audit.terms import FAULT_BELOW, Audited

_MOST_ENTRIES = 6
# Gauss's two nodes, and the midpoint whose difference from them is taken for the error.
_NODES = 0.5 + np.array([-1, 1, 0]) / np.sqrt(12)
# The two tails beyond all the draws hold more than so many draws' mass less than once in 1e9.
_TAIL_DRAWS = 25
# Beyond the draws, as multiples of their range.
_BEYOND = np.geomspace(1e-4, 10, 80)
# A spread of fewer floating-point steps than this is too rounded to integrate over.
_FEWEST_STEPS = 1e7
_IMPOSSIBLE_SHARE, _WORST_ERROR, _FEWEST_DRAWS = 0.02, 0.05, 50
# A mass within this of another is the same.
_MASS_TOLERANCE = 0.005

type Density = Callable[[Array], Array]


class _Fit(NamedTuple):
    # The draws' values of the normalised CDF, and the error of those.
    uniform: Array
    error: float
    # Bounds on the total mass.
    least: float
    most: float
    fault: str | None = None


def _mass_beyond(density: Density, knots: Array, reach: tuple[float, float]) -> float:
    """A lower sum, within the range that the transform allows."""
    total = 0.0
    for end, side in ((knots[0], -1), (knots[-1], 1)):
        points = np.clip(end + side * np.ptp(knots) * _BEYOND, *reach)
        heights = np.nan_to_num(np.exp(density(points)), posinf=0)
        total += np.abs(np.diff(points)) @ np.minimum(heights[1:], heights[:-1])
    return total


def _fit(density: Density, draws: Array, reach: tuple[float, float] | None, rng: np.random.Generator) -> _Fit | None:
    """None where floating point leaves nothing to judge."""
    draws, atoms, counts = draws[np.isfinite(draws)], np.zeros(0), np.zeros(0, dtype=int)
    total, smooth = len(draws), density
    if total < _FEWEST_DRAWS or not np.abs(draws).max() < 1e15 or np.isnan(heights := density(draws)).any():
        return None
    if (draws == np.round(draws)).all():
        # Spread evenly over its cell, a count has its probability for a density.
        knots, smooth = np.sort(draws + rng.random(total)), lambda x: density(np.floor(x))
    else:
        distinct, times = np.unique(draws, return_counts=True)
        knots, atoms, counts = distinct[times == 1], distinct[times > 1], times[times > 1]
        if len(knots) < _FEWEST_DRAWS or stats.iqr(knots) < _FEWEST_STEPS * np.spacing(np.abs(np.median(knots))):
            return None
        # Values that only rounding has made equal are not point masses.
        if len(atoms) > 3 or (np.abs(atoms[atoms != 0]) < 1e-300).any():
            return None
        heights = density(knots)
    if (share := np.isneginf(heights).mean()) > _IMPOSSIBLE_SHARE:
        return _Fit(np.zeros(0), 0, 0, np.inf, f"its logp is -inf at {share:.0%} of its own forward draws")
    widths = np.diff(knots)
    low, high, middle = np.exp(smooth((knots[:-1] + np.outer(_NODES, widths)).ravel())).reshape(3, -1) * widths
    sums = np.cumsum((low + high) / 2)
    error = np.abs((low + high) / 2 - middle).sum() / sums[-1]
    if not error < _WORST_ERROR:
        return None
    shares = stats.binomtest(len(knots), total).proportion_ci(1 - FAULT_BELOW) if len(atoms) else (1.0, 1.0)
    unseen = (1 + error) * (1 + _TAIL_DRAWS / len(knots))
    found = _Fit(sums[:-1] / sums[-1], error, sums[-1] * (1 - error) / shares[1], sums[-1] * unseen / shares[0])
    for atom, count, log_mass in zip(atoms, counts, density(atoms) if len(atoms) else (), strict=True):
        least, most = stats.binomtest(int(count), total).proportion_ci(1 - FAULT_BELOW)
        # At a pole, draws round to one value that has no mass.
        if -np.inf < log_mass <= 0 and not least * found.least <= np.exp(log_mass) <= most * found.most:
            said = f"its logp gives {atom:.3g} a probability of {np.exp(log_mass):.2g}"
            return found._replace(fault=f"{said}, but {count / total:.0%} of its forward draws are that value")
    if reach and not len(atoms) and (beyond := _mass_beyond(smooth, knots, reach) / sums[-1]) > 2 * (unseen - 1):
        share = beyond / (1 + beyond)
        return found._replace(fault=f"its logp puts at least {share:.0%} of its mass where no forward draw falls")
    return found


def _gap(uniform: Array) -> float:
    return float(np.abs(np.sort(uniform) - (np.arange(len(uniform)) + 0.5) / len(uniform)).max())


def _misfit(fits: list[_Fit]) -> str | None:
    """Of each by itself, and of all together."""
    pooled = np.concatenate([fit.uniform for fit in fits]), np.mean([fit.error for fit in fits])
    for uniform, error in [pooled, *((fit.uniform, fit.error) for fit in fits)]:
        if (gap := _gap(uniform)) - error > np.sqrt(np.log(2 * (len(fits) + 1) / FAULT_BELOW) / (2 * len(uniform))):
            return f"the CDF of its forward draws differs from that of its logp by {gap:.2f}"
    return None


def _of_masses(bounds: list[list[tuple[float, float]]]) -> Audited:
    """`bounds` are by entry, and then by position."""
    ratio = max(max(least for least, _ in own) / min(most for _, most in own) for own in bounds)
    if ratio > 1 + _MASS_TOLERANCE:
        return Audited(mass_ratio=ratio)
    least, most = bounds[0][0]
    is_one = least - _MASS_TOLERANCE <= 1 <= most + _MASS_TOLERANCE
    return Audited(constant_mass=None if is_one else least)


def _densities(variable: Conditional, positions: Array, rng: np.random.Generator) -> dict[int, list[Density]]:
    """For some entries, at each position."""
    others, found = variable.value(positions), dict[int, list[Density]]()
    for entry in np.sort(rng.permutation(variable.size)[:_MOST_ENTRIES]):
        term, at = variable.density.rows(np.array([entry])), np.array([len(positions) + entry])
        points = np.vstack([positions, others]).T[..., None]
        found[entry] = [lambda x, p=point, f=term, at=at: f(p, at, x[None, :, None])[0, :, 0] for point in points]  # type: ignore[misc]
    return found


def audit_drawn(
    variable: Conditional, positions: Array, draws: list[Array], rng: np.random.Generator
) -> Audited | None:
    """`draws` has an array (entry, draw) for each position."""
    reaches = [None if variable.is_observed else np.transpose(variable.reach(position)) for position in positions.T]
    by_entry: list[list[_Fit]] = []
    for entry, densities in _densities(variable, positions, rng).items():
        found = (
            _fit(density, own[entry], None if reach is None else tuple(reach[entry]), rng)
            for density, own, reach in zip(densities, draws, reaches, strict=True)
        )
        by_entry += filter(None, [[fit for fit in found if fit]])
    if not (fits := [fit for own in by_entry for fit in own]):
        return None
    if fault := next((fit.fault for fit in fits if fit.fault), None) or _misfit(fits):
        return Audited(fault)
    return _of_masses([[(fit.least, fit.most) for fit in own] for own in by_entry])


def _whole_mass(density: Density, centre: float, is_count: bool) -> tuple[float, float] | None:
    """By the trapezoid rule on a sinh scale. None unless the density has died away at both ends."""
    if is_count:
        masses = np.nan_to_num(np.exp(density(np.arange(max(0, centre - 2000), centre + 2001))))
        return (masses.sum(),) * 2 if masses[-1] < 1e-9 * masses.sum() and centre < 2000 else None
    unit, steps = 1e-4 * max(abs(centre), 1e-3), np.linspace(-30, 30, 6001)
    masses = np.nan_to_num(np.exp(density(centre + unit * np.sinh(steps)))) * unit * np.cosh(steps) * 0.01
    # A jump at the edge of the support costs at most the mass of one node.
    total, error = masses.sum(), 2 * np.abs(np.diff(masses)).max()
    return (total - error, total + error) if max(masses[0], masses[-1]) < 1e-7 * total and error < total / 10 else None


def audit_undrawn(variable: Conditional, positions: Array, rng: np.random.Generator) -> Audited | None:
    """With no forward sampler, only the mass can be checked."""
    values, bounds = variable.value(positions), list[list[tuple[float, float]]]()
    is_count = variable.is_integer or (variable.is_observed and bool((values == np.round(values)).all()))
    for entry, densities in _densities(variable, positions, rng).items():
        found = (
            _whole_mass(density, centre, is_count) for density, centre in zip(densities, values[entry], strict=True)
        )
        bounds += filter(None, [[each for each in found if each]])
    return _of_masses(bounds)._replace(is_drawn=False) if bounds else None
