"""Models that researchers often need, in plain PyMC. Each is called inside a model, with its priors' variables.

These are solved. A sampler gets their namesakes in `ready_sampled`.
"""

import numpy as np
import pymc as pm

from conjcheck.mcmc_models.tensors import Tensor


def meta_analysis(
    mu: Tensor, tau: Tensor, y: np.ndarray, se: np.ndarray, slope: Tensor | None = None, x: np.ndarray | None = None
) -> None:
    mean = mu if slope is None else mu + pm.math.dot(x, slope)
    theta = pm.Deterministic("theta", mean + tau * pm.Normal("z", dims="group"), dims="group")
    pm.Deterministic("theta_new", mu + tau * pm.Normal("z_new"))
    pm.Normal("y", theta, se, observed=y)


def hierarchical_logit(mu: Tensor, tau: Tensor, y: np.ndarray, trials: np.ndarray) -> None:
    logit_outcomes(mu, tau, pm.Normal("z", dims="group"), y, trials)


def logit_outcomes(mu: Tensor, tau: Tensor, z: Tensor, y: np.ndarray, trials: np.ndarray) -> None:
    logits = mu + tau * z
    pm.Deterministic("p", pm.math.invlogit(logits), dims="group")
    pm.Deterministic("p_new", pm.math.invlogit(mu + tau * pm.Normal("z_new")))
    pm.Deterministic("p_typical", pm.math.invlogit(mu))
    pm.Binomial("y", trials.astype(np.int64), logit_p=logits, observed=y.astype(np.int64))


def hierarchical_binomial(mu: Tensor, kappa: Tensor, y: np.ndarray, trials: np.ndarray) -> None:
    p = pm.Beta("p", mu * kappa, (1 - mu) * kappa, dims="group")
    pm.Beta("p_new", mu * kappa, (1 - mu) * kappa)
    pm.Binomial("y", trials.astype(np.int64), p, observed=y.astype(np.int64))


def hierarchical_poisson(mu: Tensor, shape: Tensor, y: np.ndarray, exposure: np.ndarray) -> None:
    rate = pm.Gamma("rate", shape, shape / mu, dims="group")
    pm.Gamma("rate_new", shape, shape / mu)
    pm.Poisson("y", rate * exposure, observed=y.astype(np.int64))


def weibull(
    shape: Tensor, scale: Tensor, y: np.ndarray, event: np.ndarray, count: np.ndarray, times: np.ndarray
) -> None:
    pm.Deterministic("median", scale * np.log(2) ** (1 / shape))
    pm.Deterministic("survival", pm.math.exp(-pm.math.exp(shape * pm.math.log(times / scale))), dims="time")
    # A lifetime adds its log hazard if it ended, and in any case its log survival.
    log_cumulative = shape * (np.log(y) - pm.math.log(scale))
    log_hazard = pm.math.log(shape) + log_cumulative - np.log(y)
    pm.Potential("y", count * (event * log_hazard - pm.math.exp(log_cumulative)))
