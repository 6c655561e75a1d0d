"""A conjugate model's likelihood under another prior: any density, or a mixture of conjugate priors."""

from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.special import logsumexp, softmax

from conjcheck.analytic.core.domains import POSITIVE, Array, Values
from conjcheck.analytic.core.errors import InputError
from conjcheck.analytic.core.fields import carried, checked, immutable, option
from conjcheck.analytic.core.limits import require_within
from conjcheck.analytic.core.rows import Impossible, Rows
from conjcheck.analytic.core.variables import BOUNDS, Params, Point, Support, Variable
from conjcheck.analytic.distributions.base import Distribution
from conjcheck.analytic.distributions.mixture import Mixed
from conjcheck.analytic.distributions.tabulated import Circular, Tabulated, wrapped
from conjcheck.analytic.priors.densities import Density
from conjcheck.analytic.updating.conflict import Statistic
from conjcheck.analytic.updating.model import Model, plain
from conjcheck.analytic.updating.one_parameter import OneParameter

# A log density that varies by less than this is flat.
_FLAT_TOLERANCE = 1e-12
# A mode is on the boundary if it is nearer to it than this share of the central 95% interval.
_BOUNDARY_TOLERANCE = 1e-9


@immutable
class DelegatedLikelihood(OneParameter):
    """A model that leaves everything that depends on the likelihood alone to a conjugate model."""

    @abstractmethod
    def likelihood_model(self) -> OneParameter: ...

    @property
    def name(self) -> str:  # type: ignore[override]
        return self.likelihood_model().name

    @property
    def roles(self) -> Any:  # type: ignore[override]
        return self.likelihood_model().roles

    @property
    def parameter(self) -> Variable:  # type: ignore[override]
        return self.likelihood_model().parameter

    @property
    def _is_angle(self) -> bool:
        return self.parameter.support is Support.CIRCLE

    def impossible(self, rows: Rows) -> Iterable[Impossible]:
        return self.likelihood_model().impossible(rows)

    def likelihood(self, theta: Values, design: Mapping[str, Values]) -> Distribution:
        return self.likelihood_model().likelihood(theta, design)

    def statistic(self, rows: Rows) -> Statistic:
        return self.likelihood_model().statistic(rows)

    def _estimate(self, rows: Rows) -> Point:
        return self.likelihood_model()._estimate(rows)

    def _estimated_variables(self) -> tuple[Variable, ...]:
        return self.likelihood_model()._estimated_variables()

    def weight(self, rows: Rows) -> dict[str, float]:
        return self._weight_by_quartiles(self.likelihood_model(), rows)

    def improper_because(self) -> None:
        return None

    def largest_term(self) -> float:
        return super().largest_term() + self.likelihood_model().largest_term()

    def _tabulate(self, lower: float, upper: float, hints: Iterable[float]) -> Tabulated:
        """Return the parameter's distribution by quadrature. An angle needs neither bounds nor hints."""

        def log_kernel(theta: Array) -> Array:
            return self.log_kernel({self.parameter.name: theta})

        if self._is_angle:
            return Circular.about_mode(log_kernel)
        return Tabulated(log_kernel, lower, upper, hints)

    def _mode_of(self, table: Tabulated) -> Point:
        """Return the mode that quadrature found, unless the density is flat or is highest at an end."""
        name = self.parameter.name
        lower, quartile, upper = table.ppf([0.025, 0.25, 0.975])
        if np.ptp(table.logpdf([lower, quartile, table.mode, upper])) < _FLAT_TOLERANCE:
            return Point({}, "no mode: the density is flat")
        if self._is_angle:  # a circle has no ends
            return Point({name: table.mode})
        for end in table.support():
            if abs(table.mode - end) < _BOUNDARY_TOLERANCE * (upper - lower):
                with np.errstate(all="ignore"):
                    unbounded = bool(self.log_kernel({name: np.float64(end)}) == np.inf)
                return Point({name: end}, "the mode is on the boundary", unbounded)
        return Point({name: table.mode})

    @abstractmethod
    def _prior_keys(self) -> dict[str, Any]:
        """Return what `given` shows of the prior."""

    def given(self, *kinds: str) -> dict[str, Any]:
        values: dict[str, Any] = {}
        if "known" in kinds:
            values |= self.likelihood_model().given("known")
        if "prior" in kinds:
            # The prior's keys win: a lognormal's mu is not the likelihood's.
            values |= self._prior_keys()
        return values


