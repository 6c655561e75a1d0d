"""Log densities with exact answers, for the authors of samplers."""

from collections.abc import Callable, Mapping
from functools import cache, cached_property, partial
from typing import Any, NamedTuple, Unpack

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.errors import InputError, unknown
from conjcheck.analytic.core.keywords import hinting
from conjcheck.analytic.reference import Reference
from conjcheck.analytic.updating.model import Model
from conjcheck.analytic.updating.posterior import Updated
from conjcheck.arguments import TargetKeywords, analysis_options
from conjcheck.mcmc_models import target as inner
from conjcheck.mcmc_models.target import Geometry
from conjcheck.validation.cases.case import Case
from conjcheck.validation.cases.posterior import Posterior, Refusal
from conjcheck.validation.catalogue.hard import HARD
from conjcheck.validation.catalogue.registry import PAIRS
from conjcheck.validation.inputs.examples import built_in_case
from conjcheck.validation.inputs.from_python import cases_of
from conjcheck.validation.options import Settings, whole_number
from conjcheck.validation.stages.solve import solve
from conjcheck.validation.workflows.progress import progress_for


class Target:
    """A log density on Rⁿ, with the Jacobian, beside its exact posterior. Nothing is built until it is used.

    Get one from `target` or `targets`.

    Attributes
    ----------
    name : str
        The name of the target, or of its case.
    dim : int
        The number of coordinates.
    posterior : object
        The exact answer.
    log_likelihood, prior_transform : callable or None
        For nested samplers.

    Examples
    --------
    >>> import conjcheck as cc
    >>> target = cc.target(cc.LogDensity(lambda x: -x @ x / 2, ["a", "b"], gradient=lambda x: -x))
    >>> value, gradient = target.value_and_grad([1.0, 2.0])
    >>> value, gradient.tolist()
    (-2.5, [-1.0, -2.0])
    """

    def __init__(self, name: str, make_case: Callable[[], Case], geometry: Geometry = "natural") -> None:
        self.name = name
        self._make_case = make_case
        self._geometry = Settings(geometry=geometry).geometry

    def __str__(self) -> str:
        return self.name

    def __repr__(self) -> str:
        return f"<Target {self.name}>"

    def __getstate__(self) -> dict[str, Any]:
        """Another process builds its own."""
        return {key: vars(self)[key] for key in ("name", "_make_case", "_geometry")}

    @cached_property
    def _case(self) -> Case:
        return self._make_case()

    @cached_property
    def _posterior(self) -> Posterior:
        posterior = solve(self._case, Settings("exact"), progress_for(self._case))
        if isinstance(posterior, Refusal):
            raise posterior.error
        return posterior

    @cached_property
    def _judged(self) -> Reference:
        """The part of the posterior that draws are held against."""
        return self._posterior.judged()

    @cached_property
    def _inner(self) -> inner.Target:
        recipe = self._case.model.recipe
        assert recipe
        target = recipe.build(self._geometry)
        if not recipe.is_twin:
            target.spread = np.maximum(target.spread, inner.DISPERSED)
        return target

    @property
    def posterior(self) -> Any:
        """The exact answer, with `summary()`, `marginal(name)`, `sample(size, seed)` and `log_evidence()`."""
        return self._posterior.reference

    @property
    def dim(self) -> int:
        return self._inner.dim

    def _points(self, x: Any) -> Array:
        points = np.array(x, dtype=float, order="C")
        if points.shape[-1:] != (self.dim,):
            raise InputError(f"{self} has {self.dim} coordinates, so positions cannot be shaped {points.shape}")
        return points

    @cached_property
    def _evaluate(self) -> Callable[[Array], tuple[float, Array]]:
        return self._inner.density(jacobian=True)

    @cached_property
    def _bounds(self) -> tuple[Array, Array] | None:
        """One turn of each angle, since a density that repeats for ever is not a proper one."""
        reach = np.where(self._inner.circular, np.pi, np.inf)
        return (self._inner.centre - reach, self._inner.centre + reach) if self._inner.circular.any() else None

    def value_and_grad(self, x: Any) -> tuple[Any, Array]:
        """At one position, or at many shaped (..., dim). Where the density is zero: −inf, and a gradient of zeros."""
        x = self._points(x)
        if x.ndim > 1:
            values, gradients = zip(*map(self.value_and_grad, x), strict=True)
            return np.array(values), np.array(gradients)
        value, gradient = self._evaluate(x)
        if not value > -np.inf or (self._bounds and ((x < self._bounds[0]) | (x > self._bounds[1])).any()):
            return -np.inf, np.zeros_like(x)
        return value, gradient

    def log_density(self, x: Any) -> Any:
        return self.value_and_grad(x)[0]

    @cached_property
    def _in_jax(self) -> Callable[[Any], Any]:
        from conjcheck.mcmc_models.tensors import Unsupported

        try:
            from jax.numpy import where

            log_density = self._inner.jax()
        except ImportError:
            raise InputError("a JAX log density needs the jax extra: in a clone, pip install '.[jax]'") from None
        except Unsupported as refusal:
            raise InputError(str(refusal)) from None
        if (bounds := self._bounds) is None:
            return log_density
        return lambda x: where(((x < bounds[0]) | (x > bounds[1])).any(), -np.inf, log_density(x))

    def jax(self) -> Callable[[Any], Any]:
        """The log density of one position, for JAX to trace. It switches JAX to 64 bits."""
        return self._in_jax

    def initial(self, chains: int, seed: int | np.random.Generator = 0) -> Array:
        """Dispersed starts, shaped (chains, dim), at which the density is not zero."""
        return self._inner.initial(whole_number("chains", chains, 1), seed)

    def constrain(self, x: Any) -> dict[str, Array]:
        """The named variables at positions shaped (..., dim)."""
        names = [variable.name for variable in self._judged.variables]
        return self._inner.constrain(self._points(x), list(dict.fromkeys([*names, *self._inner.free_names])))

    def unconstrain(self, values: Mapping[str, Any]) -> Array:
        """The positions, shaped (..., dim), of one or many values of each free variable."""
        found, leading = {}, set[tuple[int, ...]]()
        for name, shape in self._shapes.items():
            if name not in values:
                raise InputError(f"a position of {self} needs a value of {name}")
            value = np.asarray(values[name])
            value = value.reshape(shape) if value.ndim == 0 and np.prod(shape) == 1 else value
            outer = value.shape[: max(value.ndim - len(shape), 0)]
            if value.shape != outer + shape:
                raise InputError(f"each value of {name} must be shaped {shape}, so they cannot be {value.shape}")
            found[name] = value
            leading.add(outer)
        if len(leading) > 1:
            raise InputError(f"the variables of {self} need as many values each, not {sorted(leading)}")
        return self._within_one_turn(self._inner.unconstrain(found))

    def _within_one_turn(self, positions: Array) -> Array:
        if self._bounds:
            angles, lower = self._inner.circular, self._bounds[0][self._inner.circular]
            positions[..., angles] = lower + (positions[..., angles] - lower) % (2 * np.pi)
        return positions

    @cached_property
    def _shapes(self) -> dict[str, tuple[int, ...]]:
        inner = self._inner
        return {name: value.shape for name, value in inner.constrain(inner.origin, inner.free_names).items()}

    @cached_property
    def _nested(self) -> "_Nested":
        from conjcheck.mcmc_models.compile import cube
        from conjcheck.mcmc_models.model_target import ModelTarget

        inner, reference = self._inner, self._posterior.reference
        # A closed form's own prior.
        prior = reference.prior if isinstance(reference, Updated) else None
        if not isinstance(inner, ModelTarget) or (prior and prior.improper_because()):
            return _Nested()
        program = inner.program
        from_graph, rest = cube.prior_values(program), cube.log_likelihood(program)
        is_scalar_twin = prior is not None and self.dim == 1 and not prior.variables[0].shape
        if rest is None or not (from_graph or is_scalar_twin):
            return _Nested()

        def log_likelihood(x: Any) -> float:
            x = self._points(x)
            with np.errstate(all="ignore"):
                return float(np.fmax(rest(x, *inner.data)[0], -np.inf)) if np.isfinite(x).all() else -np.inf

        def prior_transform(u: Any) -> Array:
            u = self._points(u)
            if prior and is_scalar_twin:
                values = {name: law.ppf(u[0]) for name, law in prior.marginals.items()}
            else:
                assert from_graph
                values = from_graph(program.split(u, *inner.data), inner.data)
            return self._within_one_turn(inner.unconstrain(values))

        return _Nested(log_likelihood, prior_transform)

    @property
    def log_likelihood(self) -> Callable[[Any], float] | None:
        """A function of one position, for nested samplers. None where `prior_transform` is."""
        return self._nested.log_likelihood

    @property
    def prior_transform(self) -> Callable[[Any], Array] | None:
        """From the unit cube to a position. None without data, or where a prior is improper or has no quantiles."""
        return self._nested.prior_transform


