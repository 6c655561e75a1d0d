"""The distributions of functions of the parameters, for every kind of posterior.

A monotone function g of one parameter has the quantiles g(F⁻¹(q)), and so is as exact as that parameter. Any other is
evaluated at joint draws, and carries their Monte Carlo error. Either way the result is kept as a small table.
"""

import copy
import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from scipy import stats
from scipy.special import ndtr, ndtri

from conjcheck.analytic.core.digits import to_error
from conjcheck.analytic.core.domains import Array, Values
from conjcheck.analytic.core.errors import InputError
from conjcheck.analytic.core.expressions import Expression, Scope, evaluate, names_in, subexpressions, written
from conjcheck.analytic.core.variables import Params, flatten
from conjcheck.analytic.distributions.base import Distribution, Univariate, describe, is_discrete, log_density
from conjcheck.analytic.distributions.combined import Combined
from conjcheck.analytic.distributions.quantiles import Atoms, Quantiles
from conjcheck.analytic.distributions.tabulated import Circular
from conjcheck.analytic.reference import Basis, CdfError, Extension, Reference
from conjcheck.analytic.standard_errors import quantile_error

# Kolmogorov's 99% point, in standard errors of the CDF at the median.
_KOLMOGOROV = 2 * 1.628
# A table's knots are smaller than this,
_LARGEST_VALUE = 1e100
# and further apart than this, so that interpolation cannot overflow.
_SMALLEST_GAP = 1e-100

# Normal scores at which a monotone function is evaluated. The mass beyond them is 2e-9.
_SCORES = np.linspace(-6, 6, 961)
# Each quantile of a contrast costs many quadratures, so for one of those the scores are thinned by this factor.
_CONTRAST_THINNING = 8
# The first table takes every so many of the values as knots.
_FIRST_KNOT_STRIDE = 16
# Knots are then added, this many times, wherever the table's CDF is off by more than the target.
_REFINEMENTS = 5
_TARGET_ERROR = 1e-6
# A table that is still off by this much is given up.
_WORST_ERROR = 1e-3

# The number of joint draws at which any other function is evaluated.
_DRAWS = 100_000
# There are fewer if they would take more random values than this,
_MOST_VALUES_DRAWN = 100_000_000
# or give more results than this,
_MOST_VALUES_KEPT = 10_000_000
# but never fewer than this.
_FEWEST_DRAWS = 10_000
_VALUES_PER_BATCH = 2_000_000
# A table of draws has its knots this far apart in normal score,
_KNOT_SPACING = 0.15
# and ends where this many draws are left in each tail.
_DRAWS_BEYOND_KNOTS = 8
# It is tested at every so many draws,
_TEST_STRIDE = 10
# and replaced by a table of atoms if its CDF is off by more than this.
_WORST_SMOOTHING_ERROR = 10 * _WORST_ERROR
_MOST_ATOMS = 2000

# Pickands' (1975) tail index must keep well under 1 for a mean, and under 1/2 for an sd.
_LARGEST_TAIL_INDEX = np.array([0.6, 0.4])
# A parameter is moved out to this tail probability if it has one of SciPy's distributions,
_FAR_TAIL_OF_SCIPY = 1e-15
# and to this one if it has a table, whose quantiles cannot be trusted as far.
_FAR_TAIL_OF_TABLE = 1e-9
# A moment is not determined if that furthest tail carries this share of it.
_FAR_SHARE = 1e-4


