"""The ready models as a sampler gets them: the same posteriors, in coordinates that have no funnel.

Centred effects make a funnel where the data are weak, and non-centred ones where they are strong (Papaspiliopoulos,
Roberts and Sköld, 2007). So conjugate effects are integrated out, and follow from their exact distribution given the
rest. Other effects, and the groups' centre, are standardised by a normal approximation to that distribution. The
approximation only sets the coordinates, and their Jacobian is in the density.

Each function is called inside a model, and defines every variable that its namesake in `ready` has.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy import special

from conjcheck.mcmc_models import ready
from conjcheck.mcmc_models.compile.standardising import NormalEstimates, Priors, declare, standardised_coefficients
from conjcheck.mcmc_models.tensors import Tensor


def meta_analysis(priors: Priors, y: np.ndarray, se: np.ndarray, x: np.ndarray | None = None) -> None:
    """The studies' effects are integrated out, and are normal given the rest."""
    tau = declare("tau", priors)
    variance = se**2 + tau**2
    designs = {"mu": np.ones(len(y))}
    if x is not None:
        designs["slope"] = x
    typical = NormalEstimates(y, se**2 + y.var())
    coefficients = standardised_coefficients(priors, designs, NormalEstimates(y, variance), typical)
    mu = coefficients["mu"]
    mean = mu if x is None else mu + pm.math.dot(x, coefficients["slope"])
    pm.Normal("y", mean, pt.sqrt(variance), observed=y)

    z_mean = tau * (y - mean) / variance
    z_sd = se / pt.sqrt(variance)
    z = pm.Deterministic("z", z_mean + z_sd * pm.Normal("z_score", dims="group"), dims="group")
    pm.Deterministic("theta", mean + tau * z, dims="group")
    pm.Deterministic("theta_new", mu + tau * pm.Normal("z_new"))


def hierarchical_logit(priors: Priors, y: np.ndarray, trials: np.ndarray) -> None:
    """The groups' effects are standardised as if their empirical logits were normal."""
    tau = declare("tau", priors)
    groups = _empirical_logits(y, trials)
    mu = _groups_centre(priors, groups, tau**2, np.asarray)
    variance = groups.variances + tau**2
    z_mean = tau * (groups.values - mu) / variance
    z_sd = pt.sqrt(groups.variances / variance)
    z = pm.Deterministic("z", z_mean + z_sd * pm.Flat("z_score", dims="group"), dims="group")
    pm.Potential("prior of z", pm.logp(pm.Normal.dist(), z) + pt.log(z_sd))
    ready.logit_outcomes(mu, tau, z, y, trials)


def hierarchical_binomial(priors: Priors, y: np.ndarray, trials: np.ndarray) -> None:
    """The groups' probabilities are integrated out, and are beta given the rest."""
    kappa = declare("kappa", priors)
    groups = _empirical_logits(y, trials)
    typical_p = special.expit(groups.values).mean()
    # The variance of logit(p) between groups, by the delta method.
    between_variance = 1 / ((1 + kappa) * typical_p * (1 - typical_p))
    mu = _groups_centre(priors, groups, between_variance, special.expit)
    alpha = mu * kappa
    beta = (1 - mu) * kappa
    pm.BetaBinomial("y", alpha=alpha, beta=beta, n=trials.astype(np.int64), observed=y.astype(np.int64))
    pm.Deterministic("p", pt.betaincinv(alpha + y, beta + (trials - y), _uniform("p", "group")), dims="group")
    pm.Deterministic("p_new", pt.betaincinv(alpha, beta, _uniform("p_new")))


def hierarchical_poisson(priors: Priors, y: np.ndarray, exposure: np.ndarray) -> None:
    """The groups' rates are integrated out, and are gamma given the rest."""
    shape = declare("shape", priors)
    log_rates = NormalEstimates(np.log((y + 0.5) / exposure), 1 / (y + 0.5))
    mu = _groups_centre(priors, log_rates, 1 / shape, np.exp)
    pm.NegativeBinomial("y", mu=mu * exposure, alpha=shape, observed=y.astype(np.int64))
    standard_gamma = pt.gammaincinv(shape + y, _uniform("rate", "group"))
    pm.Deterministic("rate", standard_gamma / (shape / mu + exposure), dims="group")
    pm.Deterministic("rate_new", pt.gammaincinv(shape, _uniform("rate_new")) * mu / shape)


def weibull(priors: Priors, y: np.ndarray, event: np.ndarray, count: np.ndarray, times: np.ndarray) -> None:
    """Given the shape k and d events, the log scale is about log(Σ y^k / d) / k, with a variance of 1 / (d k²)."""
    shape = declare("shape", priors)
    events = np.array([max(count @ event, 0.5)])
    is_counted = count > 0
    log_total = pt.logsumexp(shape * np.log(y[is_counted]) + np.log(count[is_counted]))
    log_scale = NormalEstimates((log_total - np.log(events)) / shape, 1 / (events * shape**2))
    at_unit_shape = NormalEstimates(np.log(count @ y / events), 1 / events)
    scale = standardised_coefficients(priors, {"scale": np.ones(1)}, log_scale, at_unit_shape, np.exp)["scale"]
    ready.weibull(shape, scale, y, event, count, times)


def _groups_centre(
    priors: Priors, groups: NormalEstimates, between_variance: Tensor, inverse_link: Callable[..., Any]
) -> Tensor:
    """Declares mu, about whose link the groups' true values vary by `between_variance`."""
    estimates = NormalEstimates(groups.values, groups.variances + between_variance)
    typical = NormalEstimates(groups.values, groups.variances + groups.values.var())
    designs = {"mu": np.ones(len(groups.values))}
    return standardised_coefficients(priors, designs, estimates, typical, inverse_link)["mu"]


def _empirical_logits(y: np.ndarray, trials: np.ndarray) -> NormalEstimates:
    successes = y + 0.5
    failures = trials - y + 0.5
    return NormalEstimates(np.log(successes / failures), 1 / successes + 1 / failures)


def _uniform(name: str, dims: str | None = None) -> Tensor:
    """Declares a uniform variable through its normal score, on which a sampler moves best."""
    return pm.math.invprobit(pm.Normal(f"{name}_score", dims=dims))
