"""A conjugate model's likelihood under another prior: any density, or a mixture of conjugate ones."""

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


@immutable
class BorrowedLikelihood(OneParameter):
    """Everything that depends on the likelihood alone is the conjugate model's."""

    def likelihood_model(self) -> OneParameter:
        raise NotImplementedError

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
    def _on_circle(self) -> bool:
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
        def kernel(theta: Array) -> Array:
            return self.log_kernel({self.parameter.name: theta})

        return Circular.about_mode(kernel) if self._on_circle else Tabulated(kernel, lower, upper, hints)

    def _mode_of(self, table: Tabulated) -> Point:
        lower, quartile, upper = table.ppf([0.025, 0.25, 0.975])
        if np.ptp(table.logpdf([lower, quartile, table.mode, upper])) < 1e-12:
            return Point({}, "no mode: the density is flat")
        for edge in () if self._on_circle else table.support():
            if abs(table.mode - edge) < 1e-9 * (upper - lower):
                with np.errstate(all="ignore"):
                    unbounded = bool(self.log_kernel({self.parameter.name: np.float64(edge)}) == np.inf)
                return Point({self.parameter.name: edge}, "the mode is on the boundary", unbounded)
        return Point({self.parameter.name: table.mode})

    def _with_known(self, prior: dict[str, Any], kinds: Sequence[str]) -> dict[str, Any]:
        # The prior's keys win: a lognormal's mu is not the likelihood's.
        known = self.likelihood_model().given("known") if "known" in kinds else {}
        return known | prior if "prior" in kinds else known


@immutable
class NonConjugate(BorrowedLikelihood):
    """`density` times the likelihood so far, which `conjugate` holds as an update of its reference prior."""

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
        return f"{self.conjugate.statement.split(';')[0]}; {self.parameter.name} ~ {self.density.family}"

    @property
    def _bounds(self) -> tuple[float, float]:
        lower, upper = self.density.bounds()
        return max(lower, self.conjugate.lower_bound()), min(upper, BOUNDS[self.parameter.support][1])

    @cached_property
    def _flat(self) -> Model:
        return self.reference_prior()

    @cached_property
    def _table(self) -> Tabulated:
        if self._bounds[0] >= self._bounds[1]:
            raise InputError(f"the data are impossible under the {self.density.family} prior")
        peak = {} if self.conjugate.improper_because() else self.conjugate.mode().values
        return self._tabulate(*self._bounds, [self.density.centre(), *peak.values()])

    def log_kernel(self, params: Params) -> Values:
        theta = params[self.parameter.name]
        with np.errstate(all="ignore"):
            likelihood = self.conjugate.log_kernel(params) - self._flat.log_kernel(params)
        prior = self.density.logpdf(wrapped(theta) if self._on_circle else theta)
        return np.where(np.isnan(likelihood), -np.inf, prior + likelihood)

    def log_normaliser(self) -> float:
        return self._table.log_normaliser

    def quadrature_error(self) -> float:
        return self._table.relative_error

    def _absorb(self, rows: Rows) -> tuple[Self, float]:
        conjugate, constant = self.conjugate.absorb(rows)
        return self.changed(conjugate=conjugate), constant

    def _distribution(self) -> Distribution:
        return self._table

    def mode(self) -> Point:
        return self._mode_of(self._table)

    def _predictive(self, new: Mapping[str, Values]) -> Distribution:
        if any(np.ndim(value) for value in new.values()):
            raise InputError("give one new row at a time")
        # SciPy finds a von Mises sd by quadrature, so it is asked once.
        sd = self.likelihood(0.0, new).std() if self._on_circle else None
        predictive = self._table.compound(lambda theta: self.likelihood(theta, new), sd)
        return Circular.about_mode(predictive.logpdf) if self._on_circle else predictive

    def _tempered(self, strength: float) -> Self | None:
        density = self.density.tempered(strength)
        return None if density is None else self.changed(density=density)

    def given(self, *kinds: str) -> dict[str, Any]:
        seen = {} if self.conjugate.is_reference else {"times_likelihood": self.conjugate.given("prior")}
        return self._with_known(self.density.stated() | seen, kinds)

    def numbers(self) -> dict[str, Any]:
        numbers = self.conjugate.given("known") | {"density": self.density.stated()}
        if self.conjugate.is_reference:
            return numbers
        return numbers | {"seen": self.conjugate.given("prior"), "unseen": self._flat.given("prior")}

    def state(self) -> dict[str, Any]:
        return {"model": self.name, "density": self.density.stated(), "conjugate": self.conjugate.state()}

    def __repr__(self) -> str:
        return f"{self.conjugate!r} under {self.density!r}"


