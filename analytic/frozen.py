"""SciPy's frozen distributions as a reference."""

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

_NORMAL, _T, _DIRICHLET = type(stats.multivariate_normal()), type(stats.multivariate_t()), type(stats.dirichlet([1, 1]))


_JOINT = (_NORMAL, _T, _DIRICHLET)


def _ellipse(frozen: Any) -> tuple[Array, Array, float]:
    """The centre, shape matrix and degrees of freedom of a multivariate normal or t."""
    return (frozen.mean, frozen.cov, np.inf) if isinstance(frozen, _NORMAL) else (frozen.loc, frozen.shape, frozen.df)


def _entries(name: str, frozen: Any) -> tuple[tuple[int, ...], list[Distribution]]:
    """The variable's shape, and the marginal of each entry."""
    if isinstance(frozen, Univariate):
        return (), [frozen]
    if isinstance(frozen, list) and frozen and all(isinstance(each, Univariate) for each in frozen):
        return (len(frozen),), frozen
    if isinstance(frozen, _NORMAL | _T):
        centre, matrix, df = _ellipse(frozen)
        return centre.shape, [normal_or_t(df, *pair) for pair in zip(centre, np.sqrt(np.diag(matrix)), strict=True)]
    if isinstance(frozen, _DIRICHLET):
        return frozen.alpha.shape, [stats.beta(alpha, frozen.alpha.sum() - alpha) for alpha in frozen.alpha]
    if not isinstance(getattr(frozen, "dist", None), stats.rv_continuous | stats.rv_discrete):
        raise InputError(
            f"the truth for {name} must be a frozen SciPy distribution such as stats.norm(0, 2), or a frozen "
            f"multivariate_normal, multivariate_t or dirichlet; not {frozen!r}"
        )
    shape = np.broadcast_shapes(*map(np.shape, (*frozen.args, *frozen.kwds.values())))

    def entry(index: tuple[int, ...]) -> Distribution:
        keywords = {key: np.broadcast_to(value, shape)[index] for key, value in frozen.kwds.items()}
        return frozen.dist(*(np.broadcast_to(value, shape)[index] for value in frozen.args), **keywords)

    if np.isnan(frozen.support()).any():
        raise InputError(f"the arguments of the distribution of {name} are not valid")
    return shape, [entry(index) for index in np.ndindex(shape)]


def _pivots(name: str, frozen: Any, values: Array) -> list[Pivot]:
    """Each entry of a multivariate distribution, given those before it."""
    titles = [f"{name}[{i}] given those before" for i in range(values.shape[-1])]
    if isinstance(frozen, _DIRICHLET):
        left, weight_left = np.cumsum(values[..., ::-1], axis=-1)[..., ::-1], np.cumsum(frozen.alpha[::-1])[::-1]
        laws = map(stats.beta, frozen.alpha, weight_left[1:])
        return [Pivot(titles[i], law, values[..., i] / left[..., i], name) for i, law in enumerate(laws)]
    centre, matrix, df = _ellipse(frozen)
    offsets = (values - centre).reshape(-1, len(centre)).T
    z = solve_triangular(np.linalg.cholesky(matrix), offsets, lower=True, check_finite=False).T.reshape(values.shape)
    if df < np.inf:
        z = z * np.sqrt((df + np.arange(len(centre))) / (df + np.cumsum(z**2, axis=-1) - z**2))
    return [Pivot(title, normal_or_t(df + i, 0, 1), z[..., i], name) for i, title in enumerate(titles)]


class Frozen(Reference):
    """Nothing is assumed of how the variables depend on each other."""

    name, is_joint = "SciPy", False

    def __init__(self, distributions: Mapping[str, Any]) -> None:
        if not distributions or not all(isinstance(name, str) for name in distributions):
            raise InputError("the truth must map each variable's name to its distribution")
        self._frozen, variables, marginals = dict(distributions), [], dict[str, Distribution]()
        for name, frozen in distributions.items():
            shape, entries = _entries(name, frozen)
            labels, *further = [tuple(map(str, range(size))) for size in shape] or [()]
            support = Support.SIMPLEX if isinstance(frozen, _DIRICHLET) else Support.BY_ENTRY
            variables.append(Variable(name, support, labels, tuple(further)))
            marginals.update(zip(variables[-1].entries, entries, strict=True))
        self.variables, self.marginals = tuple(variables), marginals
        self.statement = "; ".join(f"{name} ~ {_stated(frozen)}" for name, frozen in distributions.items())

    @staticmethod
    def _is_multivariate(frozen: Any) -> bool:
        return isinstance(frozen, _JOINT)

    def _draw(self, variable: Variable, frozen: Any, size: int | tuple[int, ...], rng: np.random.Generator) -> Array:
        leading = tuple(np.atleast_1d(size))
        shape = (*leading, *variable.shape)
        drawn = frozen.rvs(size=leading if self._is_multivariate(frozen) else shape, random_state=rng)
        return np.reshape(drawn, shape).astype(float)

    def sample(self, size: int | tuple[int, ...] = 1, seed: Seed = None) -> dict[str, Array]:
        rng = np.random.default_rng(seed)
        return {each.name: self._draw(each, self._frozen[each.name], size, rng) for each in self.variables}

    def pivots(self, params: Params) -> list[Pivot]:
        """Those of two variables need not be independent of each other, so each variable is a group."""
        pivots = []
        for name, frozen in self._frozen.items():
            if self._is_multivariate(frozen):
                # A singular covariance has no conditional distributions.
                with suppress(np.linalg.LinAlgError):
                    pivots += _pivots(name, frozen, params[name])
        return pivots


def _stated(frozen: Any) -> str:
    if not hasattr(frozen, "dist"):
        return type(frozen).__name__.removesuffix("_frozen")
    arguments = [*map(str, frozen.args), *(f"{key}={value}" for key, value in frozen.kwds.items())]
    return f"{frozen.dist.name}({', '.join(arguments):.80})"
