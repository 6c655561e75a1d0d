"""A reference that is given as a frozen SciPy distribution for each variable."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np
from scipy import stats
from scipy.linalg import solve_triangular

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.errors import InputError
from conjcheck.analytic.core.variables import Params, Support, Variable
from conjcheck.analytic.distributions.base import Distribution, Univariate
from conjcheck.analytic.distributions.elliptical import normal_or_t
from conjcheck.analytic.reference import Pivot, Reference, Seed

# SciPy does not export the classes of its frozen multivariate distributions.
_MULTIVARIATE_NORMAL = type(stats.multivariate_normal())
_MULTIVARIATE_T = type(stats.multivariate_t())
_DIRICHLET = type(stats.dirichlet([1, 1]))
# A statement shows this many characters of a distribution's arguments.
_LONGEST_ARGUMENTS = 80


class Frozen(Reference):
    """Variables with known marginal distributions. Nothing is assumed of how they depend on each other.

    A distribution may be univariate, with array arguments for a vector or an array of independent entries; or a
    multivariate normal, multivariate t or Dirichlet; or one of our own, or a list of those.
    """

    name = "SciPy"
    is_joint = False

    def __init__(self, distributions: Mapping[str, Any]) -> None:
        if not distributions or not all(isinstance(name, str) for name in distributions):
            raise InputError("the truth must map each variable's name to its distribution")
        variables = []
        marginals: dict[str, Distribution] = {}
        for name, frozen in distributions.items():
            shape, entry_marginals = _shape_and_marginals(name, frozen)
            support = Support.SIMPLEX if isinstance(frozen, _DIRICHLET) else Support.BY_ENTRY
            variable = _numbered_variable(name, support, shape)
            variables.append(variable)
            marginals.update(zip(variable.entries, entry_marginals, strict=True))
        self._distributions = dict(distributions)
        self.variables = tuple(variables)
        self.marginals = marginals
        self.statement = "; ".join(f"{name} ~ {_as_text(frozen)}" for name, frozen in distributions.items())

    def sample(self, size: int | tuple[int, ...] = 1, seed: Seed = None) -> dict[str, Array]:
        rng = np.random.default_rng(seed)
        draws = {}
        for variable in self.variables:
            draws[variable.name] = draw(variable, self._distributions[variable.name], size, rng)
        return draws

    def pivots(self, params: Params) -> list[Pivot]:
        """Return each entry of each multivariate variable, given the entries before it.

        Two variables need not be independent of each other, so each variable's pivots are a group.
        """
        pivots = []
        for name, frozen in self._distributions.items():
            if isinstance(frozen, _DIRICHLET):
                pivots += _dirichlet_pivots(name, frozen.alpha, params[name])
            elif is_multivariate(frozen):
                # A singular covariance has no conditional distributions.
                with suppress(np.linalg.LinAlgError):
                    pivots += _elliptical_pivots(name, frozen, params[name])
        return pivots


def is_multivariate(frozen: Any) -> bool:
    return isinstance(frozen, _MULTIVARIATE_NORMAL | _MULTIVARIATE_T | _DIRICHLET)


def draw(variable: Variable, frozen: Any, size: int | tuple[int, ...], rng: np.random.Generator) -> Array:
    """Return draws of a variable from its frozen distribution, shaped (*size, *variable.shape)."""
    batch_shape = tuple(np.atleast_1d(size))
    shape = (*batch_shape, *variable.shape)
    draws = frozen.rvs(size=batch_shape if is_multivariate(frozen) else shape, random_state=rng)
    return np.reshape(draws, shape).astype(float)


def _numbered_variable(name: str, support: Support, shape: tuple[int, ...]) -> Variable:
    """Return a variable whose labels along each axis are 0, 1, 2 and so on."""
    if not shape:
        return Variable(name, support)
    first_axis, *further_axes = [tuple(map(str, range(length))) for length in shape]
    return Variable(name, support, first_axis, tuple(further_axes))


def _elliptical_arguments(frozen: Any) -> tuple[Array, Array, float]:
    """Return the centre, shape matrix and degrees of freedom of a multivariate normal or t."""
    if isinstance(frozen, _MULTIVARIATE_NORMAL):
        return frozen.mean, frozen.cov, np.inf
    return frozen.loc, frozen.shape, frozen.df


def _shape_and_marginals(name: str, frozen: Any) -> tuple[tuple[int, ...], list[Distribution]]:
    """Return the shape of the variable that has this distribution, and the marginal of each of its entries."""
    if isinstance(frozen, Univariate):
        return (), [frozen]
    if isinstance(frozen, list) and frozen and all(isinstance(entry, Univariate) for entry in frozen):
        return (len(frozen),), frozen
    if isinstance(frozen, _MULTIVARIATE_NORMAL | _MULTIVARIATE_T):
        centre, shape_matrix, df = _elliptical_arguments(frozen)
        scales = np.sqrt(np.diag(shape_matrix))
        return centre.shape, [normal_or_t(df, loc, scale) for loc, scale in zip(centre, scales, strict=True)]
    if isinstance(frozen, _DIRICHLET):
        return frozen.alpha.shape, [stats.beta(alpha, frozen.alpha.sum() - alpha) for alpha in frozen.alpha]
    if not isinstance(getattr(frozen, "dist", None), stats.rv_continuous | stats.rv_discrete):
        raise InputError(
            f"the truth for {name} must be a frozen SciPy distribution such as stats.norm(0, 2), or a frozen "
            f"multivariate_normal, multivariate_t or dirichlet; not {frozen!r}"
        )
    shape = np.broadcast_shapes(*map(np.shape, (*frozen.args, *frozen.kwds.values())))
    if np.isnan(frozen.support()).any():
        raise InputError(f"the arguments of the distribution of {name} are not valid")
    return shape, [_entry_of(frozen, shape, index) for index in np.ndindex(shape)]


def _entry_of(frozen: Any, shape: tuple[int, ...], index: tuple[int, ...]) -> Distribution:
    """Return one entry's distribution, from a univariate one whose arguments broadcast to `shape`."""
    arguments = [np.broadcast_to(value, shape)[index] for value in frozen.args]
    keywords = {key: np.broadcast_to(value, shape)[index] for key, value in frozen.kwds.items()}
    return frozen.dist(*arguments, **keywords)


