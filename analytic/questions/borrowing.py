"""A marginal as a prior: a mixture of conjugate priors that is fitted to it, and a vague one beside those.

This is the robust meta-analytic-predictive prior of Schmidli et al. (2014). Its weight is the expected
local-information-ratio (ELIR) sample size of Neuenschwander et al. (2020), taken on the natural parameter.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import optimize, special, stats

from conjcheck.analytic.conjugate.beta import BetaBinomial
from conjcheck.analytic.conjugate.normal import NormalNormal
from conjcheck.analytic.conjugate.poisson import GammaPoisson
from conjcheck.analytic.core.domains import Array, Values
from conjcheck.analytic.core.errors import InputError
from conjcheck.analytic.core.rows import Rows
from conjcheck.analytic.distributions.base import Distribution
from conjcheck.analytic.priors.nonconjugate import Mixture
from conjcheck.analytic.updating.one_parameter import OneParameter

# The mixture is fitted at the marginal's quantiles for these normal scores.
_FIT_SCORES = np.linspace(-4.5, 4.5, 181)
# Components are added until the CDF is this close to the marginal's.
_CDF_TOLERANCE = 0.002
_MOST_COMPONENTS = 5
# The optimiser's bounds on each component's log weight, before the weights are normalised,
_LOG_WEIGHT_BOUNDS = (-4, 4)
# on its centre, in the marginal's sds from the marginal's centre,
_OFFSET_BOUNDS = (-8, 8)
# and on the log of its sd over the marginal's.
_LOG_WIDTH_BOUNDS = (-4, 4)
# The components start at one centre, with log widths that are spread this far either way.
_STARTING_LOG_WIDTH = 0.7
_LOSS_TOLERANCE = 1e-10

# So that the prior can be printed in a paper, its hyperparameters keep at least this many significant digits,
_FEWEST_DIGITS = 4
# and its weights this many decimal places.
_WEIGHT_PLACES = 3
# A component with less weight than this is dropped.
_LEAST_WEIGHT = 0.001

# The sample size is an expectation over each component's quantiles at these normal scores.
_ELIR_SCORES = np.linspace(-7, 7, 1401)


class _ConjugateFamily(ABC):
    """What fitting and weighing a mixture need to know of a family of priors that has two hyperparameters.

    The methods take those two in the model's order, and broadcast over components.
    """

    scipy_family: Any

    @abstractmethod
    def link(self, x: Values) -> Values:
        """Map the model's parameter to the natural parameter."""

    @abstractmethod
    def hyperparameters(self, centre: Values, sd: Values) -> tuple[Values, Values]:
        """Return the prior that has roughly this centre and sd on the natural parameter."""

    def scipy_arguments(self, first: Values, second: Values, /) -> tuple[Values, ...]:
        return first, second

    @abstractmethod
    def vague(self, median: float) -> tuple[float, float]:
        """Return the vague prior that stands beside a prior with this median."""

    @abstractmethod
    def sample_size(self, first: Values, second: Values, /) -> Values:
        """Return the ELIR sample size of one prior."""

    @abstractmethod
    def scaled_score(self, first: Values, second: Values, x: Values, /) -> Values:
        """Return the slope of the log prior in the natural parameter, over the root of one unit's information, at x."""


class _BetaFamily(_ConjugateFamily):
    scipy_family = stats.beta

    def link(self, x: Values) -> Values:
        return special.logit(x)

    def hyperparameters(self, centre: Values, sd: Values) -> tuple[Values, Values]:
        return (1 + np.exp(centre)) / sd**2, (1 + np.exp(-centre)) / sd**2

    def vague(self, median: float) -> tuple[float, float]:
        return 1.0, 1.0

    def sample_size(self, alpha: Values, beta: Values) -> Values:
        return alpha + beta

    def scaled_score(self, alpha: Values, beta: Values, x: Values) -> Values:
        return (alpha - (alpha + beta) * x) / np.sqrt(x * (1 - x))


class _GammaRateFamily(_ConjugateFamily):
    scipy_family = stats.gamma

    def link(self, x: Values) -> Values:
        return np.log(x)

    def hyperparameters(self, centre: Values, sd: Values) -> tuple[Values, Values]:
        return sd**-2, np.exp(-centre) / sd**2

    def scipy_arguments(self, shape: Values, rate: Values) -> tuple[Values, ...]:
        return shape, 0, 1 / rate

    def vague(self, median: float) -> tuple[float, float]:
        return 1.0, 1 / median

    def sample_size(self, shape: Values, rate: Values) -> Values:
        return rate

    def scaled_score(self, shape: Values, rate: Values, x: Values) -> Values:
        return (shape - rate * x) / np.sqrt(x)


