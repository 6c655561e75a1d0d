"""Time series, recurrences and correlated observations."""

from itertools import pairwise

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from scipy import stats

from tests.models.hunt.case import case
from tests.models.hunt.data import BITS, SHARES, X, Y
from tests.models.truths.truth import Marginal, Truth, known


@case
def mean_reverting_path():
    pull = pm.HalfNormal("pull", 2)
    pm.EulerMaruyama("y", 0.5, lambda x, k: (-k * x, 1.0), (pull,), init_dist=pm.Normal.dist(), observed=Y)


@case
def transition_matrix_powers():
    a, b = pm.Beta("a", 1, 1), pm.Beta("b", 1, 1)
    step = pt.stack([pt.stack([1 - a, a]), pt.stack([b, 1 - b])])
    pm.Binomial("y", 20, (step @ step)[:, 1], observed=[8, 13])


@case
def learning_rate_in_a_loop():
    rate, value, values = pm.Beta("rate", 1, 1), pt.as_tensor(0.5), []
    for reward in BITS:
        values.append(value)
        value += rate * (reward - value)
    pm.Normal("y", pt.stack(values), 0.2, observed=SHARES)


@case
def epidemic_by_euler_steps():
    beta, ill, well = pm.LogNormal("beta", 0, 0.5), 0.02, 0.98
    for _ in range(6):
        new = well * -pt.expm1(-beta * ill)
        ill, well = 0.7 * ill + new, well - new
    pm.Binomial("y", 40, ill, observed=12)


@case
def smoothing_by_scan():
    keep = pm.Beta("keep", 2, 2)
    level = pytensor.scan(
        lambda y, last, k: k * last + (1 - k) * y,
        sequences=[pt.as_tensor(Y[:-1])],
        outputs_info=[0 * keep],
        non_sequences=[keep],
        return_updates=False,
    )
    pm.Normal("y", level, 0.7, observed=Y[1:])
    grid = (np.arange(20_000) + 0.5) / 20_000
    mass, last = stats.beta(2, 2).pdf(grid) / 20_000, 0
    for seen, following in pairwise(Y):
        last = grid * last + (1 - grid) * seen
        mass *= stats.norm(last, 0.7).pdf(following)
    return Truth(
        {
            "keep": Marginal(
                lambda x: np.array([mass[grid < each].sum() for each in x]) / mass.sum(), np.arange(1, 20) / 20
            )
        },
        np.log(mass.sum()),
        1e-8,
    )


@case
def autoregression_with_a_constant():
    pm.AR("y", pm.Normal("rho", 0, 0.7, shape=2), sigma=0.7, constant=True, init_dist=pm.Normal.dist(), observed=Y)
    design = np.c_[np.ones(7), Y[:-1]]
    cov = np.linalg.inv(design.T @ design + np.eye(2)) * 0.49
    mean, evidence = (
        cov @ design.T @ Y[1:] / 0.49,
        stats.multivariate_normal(cov=0.49 * (np.eye(7) + design @ design.T)).logpdf(Y[1:]),
    )
    return known({"rho[1]": stats.norm(mean[1], cov[1, 1] ** 0.5)}, evidence + stats.norm.logpdf(Y[0]))


@case
def drift_of_an_observed_walk():
    pm.GaussianRandomWalk("y", mu=pm.Laplace("drift", 0, 0.2), sigma=0.8, init_dist=pm.Normal.dist(), observed=Y)


@case
def precision_matrix_with_one_unknown():
    pm.MvNormal("y", np.zeros(2), tau=pt.eye(2) + pm.Uniform("c", -0.99, 0.99) * np.eye(2)[::-1], observed=np.c_[X, Y])


@case
def periodic_kernel_amplitude():
    kernel = np.exp(-2 * np.sin(X[:, None] - X) ** 2)
    pm.MvStudentT("y", nu=4, mu=np.zeros(8), scale=pm.HalfNormal("eta") ** 2 * kernel + 0.3 * np.eye(8), observed=Y)


@case
def volatility_from_yesterdays_return():
    variance = pm.HalfNormal("omega") + pm.Uniform("alpha") * Y[:-1] ** 2
    pm.Normal("y", 0, pt.sqrt(variance), observed=Y[1:])
