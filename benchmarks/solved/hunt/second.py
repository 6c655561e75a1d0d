"""The second hundred."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from numpy import inf, nan
from scipy import special, stats

from benchmarks.solved.hunt.case import case
from benchmarks.solved.hunt.data import BITS, COUNTS, GROUP, ROW, SHARES, TIMES, X, Y
from benchmarks.solved.truths.truth import Marginal, Truth, blend, known


@case(is_improper=True)
def flat_log_dispersion():
    pm.NegativeBinomial("y", mu=pm.Exponential("mu", 0.2), alpha=pt.exp(pm.Flat("a")), observed=COUNTS**2)


@case(is_improper=True)
def flat_concentration():
    k = pm.HalfFlat("k")
    pm.BetaBinomial("y", n=40, alpha=k / 2, beta=k / 2, observed=[0, 40, 1, 38, 2, 39, 0])


@case(is_improper=True)
def flat_length_scale():
    cov = pm.gp.cov.ExpQuad(1, pm.HalfFlat("length"))(X[:, None]) + 0.01 * np.eye(8)
    pm.MvNormal("y", np.zeros(8), cov, observed=Y)


@case(is_improper=True)
def flat_steepness():
    pm.Normal("y", pt.tanh(pm.HalfFlat("k") * X), 0.03, observed=np.tanh(0.4 * X))


@case(is_improper=True)
def flat_position_of_a_bump():
    pm.Normal("y", 5 * pt.exp(-((X - pm.Flat("at")) ** 2)), 0.1, observed=5 * np.exp(-(X**2)))


@case(is_improper=True)
def flat_in_one_state():
    pm.Normal("y", pm.Bernoulli("z", 0.5) * pm.Flat("b") * X, 0.1, observed=2 * X)


@case(is_improper=True)
def flat_mean_of_an_empty_group():
    pm.Poisson("y", pm.HalfFlat("rate", shape=7)[[0, 1, 2, 3, 4, 5, 5, 5]], observed=COUNTS)


@case(is_improper=True)
def log_flat_group_spread():
    pm.Normal("y", 0, pt.sqrt(0.01 + pt.exp(2 * pm.Flat("log_tau"))), observed=Y)


@case(is_improper=True)
def reciprocal_prior_by_potential():
    tau = pm.HalfNormal("tau", 10)
    pm.Potential("reference", -pt.log(tau))
    pm.Normal("y", 0, pt.sqrt(0.01 + tau**2), observed=Y)


@case(is_improper=True)
def potential_outgrows_the_prior():
    a = pm.Normal("a")
    pm.Potential("cubic", 0.01 * a**3)


@case(is_improper=True)
def gamma_density_at_zero():
    pm.Normal("y", 0, pm.Exponential("s", 1), observed=0.0)


@case(is_improper=True)
def separated_in_one_direction():
    pm.Bernoulli("y", logit_p=pm.Flat("a") + pm.Flat("b") * X, observed=X > 1)


@case(is_improper=True)
def flat_gamma_shape_by_mean():
    k = pm.HalfFlat("k")
    pm.Gamma("y", k, k / pm.LogNormal("mean"), observed=[2.0, 2.0])


@case(is_improper=True)
def pole_inside_the_range():
    a = pm.Normal("a")
    pm.Potential("pole", -pt.log(abs(a - 4.3)))


@case(nu=[50])
def flat_with_a_stated_cap():
    nu = pm.HalfFlat("nu")
    pm.Potential("cap", pt.switch(nu < 50, 0, -inf))
    pm.StudentT("y", nu, observed=Y)


@case(t=[1.6, 2.1])
def flat_centre_of_a_window():
    t = pm.Flat("t")
    pm.Uniform("y", t - 1, t + 1, observed=[1.1, 2.6, 2.0])


@case(t=X)
def threshold_between_rows():
    pm.Bernoulli("y", pt.where(pm.Normal("t") < X, 0.8, 0.2), observed=BITS)


@case(t=np.arange(-3, 4))
def ceiling_of_a_normal():
    pm.Poisson("y", pt.exp(pt.ceil(pm.Normal("t", 0.3, 0.8))), observed=2)


@case(a=[0.37])
def slight_step():
    pm.Potential("step", 0.004 * (pm.Normal("a") > 0.37))


@case(a=[0.5, 0.52])
def narrow_notch():
    a = pm.Normal("a")
    pm.Potential("notch", pt.switch((a > 0.5) & (a < 0.52), -inf, 0))


@case(a=[1.3, 1.305])
def narrow_bonus():
    a = pm.Normal("a")
    pm.Potential("bonus", 3.0 * (abs(a - 1.3025) < 0.0025))


@case(a=[0.68, 0.7, 0.72])
def narrow_line_on_a_background():
    pm.Poisson("y", 3 + 9 * pt.exp(-(((pm.Uniform("a", -5, 5) - 0.7) / 0.003) ** 2)), observed=9)


@case(mu=np.r_[Y - 0.01, Y, Y + 0.01])
def sharp_inliers():
    pm.NormalMixture("y", [0.1, 0.9], pm.Normal("mu", 0, 3), [0.002, 2], observed=Y)


@case(a=[0, 1, 2])
def tax_brackets():
    a = pm.Normal("a", 1, 1)
    pm.Normal("y", pt.interp(a, [0, 1, 2], [0, 0.1, 0.5]), 0.1, observed=0.2)


@case(a=[0.8])
def bucket_by_search():
    a = pm.Uniform("a")
    pm.Poisson("y", pt.as_tensor([2.0, 3, 5])[pt.searchsorted(pt.as_tensor([0.33, 0.8]), a)], observed=4)


@case
def winner_by_argmax():
    a = pm.Normal("a", [0, 0.5], shape=2)
    pm.Bernoulli("y", pt.as_tensor([0.4, 0.6])[pt.argmax(a)], observed=1)
    evidence = 0.4 + 0.2 * stats.norm.cdf(0.5 / np.sqrt(2))
    both = stats.multivariate_normal([0, -0.5], [[1, 1], [1, 2]])
    cdf = np.vectorize(lambda x: (0.4 * stats.norm.cdf(x) + 0.2 * both.cdf([x, 0])) / evidence)
    return Truth({"a[0]": Marginal(cdf, np.linspace(-3, 3, 25))}, np.log(evidence))


@case
def inside_a_disc():
    a = pm.Normal("a", 0.3, shape=2)
    pm.Potential("disc", pt.log((a**2).sum() < 1))


@case(a=[0])
def cusp_prior():
    a = pm.Flat("a")
    pm.Potential("bridge", -pt.sqrt(abs(a)))
    pm.Normal("y", a, 1, observed=1.5)


@case(a=[0])
def integrable_pole():
    a = pm.Normal("a", 1, 1)
    pm.Potential("pole", -0.3 * pt.log(abs(a)))


@case
def wiggle_on_a_bell():
    a = pm.Normal("a")
    pm.Potential("ripple", 0.2 * pt.cos(40 * a))


@case
def period_of_a_sparse_series():
    pm.Normal("y", pt.sin(2 * np.pi * TIMES / pm.LogNormal("period", 0.5, 0.5)), 0.8, observed=np.sin(3 * TIMES))


@case
def atom_behind_an_exponential():
    x = pm.CustomDist("x", dist=lambda size: pt.exp(pt.clip(pm.Normal.dist(size=size), -inf, 3.3)))
    pm.Deterministic("z", pt.log(x))
    return capped(3.3)


@case
def atom_behind_a_shift():
    x = pm.CustomDist("x", dist=lambda size: 0.1 + 3 * pm.Censored.dist(pm.Normal.dist(), upper=3.2, size=size))
    pm.Deterministic("z", (x - 0.1) / 3)
    return capped(3.2)


def capped(top):
    return Truth({"z": Marginal(stats.norm.cdf, np.array([0, 2, top - 0.01]))}, 0.0)


@case
def rare_zero_in_a_hurdle_prior():
    pm.HurdleLogNormal("x", psi=0.9995, mu=0, sigma=1)
    return Truth({"x": Marginal(lambda x: 0.0005 + 0.9995 * stats.lognorm(1).cdf(x), np.array([0.01, 1]))}, 0.0)


@case(moments={"cv": (inf, inf)})
def coefficient_of_variation():
    mu, s = pm.Normal("mu", 0, 10), pm.HalfNormal("s", 2)
    pm.Normal("y", mu, s, observed=Y + 5)
    pm.Deterministic("cv", s / mu)


@case(moments={"half_life": (nan, inf)})
def half_life_of_two_events():
    rate = pm.HalfNormal("rate", 2)
    pm.Exponential("y", rate, observed=[1.5])
    pm.Deterministic("half_life", np.log(2) / rate)


@case(moments={"mean": (inf, inf)})
def weibull_mean_life():
    k = pm.Exponential("k", 0.5)
    pm.Weibull("y", k, 3, observed=TIMES)
    pm.Deterministic("mean", 3 * pt.gamma(1 + 1 / k))


@case(moments={"mean": (inf, inf)})
def pareto_mean():
    alpha = pm.Gamma("alpha", 2, 0.5)
    pm.Pareto("y", alpha, 1, observed=1 + SHARES / 2)
    pm.Deterministic("mean", alpha / (alpha - 1))


@case(moments={"long_run": (inf, inf)})
def long_run_effect():
    rho = pm.Uniform("rho", -1, 1)
    pm.Normal("y", rho * Y[:-1], 0.4, observed=Y[1:] / 3)
    pm.Deterministic("long_run", 1 / (1 - rho))


@case(moments={"sd": (nan, inf)})
def stationary_spread():
    rho = pm.Uniform("rho", -1, 1)
    pm.Normal("y", rho * Y[:-1], 0.4, observed=Y[1:] / 3)
    pm.Deterministic("sd", 1 / pt.sqrt(1 - rho**2))


@case(moments={"r": (nan, inf)})
def inverse_distance():
    a = pm.Normal("a", [3, 2], shape=2)
    pm.Deterministic("r", 1 / pt.sqrt((a**2).sum()))
    return Truth(
        {
            "r": Marginal(
                lambda r: stats.ncx2(2, 13).sf(r**-2.0),
                np.array([0.2, 0.3, 0.5]),
                np.sqrt(np.pi / 2) * special.i0e(13 / 4),
            )
        },
        0.0,
    )


@case(moments={"r": (inf, inf)})
def reciprocal_of_a_square():
    pm.Deterministic("r", 1 / pm.Normal("parallax", 6, 1) ** 2)


@case
def ratio_with_a_removable_pole():
    a = pm.Normal("a", 0.2, 1)
    pm.Deterministic("sinc", pt.sin(a) / a)
    pm.Deterministic("growth", pt.expm1(a) / a)


@case
def ratio_with_a_guard():
    a = pm.Normal("a", 3, 1)
    pm.Deterministic("r", 1 / (a**2 + 0.01))


@case
def bounded_function_of_a_ratio():
    a = pm.Normal("a", [1, 0.5], shape=2)
    pm.Deterministic("angle", pt.arctan(a[0] / a[1]))


@case(moments={"e": (np.sqrt(5), inf)})
def exponential_of_a_square():
    pm.Deterministic("e", pt.exp(0.4 * pm.Normal("a") ** 2))


@case(moments={"e": (inf, inf)})
def double_exponential():
    pm.Deterministic("e", pt.exp(pt.exp(pm.Normal("a", 0, 0.2))))


@case(moments={"e": (nan, inf)})
def exponential_of_a_laplace():
    pm.Deterministic("e", pt.exp(pm.Laplace("a", 0, 0.55)))


@case(moments={"e": (inf, inf)})
def exponential_of_a_product():
    pm.Deterministic("e", pt.exp(pm.Normal("a", 0, 1.05) * pm.Normal("b")))


@case(moments={"a": (inf, inf)})
def trace_of_a_cauchy():
    pm.Mixture("a", [1 - 1e-7, 1e-7], [pm.Normal.dist(), pm.Cauchy.dist(0, 1)])


@case(moments={"a": (nan, inf)})
def tail_in_one_state():
    pm.StudentT("a", nu=pt.switch(pm.Bernoulli("z", 1e-4), 1.5, 30))


@case(moments={"a": (inf, inf)})
def unknown_degrees_in_a_prior():
    pm.StudentT("a", nu=pm.Gamma("nu", 20, 1))


@case(moments={"x": (nan, inf)})
def next_waiting_time():
    rate = pm.Gamma("rate", 1, 1)
    pm.Exponential("y", rate, observed=2.0)
    pm.Exponential("x", rate)


@case(moments={"r": (inf, inf)}, n=range(80))
def share_of_a_count_that_can_be_zero():
    pm.Deterministic("r", 5 / pm.Poisson("n", 25))


@case(n=range(1, 60))
def exponential_of_a_count():
    pm.Deterministic("size", 2.0 ** pm.Poisson("n", 3))
    exact = stats.poisson(3)
    return Truth(
        {
            "size": Marginal(
                lambda x: exact.cdf(np.log2(x)), np.array([3, 9, 70.0]), np.exp(3), np.sqrt(np.exp(9) - np.exp(6))
            )
        },
        0.0,
    )


@case(moments={"prize": (inf, inf)}, n=range(1, 200))
def saint_petersburg():
    pm.Deterministic("prize", 2.0 ** pm.Geometric("n", 0.5))


@case
def count_with_a_power_tail():
    pm.Geometric("n", pm.Beta("p", 8, 2))
    exact = stats.betanbinom(1, 8, 2, loc=1)
    return Truth({"n": Marginal(exact.cdf, np.arange(1, 9), exact.mean(), exact.std())}, 0.0)


@case
def count_in_the_millions():
    pm.Binomial("y", pm.Poisson("n", 2e6), 0.5, observed=10**6)
    return known({"n": stats.poisson(1e6, loc=10**6)}, stats.poisson(1e6).logpmf(10**6))


@case(n=range(900))
def count_with_two_regimes():
    pm.Mixture("n", [0.99, 0.01], [pm.Poisson.dist(2), pm.Poisson.dist(700)])


@case(k=range(3))
def permuted_labels():
    k = pm.Categorical("k", [0.2, 0.3, 0.5], shape=3)
    pm.Potential("distinct", pt.log(pt.neq(k, pt.roll(k, 1)).all()))
    pm.Normal("y", k, 1, observed=[0.2, 1.9, 1.2])


@case
def exclusive_or():
    a, b = pm.Bernoulli("a", 0.3), pm.Bernoulli("b", 0.6)
    pm.Bernoulli("y", pt.switch(a ^ b, 0.9, 0.05), observed=[1, 1, 0])
    pm.Deterministic("both", a & b)


@case
def spins_on_a_ring():
    s = 2 * pm.Bernoulli("z", 0.5, shape=8) - 1
    pm.Potential("bonds", 0.7 * (s * pt.roll(s, 1)).sum() + (s * X).sum() / 3)
    pm.Deterministic("magnet", s.mean())


@case
def first_success():
    z = pm.Bernoulli("z", 0.3, shape=5)
    pm.Normal("y", pm.Deterministic("first", pt.argmax(z)), 1, observed=2.2)


@case
def absorbing_state():
    alive = pt.cumprod(pm.Bernoulli("z", 0.8, shape=5))
    pm.Bernoulli("y", 0.6 * alive, observed=[1, 0, 1, 0, 0])


@case(k=range(-4, 5))
def signed_remainder():
    k = pm.DiscreteUniform("k", -4, 4)
    pm.Normal("y", k % 3 + k // 3 + pt.round(k / 2), 1, observed=1.0)


@case(n=range(8))
def split_of_a_total():
    pm.Poisson("y", 1 + pm.Multinomial("n", 7, [0.2, 0.5, 0.3]), observed=[4, 1, 0])


@case(k=range(1, 6))
def order_with_its_own_scale():
    k = pm.DiscreteUniform("k", 1, 5)
    pm.Normal("y", pm.Normal("b", 0, 10.0 ** (-2 * k + 2)), 1, observed=1.0)


@case(k=range(1, 6))
def bound_set_by_a_count():
    pm.Normal("y", pm.Uniform("u", 0, pm.DiscreteUniform("k", 1, 5)), 1, observed=2.5)


@case(a=[-2.6, -2.3, 2.3, 2.6, 5.5, 6.5])
def modes_in_one_state_only():
    z, a = pm.Bernoulli("z", 0.3), pm.Normal("a", 0, 3)
    pm.Normal("y", pt.switch(z, a**2, a), 0.1, observed=6.0)


@case
def likelihood_against_the_prior():
    pm.StudentT("y", 4, mu=pm.StudentT("a", 4, mu=0, sigma=0.1), sigma=0.1, observed=300.0)


@case
def cubic_roots():
    a = pm.Normal("a", 0, 20)
    pm.Normal("y", a * (a - 0.5) * (a - 30), 0.05, observed=0.0)
    slopes, roots = np.array([15, 14.75, 885]), np.array([0, 0.5, 30])
    mass = stats.norm(0, 20).pdf(roots) / slopes
    return Truth(
        {"a": Marginal(lambda _: mass.cumsum()[:2] / mass.sum(), np.array([0.25, 10]))}, np.log(mass.sum()), 4e-4
    )


@case
def flip_flop_absorption():
    a, b = pm.LogNormal("a", 0, 1), pm.LogNormal("b", -0.93, 1)
    pm.Normal(
        "y", (pt.exp(-b * TIMES) - pt.exp(-a * TIMES)) / (a - b + 1e-9), 0.1, observed=TIMES * np.exp(-0.7 * TIMES)
    )


@case
def logistic_growth_before_the_bend():
    k, r = pm.LogNormal("k", 4, 2), pm.HalfNormal("r", 1)
    pm.Poisson("y", k / (1 + (k - 1) * pt.exp(-r * ROW)), observed=COUNTS)


@case
def extremes_with_a_shape():
    xi, s = pm.Normal("xi", 0, 0.5), pm.HalfNormal("s", 5)
    pm.Potential(
        "y", pt.switch(1 + xi * TIMES / s > 0, -pt.log(s) - (1 + 1 / xi) * pt.log1p(xi * TIMES / s), -inf).sum()
    )


@case
def cure_fraction():
    cured, rate = pm.Beta("cured", 1, 1), pm.Gamma("rate", 1, 1)
    left = (1 - cured) * pt.exp(-rate * TIMES)
    pm.Potential("y", pt.log(pt.where(1 - BITS, rate * left, cured + left)).sum())


@case
def delayed_entry():
    pm.Truncated("y", pm.Weibull.dist(pm.Gamma("k", 2, 1), 2), lower=TIMES * 0.8, observed=TIMES)


@case
def truncated_prior_in_the_far_tail():
    pm.TruncatedNormal("x", 0, 1, lower=30)
    return known({"x": stats.truncnorm(30, inf)}, 0.0)


@case
def censored_counts():
    pm.Censored("y", pm.Poisson.dist(pm.HalfNormal("rate", 10)), upper=3, observed=np.minimum(COUNTS, 3))


@case
def truncated_gamma_prior():
    pm.Poisson("y", pm.Truncated("rate", pm.Gamma.dist(2, 1), lower=1, upper=2.5), observed=COUNTS)


@case
def far_tail_probability():
    pm.Binomial("y", 10**12, pt.erfc(pm.Normal("z", 5, 2) / np.sqrt(2)) / 2, observed=3)


@case
def known_to_twelve_digits():
    pm.Normal("y", pm.Normal("f", 9.192631770e9, 1), 0.01, observed=9.192631770e9 + 0.25)
    offset = known({"f": stats.norm(0.25 / 1.0001, 10001**-0.5)}, stats.norm(0, 1.0001**0.5).logpdf(0.25))
    return offset | {"f": offset["f"].shifted(9.192631770e9)}


@case
def bounds_far_wider_than_the_data():
    pm.Normal("y", pm.Uniform("mu", -1e9, 1e9), 1, observed=Y)
    return known(
        {"mu": stats.norm(Y.mean(), 8**-0.5)}, stats.norm(Y.mean()).logpdf(Y).sum() + np.log(np.sqrt(np.pi / 4) / 2e9)
    )


@case
def cross_section():
    pm.Poisson("y", 2 + 1e45 * pm.Exponential("area", 1e44), observed=3)


@case
def precision_from_bugs():
    pm.Normal("y", 0, tau=pm.Gamma("tau", 0.001, 0.001), observed=1e4)
    return known({"tau": stats.gamma(0.501, scale=1 / (0.001 + 5e7))}, stats.t(0.002).logpdf(1e4))


@case
def huge_weight():
    pm.Potential("y", 1e9 * pm.logp(pm.Poisson.dist(pm.Exponential("rate", 1)), 3))
    return Truth(
        known({"rate": stats.gamma(3e9 + 1, scale=1 / (1e9 + 1))}, None).marginals,
        special.gammaln(3e9 + 1) - (3e9 + 1) * np.log(1e9 + 1) - 1e9 * np.log(6),
        2e-5,
    )


@case
def sorted_uniforms():
    pm.Uniform("u", shape=3, transform=pm.distributions.transforms.ordered, initval=[0.2, 0.5, 0.8])
    return known({f"u[{k}]": stats.beta(k + 1, 3 - k) for k in range(3)}, -np.log(6))


@case
def scale_with_no_transform():
    pm.Normal("y", 0, pt.sqrt(1 + pm.Exponential("v", 1, default_transform=None)), observed=Y)


@case(k=[0])
def pole_with_no_transform():
    pm.Gamma("k", 0.5, 1, default_transform=None)
    return known({"k": stats.gamma(0.5)}, 0.0)


@case
def circular_prior():
    pm.Normal("y", pt.cos(pm.VonMises("angle", 2.5, 1)), 0.5, observed=-0.5)
    grid = np.linspace(-np.pi, np.pi, 20001)
    mass = stats.vonmises(1, 2.5).pdf(grid) * stats.norm(np.cos(grid), 0.5).pdf(-0.5)
    below = np.r_[0, np.cumsum(mass[1:] + mass[:-1]) * np.pi / 20000]
    return Truth(
        {"angle": Marginal(lambda x: np.interp(x, grid, below / below[-1]), np.linspace(-3.1, 3.1, 20))},
        np.log(below[-1]),
        1e-7,
    )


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
def covariance_of_two():
    pm.LKJCholeskyCov("chol", n=2, eta=3, sd_dist=pm.Exponential.dist(1))
    return known({"chol_corr[0, 1]": stats.beta(3, 3, -1, 2), "chol_stds[1]": stats.expon()}, 0.0)


@case
def transition_matrix_powers():
    a, b = pm.Beta("a", 1, 1), pm.Beta("b", 1, 1)
    step = pt.stack([pt.stack([1 - a, a]), pt.stack([b, 1 - b])])
    pm.Binomial("y", 20, (step @ step)[:, 1], observed=[8, 13])


@case
def softmax_temperature():
    pm.Categorical("y", logit_p=np.array([0, 1.0, 1.2]) / pm.HalfNormal("heat", 1), observed=[2, 2, 1, 2])


@case
def group_means_by_segment():
    s = pm.HalfNormal("s", shape=2)
    pm.Normal("y", 0.5, s[GROUP], observed=Y)
    pm.Deterministic("larger", s[0] > s[1])
    pm.Deterministic("gap", abs(s[0] - s[1]))
