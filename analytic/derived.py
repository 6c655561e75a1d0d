"""Functions of the parameters, for every kind of posterior.

A monotone function g of one parameter has the quantiles g(F⁻¹(q)), and so is as exact as that parameter. Any other is
counted in joint draws, and carries their Monte Carlo error.
"""

import copy
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import stats
from scipy.special import ndtr, ndtri

from conjcheck.analytic.core.digits import to_error
from conjcheck.analytic.core.domains import Array, Values
from conjcheck.analytic.core.errors import InputError
from conjcheck.analytic.core.expressions import Expression, Scope, evaluate, names_in, parts, written
from conjcheck.analytic.core.variables import Params, flatten
from conjcheck.analytic.distributions.base import Distribution, Univariate, describe, is_discrete, log_density
from conjcheck.analytic.distributions.combined import Combined
from conjcheck.analytic.distributions.quantiles import Atoms, Quantiles
from conjcheck.analytic.distributions.tabulated import Circular
from conjcheck.analytic.reference import Basis, CdfError, Extension, Reference
from conjcheck.analytic.standard_errors import quantile_error

# The draws that are counted: fewer, where there would be more than so many values to draw or to keep.
DRAWS, _FEWEST_DRAWS, _MOST_DRAWN, _MOST_KEPT, _BATCH = 100_000, 10_000, 100_000_000, 10_000_000, 2_000_000
# Kolmogorov's 99% point, in standard errors of the CDF at the median.
_KOLMOGOROV = 2 * 1.628
# Normal scores at which a monotone function is evaluated. The mass beyond them is 2e-9.
_SCORES = np.linspace(-6, 6, 961)
# A table is refined to the first of these errors, and given up beyond the second.
_AIM, _WORST = 1e-6, 1e-3
# A table of draws has its knots so far apart in normal score, and ends where so many draws are left.
_STEP, _LEAST_BEYOND, _MOST_ATOMS = 0.15, 8, 2000
# Pickands' (1975) tail index must keep well under 1 for a mean, and under 1/2 for an sd.
_MOST_INDEX = np.array([0.6, 0.4])
# A moment is not determined if the furthest tail that can be seen carries this share of it.
_FAR_SHARE = 1e-4


@dataclass(frozen=True, eq=False)
class Derived(Univariate):
    """Like a frozen SciPy distribution. `error` bounds its CDF's error: if its `basis` is weighted, 99 times in 100."""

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
        return "weighted" if self.error_parts.variance else "exact"

    @property
    def error(self) -> float:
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
        """Mean, sd, median and central 95% interval, with the Monte Carlo error of a weighted mean."""
        found = describe(self)
        is_noisy = found["sd"] and self.basis == "weighted"
        return found | {"mcse_mean": float(found["sd"] / np.sqrt(self.error_parts.ess)) if is_noisy else None}

    def state(self) -> dict[str, Any]:
        """Strict JSON, of one that is a table."""
        lists = {
            key: np.asarray(each, dtype=float)
            for key, each in (vars(self.law) | {"error": self.error_parts}).items()
            if key[0] != "_"
        }
        return {key: np.where(np.isfinite(each), each, None).tolist() for key, each in lists.items()}  # type: ignore[call-overload]

    @staticmethod
    def from_state(state: Mapping[str, Any]) -> "Derived":
        lists: dict[str, Any] = {key: np.array(each, dtype=float) for key, each in state.items()}
        error = CdfError(*np.nan_to_num(lists.pop("error"), nan=np.inf).tolist())
        return Derived((Atoms if "levels" in lists else Quantiles)(**lists), error)

    def __repr__(self) -> str:
        median = float(self.median())
        text = to_error(f"{median:.4g}", median, quantile_error(self, self.error_parts, 0.5))
        return f"<Derived, {self.basis}: median {text}; CDF error at most {self.error:.1e}>"


def _rising(values: Array) -> Array:
    """The places of the finite values that are above all those before them."""
    finite = np.flatnonzero(np.abs(values) < 1e100)
    return finite[np.append(True, np.diff(np.maximum.accumulate(values[finite])) > 1e-100)[: len(finite)]]