@dataclass(frozen=True, init=False, eq=False, repr=False)
class Mixture(BorrowedLikelihood):
    """A weighted mixture of conjugate priors on one parameter. Updates stay in closed form."""

    components: tuple[OneParameter, ...] = carried(default=())
    log_weights: Any = carried(default=None)

    def __init__(self, components: Sequence[OneParameter], weights: Sequence[float] | None = None) -> None:
        require_within("mixture components", len(components))
        if not components or not all(isinstance(part, OneParameter) for part in components):
            raise InputError("a mixture takes one or more priors of a model with one parameter")
        first = components[0]
        for part in components:
            if isinstance(part, BorrowedLikelihood) or (part.name, part.given("known")) != (
                first.name,
                first.given("known"),
            ):
                raise InputError("a mixture's components must be conjugate priors with one model and known values")
            if part.require_proper().given("prior").keys() != set(part.keys("prior")):
                raise InputError(f"a mixture's components must be stated by {', '.join(part.keys('prior'))}")
        shares = np.atleast_1d(checked("weights", [1] * len(components) if weights is None else weights, POSITIVE, 1))
        if len(shares) != len(components):
            raise InputError(f"there are {len(shares)} weights for {len(components)} components")
        self._set(components=tuple(components), log_weights=np.log(shares / shares.sum()), is_reference=False)

    @property
    def weights(self) -> Array:
        return softmax(self.log_weights)

    def likelihood_model(self) -> OneParameter:
        return self.components[0]

    @property
    def statement(self) -> str:  # type: ignore[override]
        return f"{self.components[0].statement}, as a mixture of {len(self.components)}"

    def log_kernel(self, params: Params) -> Values:
        densities = np.stack([part.logpdf(**params) for part in self.components], axis=-1)
        return logsumexp(densities + self.log_weights, axis=-1)

    def log_normaliser(self) -> float:
        return 0.0

    def _absorb(self, rows: Rows) -> tuple[Self, float]:
        joint = self.log_weights + [part.evidence(rows) for part in self.components]
        components = tuple(part.posterior(rows) for part in self.components)
        return self.changed(components=components, log_weights=joint - logsumexp(joint)), logsumexp(joint)

    def _mix(self, parts: Iterable[Distribution]) -> Distribution:
        mixed = Mixed(list(zip(self.weights, parts, strict=True)))
        return Circular.about_mode(mixed.logpdf) if self._on_circle else mixed

    def _distribution(self) -> Distribution:
        return self._mix(part.distribution for part in self.components)

    def mode(self) -> Point:
        modes = [part.mode() for part in self.components]
        if spikes := [mode for mode in modes if mode.unbounded]:
            single = all(mode.values == spikes[0].values for mode in spikes)
            return spikes[0] if single else Point({}, "no single mode: the density is unbounded at both ends", True)
        peaks = [peak for mode in modes for peak in mode.values.values()]
        lower, upper = self.distribution.support()
        return self._mode_of(self._tabulate(lower, upper, peaks))

    def _predictive(self, new: Mapping[str, Values]) -> Distribution:
        return self._mix(part._predictive(new) for part in self.components)

    def statistic_predictive(self, rows: Rows) -> Distribution | None:
        parts = [part.statistic_predictive(rows) for part in self.components]
        return None if parts[0] is None else self._mix(parts)

    def _tempered(self, strength: float) -> Self:
        return self.changed(components=tuple(part.tempered(strength) for part in self.components))

    def given(self, *kinds: str) -> dict[str, Any]:
        parts = zip(self.weights, self.components, strict=True)
        return self._with_known({"mixture": [{"weight": w, **part.given("prior")} for w, part in parts]}, kinds)

    def __repr__(self) -> str:
        return f"Mixture({list(self.components)!r}, weights={plain(self.weights)!r})"
