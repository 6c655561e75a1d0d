"""A formula's default priors: Bambi's, moved and scaled so that no unit of measurement changes the answer.

Bambi centres the intercept on the data only for a normal or t response, whatever the link, and ignores offsets and
censoring. It also widens the intercept's prior by the predictors' distance from zero, which a change of unit alters.
Here its rule of 2.5 sds is applied on the scale of the link, about the level that the data have there.
"""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np
from pymc.distributions.transforms import ordered
from scipy import special

from conjcheck.analytic.core.domains import Array
from conjcheck.front_ends.bambi.terms import as_columns, link_name, mean_component, varying_terms

# A prior's sd, in units of the linear predictor.
_WIDTH = 2.5
# Bambi has a narrower one for the intercept of a logit or a probit.
_BINARY_INTERCEPT_WIDTH = 1.5
# A proportion nearer than this to 0 or 1 is far out in a prior about a half. It behaves like a rate, which has a unit.
_RARE = 0.05
_PROPORTION_LINKS = {"logit": special.logit, "probit": special.ndtri, "cloglog": lambda p: np.log(-np.log1p(-p))}


class _PredictorScale(NamedTuple):
    """Where the linear predictor lies, without its offset."""

    # A typical value.
    centre: float
    # The size of a large change.
    unit: float


def _spread(values: Array) -> float:
    """The sd of the values. If they are all equal it is their magnitude, or 1 if that is zero."""
    if np.ptp(values):
        return float(np.std(values))
    return float(np.abs(values[0])) or 1.0


def _proportion_scale(family: str, link: str, response: Array, offset: Array) -> _PredictorScale:
    """The scale under a link from proportions. It is centred on a half, unless the outcome is rare."""
    if family == "beta":
        proportion = response.mean()
    else:
        trials = response[:, 1].sum() if family == "binomial" else len(response)
        proportion = (response[:, 0].sum() + 0.5) / (trials + 1)
    level = 0.0 if _RARE < proportion < 1 - _RARE else _PROPORTION_LINKS[link](proportion)
    # Under the complementary log-log link, an offset is the logarithm of an exposure, and exposures add up.
    shift = special.logsumexp(offset, b=1 / len(offset)) if link == "cloglog" else offset.mean()
    return _PredictorScale(level - shift, 1.0)


def _predictor_scale(family: str, link: str, response: Array, offset: Array) -> _PredictorScale:
    """The scale that the data suggest for the linear predictor.

    `response` is shaped (row, column). A second column holds the trials, or the censoring status, 0 at an event.
    """
    if family == "cumulative":
        return _PredictorScale(-offset.mean(), 1.0)
    if family in ("bernoulli", "binomial", "beta") and link in _PROPORTION_LINKS:
        return _proportion_scale(family, link, response, offset)
    values = response[:, 0] / response[:, 1] if family == "binomial" else response[:, 0]
    is_count = family in ("poisson", "negativebinomial")
    is_real = family in ("gaussian", "t")
    is_censored = response.shape[1] > 1 and family != "binomial"
    if is_censored and not is_real:
        # The mean lifetime is about the total time over the number of events.
        values = values * len(values) / max(np.sum(response[:, 1] == 0), 1)
    size = float(np.abs(values).mean())
    if is_count:
        size += 0.5 / len(values)
    size = size or 1.0
    if link == "identity":
        return _PredictorScale(np.mean(values - offset), _spread(values) if is_real else size)
    if link == "inverse":
        return _PredictorScale(np.sign(values.mean()) / size - offset.mean(), 1 / size)
    if link == "log":
        return _PredictorScale(np.log(size) - special.logsumexp(offset, b=1 / len(offset)), 1.0)
    return _PredictorScale(-offset.mean(), 1.0)


def _is_categorical(term: Any) -> bool:
    return all(component.kind == "categoric" for component in term.term.components)


