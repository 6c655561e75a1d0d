"""Models with several parameters or a vector of them, most of which have a closed form."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from numpy import inf
from scipy import special, stats

from tests.models.hunt.case import case
from tests.models.hunt.data import COUNTS, GROUP, ROW, TIMES, Y
from tests.models.truths.truth import Truth, blend, known


@case
def many_shares_and_their_sum():
    p = pm.Dirichlet("p", np.ones(8) / 2)
    pm.Multinomial("y", COUNTS.sum(), p, observed=COUNTS)
    pm.Deterministic("low", p[:4].sum())
    return known(
        {"p[0]": stats.beta(0.5, 25.5), "low": stats.beta(5, 21)},
        stats.dirichlet_multinomial(np.ones(8) / 2, 22).logpmf(COUNTS),
    )


@case
def total_of_eight_rates():
    rate = pm.Gamma("rate", 0.5, 1, shape=8)
    pm.Poisson("y", rate, observed=COUNTS)
    pm.Deterministic("total", rate.sum())
    pm.Deterministic("ratio", rate[6] / rate[1])
    return known(
        {"total": stats.gamma(26, scale=0.5), "ratio": stats.betaprime(7.5, 2.5)},
        stats.nbinom(0.5, 0.5).logpmf(COUNTS).sum(),
    )


@case
def reciprocals_of_eight_rates():
    rate = pm.Gamma("rate", 1, 1, shape=8)
    pm.Poisson("y", rate, observed=COUNTS)
    pm.Deterministic("wait", 1 / rate)
    return known(
        {f"wait[{k}]": stats.invgamma(1 + COUNTS[k], scale=2) for k in ROW}, stats.nbinom(1, 0.5).logpmf(COUNTS).sum()
    )


@case
def seven_heavy_tails_together():
    pm.MvStudentT("x", nu=2, mu=np.zeros(7), scale=np.eye(7) + 0.5)
    return known({"x[0]": stats.t(2, scale=1.5**0.5)}, 0.0)


@case
def chain_of_gammas():
    steps = pm.Gamma("steps", 2, 1, shape=7)
    pm.Poisson("y", steps.sum(), observed=30)
    pm.Deterministic("total", steps.sum())
    pm.Deterministic("odds", steps[0] / steps[1])
    return known({"total": stats.gamma(44, scale=0.5), "odds": stats.betaprime(2, 2)}, stats.nbinom(14, 0.5).logpmf(30))


@case
def sign_lost_in_seven_dimensions():
    pm.Mixture("x", [0.8, 0.2], [pm.MvNormal.dist(np.full(7, at), np.eye(7) * sd**2) for at, sd in [(0, 1), (9, 0.1)]])
    parts = known({"near": stats.norm(), "far": stats.norm(9, 0.1)}, None)
    return Truth({"x[0]": blend([parts["near"], parts["far"]], [0.8, 0.2])}, 0.0)


@case
def walk_and_its_exponential():
    x = pm.GaussianRandomWalk("x", sigma=0.7, init_dist=pm.Normal.dist(0, 0.7), steps=19)
    pm.Deterministic("price", pt.exp(x[-1]))
    pm.Deterministic("energy", (pt.diff(x) ** 2).sum())
    return known({"price": stats.lognorm(0.7 * 20**0.5), "energy": stats.chi2(19, scale=0.49)}, 0.0)


@case
def effects_under_a_heavy_scale():
    pm.Normal("x", 0, pt.sqrt(pm.InverseGamma("v", 0.9, 0.9)), shape=6)
    return known({"x[0]": stats.t(1.8), "v": stats.invgamma(0.9, scale=0.9)}, 0.0)


@case
def largest_of_ten():
    pm.Deterministic("top", pm.Beta("p", 2, 1, shape=10).max())
    return known({"top": stats.beta(20, 1), "p[3]": stats.beta(2, 1)}, 0.0)


@case
def sparse_shares():
    pm.Categorical("y", pm.Dirichlet("p", np.full(3, 0.2)), observed=[0, 0, 1])
    return known(
        {"p[2]": stats.beta(0.2, 3.4), "p[0]": stats.beta(2.2, 1.4)}, np.log(0.2 * 1.2 * 0.2 / (0.6 * 1.6 * 2.6))
    )


@case
def five_sorted_exponentials():
    pm.Exponential("x", 1, shape=5, transform=pm.distributions.transforms.ordered, initval=TIMES[:5])
    return known({"x[0]": stats.expon(scale=0.2)}, -np.log(120))


@case
def heavy_block_beside_a_light_one():
    pm.MvStudentT("x", nu=1.9, mu=np.zeros(6), scale=np.eye(6))
    pm.Gamma("g", 3, 1)
    return known({"x[5]": stats.t(1.9), "g": stats.gamma(3)}, 0.0)


@case
def narrow_component_in_four_dimensions():
    pm.Mixture(
        "x", [0.97, 0.03], [pm.MvNormal.dist(np.full(4, at), np.eye(4) * sd**2) for at, sd in [(0, 1), (1, 0.02)]]
    )
    parts = known({"broad": stats.norm(), "narrow": stats.norm(1, 0.02)}, None)
    return Truth({"x[0]": blend([parts["broad"], parts["narrow"]], [0.97, 0.03])}, 0.0)


@case
def six_waits_with_one_rate():
    pm.Exponential("x", pm.Gamma("rate", 2, 1), shape=6)
    return known({"x[0]": stats.lomax(2), "rate": stats.gamma(2)}, 0.0)


@case
def zero_sum_contrast():
    x = pm.ZeroSumNormal("x", 2, shape=(3, 4), n_zerosum_axes=2)
    pm.Deterministic("contrast", x[0, 0] - x[0, 1])
    return known({"x[2, 3]": stats.norm(0, 2**0.5), "contrast": stats.norm(0, 4 / 3**0.5)}, 0.0)


@case
def gamma_chain_of_three():
    shape = pm.Poisson("n", pm.Gamma("rate", 3, 1))
    pm.Binomial("kept", shape, 0.5)
    return known({"n": stats.nbinom(3, 0.5), "kept": stats.nbinom(3, 2 / 3), "rate": stats.gamma(3)}, 0.0)


@case
def variances_by_group():
    pm.Normal("y", 0, pt.sqrt(pm.InverseGamma("v", 0.01, 0.01, shape=2))[GROUP], observed=Y)
    squares = np.bincount(GROUP, Y**2) / 2 + 0.01
    evidence = 2 * (0.01 * np.log(0.01) + special.gammaln(2.01) - special.gammaln(0.01)) - 2.01 * np.log(squares).sum()
    return known({"v[0]": stats.invgamma(2.01, scale=squares[0])}, evidence - 4 * np.log(2 * np.pi))


@case
def eight_conversion_rates():
    p = pm.Beta("p", 0.5, 0.5, shape=8)
    pm.Binomial("y", 7, p, observed=COUNTS)
    pm.Deterministic("odds", p / (1 - p))
    return known(
        {f"odds[{k}]": stats.betaprime(COUNTS[k] + 0.5, 7.5 - COUNTS[k]) for k in ROW},
        stats.betabinom(7, 0.5, 0.5).logpmf(COUNTS).sum(),
    )


@case
def six_truncated_effects():
    pm.Normal("y", pm.HalfNormal("x", 1, shape=6), 1, observed=Y[:6])
    exact = stats.truncnorm(-Y[0] / 2**0.5, inf, Y[0] / 2, 0.5**0.5)
    return known({"x[0]": exact}, stats.skewnorm(1, 0, 2**0.5).logpdf(Y[:6]).sum())


@case
def three_clusters_in_six_dimensions():
    centres = [(0, 1), (4, 0.5), (-7, 0.2)]
    pm.Mixture("x", [0.6, 0.3, 0.1], [pm.MvNormal.dist(np.full(6, at), np.eye(6) * sd**2) for at, sd in centres])
    parts = known({str(at): stats.norm(at, sd) for at, sd in centres}, None)
    return Truth({"x[0]": blend(list(parts.marginals.values()), [0.6, 0.3, 0.1])}, 0.0)


@case
def products_along_a_chain():
    x = pm.LogNormal("x", 0, 0.3, shape=7)
    pm.LogNormal("y", pt.log(x.prod()), 0.3, observed=1.0)
    return known({"x[0]": stats.lognorm(0.3 * (7 / 8) ** 0.5)}, stats.norm(0, 0.3 * 8**0.5).logpdf(0))
