"""The audit of a variable whose entries are independent given its parents.

Sorted forward draws cut the line into spacings, and the density is integrated over each. If the draws follow it, the
running sums are the order statistics of a uniform sample, which the inequality of Dvoretzky, Kiefer and Wolfowitz
bounds, and their total is the density's whole mass but for a few draws' worth. What the density says where no draw
falls matters only for a free variable: `log(rate) - rate * y` is a right logp for data that are positive.

Throughout, `positions` is shaped (coordinate, position), and each column fixes the variable's parents.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import stats

from conjcheck.analytic.core.domains import Array
from conjcheck.front_ends.parts import Conditional
from conjcheck.validation.checks.audit.terms import FAULT_BELOW, VariableAudit

# Of a larger variable, this many entries are chosen at random.
_MOST_ENTRIES = 6
# In a spacing of width 1: Gauss's two nodes, and the midpoint, whose difference from them is taken for the error.
_NODES = 0.5 + np.array([-1, 1, 0]) / np.sqrt(12)
# The two tails beyond all the draws hold more than so many draws' mass less than once in 1e9.
_TAIL_DRAWS = 25
# The distances beyond the draws at which mass is looked for, as multiples of their range.
_BEYOND = np.geomspace(1e-4, 10, 80)
# A spread of fewer floating-point steps than this is too rounded to integrate over.
_FEWEST_STEPS = 1e7
# It is a fault if the density is zero at more than this share of the draws.
_IMPOSSIBLE_SHARE = 0.02
# A quadrature with this relative error, or with fewer draws than the next, is not judged.
_WORST_ERROR = 0.05
_FEWEST_DRAWS = 50
# More repeated values than this are put down to rounding, and not to point masses.
_MOST_ATOMS = 3
# A mass within this of another is the same.
_MASS_TOLERANCE = 0.005
# With no forward draws, the probabilities of a count are summed this far on each side of its value.
_COUNT_REACH = 2000

# Values of one entry -> their log densities, with the parents and the other entries held fixed.
type EntryDensity = Callable[[Array], Array]


class _MassBounds(NamedTuple):
    """Bounds on a density's total mass."""

    least: float
    most: float


class _SpacingIntegral(NamedTuple):
    """One entry's density at one position, integrated between its sorted draws."""

    # The normalised CDF at the draws, and the error of those values.
    uniform: Array
    error: float
    mass: _MassBounds
    fault: str | None = None


class _SplitDraws(NamedTuple):
    # Sorted, and all different.
    knots: Array
    # The values that repeat, which are point masses, and how often each was drawn.
    atoms: Array
    atom_counts: Array


def audit_drawn(
    variable: Conditional, positions: Array, draws: list[Array], rng: np.random.Generator
) -> VariableAudit | None:
    """Holds a variable's density to its forward `draws`, which are an array (entry, draw) for each position.

    Returns None if no entry can be judged.
    """
    ranges = [None if variable.is_observed else np.transpose(variable.reach(position)) for position in positions.T]
    integrals = []
    masses_by_entry = []
    for entry, densities in _entry_densities(variable, positions, rng).items():
        masses = []
        for density, position_draws, position_ranges in zip(densities, draws, ranges, strict=True):
            allowed_range = None if position_ranges is None else tuple(position_ranges[entry])
            integral = _integrate_between_draws(density, position_draws[entry], allowed_range, rng)
            if integral is not None:
                integrals.append(integral)
                masses.append(integral.mass)
        if masses:
            masses_by_entry.append(masses)
    if not integrals:
        return None
    for integral in integrals:
        if integral.fault:
            return VariableAudit(integral.fault)
    if fault := _cdf_fault(integrals):
        return VariableAudit(fault)
    return _compare_masses(masses_by_entry)


def audit_undrawn(variable: Conditional, positions: Array, rng: np.random.Generator) -> VariableAudit | None:
    """Audits the total mass of a variable that has no forward sampler. Returns None if no mass can be computed."""
    values = variable.value(positions)
    is_count = variable.is_integer or (variable.is_observed and bool((values == np.round(values)).all()))
    total_mass = _mass_of_count if is_count else _mass_of_continuous
    masses_by_entry = []
    for entry, densities in _entry_densities(variable, positions, rng).items():
        masses = [total_mass(density, centre) for density, centre in zip(densities, values[entry], strict=True)]
        known_masses = [mass for mass in masses if mass is not None]
        if known_masses:
            masses_by_entry.append(known_masses)
    if not masses_by_entry:
        return None
    return _compare_masses(masses_by_entry)._replace(is_drawn=False)