class _NormalMeanFamily(_ConjugateFamily):
    scipy_family = stats.norm

    def __init__(self, noise_sd: float) -> None:
        self._noise_sd = noise_sd

    def link(self, x: Values) -> Values:
        return x

    def hyperparameters(self, centre: Values, sd: Values) -> tuple[Values, Values]:
        return centre, sd

    def vague(self, median: float) -> tuple[float, float]:
        return median, self._noise_sd

    def sample_size(self, mean: Values, sd: Values) -> Values:
        return (self._noise_sd / sd) ** 2

    def scaled_score(self, mean: Values, sd: Values, x: Values) -> Values:
        return (mean - x) * self._noise_sd / sd**2


def _family_of(model: OneParameter) -> _ConjugateFamily:
    if isinstance(model, BetaBinomial):
        return _BetaFamily()
    if isinstance(model, GammaPoisson):
        return _GammaRateFamily()
    if isinstance(model, NormalNormal):
        return _NormalMeanFamily(model.noise_sd)
    raise InputError(
        f"a pooled model gives a prior for beta-binomial, gamma-poisson or normal-normal, not {model.name}"
    )


def _normal_weights(scores: Array) -> Array:
    """Return quadrature weights for evenly spaced normal scores."""
    densities = stats.norm.pdf(scores)
    return densities / densities.sum()


def elir(mixture: Mixture) -> float:
    """Return a mixture's ELIR sample size.

    That is its components' mean sample size, less the expected variance of the score among them.
    """
    family = _family_of(mixture.components[0])
    first, second = np.transpose([list(component.given("prior").values()) for component in mixture.components])
    with np.errstate(all="ignore"):
        components = family.scipy_family(*family.scipy_arguments(first, second))
        # Each component's quantiles, shaped (component, node, 1). The last axis is for the components to be asked.
        x = components.ppf(special.ndtr(_ELIR_SCORES)[:, None]).T[..., None]
        responsibilities = special.softmax(components.logpdf(x) + mixture.log_weights, axis=-1)
        scores = family.scaled_score(first, second, x)
        mean_scores = (responsibilities * scores).sum(axis=-1, keepdims=True)
        score_variances = (responsibilities * (scores - mean_scores) ** 2).sum(axis=-1)
    expected_variances = np.nan_to_num(score_variances, posinf=0) @ _normal_weights(_ELIR_SCORES)
    return float(mixture.weights @ (family.sample_size(first, second) - expected_variances))


@dataclass(frozen=True, init=False, eq=False, repr=False)
class Borrowed(Mixture):
    """A mixture prior that knows its effective sample size, as `conjcheck.borrow` returns it.

    Parameters
    ----------
    components : sequence of Model
        Proper priors of one model: beta-binomial, beta-bernoulli, gamma-poisson or normal-normal.
    weights : sequence of float, optional
        Their positive weights, which are scaled to sum to one. By default they are equal.

    Attributes
    ----------
    ess : float
        The effective sample size, by the expected local information ratio.

    Examples
    --------
    A single Beta(4, 16) is worth 20 trials.

    >>> import conjcheck as cc
    >>> from conjcheck.analytic.questions.borrowing import Borrowed
    >>> round(Borrowed([cc.BetaBinomial(alpha=4, beta=16)]).ess, 6)
    20.0
    """

    @property
    def ess(self) -> float:
        """The effective sample size, in the model's unit."""
        return elir(self)

    def weight(self, rows: Rows) -> dict[str, float]:
        return {self.parameter.name: self.ess}

    @property
    def origin(self) -> dict[str, Any] | None:
        """How `borrow` made it. That is no part of its state, so a posterior has none."""
        return self.__dict__.get("_provenance")


class _MixtureFit(NamedTuple):
    weights: Array
    # Shaped (component, 2).
    hyperparameters: Array
    # The largest difference between its CDF and the marginal's.
    error: float