@dataclass(frozen=True, eq=False)
class Derived(Univariate):
    """The distribution of a derived quantity, with its error. It behaves like a frozen SciPy distribution."""

    law: Distribution
    error_parts: CdfError

    @property
    def discrete(self) -> bool:  # type: ignore[override]
        return is_discrete(self.law)

    @property
    def may_be_undetermined(self) -> bool:  # type: ignore[override]
        return getattr(self.law, "may_be_undetermined", False)

    @property
    def basis(self) -> Basis:
        """Whether its error is deterministic, or a Monte Carlo error."""
        return "weighted" if self.error_parts.variance else "exact"

    @property
    def error(self) -> float:
        """A bound on the error of its CDF. If its `basis` is weighted, the bound holds 99 times in 100."""
        return float(self.error_parts.bias + _KOLMOGOROV * np.sqrt(self.error_parts.variance))

    def support(self) -> tuple[float, float]:
        return self.law.support()

    def logpdf(self, x: Values) -> Values:
        return log_density(self.law, x)

    def cdf(self, x: Values) -> Values:
        return self.law.cdf(x)

    def sf(self, x: Values) -> Values:
        return self.law.sf(x)

    def ppf(self, q: Values) -> Values:
        return self.law.ppf(q)

    def mean(self) -> float:
        return self.law.mean()

    def var(self) -> float:
        return self.law.var()

    def summary(self) -> dict[str, Any]:
        """Return the mean, sd, median and central 95% interval, with the Monte Carlo error of a weighted mean."""
        summary = describe(self)
        summary["mcse_mean"] = None
        if summary["sd"] and self.basis == "weighted":
            summary["mcse_mean"] = float(summary["sd"] / np.sqrt(self.error_parts.ess))
        return summary

    def state(self) -> dict[str, Any]:
        """Return it as strict JSON, with null for a number that is not finite. Its `law` must be a table."""
        state = {field.name: _json_list(getattr(self.law, field.name)) for field in fields(self.law)}
        state["error"] = _json_list(self.error_parts)
        return state

    @staticmethod
    def from_state(state: Mapping[str, Any]) -> "Derived":
        arrays: dict[str, Any] = {key: np.array(numbers, dtype=float) for key, numbers in state.items()}
        # Among the parts of the error, null stands for an infinite sample size.
        error = CdfError(*np.nan_to_num(arrays.pop("error"), nan=np.inf).tolist())
        table = Atoms(**arrays) if "levels" in arrays else Quantiles(**arrays)
        return Derived(table, error)

    def __repr__(self) -> str:
        median = float(self.median())
        text = to_error(f"{median:.4g}", median, quantile_error(self, self.error_parts, 0.5))
        return f"<Derived, {self.basis}: median {text}; CDF error at most {self.error:.1e}>"


def _json_list(numbers: Any) -> list[float | None]:
    return [number if math.isfinite(number) else None for number in np.asarray(numbers, dtype=float).tolist()]


def _rising_positions(values: Array) -> Array:
    """Return the positions of the values that can be knots: those that are finite and above all before them."""
    finite = np.flatnonzero(np.abs(values) < _LARGEST_VALUE)
    if len(finite) == 0:
        return finite
    rises = np.diff(np.maximum.accumulate(values[finite]))
    return finite[np.append(True, rises > _SMALLEST_GAP)]


# A monotone function of one parameter.