def _entry_densities(
    variable: Conditional, positions: Array, rng: np.random.Generator
) -> dict[int, list[EntryDensity]]:
    """For a few entries chosen at random, the entry's log density at each position."""

    def log_density(term: Callable[..., Array], point: Array, row: Array, values: Array) -> Array:
        return term(point, row, values[None, :, None])[0, :, 0]

    # The variable's density takes a column that holds the position's coordinates, and then the variable's own values.
    points = np.vstack([positions, variable.value(positions)]).T[..., None]
    densities: dict[int, list[EntryDensity]] = {}
    for entry in np.sort(rng.permutation(variable.size)[:_MOST_ENTRIES]):
        term = variable.density.rows(np.array([entry]))
        row = np.array([len(positions) + entry])
        densities[entry] = [partial(log_density, term, point, row) for point in points]
    return densities


def _integrate_between_draws(
    density: EntryDensity, draws: Array, allowed_range: tuple[float, float] | None, rng: np.random.Generator
) -> _SpacingIntegral | None:
    """Integrates a density over the spacings of its draws. Returns None where floats leave nothing to judge.

    `allowed_range` is the range of a free variable's transform, and is None for an observed variable.
    """
    draws = draws[np.isfinite(draws)]
    if len(draws) < _FEWEST_DRAWS or not np.abs(draws).max() < 1e15:
        return None
    log_densities = density(draws)
    if np.isnan(log_densities).any():
        return None

    is_count = (draws == np.round(draws)).all()
    if is_count:
        # Spread evenly over its unit cell, a count has its probability for a density.
        split = _SplitDraws(np.sort(draws + rng.random(len(draws))), np.zeros(0), np.zeros(0, dtype=int))
    else:
        split = _split_off_atoms(draws)
        if _is_too_rounded(split):
            return None
        log_densities = log_densities[~np.isin(draws, split.atoms)]
    impossible_share = np.isneginf(log_densities).mean()
    if impossible_share > _IMPOSSIBLE_SHARE:
        complaint = f"its logp is -inf at {impossible_share:.0%} of its own forward draws"
        return _SpacingIntegral(np.zeros(0), 0, _MassBounds(0, np.inf), complaint)

    def integrand(values: Array) -> Array:
        return density(np.floor(values) if is_count else values)

    running_mass, error = _running_mass(integrand, split.knots)
    if not error < _WORST_ERROR:
        return None
    inner_mass = running_mass[-1]
    # The knots stand for this share of the whole mass, and the atoms for the rest.
    least_share, most_share = _share_bounds(len(split.knots), len(draws)) if len(split.atoms) else (1.0, 1.0)
    # By this factor the quadrature's error, and the tails beyond the draws, may raise the mass.
    allowance = (1 + error) * (1 + _TAIL_DRAWS / len(split.knots))
    mass = _MassBounds(inner_mass * (1 - error) / most_share, inner_mass * allowance / least_share)

    fault = None
    if len(split.atoms):
        fault = _atom_fault(density, split, len(draws), mass)
    elif allowed_range:
        beyond = _mass_beyond(integrand, split.knots, allowed_range) / inner_mass
        if beyond > 2 * (allowance - 1):
            fault = f"its logp puts at least {beyond / (1 + beyond):.0%} of its mass where no forward draw falls"
    return _SpacingIntegral(running_mass[:-1] / inner_mass, error, mass, fault)


def _split_off_atoms(draws: Array) -> _SplitDraws:
    distinct, counts = np.unique(draws, return_counts=True)
    return _SplitDraws(distinct[counts == 1], distinct[counts > 1], counts[counts > 1])