def _fit(family: _ConjugateFamily, quantiles: Array, count: int) -> _MixtureFit:
    """Fit `count` components to the marginal that has these quantiles at `_FIT_SCORES`.

    The fit has the greatest expected log density, which is the least Kullback-Leibler divergence.
    """
    lower, centre, upper = np.interp([-1, 0, 1], _FIT_SCORES, family.link(quantiles))
    sd = (upper - lower) / 2
    masses = _normal_weights(_FIT_SCORES)

    def unpack(position: Array) -> tuple[Array, Array]:
        """Return the log weights, and the hyperparameters shaped (2, component), at one of the optimiser's points."""
        raw_log_weights, offsets, log_widths = position.reshape(3, count)
        hyperparameters = family.hyperparameters(centre + sd * offsets, sd * np.exp(log_widths))
        return special.log_softmax(raw_log_weights), np.array(hyperparameters)

    def loss(position: Array) -> float:
        log_weights, hyperparameters = unpack(position)
        log_densities = family.scipy_family.logpdf(quantiles[:, None], *family.scipy_arguments(*hyperparameters))
        return -masses @ np.logaddexp.reduce(log_densities + log_weights, axis=1)

    start = np.zeros(3 * count)
    if count > 1:
        start[2 * count :] = np.linspace(-_STARTING_LOG_WIDTH, _STARTING_LOG_WIDTH, count)
    bounds = [_LOG_WEIGHT_BOUNDS] * count + [_OFFSET_BOUNDS] * count + [_LOG_WIDTH_BOUNDS] * count
    optimum = optimize.minimize(loss, start, bounds=bounds, options={"ftol": _LOSS_TOLERANCE})
    log_weights, hyperparameters = unpack(optimum.x)
    weights = np.exp(log_weights)
    cdfs = family.scipy_family.cdf(quantiles[:, None], *family.scipy_arguments(*hyperparameters))
    error = np.abs(cdfs @ weights - special.ndtr(_FIT_SCORES)).max()
    return _MixtureFit(weights, hyperparameters.T, float(error))


def _best_fit(family: _ConjugateFamily, quantiles: Array) -> _MixtureFit:
    """Return the fit with the fewest components that is close enough or, if none is, the closest."""
    fits = []
    with np.errstate(all="ignore"):
        for count in range(1, _MOST_COMPONENTS + 1):
            fit = _fit(family, quantiles, count)
            if fit.error < _CDF_TOLERANCE:
                return fit
            fits.append(fit)
    return min(fits, key=lambda fit: np.nan_to_num(fit.error, nan=1))


def _digits_needed(quantiles: Array) -> int:
    """Return the significant digits to keep. A distribution that is narrow beside its distance from zero needs more."""
    lower, median, upper = np.interp([-1, 0, 1], _FIT_SCORES, quantiles)
    sds_from_zero = 2 * abs(median) / (upper - lower)
    return _FEWEST_DIGITS + int(np.log10(max(1, sds_from_zero)))


def _with_hyperparameters(like: OneParameter, values: Any) -> OneParameter:
    return like.changed(**dict(zip(like.keys("prior"), values, strict=True)))


def _rounded_component(like: OneParameter, values: Any, digits: int) -> OneParameter:
    return _with_hyperparameters(like, [float(f"{value:.{digits}g}") for value in values])


def _rounded_mixture(like: OneParameter, fit: _MixtureFit, digits: int) -> Borrowed:
    """Return the fit as a prior with few digits, and its heaviest component first."""
    kept_count = np.sum(fit.weights >= _LEAST_WEIGHT)
    order = np.argsort(-fit.weights)[:kept_count]
    weights = fit.weights[order].round(_WEIGHT_PLACES)
    weights[0] += 1 - weights.sum()  # so that they still add up to 1
    components = [_rounded_component(like, values, digits) for values in fit.hyperparameters[order]]
    return Borrowed(components, weights.tolist())


def borrow(marginal: Distribution, like: OneParameter, robust: float, source: str) -> Borrowed:
    """Return a mixture that matches `marginal`, as a prior for the same model as the proper prior `like`.

    A vague component comes last, with the weight `robust`. `source` says in words where the marginal came from.
    """
    if isinstance(robust, bool) or not isinstance(robust, int | float) or not 0 <= robust < 1:
        raise InputError(f"robust must be a share from 0 to below 1, such as 0.2; not {robust!r}")
    family = _family_of(like)
    levels = special.ndtr(_FIT_SCORES)
    lower, upper = like.distribution.support()
    quantiles = np.clip(marginal.ppf(levels), np.nextafter(lower, upper), np.nextafter(upper, lower))
    fit = _best_fit(family, quantiles)
    digits = _digits_needed(quantiles)
    informative = _rounded_mixture(like, fit, digits)

    prior = informative
    if robust:
        vague = _rounded_component(like, family.vague(float(marginal.median())), digits)
        prior = Borrowed([*informative.components, vague], [*((1 - robust) * informative.weights), robust])
    provenance = {
        "source": source,
        "robust": robust,
        "components": len(informative.components),
        "error": float(np.abs(informative.distribution.cdf(quantiles) - levels).max()),
        "ess": prior.ess,
        "informative_ess": informative.ess,
        "unit": like.unit,
    }
    prior._set(_provenance=provenance)
    return prior


def vague_beside(prior: Borrowed) -> OneParameter:
    """Return the vague prior for an arm that borrows nothing, beside one that has this prior."""
    like = prior.components[0]
    median = float(prior.distribution.median())
    return _with_hyperparameters(like, _family_of(like).vague(median))
