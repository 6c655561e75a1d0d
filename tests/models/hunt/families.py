"""Less common distributions and parametrisations."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from tests.models.hunt.case import case
from tests.models.hunt.data import BITS, COUNTS, SHARES, TIMES, X, Y


@case
def skew_with_one_sided_data():
    pm.SkewNormal("y", alpha=pm.StudentT("alpha", nu=3, sigma=2), observed=TIMES / 3)


@case
def reaction_times():
    pm.ExGaussian("y", mu=pm.Normal("mu", 1, 1), sigma=0.4, nu=pm.HalfNormal("nu", 2), observed=TIMES)


@case
def rician_signal():
    pm.Rice("y", nu=pm.HalfNormal("nu", 3), sigma=pm.HalfNormal("s", 3), observed=TIMES)


@case
def first_passage():
    pm.Wald("y", pm.LogNormal("mu", 0, 1), pm.Gamma("lam", 1, 0.2), observed=TIMES)


@case
def kumaraswamy_shares():
    pm.Kumaraswamy("y", pm.Exponential("a", 0.2), pm.Exponential("b", 0.2), observed=SHARES)


@case
def energy_loss():
    pm.Moyal("y", pm.Normal("mu", 0, 10), pm.HalfNormal("s", 5), observed=TIMES)


@case
def return_level():
    mu, b = pm.Normal("mu", 0, 10), pm.HalfNormal("b", 5)
    pm.Gumbel("y", mu, b, observed=TIMES)
    pm.Deterministic("level", mu - b * np.log(-np.log(0.99)))


@case
def discrete_weibull_cycles():
    pm.DiscreteWeibull("y", pm.Beta("q", 1, 1), pm.Gamma("b", 2, 2), observed=COUNTS)


@case(n=range(25, 601))
def recapture():
    pm.HyperGeometric("y", N=pm.DiscreteUniform("n", 25, 600), k=15, n=14, observed=4)


@case
def hurdle_counts():
    pm.HurdlePoisson("y", pm.Beta("psi", 1, 1), pm.Gamma("mu", 1, 0.1), observed=COUNTS)


@case
def hurdle_costs():
    pm.HurdleGamma("y", pm.Beta("psi", 2, 2), alpha=2, beta=pm.Exponential("b", 1), observed=TIMES * BITS)


@case
def occupancy_never_seen():
    pm.ZeroInflatedBinomial("y", pm.Uniform("psi"), 4, pm.Uniform("p"), observed=[0] * 12)


@case
def direction_at_the_seam():
    pm.VonMises("y", pm.Uniform("mu", -np.pi, np.pi), 4, observed=[3.0, -3.1, 2.8, -2.9])


@case
def observed_maximum():
    pm.CustomDist("y", pm.Normal("mu"), dist=lambda mu, size: pt.max(pm.Normal.dist(mu, 1, size=20)), observed=3.0)


@case
def zero_inflated_with_dispersion():
    pm.ZeroInflatedNegativeBinomial("y", psi=0.8, mu=3, alpha=pm.InverseGamma("alpha", 3, 2), observed=COUNTS)


@case
def hurdle_lognormal_spend():
    pm.HurdleLogNormal("y", psi=pm.Beta("psi", 1, 1), mu=0.5, sigma=pm.HalfNormal("s"), observed=TIMES * BITS)


@case
def logit_normal_shares():
    pm.LogitNormal("y", pm.Normal("mu"), pm.HalfStudentT("s", nu=3, sigma=1), observed=SHARES)


@case
def skewed_student():
    pm.SkewStudentT("y", a=pm.Gamma("a", 3, 1), b=2, mu=0, sigma=1, observed=Y)


@case
def beta_by_mean_and_sd():
    pm.Beta("y", mu=0.4, sigma=pm.Uniform("s", 0, 1, initval=0.2), observed=SHARES)


@case
def chi_squared_degrees():
    pm.ChiSquared("y", pm.HalfCauchy("nu", 5), observed=TIMES)


@case
def concentration_of_directions():
    pm.VonMises("y", 0.2, pm.Exponential("kappa", 0.001), observed=Y / 20)


@case
def wrapped_cauchy():
    rho = pm.Beta("rho", 1, 1)
    pm.Potential("y", pt.log((1 - rho**2) / (1 + rho**2 - 2 * rho * np.cos(Y))).sum())


@case
def matrix_normal_rows():
    pm.MatrixNormal(
        "y", np.zeros((4, 2)), rowcov=np.eye(4) + pm.HalfNormal("shared"), colcov=np.eye(2), observed=Y.reshape(4, 2)
    )


@case
def dirichlet_precision():
    pm.Dirichlet("y", pm.LogNormal("k", 0, 3) * np.array([0.5, 0.5]), observed=np.c_[SHARES, 1 - SHARES])


@case
def stochastic_frontier():
    pm.SkewNormal("y", mu=pm.Normal("frontier", 0, 10), sigma=1.5, alpha=-40, observed=Y)


@case
def half_student_degrees():
    pm.HalfStudentT("y", nu=pm.Exponential("nu", 0.1), sigma=1, observed=TIMES)


@case
def inverse_gamma_by_moments():
    pm.InverseGamma("y", mu=pm.HalfNormal("mu", 5), sigma=3, observed=TIMES)


@case
def shifted_wald():
    pm.Wald("y", mu=2.5, lam=2, alpha=pm.Uniform("delay", 0, 0.4), observed=TIMES)


@case
def log_logistic_by_a_custom_dist():
    pm.CustomDist(
        "y", pm.Normal("mu"), dist=lambda mu, size: pt.exp(pm.Logistic.dist(mu, 0.5, size=size)), observed=TIMES
    )


@case
def rayleigh_by_a_custom_logp():
    pm.CustomDist("y", pm.HalfNormal("s", 5), logp=lambda y, s: pt.log(y / s**2) - y**2 / (2 * s**2), observed=TIMES)


@case
def negative_binomial_by_successes():
    pm.NegativeBinomial("y", n=pm.HalfNormal("n", 5), p=pm.Beta("p", 2, 2), observed=COUNTS[:4])


@case
def moyal_mode_and_width():
    pm.Moyal("y", pm.Normal("mode", 0, 5), pm.InverseGamma("width", 2, 1), observed=TIMES)


@case
def beta_regression_near_the_bounds():
    mean, precision = pt.sigmoid(pm.Normal("b", 0, 3) * X), pm.Gamma("precision", 1, 0.05)
    pm.Beta("y", mean * precision, (1 - mean) * precision, observed=[1e-4, 0.02, 0.2, 0.4, 0.7, 0.95, 0.99, 0.9999])