def _is_too_rounded(split: _SplitDraws) -> bool:
    """Whether rounding has merged too many of the draws. Values that only it has made equal are not point masses."""
    knots, atoms, _ = split
    if len(knots) < _FEWEST_DRAWS:
        return True
    lower_quartile, median, upper_quartile = knots[len(knots) * np.arange(1, 4) // 4]
    if upper_quartile - lower_quartile < _FEWEST_STEPS * np.spacing(np.abs(median)):
        return True
    return len(atoms) > _MOST_ATOMS or bool((np.abs(atoms[atoms != 0]) < 1e-300).any())


def _running_mass(density: EntryDensity, knots: Array) -> tuple[Array, float]:
    """The mass from the first knot to each later one, and the relative error of the last."""
    widths = np.diff(knots)
    nodes = knots[:-1] + np.outer(_NODES, widths)
    by_left_node, by_right_node, by_midpoint = np.exp(density(nodes.ravel())).reshape(3, -1) * widths
    masses = (by_left_node + by_right_node) / 2
    running_mass = np.cumsum(masses)
    return running_mass, np.abs(masses - by_midpoint).sum() / running_mass[-1]


def _share_bounds(count: int, total: int) -> tuple[float, float]:
    """A confidence interval for the probability of what `count` of `total` draws did."""
    return stats.binomtest(count, total).proportion_ci(1 - FAULT_BELOW)


def _atom_fault(density: EntryDensity, split: _SplitDraws, draw_count: int, mass: _MassBounds) -> str | None:
    """A clause for the first point mass that was drawn more or less often than the density says, if there is one."""
    for atom, count, log_mass in zip(split.atoms, split.atom_counts, density(split.atoms), strict=True):
        # At a pole, draws round to one value that has no mass.
        if not -np.inf < log_mass <= 0:
            continue
        least_share, most_share = _share_bounds(int(count), draw_count)
        if not least_share * mass.least <= np.exp(log_mass) <= most_share * mass.most:
            stated = f"its logp gives {atom:.3g} a probability of {np.exp(log_mass):.2g}"
            return f"{stated}, but {count / draw_count:.0%} of its forward draws are that value"
    return None


def _mass_beyond(density: EntryDensity, knots: Array, allowed_range: tuple[float, float]) -> float:
    """A lower sum for the mass that lies outside the knots, but within the range that the transform allows."""
    total = 0.0
    for end, side in ((knots[0], -1), (knots[-1], 1)):
        points = np.clip(end + side * np.ptp(knots) * _BEYOND, *allowed_range)
        densities = np.nan_to_num(np.exp(density(points)), posinf=0)
        total += np.abs(np.diff(points)) @ np.minimum(densities[1:], densities[:-1])
    return total


def _distance_from_uniform(sample: Array) -> float:
    """The largest gap between a sample's empirical CDF and the uniform one."""
    expected = (np.arange(len(sample)) + 0.5) / len(sample)
    return float(np.abs(np.sort(sample) - expected).max())


def _cdf_fault(integrals: list[_SpacingIntegral]) -> str | None:
    """A clause if the CDF's values at the draws are not uniform, either all together or in any one integral."""
    pooled_uniform = np.concatenate([integral.uniform for integral in integrals])
    pooled_error = float(np.mean([integral.error for integral in integrals]))
    samples = [(pooled_uniform, pooled_error)]
    samples += [(integral.uniform, integral.error) for integral in integrals]
    for uniform, error in samples:
        distance = _distance_from_uniform(uniform)
        dkw_bound = np.sqrt(np.log(2 * len(samples) / FAULT_BELOW) / (2 * len(uniform)))
        if distance - error > dkw_bound:
            return f"the CDF of its forward draws differs from that of its logp by {distance:.2f}"
    return None


def _least_ratio(masses: list[_MassBounds]) -> float:
    """The least that the largest of these masses can be, as a multiple of the smallest."""
    return max(mass.least for mass in masses) / min(mass.most for mass in masses)


def _compare_masses(masses_by_entry: list[list[_MassBounds]]) -> VariableAudit:
    """Finds whether any entry's mass changes from one position to another and, if none does, whether it is 1."""
    ratio = max(_least_ratio(masses) for masses in masses_by_entry)
    if ratio > 1 + _MASS_TOLERANCE:
        return VariableAudit(mass_ratio=ratio)
    least, most = masses_by_entry[0][0]
    is_one = least - _MASS_TOLERANCE <= 1 <= most + _MASS_TOLERANCE
    return VariableAudit(constant_mass=None if is_one else least)


def _mass_of_count(density: EntryDensity, centre: float) -> _MassBounds | None:
    """The sum of a count's probabilities. None unless the sum starts from zero, and they have died away by its end."""
    counts = np.arange(max(0, centre - _COUNT_REACH), centre + (_COUNT_REACH + 1))
    masses = np.nan_to_num(np.exp(density(counts)))
    total = masses.sum()
    if masses[-1] < 1e-9 * total and centre < _COUNT_REACH:
        return _MassBounds(total, total)
    return None


def _mass_of_continuous(density: EntryDensity, centre: float) -> _MassBounds | None:
    """The total mass, by the trapezoid rule on a sinh scale. None unless the density has died away at both ends."""
    unit = 1e-4 * max(abs(centre), 1e-3)
    nodes = np.linspace(-30, 30, 6001)
    spacing = 0.01
    densities = np.nan_to_num(np.exp(density(centre + unit * np.sinh(nodes))))
    masses = densities * unit * np.cosh(nodes) * spacing
    total = masses.sum()
    # A jump at the edge of the support costs at most the mass of one node.
    error = 2 * np.abs(np.diff(masses)).max()
    if max(masses[0], masses[-1]) < 1e-7 * total and error < total / 10:
        return _MassBounds(total - error, total + error)
    return None