def _variance_at_means(sigma: Array, predictor: Any) -> float:
    """What coefficients with these prior sds add to the linear predictor's variance, at the predictor's means."""
    return float(np.sum((sigma * as_columns(predictor).mean(axis=0)) ** 2))


def _normal(mu: Any, sigma: Any, **more: Any) -> Any:
    from bambi import Prior

    return Prior("Normal", mu=mu, sigma=sigma, **more)


def _binary_slope_sigma(term: Any) -> Any:
    """A slope's prior sd under a logit or a probit: 1 between levels, or 1 for each sd of a numeric predictor."""
    if _is_categorical(term):
        return 1.0
    columns = as_columns(term.data)
    if term.categorical:  # a numeric predictor, spread over one column for each level
        return 1 / columns.sum(axis=1).std()
    return 1 / columns.std(axis=0)


def _set_group_spreads(component: Any, given: Collection[str], unit: float, intercept_variance: float) -> None:
    """Gives each varying effect a normal prior, whose sd has a half-normal prior."""
    from bambi import Prior

    for terms in varying_terms(component).values():
        slopes = [term for term in terms if term.kind != "intercept"]
        sigmas = {term.name: _WIDTH * unit / as_columns(term.predictor).std(axis=0) for term in slopes}
        # A group's intercept applies where its varying slopes' predictors are zero, which may be far from the data.
        slope_variance = sum(_variance_at_means(sigmas[term.name], term.predictor) for term in slopes)
        for term in terms:
            if term.name not in given:
                sigma = sigmas.get(term.name, np.sqrt(intercept_variance + slope_variance))
                term.prior = _normal(0, Prior("HalfNormal", sigma=sigma))


def _set_slopes(terms: Sequence[Any], unit: float, is_binary: bool) -> float:
    """Sets the priors of common terms. Returns the intercept's prior variance, which the categorical ones widen."""
    intercept_variance = (_WIDTH * unit) ** 2
    for term in terms:
        sigma = _binary_slope_sigma(term) if is_binary else _WIDTH * unit / as_columns(term.data).std(axis=0)
        term.prior = _normal(0, sigma)
        if _is_categorical(term):
            intercept_variance += _variance_at_means(sigma, term.data)
    return intercept_variance


def _centre_levels(terms: Sequence[Any], centre: float) -> None:
    """Centres the priors of the first factor with a coefficient for every level, which stands in for an intercept."""
    for term in terms:
        if np.allclose(as_columns(term.data).sum(axis=1), 1):
            term.prior.update(mu=float(centre))
            return


def set_default_priors(spec: Any, given: Collection[str]) -> None:
    """Sets the prior of every term and parameter not named in `given`, in a Bambi model made without `auto_scale`."""
    from bambi import Prior

    family = spec.family.name
    link = link_name(spec)
    component = mean_component(spec)
    response = as_columns(spec.response_term.data)
    offset = np.zeros(len(response))
    for term in component.offset_terms.values():
        offset = offset + np.ravel(term.data)
    centre, unit = _predictor_scale(family, link, response, offset)
    is_binary = family in ("bernoulli", "binomial") and link in ("logit", "probit")

    terms = [term for name, term in component.common_terms.items() if name not in given]
    intercept_variance = _set_slopes(terms, unit, is_binary)

    if component.intercept_term:
        if "Intercept" not in given:
            sigma = _BINARY_INTERCEPT_WIDTH if is_binary else np.sqrt(intercept_variance)
            component.intercept_term.prior = _normal(float(centre), sigma)
    elif family == "cumulative":
        if "threshold" not in given:
            cuts = np.linspace(-2, 2, len(spec.response_term.levels) - 1).round(2)
            spec.parameters["threshold"].prior = _normal(cuts - centre, 1, transform=ordered)
    else:
        _centre_levels(terms, centre)

    _set_group_spreads(component, given, unit, intercept_variance)
    if family in ("gaussian", "t") and "sigma" not in given:
        spec.parameters["sigma"].prior = Prior("HalfStudentT", nu=4, sigma=_spread(response[:, 0]))