def _conditional_pivot(name: str, i: int, distribution: Distribution, values: Array) -> Pivot:
    return Pivot(f"{name}[{i}] given those before", distribution, values, group=name)


def _dirichlet_pivots(name: str, alpha: Array, values: Array) -> list[Pivot]:
    """Break the stick: each entry's share of what the earlier ones leave is an independent beta."""
    remaining = np.cumsum(values[..., ::-1], axis=-1)[..., ::-1]
    remaining_alpha = np.cumsum(alpha[::-1])[::-1]
    pivots = []
    for i in range(len(alpha) - 1):
        share = values[..., i] / remaining[..., i]
        pivots.append(_conditional_pivot(name, i, stats.beta(alpha[i], remaining_alpha[i + 1]), share))
    return pivots


def _elliptical_pivots(name: str, frozen: Any, values: Array) -> list[Pivot]:
    """Whiten the values (..., d) by the Cholesky factor, which makes a normal's entries independent."""
    centre, shape_matrix, df = _elliptical_arguments(frozen)
    d = len(centre)
    offsets = (values - centre).reshape(-1, d).T
    cholesky_factor = np.linalg.cholesky(shape_matrix)
    z = solve_triangular(cholesky_factor, offsets, lower=True, check_finite=False).T.reshape(values.shape)
    if df < np.inf:
        # Given the i entries before it, a t's entry has df + i degrees of freedom and a scale that grows with them.
        z = z * np.sqrt((df + np.arange(d)) / (df + np.cumsum(z**2, axis=-1) - z**2))
    return [_conditional_pivot(name, i, normal_or_t(df + i, 0, 1), z[..., i]) for i in range(d)]


def _as_text(frozen: Any) -> str:
    """Return a distribution's name and, for a univariate one of SciPy's, its arguments."""
    if not hasattr(frozen, "dist"):
        return type(frozen).__name__.removesuffix("_frozen")
    arguments = [str(value) for value in frozen.args]
    arguments += [f"{key}={value}" for key, value in frozen.kwds.items()]
    return f"{frozen.dist.name}({', '.join(arguments)[:_LONGEST_ARGUMENTS]})"