def of_monotone(
    function: Callable[[Array], Array], marginal: Distribution, error: CdfError, has_moments: Sequence[bool]
) -> Derived | None:
    """None unless the function is monotone, and a table can hold it."""
    if is_discrete(marginal) or isinstance(marginal, Circular):
        return None
    # Each quantile of a contrast costs many quadratures.
    scores = _SCORES[:: 8 if isinstance(marginal, Combined) else 1]
    with np.errstate(all="ignore"):
        values = function(marginal.ppf(ndtr(scores)))
        values = values[::-1] if values[len(values) // 4] > values[-len(values) // 4] else values
        if np.isnan(values).any() or (np.diff(values) < 0).any() or len(usable := _rising(values)) < len(values) / 4:
            return None
        mean = (weights := stats.norm.pdf(scores) / stats.norm.pdf(scores).sum()) @ values
        moments = tuple(np.where(has_moments, [mean, weights @ (values - mean) ** 2], np.nan))
    # Every other point is kept out of the table, so that it can test it.
    knots, allowed = np.union1d(usable[::16], usable[::2][-1:]), usable[::2]
    for _ in range(5):
        law = Quantiles(values[knots], scores[knots], moments)
        misses = np.abs(law.cdf(values) - ndtr(scores))
        knots = np.union1d(knots, allowed[misses[allowed] > _AIM])
    return Derived(law, error._replace(bias=error.bias + float(misses.max()))) if misses.max() < _WORST else None


def of_draws(values: Array, error: CdfError, has_moments: Sequence[bool] = (True, True)) -> Derived:
    """`error` is that of the posterior that they were drawn from."""
    values, size = np.sort(values), len(values)
    low, lower, middle, upper, high = values[(size * np.array([0.001, 0.01, 0.5, 0.99, 0.999])).astype(int)]
    with np.errstate(all="ignore"):
        growth = np.array([high - middle, middle - low]) / [upper - middle, middle - lower]
        index = np.log10(np.nan_to_num(growth, nan=1, posinf=1).max())
        # Values between 0 and 1 have every moment, however skewed they are.
        is_light = (index < _MOST_INDEX) | (values[0] >= 0 and values[-1] <= 1)
        found = np.array([values.mean(), values.var()])
        moments = tuple(np.where(is_light & has_moments & np.isfinite(found), found, np.nan))
    deepest = -ndtri(_LEAST_BEYOND / size)
    places = (size * ndtr(np.linspace(-deepest, deepest, int(2 * deepest / _STEP)))).astype(int)
    places, levels = places[_rising(values[places])], (np.arange(size) + 0.5) / size
    law: Distribution = None
    if len(places) > 2 and (values % 1).any():
        law = Quantiles(values[places], ndtri(levels[places]), moments)
        # Between two knots, the draws stray from any smooth curve by chance alone.
        chance = 2 * np.sqrt(_STEP * stats.norm.pdf(0) / size)
        bias = max(np.abs(law.cdf(values[::10]) - levels[::10]).max() - chance, 0)
    if law is None or bias > 10 * _WORST:
        distinct = np.unique(values)
        is_thinned = len(distinct) > _MOST_ATOMS
        distinct = np.unique(values[:: -(size // _MOST_ATOMS)]) if is_thinned else distinct
        law, bias = (
            Atoms(distinct, np.searchsorted(values, distinct, "right") / size, moments),
            is_thinned / _MOST_ATOMS,
        )
    ess, least_ess = (1 / (1 / size + 1 / each) for each in (error.ess, error.least_ess))
    return Derived(law, CdfError(float(error.bias + bias), error.variance + 0.25 / size, ess, least_ess))


def batches(reference: Reference, kept: int, rng: np.random.Generator) -> Iterator[dict[str, Array]]:
    """Joint draws, from each of which `kept` values will be found."""
    entries = sum(len(variable.entries) for variable in reference.variables)
    count = max(min(DRAWS, _MOST_DRAWN // entries, _MOST_KEPT // kept), _FEWEST_DRAWS)
    pieces = -(-count * (entries + kept) // _BATCH)
    return (reference.resample(-(-count // pieces), rng) for _ in range(pieces))


def _has_moments(expression: Expression, marginals: Mapping[str, Distribution]) -> list[bool]:
    """Whether nothing speaks against a mean, and an sd, as each parameter in turn goes far out."""
    names = [name for name in names_in(expression) if name in marginals]
    if len(names) < len(names_in(expression)):
        return [True, True]
    centre = {name: marginals[name].median() for name in names}
    inner = [part for part in parts(expression) if isinstance(part, tuple)]
    divisors = [part[2] for part in inner if part[0] == "/"]
    divisors += [part[1] for part in inner if part[0] == "^" and evaluate(part[2], centre) < 0]
    middle, spread, tails = evaluate(expression, centre), 0.0, np.zeros(2)
    for name in names:
        marginal = marginals[name]
        family = getattr(getattr(marginal, "dist", None), "name", None)
        # SciPy's quantiles can be trusted further out than a table's.
        far = 1e-15 if family else 1e-9
        along = centre | {name: marginal.ppf(np.array([far, 0.16, 0.84, 1 - far]))}
        distances = np.abs(evaluate(expression, along) - middle)
        spread, tails = spread + distances[1:3].max(), np.fmax(tails, far * distances.max() ** np.array([1, 2]))
        # These go as far as the support does: a pole has no mean, and nor has the exponential of a Student t.
        ends = centre | {name: np.clip(marginal.support(), -1e100, 1e100)}
        has_pole = any(np.prod(np.sign(evaluate(each, ends) * np.ones(2))) < 0 for each in divisors)
        if has_pole or (family == "t" and np.isinf(evaluate(expression, ends)).any()):
            return [False, False]
    return list(~(tails > _FAR_SHARE * spread ** np.array([1, 2])))


def without_draws(reference: Reference, expression: Expression) -> Derived | None:
    (name, *others), marginals = names_in(expression), reference.marginals
    if others or name not in marginals:
        return None
    with np.errstate(all="ignore"):
        has_moments = _has_moments(expression, marginals)
    return of_monotone(
        lambda x: evaluate(expression, {name: x}), marginals[name], reference.cdf_error(name), has_moments
    )


def derive(reference: Reference, defined: Mapping[str, Expression]) -> dict[str, Derived]:
    found = {name: without_draws(reference, expression) for name, expression in defined.items()}
    counted = {name: list[Array]() for name, each in found.items() if each is None}
    for draws in batches(reference, len(counted), np.random.default_rng(0)) if counted else ():
        entries = flatten(reference.variables, draws)
        for name, values in counted.items():
            values.append(evaluate(defined[name], entries))
    for name, pieces in counted.items():
        if share := np.mean(~np.isfinite(whole := np.concatenate(pieces))):
            raise InputError(f"{written(defined[name])} has no finite value in {100 * share:.2g}% of the posterior")
        with np.errstate(all="ignore"):
            found[name] = of_draws(whole, reference.cdf_error(), _has_moments(defined[name], reference.marginals))
    return {name: each for name, each in found.items() if each}


def derive_one(reference: Reference, text: str) -> Derived:
    scope = Scope(reference.variables)
    if not names_in(expression := scope.scalar(scope.tokens(str(text)))):
        raise InputError(f"{text!r} uses no parameter")
    return derive(reference, {"": expression})[""]


def extensions(reference: Reference, defined: Mapping[str, Expression]) -> list[Extension]:
    def extension(name: str, marginal: Derived) -> Extension:
        used = set(names_in(defined[name]))
        variables = [variable for variable in reference.variables if not used.isdisjoint(variable.entries)]

        def values(params: Params) -> dict[str, Array]:
            return {name: evaluate(defined[name], flatten(variables, params))}

        return Extension(variables, {name: marginal}, values)

    return [extension(name, marginal) for name, marginal in derive(reference, defined).items()]


def extended[R: Reference](reference: R, more: Sequence[Extension], only: Collection[str] | None = None) -> R:
    """A copy that has these quantities too, or `only` some, if it has the variables that they need."""
    own = {variable.name for variable in reference.variables}
    more = [each for each in more if own >= {variable.name for variable in each.variables}]
    added = {name: law for each in more for name, law in each.marginals.items() if only is None or name in only}
    if not added:
        return reference
    whole = copy.copy(reference)
    whole.described = reference.described | {name: law.summary() | {"map": None} for name, law in added.items()}
    whole.marginals, whole.derived, whole.extensions = {**reference.marginals, **added}, added, more
    return whole