@immutable
class NonConjugate(DelegatedLikelihood):
    """The prior `density` times the likelihood of the rows so far, which is normalised by quadrature.

    `conjugate` holds that likelihood, as the posterior of those rows under the reference prior. The likelihood is its
    kernel divided by the reference prior's.
    """

    density: Density = option(default=None)
    conjugate: OneParameter = option(default=None)

    def __post_init__(self) -> None:
        if not isinstance(self.density, Density):
            raise InputError(f"the prior must be a Density, not {self.density!r}")
        lower, upper = self._bounds
        if lower >= upper:
            raise InputError(f"the {self.density.family} prior lies outside the range of {self.parameter.name}")

    def likelihood_model(self) -> OneParameter:
        return self.conjugate

    @property
    def statement(self) -> str:  # type: ignore[override]
        likelihood, _, _ = self.conjugate.statement.partition(";")
        return f"{likelihood}; {self.parameter.name} ~ {self.density.family}"

    @property
    def _bounds(self) -> tuple[float, float]:
        """The range that the prior and the likelihood both allow."""
        prior_lower, prior_upper = self.density.bounds()
        _, greatest = BOUNDS[self.parameter.support]
        return max(prior_lower, self.conjugate.lower_bound()), min(prior_upper, greatest)

    @cached_property
    def _reference_prior(self) -> Model:
        return self.reference_prior()

    @cached_property
    def _quadrature(self) -> Tabulated:
        lower, upper = self._bounds
        if lower >= upper:
            raise InputError(f"the data are impossible under the {self.density.family} prior")
        hints = [self.density.centre()]
        if not self.conjugate.improper_because():
            hints += self.conjugate.mode().values.values()
        return self._tabulate(lower, upper, hints)

    def log_kernel(self, params: Params) -> Values:
        theta = params[self.parameter.name]
        with np.errstate(all="ignore"):
            log_likelihood = self.conjugate.log_kernel(params) - self._reference_prior.log_kernel(params)
        log_prior = self.density.logpdf(wrapped(theta) if self._is_angle else theta)
        # Outside the support both kernels are infinite, and their difference is NaN.
        return np.where(np.isnan(log_likelihood), -np.inf, log_prior + log_likelihood)

    def log_normaliser(self) -> float:
        return self._quadrature.log_normaliser

    def quadrature_error(self) -> float:
        return self._quadrature.relative_error

    def _absorb(self, rows: Rows) -> tuple[Self, float]:
        conjugate, constant = self.conjugate.absorb(rows)
        return self.changed(conjugate=conjugate), constant

    def _distribution(self) -> Distribution:
        return self._quadrature

    def mode(self) -> Point:
        return self._mode_of(self._quadrature)

    def _predictive(self, new: Mapping[str, Values]) -> Distribution:
        if any(np.ndim(value) for value in new.values()):
            raise InputError("give one new row at a time")

        def likelihood(theta: Values) -> Distribution:
            return self.likelihood(theta, new)

        if not self._is_angle:
            return self._quadrature.compound(likelihood)
        # SciPy finds a von Mises sd by quadrature, so it is asked only once.
        predictive = self._quadrature.compound(likelihood, sd=likelihood(0.0).std())
        return Circular.about_mode(predictive.logpdf)

    def _tempered(self, strength: float) -> Self | None:
        density = self.density.tempered(strength)
        return None if density is None else self.changed(density=density)

    @property
    def _has_seen_data(self) -> bool:
        return not self.conjugate.is_reference

    def _prior_keys(self) -> dict[str, Any]:
        keys = self.density.stated()
        if self._has_seen_data:
            keys["times_likelihood"] = self.conjugate.given("prior")
        return keys

    def numbers(self) -> dict[str, Any]:
        numbers = self.conjugate.given("known") | {"density": self.density.stated()}
        if self._has_seen_data:
            numbers["seen"] = self.conjugate.given("prior")
            numbers["unseen"] = self._reference_prior.given("prior")
        return numbers

    def state(self) -> dict[str, Any]:
        return {"model": self.name, "density": self.density.stated(), "conjugate": self.conjugate.state()}

    def __repr__(self) -> str:
        return f"{self.conjugate!r} under {self.density!r}"