def of_monotone(
    function: Callable[[Array], Array], marginal: Distribution, error: CdfError, has_moments: Sequence[bool]
) -> Derived | None:
    """Return the distribution of `function(x)`, or None unless the function is monotone and a table can hold it.

    x has the distribution `marginal`, whose CDF has this error. `has_moments` says whether to give a mean and an sd.
    """
    if is_discrete(marginal) or isinstance(marginal, Circular):
        return None
    scores = _SCORES[::_CONTRAST_THINNING] if isinstance(marginal, Combined) else _SCORES
    with np.errstate(all="ignore"):
        values = function(marginal.ppf(ndtr(scores)))
        is_falling = values[len(values) // 4] > values[-len(values) // 4]
        if is_falling:
            values = values[::-1]
        if np.isnan(values).any() or (np.diff(values) < 0).any():
            return None
        usable = _rising_positions(values)
        if len(usable) < len(values) / 4:  # mostly flat, or mostly overflowed
            return None
        densities = stats.norm.pdf(scores)
        weights = densities / densities.sum()
        mean = weights @ values
        variance = weights @ (values - mean) ** 2
    moments = tuple(np.where(has_moments, [mean, variance], np.nan))
    table, table_error = _table_of_quantiles(values, scores, usable, moments)
    if table_error < _WORST_ERROR:
        return Derived(table, error._replace(bias=error.bias + table_error))
    return None


def _table_of_quantiles(values: Array, scores: Array, usable: Array, moments: Any) -> tuple[Quantiles, float]:
    """Choose knots from the `usable` positions. Return the table, and the largest error of its CDF at any value."""
    # Every other point is kept out of the table, so that it can test it.
    candidates = usable[::2]
    knots = np.union1d(usable[::_FIRST_KNOT_STRIDE], candidates[-1:])
    for _ in range(_REFINEMENTS):
        table = Quantiles(values[knots], scores[knots], moments)
        errors = np.abs(table.cdf(values) - ndtr(scores))
        knots = np.union1d(knots, candidates[errors[candidates] > _TARGET_ERROR])
    return table, float(errors.max())


# Any function, from joint draws.


def of_draws(values: Array, error: CdfError, has_moments: Sequence[bool] = (True, True)) -> Derived:
    """Return the distribution of these draws, shaped (draw,), from a posterior that has this error.

    `has_moments` can rule out a mean and an sd. The draws' own tails may rule them out too.
    """
    values = np.sort(values)
    size = len(values)
    moments = _moments_of_draws(values, has_moments)
    table, table_error = _smooth_table(values, moments) or _table_of_atoms(values, moments)
    total_error = CdfError(
        bias=float(error.bias + table_error),
        variance=error.variance + 0.25 / size,
        ess=1 / (1 / size + 1 / error.ess),
        least_ess=1 / (1 / size + 1 / error.least_ess),
    )
    return Derived(table, total_error)


def _moments_of_draws(sorted_values: Array, has_moments: Sequence[bool]) -> Any:
    """Return the mean and variance, with NaN for one that the tails are too heavy to determine."""
    positions = (len(sorted_values) * np.array([0.001, 0.01, 0.5, 0.99, 0.999])).astype(int)
    far_low, low, median, high, far_high = sorted_values[positions]
    with np.errstate(all="ignore"):
        # Under a tail of index k, a tenth of the probability lies 10**k times as far out.
        growth = np.array([far_high - median, median - far_low]) / [high - median, median - low]
        tail_index = np.log10(np.nan_to_num(growth, nan=1, posinf=1).max())
        estimates = np.array([sorted_values.mean(), sorted_values.var()])
    # Values between 0 and 1 have every moment, however skewed they are.
    is_bounded = sorted_values[0] >= 0 and sorted_values[-1] <= 1
    has_light_tails = (tail_index < _LARGEST_TAIL_INDEX) | is_bounded
    return tuple(np.where(has_light_tails & has_moments & np.isfinite(estimates), estimates, np.nan))


def _smooth_table(sorted_values: Array, moments: Any) -> tuple[Distribution, float] | None:
    """Return a continuous table and the error of its CDF, or None if the draws are whole numbers or it fits badly."""
    size = len(sorted_values)
    largest_score = -ndtri(_DRAWS_BEYOND_KNOTS / size)
    scores = np.linspace(-largest_score, largest_score, int(2 * largest_score / _KNOT_SPACING))
    knots = (size * ndtr(scores)).astype(int)
    knots = knots[_rising_positions(sorted_values[knots])]
    if len(knots) <= 2 or not (sorted_values % 1).any():
        return None
    levels = (np.arange(size) + 0.5) / size
    table = Quantiles(sorted_values[knots], ndtri(levels[knots]), moments)
    largest_miss = np.abs(table.cdf(sorted_values[::_TEST_STRIDE]) - levels[::_TEST_STRIDE]).max()
    # Between two knots, the draws stray this far from any smooth curve by chance alone.
    miss_by_chance = 2 * np.sqrt(_KNOT_SPACING * stats.norm.pdf(0) / size)
    table_error = max(largest_miss - miss_by_chance, 0)
    if table_error > _WORST_SMOOTHING_ERROR:
        return None
    return table, table_error


def _table_of_atoms(sorted_values: Array, moments: Any) -> tuple[Distribution, float]:
    """Return a discrete table of the distinct draws, thinned if there are too many, and the error of its CDF."""
    size = len(sorted_values)
    atoms = np.unique(sorted_values)
    table_error = 0.0
    if len(atoms) > _MOST_ATOMS:
        # Counting down from the top keeps the largest draw, at which the CDF reaches one.
        atoms = np.unique(sorted_values[:: -(size // _MOST_ATOMS)])
        table_error = 1 / _MOST_ATOMS
    levels = np.searchsorted(sorted_values, atoms, "right") / size
    return Atoms(atoms, levels, moments), table_error


def batches(reference: Reference, kept: int, rng: np.random.Generator) -> Iterator[dict[str, Array]]:
    """Yield joint draws by variable, in batches that fit in memory. The caller keeps `kept` values from each draw."""
    entry_count = sum(len(variable.entries) for variable in reference.variables)
    affordable_draws = min(_DRAWS, _MOST_VALUES_DRAWN // entry_count, _MOST_VALUES_KEPT // kept)
    draw_count = max(affordable_draws, _FEWEST_DRAWS)
    batch_count = math.ceil(draw_count * (entry_count + kept) / _VALUES_PER_BATCH)
    batch_size = math.ceil(draw_count / batch_count)
    for _ in range(batch_count):
        yield reference.resample(batch_size, rng)


# Expressions.


def _divisors(expression: Expression, values: Mapping[str, Any]) -> list[Expression]:
    """Return whatever the expression divides by, or raises to a power that is negative at these values."""
    divisors = []
    for part in subexpressions(expression):
        if not isinstance(part, tuple):
            continue
        operation, *arguments = part
        if operation == "/":
            divisors.append(arguments[1])
        elif operation == "^" and evaluate(arguments[1], values) < 0:
            divisors.append(arguments[0])
    return divisors


def _changes_sign(expression: Expression, at_ends: Mapping[str, Any]) -> bool:
    """Return whether the expression has opposite signs at the two values that one name is given."""
    first, second = np.broadcast_to(evaluate(expression, at_ends), 2)
    return np.sign(first) * np.sign(second) < 0


def _has_moments(expression: Expression, marginals: Mapping[str, Distribution]) -> list[bool]:
    """Return whether nothing speaks against a mean, and against an sd.

    Each parameter in turn is moved far into its tails, with the others held at their medians.
    """
    names = names_in(expression)
    if any(name not in marginals for name in names):
        return [True, True]
    medians = {name: marginals[name].median() for name in names}
    divisors = _divisors(expression, medians)
    central_value = evaluate(expression, medians)
    powers = np.array([1, 2])
    # A rough sd of the expression, and the most that a far tail adds to its first two absolute moments.
    spread = 0.0
    far_contributions = np.zeros(2)
    for name in names:
        marginal = marginals[name]
        scipy_family = getattr(getattr(marginal, "dist", None), "name", None)
        far_tail = _FAR_TAIL_OF_SCIPY if scipy_family else _FAR_TAIL_OF_TABLE
        quantiles = marginal.ppf(np.array([far_tail, 0.16, 0.84, 1 - far_tail]))
        distances = np.abs(evaluate(expression, medians | {name: quantiles}) - central_value)
        spread += distances[1:3].max()
        far_contributions = np.fmax(far_contributions, far_tail * distances.max() ** powers)

        # Two faults show only at the ends of the support: a pole has no mean, and nor has the exponential of a t.
        at_ends = medians | {name: np.clip(marginal.support(), -_LARGEST_VALUE, _LARGEST_VALUE)}
        has_pole = any(_changes_sign(divisor, at_ends) for divisor in divisors)
        if has_pole or (scipy_family == "t" and np.isinf(evaluate(expression, at_ends)).any()):
            return [False, False]
    is_undetermined = far_contributions > _FAR_SHARE * spread**powers
    return list(~is_undetermined)


def without_draws(reference: Reference, expression: Expression) -> Derived | None:
    """Return the expression's distribution if it is a monotone function of one parameter, and otherwise None."""
    name, *other_names = names_in(expression)
    if other_names or name not in reference.marginals:
        return None
    with np.errstate(all="ignore"):
        has_moments = _has_moments(expression, reference.marginals)

    def function(x: Array) -> Array:
        return evaluate(expression, {name: x})

    return of_monotone(function, reference.marginals[name], reference.cdf_error(name), has_moments)


def _from_draws(reference: Reference, expressions: Mapping[str, Expression]) -> dict[str, Derived]:
    """Return each expression's distribution, from one shared set of joint draws. The seed is fixed."""
    pieces: dict[str, list[Array]] = {name: [] for name in expressions}
    for draws in batches(reference, len(expressions), np.random.default_rng(0)):
        entries = flatten(reference.variables, draws)
        for name, expression in expressions.items():
            pieces[name].append(evaluate(expression, entries))
    distributions = {}
    for name, expression in expressions.items():
        values = np.concatenate(pieces[name])
        undefined_share = np.mean(~np.isfinite(values))
        if undefined_share > 0:
            percent = 100 * undefined_share
            raise InputError(f"{written(expression)} has no finite value in {percent:.2g}% of the posterior")
        with np.errstate(all="ignore"):
            has_moments = _has_moments(expression, reference.marginals)
            distributions[name] = of_draws(values, reference.cdf_error(), has_moments)
    return distributions


def derive(reference: Reference, defined: Mapping[str, Expression]) -> dict[str, Derived]:
    """Return each expression's distribution, by name. Draws are used only for those that need them."""
    distributions = {}
    needing_draws = {}
    for name, expression in defined.items():
        distribution = without_draws(reference, expression)
        if distribution is None:
            needing_draws[name] = expression
        else:
            distributions[name] = distribution
    if needing_draws:
        distributions |= _from_draws(reference, needing_draws)
    return {name: distributions[name] for name in defined}


def derive_one(reference: Reference, text: str) -> Derived:
    """Return the distribution of an expression that is given as text."""
    scope = Scope(reference.variables)
    expression = scope.scalar(scope.tokens(str(text)))
    if not names_in(expression):
        raise InputError(f"{text!r} uses no parameter")
    return derive(reference, {"quantity": expression})["quantity"]


# Adding derived quantities to a reference.


def extensions(reference: Reference, defined: Mapping[str, Expression]) -> list[Extension]:
    """Return an extension of the reference for each named expression."""
    distributions = derive(reference, defined)
    return [_extension(reference, name, defined[name], distributions[name]) for name in defined]


def _extension(reference: Reference, name: str, expression: Expression, distribution: Derived) -> Extension:
    used_entries = set(names_in(expression))
    variables = [variable for variable in reference.variables if not used_entries.isdisjoint(variable.entries)]

    def values(params: Params) -> dict[str, Array]:
        return {name: evaluate(expression, flatten(variables, params))}

    return Extension(variables, {name: distribution}, values)


def extended[R: Reference](reference: R, more: Sequence[Extension], only: Collection[str] | None = None) -> R:
    """Return a copy of the reference that also has the extensions' quantities, or `only` those that are named.

    An extension is skipped if it needs a variable that the reference lacks.
    """
    available = {variable.name for variable in reference.variables}
    applicable = []
    added = {}
    for extension in more:
        if any(variable.name not in available for variable in extension.variables):
            continue
        applicable.append(extension)
        for name, marginal in extension.marginals.items():
            if only is None or name in only:
                added[name] = marginal
    if not added:
        return reference
    result = copy.copy(reference)
    added_summaries = {name: marginal.summary() | {"map": None} for name, marginal in added.items()}
    result.described = reference.described | added_summaries
    result.marginals = {**reference.marginals, **added}
    result.derived = added
    result.extensions = applicable
    return result
