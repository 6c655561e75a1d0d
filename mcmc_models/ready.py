"""Models that researchers often need, in plain PyMC, as the solver gets them.

Each function is called inside a model that has the coords which it names. It takes the variables of its priors, and
then the data. A variable whose name ends in `_new` is that of a group not yet seen. A sampler gets the function of the
same name in `ready_sampled`.
"""

import numpy as np
import pymc as pm

from conjcheck.mcmc_models.tensors import Tensor


def meta_analysis(
    mu: Tensor, tau: Tensor, y: np.ndarray, se: np.ndarray, slope: Tensor | None = None, x: np.ndarray | None = None
) -> None:
    """y ~ Normal(theta, se), where each study's effect theta ~ Normal(mu + x @ slope, tau)."""
    mean = mu if slope is None else mu + pm.math.dot(x, slope)
    theta = pm.Deterministic("theta", mean + tau * pm.Normal("z", dims="group"), dims="group")
    pm.Deterministic("theta_new", mu + tau * pm.Normal("z_new"))
    pm.Normal("y", theta, se, observed=y)


def hierarchical_logit(mu: Tensor, tau: Tensor, y: np.ndarray, trials: np.ndarray) -> None:
    """y ~ Binomial(trials, p), where each group's logit(p) ~ Normal(mu, tau)."""
    logit_outcomes(mu, tau, pm.Normal("z", dims="group"), y, trials)


def logit_outcomes(mu: Tensor, tau: Tensor, z: Tensor, y: np.ndarray, trials: np.ndarray) -> None:
    """Adds the rest of `hierarchical_logit`, given the groups' standardised effects z."""
    logits = mu + tau * z
    pm.Deterministic("p", pm.math.invlogit(logits), dims="group")
    pm.Deterministic("p_new", pm.math.invlogit(mu + tau * pm.Normal("z_new")))
    pm.Deterministic("p_typical", pm.math.invlogit(mu))
    pm.Binomial("y", trials.astype(np.int64), logit_p=logits, observed=y.astype(np.int64))


def hierarchical_binomial(mu: Tensor, kappa: Tensor, y: np.ndarray, trials: np.ndarray) -> None:
    """y ~ Binomial(trials, p), where each group's p is beta with mean mu and concentration kappa."""
    p = pm.Beta("p", mu * kappa, (1 - mu) * kappa, dims="group")
    pm.Beta("p_new", mu * kappa, (1 - mu) * kappa)
    pm.Binomial("y", trials.astype(np.int64), p, observed=y.astype(np.int64))


def hierarchical_poisson(mu: Tensor, shape: Tensor, y: np.ndarray, exposure: np.ndarray) -> None:
    """y ~ Poisson(rate × exposure), where each group's rate is gamma with mean mu and this shape."""
    rate = pm.Gamma("rate", shape, shape / mu, dims="group")
    pm.Gamma("rate_new", shape, shape / mu)
    pm.Poisson("y", rate * exposure, observed=y.astype(np.int64))


def weibull(
    shape: Tensor, scale: Tensor, y: np.ndarray, event: np.ndarray, count: np.ndarray, times: np.ndarray
) -> None:
    """Weibull lifetimes y, each repeated `count` times and censored unless `event`, with the survival at `times`."""
    pm.Deterministic("median", scale * np.log(2) ** (1 / shape))
    pm.Deterministic("survival", pm.math.exp(-pm.math.exp(shape * pm.math.log(times / scale))), dims="time")
    # A lifetime adds its log hazard if it ended, and in any case its log survival.
    log_cumulative_hazard = shape * (np.log(y) - pm.math.log(scale))
    log_hazard = pm.math.log(shape) + log_cumulative_hazard - np.log(y)
    pm.Potential("y", count * (event * log_hazard - pm.math.exp(log_cumulative_hazard)))
