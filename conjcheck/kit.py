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
from conjcheck.mcmc_models.target import DISPERSED, Geometry, SamplerTarget
from conjcheck.validation.cases.case import Case
from conjcheck.validation.cases.posterior import Posterior, Refusal
from conjcheck.validation.catalogue.hard import HARD
from conjcheck.validation.catalogue.registry import PAIRS
from conjcheck.validation.inputs.examples import built_in_case
from conjcheck.validation.inputs.from_python import cases_of
from conjcheck.validation.options import Settings, whole_number
from conjcheck.validation.stages.solve import solve
from conjcheck.validation.workflows.progress import showing_progress


class _Bounds(NamedTuple):
    """The least and the greatest value of each coordinate."""

    lower: Array
    upper: Array

    def exclude(self, position: Any) -> Any:
        """Whether the position, an array of NumPy's or of JAX's, lies outside."""
        return ((position < self.lower) | (position > self.upper)).any()


class _NestedFunctions(NamedTuple):
    log_likelihood: Callable[[Any], float] | None = None
    prior_transform: Callable[[Any], Array] | None = None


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
        """Leaves out all that has been built, since another process builds its own."""
        return {key: vars(self)[key] for key in ("name", "_make_case", "_geometry")}

    @cached_property
    def _case(self) -> Case:
        return self._make_case()

    @cached_property
    def _posterior(self) -> Posterior:
        with showing_progress():
            posterior = solve(self._case, Settings("exact"))
        if isinstance(posterior, Refusal):
            raise posterior.error
        return posterior

    @cached_property
    def _judged(self) -> Reference:
        """The part of the posterior that draws are held against."""
        return self._posterior.judged()

    @cached_property
    def _inner(self) -> SamplerTarget:
        """The density as our own samplers see it, which this class wraps with checks of its arguments."""
        recipe = self._case.model.recipe
        assert recipe
        target = recipe.build(self._geometry)
        if not recipe.is_twin:
            target.spread = np.maximum(target.spread, DISPERSED)
        return target

    @property
    def posterior(self) -> Any:
        """The exact answer, with `summary()`, `marginal(name)`, `sample(size, seed)` and `log_evidence()`."""
        return self._posterior.reference

    @property
    def dim(self) -> int:
        """The number of coordinates."""
        return self._inner.dim

    def _positions(self, x: Any) -> Array:
        """The argument as a fresh array of floats, whose last axis must be the coordinates."""
        positions = np.array(x, dtype=float, order="C")
        if positions.shape[-1:] != (self.dim,):
            raise InputError(f"{self} has {self.dim} coordinates, so positions cannot be shaped {positions.shape}")
        return positions

    @cached_property
    def _evaluate(self) -> Callable[[Array], tuple[float, Array]]:
        return self._inner.density(jacobian=True)

    @cached_property
    def _bounds(self) -> _Bounds | None:
        """Limits each angle to one turn, since a density that repeats for ever is not proper. None without angles."""
        if not self._inner.circular.any():
            return None
        reach = np.where(self._inner.circular, np.pi, np.inf)
        return _Bounds(self._inner.centre - reach, self._inner.centre + reach)

    def value_and_grad(self, x: Any) -> tuple[Any, Array]:
        """Evaluate the log density and its gradient.

        Parameters
        ----------
        x : array_like
            One position shaped (dim,), or many shaped (..., dim).

        Returns
        -------
        value : float or ndarray
            The log density, which is −inf where the density is zero.
        gradient : ndarray
            Shaped like `x`. It is zero where the density is.
        """
        x = self._positions(x)
        if x.ndim > 1:
            values, gradients = zip(*map(self.value_and_grad, x), strict=True)
            return np.array(values), np.array(gradients)
        value, gradient = self._evaluate(x)
        has_density = value > -np.inf  # false for NaN too
        if not has_density or (self._bounds and self._bounds.exclude(x)):
            return -np.inf, np.zeros_like(x)
        return value, gradient

    def log_density(self, x: Any) -> Any:
        """Evaluate the log density.

        Parameters
        ----------
        x : array_like
            One position shaped (dim,), or many shaped (..., dim).

        Returns
        -------
        float or ndarray
            It is −inf where the density is zero.
        """
        value, _ = self.value_and_grad(x)
        return value

    @cached_property
    def _in_jax(self) -> Callable[[Any], Any]:
        from conjcheck.mcmc_models.errors import Unsupported

        try:
            from jax.numpy import where

            log_density = self._inner.jax()
        except ImportError:
            raise InputError("a JAX log density needs the jax extra: in a clone, pip install '.[jax]'") from None
        except Unsupported as refusal:
            raise InputError(str(refusal)) from None
        bounds = self._bounds
        if bounds is None:
            return log_density
        return lambda x: where(bounds.exclude(x), -np.inf, log_density(x))

    def jax(self) -> Callable[[Any], Any]:
        """The log density of one position, for JAX to trace. It switches JAX to 64 bits."""
        return self._in_jax

    def initial(self, chains: int, seed: int | np.random.Generator = 0) -> Array:
        """Draw dispersed starting positions, at which the density is not zero.

        Parameters
        ----------
        chains : int
            How many.
        seed : int or Generator, default 0
            The source of the random numbers.

        Returns
        -------
        ndarray
            Shaped (chains, dim).
        """
        return self._inner.initial(whole_number("chains", chains, 1), seed)

    def constrain(self, x: Any) -> dict[str, Array]:
        """Turn positions into the model's variables.

        Parameters
        ----------
        x : array_like
            One position shaped (dim,), or many shaped (..., dim).

        Returns
        -------
        dict of ndarray
            The values of each variable, whose leading axes are those of `x`.
        """
        judged_names = [variable.name for variable in self._judged.variables]
        names = list(dict.fromkeys([*judged_names, *self._inner.free_names]))
        return self._inner.constrain(self._positions(x), names)

    def unconstrain(self, values: Mapping[str, Any]) -> Array:
        """Turn values of the model's variables into positions.

        Parameters
        ----------
        values : mapping of array_like
            One value of each free variable, or many along the same leading axes.

        Returns
        -------
        ndarray
            Shaped (..., dim).
        """
        arrays = {}
        leading_shapes = set()
        for name, shape in self._free_shapes.items():
            if name not in values:
                raise InputError(f"a position of {self} needs a value of {name}")
            array = np.asarray(values[name])
            if array.ndim == 0 and np.prod(shape) == 1:
                array = array.reshape(shape)
            leading_shape = array.shape[: max(array.ndim - len(shape), 0)]
            if array.shape != leading_shape + shape:
                raise InputError(f"each value of {name} must be shaped {shape}, so they cannot be {array.shape}")
            arrays[name] = array
            leading_shapes.add(leading_shape)
        if len(leading_shapes) > 1:
            raise InputError(f"the variables of {self} need as many values each, not {sorted(leading_shapes)}")
        return self._within_one_turn(self._inner.unconstrain(arrays))

    def _within_one_turn(self, positions: Array) -> Array:
        """Wraps each angle into its bounds, in place."""
        if self._bounds:
            is_angle = self._inner.circular
            lower = self._bounds.lower[is_angle]
            positions[..., is_angle] = lower + (positions[..., is_angle] - lower) % (2 * np.pi)
        return positions

    @cached_property
    def _free_shapes(self) -> dict[str, tuple[int, ...]]:
        values = self._inner.constrain(self._inner.origin, self._inner.free_names)
        return {name: value.shape for name, value in values.items()}

    @cached_property
    def _nested(self) -> _NestedFunctions:
        """The two functions that a nested sampler needs, or neither."""
        from conjcheck.mcmc_models.compile import cube
        from conjcheck.mcmc_models.model_target import ModelTarget

        inner = self._inner
        reference = self._posterior.reference
        conjugate_prior = reference.prior if isinstance(reference, Updated) else None
        if not isinstance(inner, ModelTarget) or (conjugate_prior and conjugate_prior.improper_because()):
            return _NestedFunctions()
        program = inner.program
        prior_quantiles = cube.prior_values(program)
        compiled_likelihood = cube.log_likelihood(program)
        # The prior of a single conjugate parameter has quantiles, even if its twin's graph gives none.
        is_scalar_twin = conjugate_prior is not None and self.dim == 1 and not conjugate_prior.variables[0].shape
        if compiled_likelihood is None or not (prior_quantiles or is_scalar_twin):
            return _NestedFunctions()

        def log_likelihood(x: Any) -> float:
            x = self._positions(x)
            if not np.isfinite(x).all():
                return -np.inf
            with np.errstate(all="ignore"):
                value = compiled_likelihood(x, *inner.data)[0]
                return float(np.fmax(value, -np.inf))  # NaN becomes −inf

        def prior_transform(u: Any) -> Array:
            u = self._positions(u)
            if conjugate_prior and is_scalar_twin:
                values = {name: law.ppf(u[0]) for name, law in conjugate_prior.marginals.items()}
            else:
                assert prior_quantiles
                values = prior_quantiles(program.split(u, *inner.data), inner.data)
            return self._within_one_turn(inner.unconstrain(values))

        return _NestedFunctions(log_likelihood, prior_transform)

    @property
    def log_likelihood(self) -> Callable[[Any], float] | None:
        """A function of one position, for nested samplers. None where `prior_transform` is."""
        return self._nested.log_likelihood

    @property
    def prior_transform(self) -> Callable[[Any], Array] | None:
        """From the unit cube to a position. None without data, or where a prior is improper or has no quantiles."""
        return self._nested.prior_transform


@cache
def _built_in(name: str, geometry: Geometry) -> Target:
    return Target(name, partial(built_in_case, name), geometry)


def _identity(case: Case) -> Case:
    """A target that holds this can be pickled, as one that holds a lambda could not."""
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
    built = Target(case.name, partial(_identity, case), geometry)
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
    kind = kind or "all"
    names_by_kind = {"conjugate": [*PAIRS], "hard": [*HARD], "all": [*PAIRS, *HARD]}
    if kind not in names_by_kind:
        raise unknown("kind of target", kind, names_by_kind)
    return [_built_in(name, "natural") for name in names_by_kind[kind]]