class _Nested(NamedTuple):
    log_likelihood: Callable[[Any], float] | None = None
    prior_transform: Callable[[Any], Array] | None = None


@cache
def _built_in(name: str, geometry: Geometry) -> Target:
    return Target(name, partial(built_in_case, name), geometry)


def _same(case: Case) -> Case:
    return case


@hinting
def target(
    source: Any, data: Any = None, *, geometry: Geometry = "natural", **options: Unpack[TargetKeywords]
) -> Target:
    """Give a log density whose exact posterior is known, to test a sampler on.

    Parameters
    ----------
    source : object
        The name of a built-in target; a conjugate prior; or any model that `solve` takes.
    data : DataFrame, mapping or path, optional
        The table, for a model that does not hold its own.
    geometry : {"natural", "whitened"}, default "natural"
        A conjugate model's coordinates: as a user's model has them, or fitted to the data.
    **options
        The keywords of `solve`, with `sd` and `name`.

    Returns
    -------
    Target

    Examples
    --------
    >>> import conjcheck as cc
    >>> target = cc.target(cc.GammaPoisson(shape=2, rate=1), y=[3, 5])
    >>> round(float(target.posterior.marginal("rate").mean()), 4)
    3.3333
    """
    parsed = analysis_options(options)
    is_pair = isinstance(source, Model) or (isinstance(source, str) and source in PAIRS)
    if geometry == "whitened" and not is_pair:
        raise InputError("only a conjugate twin can be whitened")
    if isinstance(source, str) and data is None and not parsed.stated():
        if source not in HARD and source not in PAIRS:
            raise unknown("target", source, [*HARD, *PAIRS])
        return _built_in(source, geometry)
    case, *others = cases_of(source, data, parsed, "exact")
    if others or case.group is not None:
        raise InputError("a target is one posterior, so it cannot go with by")
    built = Target(case.name, partial(_same, case), geometry)
    if not is_pair:
        _ = built.posterior  # a model that cannot be solved is refused at once
    return built


def targets(kind: str | None = None) -> list[Target]:
    """List the built-in targets.

    Parameters
    ----------
    kind : {"conjugate", "hard", "all"}, default "all"
        Which of them.

    Returns
    -------
    list of Target

    Examples
    --------
    >>> import conjcheck as cc
    >>> cc.targets("hard")[:2]
    [<Target funnel>, <Target banana>]
    """
    kinds = {"conjugate": [*PAIRS], "hard": [*HARD], "all": [*PAIRS, *HARD]}
    if (kind or "all") not in kinds:
        raise unknown("kind of target", kind, kinds)
    return [_built_in(name, "natural") for name in kinds[kind or "all"]]