def _check_components(components: Sequence[OneParameter]) -> None:
    require_within("mixture components", len(components))
    if not components or not all(isinstance(component, OneParameter) for component in components):
        raise InputError("a mixture takes one or more priors of a model with one parameter")
    first = components[0]
    for component in components:
        has_same_likelihood = component.name == first.name and component.given("known") == first.given("known")
        if isinstance(component, DelegatedLikelihood) or not has_same_likelihood:
            raise InputError("a mixture's components must be conjugate priors with one model and known values")
        # An inverse-gamma-poisson posterior fails this, since it has left its prior's family.
        keys = component.keys("prior")
        if component.require_proper().given("prior").keys() != set(keys):
            raise InputError(f"a mixture's components must be stated by {', '.join(keys)}")


@dataclass(frozen=True, init=False, eq=False, repr=False)
class Mixture(DelegatedLikelihood):
    """A weighted mixture of conjugate priors on one parameter. It has the same methods as its components.

    Updates stay in closed form: each component is updated, and its weight is multiplied by its evidence.

    Parameters
    ----------
    components : sequence of Model
        Proper conjugate priors of one model, with the same known values.
    weights : sequence of float, optional
        Their positive weights, which are scaled to sum to one. By default they are equal.

    Examples
    --------
    These two priors give a success the probabilities 3/4 and 1/4.

    >>> import conjcheck as cc
    >>> prior = cc.Mixture([cc.BetaBernoulli(alpha=3, beta=1), cc.BetaBernoulli(alpha=1, beta=3)])
    >>> prior.update(y=1).weights.round(6).tolist()
    [0.75, 0.25]
    """

    components: tuple[OneParameter, ...] = carried(default=())
    log_weights: Any = carried(default=None)

    def __init__(self, components: Sequence[OneParameter], weights: Sequence[float] | None = None) -> None:
        _check_components(components)
        if weights is None:
            weights = [1] * len(components)
        shares = np.atleast_1d(checked("weights", weights, POSITIVE, rank=1))
        if len(shares) != len(components):
            raise InputError(f"there are {len(shares)} weights for {len(components)} components")
        self._set(components=tuple(components), log_weights=np.log(shares / shares.sum()), is_reference=False)

    @property
    def weights(self) -> Array:
        """The components' weights, which sum to one."""
        return softmax(self.log_weights)

    def likelihood_model(self) -> OneParameter:
        return self.components[0]

    @property
    def statement(self) -> str:  # type: ignore[override]
        return f"{self.components[0].statement}, as a mixture of {len(self.components)}"

    def log_kernel(self, params: Params) -> Values:
        log_densities = np.stack([component.logpdf(**params) for component in self.components], axis=-1)
        return logsumexp(log_densities + self.log_weights, axis=-1)

    def log_normaliser(self) -> float:
        return 0.0

    def _absorb(self, rows: Rows) -> tuple[Self, float]:
        log_joint = self.log_weights + [component.evidence(rows) for component in self.components]
        log_evidence = logsumexp(log_joint)
        posteriors = tuple(component.posterior(rows) for component in self.components)
        return self.changed(components=posteriors, log_weights=log_joint - log_evidence), log_evidence

    def _mix(self, distributions: Iterable[Distribution]) -> Distribution:
        """Return the mixture of one distribution for each component."""
        mixed = Mixed(list(zip(self.weights, distributions, strict=True)))
        return Circular.about_mode(mixed.logpdf) if self._is_angle else mixed

    def _distribution(self) -> Distribution:
        return self._mix(component.distribution for component in self.components)

    def mode(self) -> Point:
        modes = [component.mode() for component in self.components]
        spikes = [mode for mode in modes if mode.unbounded]
        if spikes:
            if all(spike.values == spikes[0].values for spike in spikes):
                return spikes[0]
            return Point({}, "no single mode: the density is unbounded at both ends", unbounded=True)
        peaks = [peak for mode in modes for peak in mode.values.values()]
        lower, upper = self.distribution.support()
        return self._mode_of(self._tabulate(lower, upper, hints=peaks))

    def _predictive(self, new: Mapping[str, Values]) -> Distribution:
        return self._mix(component._predictive(new) for component in self.components)

    def statistic_predictive(self, rows: Rows) -> Distribution | None:
        predictives = [component.statistic_predictive(rows) for component in self.components]
        return None if predictives[0] is None else self._mix(predictives)

    def _tempered(self, strength: float) -> Self:
        return self.changed(components=tuple(component.tempered(strength) for component in self.components))

    def _prior_keys(self) -> dict[str, Any]:
        pairs = zip(self.weights, self.components, strict=True)
        return {"mixture": [{"weight": weight, **component.given("prior")} for weight, component in pairs]}

    def __repr__(self) -> str:
        return f"Mixture({list(self.components)!r}, weights={plain(self.weights)!r})"
