"""A formula's default priors: Bambi's, moved and scaled so that no unit of measurement changes the answer.

Bambi centres the intercept on the data only for a normal or t response, whatever the link, and ignores offsets and
censoring. It also widens the intercept's prior by the predictors' distance from zero, which a change of unit alters.
Here its rule of 2.5 sds is applied on the scale of the link, about the level that the data have there.
"""

from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np
from pymc.distributions.transforms import ordered
from scipy import special

from conjcheck.analytic.core.domains import Array
from conjcheck.front_ends.bambi.conversion import varying_terms

# A prior's sd, in units of the linear predictor. Bambi has a narrower one for the intercept of a logit or a probit.
_WIDTH = 2.5
_BINARY_INTERCEPT_WIDTH = 1.5
# A proportion nearer than this to 0 or 1 is far out in a prior about a half. It behaves like a rate, which has a unit.
_RARE = 0.05
_OF_PROPORTION = {"logit": special.logit, "probit": special.ndtri, "cloglog": lambda p: np.log(-np.log1p(-p))}


class _Scale(NamedTuple):
    """Of the linear predictor without its offset: a typical value, and the size of a large change."""

    centre: float
    unit: float


def _spread(values: Array) -> float:
    """The sd; or the size, where all are equal."""
    return float(np.std(values) if np.ptp(values) else np.abs(values[0]) or 1.0)


def _of_proportion(family: str, link: str, response: Array, offset: Array) -> _Scale:
    if family == "beta":
        proportion = response.mean()
    else:
        trials = response[:, 1].sum() if family == "binomial" else len(response)
        proportion = (response[:, 0].sum() + 0.5) / (trials + 1)
    level = 0.0 if _RARE < proportion < 1 - _RARE else _OF_PROPORTION[link](proportion)
    # Under the complementary log-log link, an offset is the logarithm of an exposure, and exposures add up.
    shift = special.logsumexp(offset, b=1 / len(offset)) if link == "cloglog" else offset.mean()
    return _Scale(level - shift, 1.0)


def _scale(family: str, link: str, response: Array, offset: Array) -> _Scale:
    """`response` has a second column for the trials, or for the censoring status, which is 0 at an event."""
    if family == "cumulative":
        return _Scale(-offset.mean(), 1.0)
    if family in ("bernoulli", "binomial", "beta") and link in _OF_PROPORTION:
        return _of_proportion(family, link, response, offset)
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
        return _Scale(np.mean(values - offset), _spread(values) if is_real else size)
    if link == "inverse":
        return _Scale(np.sign(values.mean()) / size - offset.mean(), 1 / size)
    if link == "log":
        return _Scale(np.log(size) - special.logsumexp(offset, b=1 / len(offset)), 1.0)
    return _Scale(-offset.mean(), 1.0)


def _columns(values: Any) -> Array:
    return np.reshape(values, (len(values), -1)).astype(float)


def _is_categorical(term: Any) -> bool:
    return all(component.kind == "categoric" for component in term.term.components)


def _variance_at_means(sigma: Array, predictor: Any) -> float:
    """What coefficients with these prior sds add to the linear predictor's variance, at the predictor's means."""
    return float(np.sum((sigma * _columns(predictor).mean(axis=0)) ** 2))


def _normal(mu: Any, sigma: Any, **more: Any) -> Any:
    from bambi import Prior

    return Prior("Normal", mu=mu, sigma=sigma, **more)


def _binary_slope_sigma(term: Any) -> Any:
    """Of a logit or a probit: 1 between levels, and for an sd of a numeric predictor."""
    if _is_categorical(term):
        return 1.0
    columns = _columns(term.data)
    return 1 / (columns.sum(axis=1).std() if term.categorical else columns.std(axis=0))


def _set_group_spreads(component: Any, given: Collection[str], unit: float, intercept_variance: float) -> None:
    from bambi import Prior

    for terms in varying_terms(component).values():
        slopes = [term for term in terms if term.kind != "intercept"]
        sigmas = {term.name: _WIDTH * unit / _columns(term.predictor).std(axis=0) for term in slopes}
        # A group's intercept applies where its varying slopes' predictors are zero, which may be far from the data.
        reach = sum(_variance_at_means(sigmas[term.name], term.predictor) for term in slopes)
        for term in terms:
            if term.name not in given:
                sigma = sigmas.get(term.name, np.sqrt(intercept_variance + reach))
                term.prior = _normal(0, Prior("HalfNormal", sigma=sigma))


def set_default_priors(spec: Any, given: Collection[str]) -> None:
    """Of every term and parameter that is not named in `given`, in a Bambi model that was made without `auto_scale`."""
    from bambi import Prior

    family = spec.family.name
    link = spec.family.link[spec.family.likelihood.parent].name
    component = spec.parameters[spec.family.likelihood.parent]
    response = _columns(spec.response_term.data)
    offset = sum((np.ravel(term.data) for term in component.offset_terms.values()), np.zeros(len(response)))
    centre, unit = _scale(family, link, response, offset)
    is_binary = family in ("bernoulli", "binomial") and link in ("logit", "probit")

    terms = [term for name, term in component.common_terms.items() if name not in given]
    intercept_variance = (_WIDTH * unit) ** 2
    for term in terms:
        sigma = _binary_slope_sigma(term) if is_binary else _WIDTH * unit / _columns(term.data).std(axis=0)
        term.prior = _normal(0, sigma)
        if _is_categorical(term):
            intercept_variance += _variance_at_means(sigma, term.data)

    if component.intercept_term:
        if "Intercept" not in given:
            sigma = _BINARY_INTERCEPT_WIDTH if is_binary else np.sqrt(intercept_variance)
            component.intercept_term.prior = _normal(float(centre), sigma)
    elif family == "cumulative":
        if "threshold" not in given:
            cuts = np.linspace(-2, 2, len(spec.response_term.levels) - 1).round(2)
            spec.parameters["threshold"].prior = _normal(cuts - centre, 1, transform=ordered)
    else:
        # With no intercept, the levels of a factor stand in for it.
        for term in terms:
            if np.allclose(_columns(term.data).sum(axis=1), 1):
                term.prior.update(mu=float(centre))
                break

    _set_group_spreads(component, given, unit, intercept_variance)
    if family in ("gaussian", "t") and "sigma" not in given:
        spec.parameters["sigma"].prior = Prior("HalfStudentT", nu=4, sigma=_spread(response[:, 0]))
