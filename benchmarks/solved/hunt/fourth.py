"""The fourth hundred."""

from itertools import pairwise

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from numpy import inf, nan
from scipy import special, stats

from benchmarks.solved.hunt.case import case
from benchmarks.solved.hunt.data import BITS, COUNTS, GROUP, ROW, SHARES, TIMES, X, Y
from benchmarks.solved.truths.truth import Marginal, Truth, blend, known


@case(is_improper=True)
def flat_carrying_capacity():
    k = pm.HalfFlat("k")
    pm.Normal("y", k / (1 + (k - 1) * pt.exp(-0.9 * ROW)), 0.5, observed=1 + TIMES)


@case(is_improper=True)
def flat_period():
    pm.Normal("y", pt.sin(TIMES / pm.HalfFlat("period")), 0.1, observed=np.sin(TIMES / 2))


@case(is_improper=True)
def flat_log_degrees():
    pm.StudentT("y", pt.exp(pm.Flat("log_nu")), observed=Y**5)


@case(is_improper=True)
def flat_outlier_scale_in_a_mixture():
    pm.NormalMixture("y", [0.9, 0.1], 0, [1, pm.HalfFlat("s")], observed=4 * Y)


@case(is_improper=True)
def flat_saturating_exponential():
    tau = pm.HalfFlat("tau")
    pm.Normal("y", tau * (1 - pt.exp(-TIMES / tau)), 0.2, observed=2 * (1 - np.exp(-TIMES / 2)))


@case(is_improper=True)
def flat_scale_of_censored_lives():
    pm.Censored("y", pm.Weibull.dist(1, pm.HalfFlat("scale")), upper=1, observed=[0.5, 1, 1, 1])


@case(is_improper=True)
def flat_cutpoint_with_an_empty_top_class():
    pm.OrderedLogistic("y", 0.0, pt.stack([0.0, pm.HalfFlat("cut")]), observed=BITS, compute_p=False)


@case(is_improper=True)
def flat_knot():
    pm.Normal("y", 3 * pt.maximum(X - pm.Flat("knot"), 0), 0.2, observed=3 * np.maximum(X, 0))


@case(is_improper=True, k=range(3))
def flat_effect_of_an_unchosen_class():
    pm.Poisson("y", pt.exp(pm.Flat("a", shape=3)[pm.Categorical("k", [0.2, 0.3, 0.5])]), observed=3)


@case(is_improper=True)
def flat_variance_of_two_groups():
    pm.Normal("y", pm.Normal("effect", pm.Flat("mu"), pm.HalfFlat("tau"), shape=2)[GROUP], 1, observed=Y)


@case(is_improper=True)
def ratio_of_two_flat_rates():
    a, b = pm.HalfFlat("a"), pm.HalfFlat("b")
    pm.Binomial("y", 50, a / (a + b), observed=20)


@case(is_improper=True)
def perfect_line_with_a_free_noise():
    pm.Normal("y", pm.Normal("b") * X, pm.HalfCauchy("s", 1), observed=2 * X)


@case(mu=[0])
def sign_constraint_by_a_soft_wall():
    mu = pm.Normal("mu")
    pm.Potential("wall", -1e4 * pt.minimum(mu, 0) ** 2)
    pm.Normal("y", mu, 1, observed=-1.0)


@case(a=[1])
def fixed_cost_past_a_limit():
    a = pm.Gamma("a", 2, 2)
    pm.Normal("y", a + 0.3 * (a > 1), 0.4, observed=1.2)


@case(a=np.arange(-2, 3.1, 0.25))
def quantised_setting():
    pm.Normal("y", pt.floor(4 * pm.Normal("a", 0.5, 0.5)) / 4, 0.5, observed=0.6)


@case(a=[-1, 0, 1, 2])
def sawtooth_response():
    pm.Normal("y", pm.Normal("a", 0.4, 0.5) % 1, 0.4, observed=0.8)


@case(t=TIMES)
def onset_of_a_hazard():
    t = pm.Uniform("t", 0, 8)
    pm.Potential("y", (pt.log(pt.where(t < TIMES, 0.6, 0.3)) - 0.3 * TIMES - 0.3 * pt.maximum(TIMES - t, 0)).sum())


@case(at=[1.25, 1.35, 3.45, 3.55])
def short_transit():
    pm.Normal("y", -1.0 * (abs(TIMES[[2, 5]] - pm.Uniform("at", 0, 5)) < 0.05), 0.6, observed=[-0.9, 0.1])


@case(a=[0.2, 0.8])
def indifference_band():
    a = pm.Beta("a", 2, 2)
    pm.Categorical("y", pt.switch(a < 0.2, [0.8, 0.2], pt.switch(a > 0.8, [0.1, 0.9], [0.5, 0.5])), observed=[1, 1])


@case(a=[0])
def loss_aversion():
    a = pm.Normal("a")
    pm.Bernoulli("y", logit_p=pt.where(a > 0, 1, -2.25) * abs(a) ** 0.88, observed=BITS)


@case(x=[0])
def horseshoe_density_by_its_bound():
    x = pm.Flat("x", initval=1)
    pm.Potential("shoe", pt.log(pt.log1p(2 / x**2)))
    pm.Normal("y", x, 1, observed=2.5)


@case(f=[0.95, 1, 1.05])
def sharp_alias_beside_a_broad_fit():
    f = pm.Normal("f", 0.5, 0.5)
    pm.Normal("y", pt.exp(-200 * abs(f - 1)) + f / 4, 0.5, observed=1.2)


@case
def steep_logistic_gate():
    a = pm.Normal("a")
    pm.Poisson("y", 2 + 3 * pt.sigmoid(300 * (a - 0.2)), observed=4)


@case
def smooth_maximum_of_two():
    a = pm.Normal("a", shape=2)
    pm.Normal("y", pt.logaddexp(5 * a[0], 5 * a[1]) / 5, 0.2, observed=1.0)


@case
def resistors_in_parallel():
    r = pm.LogNormal("r", [4, 5], 1)
    pm.Normal("y", pm.Deterministic("total", 1 / (1 / r).sum()), 4, observed=50.0)


@case
def position_from_two_ranges():
    p = pm.Normal("p", [0, 0.3], 2)
    pm.Normal("y", pt.sqrt(((p - np.array([[-1, 0], [1, 0]])) ** 2).sum(1)), 0.2, observed=[2.0, 1.6])


@case
def bearing_only():
    p = pm.Normal("p", [2, 2], 0.5)
    pm.VonMises("y", pt.arctan2(p[1], p[0]), 50, observed=0.6)


@case
def mass_and_inclination():
    cosine, mass = pm.Uniform("cosine"), pm.LogNormal("mass", 0, 1)
    pm.Normal("y", mass * pt.sqrt(1 - cosine**2), 0.2, observed=1.0)


@case
def two_decays_in_either_order():
    k = pm.LogNormal("k", -1, 1, shape=2)
    pm.Normal("y", pt.exp(-TIMES[:, None] * k).sum(1), 0.15, observed=np.exp(-TIMES) + np.exp(-TIMES / 8))


@case
def stock_and_recruits():
    a, b = pm.LogNormal("a", 0, 2), pm.HalfNormal("b", 1)
    pm.LogNormal("y", pt.log(a * TIMES) - b * TIMES, 0.5, observed=SHARES)


@case
def allometry():
    pm.Gamma("y", 8, 8 / (pm.HalfNormal("a", 5) * TIMES ** pm.Normal("b", 0.75, 0.5)), observed=SHARES)


@case
def dilution_series():
    pm.Binomial("y", 5, -pt.expm1(-pm.LogNormal("titre", 10, 5) * 10.0 ** -np.arange(3, 8)), observed=[5, 5, 3, 1, 0])


@case
def seroconversion():
    gain, loss = pm.Exponential("gain", 2), pm.Exponential("loss", 5)
    pm.Bernoulli("y", gain / (gain + loss) * -pt.expm1(-(gain + loss) * TIMES), observed=BITS)


@case
def distance_sampling():
    s = pm.Uniform("s", 0, 30)
    pm.Potential("y", (-(TIMES**2) / (2 * s**2) - pt.log(s * pt.erf(8 / s / np.sqrt(2)))).sum())


@case
def hyperbolic_discounting():
    pm.Bernoulli("y", logit_p=10 / (1 + pm.LogNormal("k", -2, 2) * TIMES[::-1]) - 6, observed=BITS)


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
def low_score_correction():
    rho = pm.Uniform("rho", -0.4, 0.6)
    cells = pt.stack([1 - 1.5 * rho, 1 + 1.2 * rho, 1 + 1.25 * rho, 1 - rho])
    pm.Categorical("y", cells / cells.sum(), observed=[0, 0, 3, 1, 3, 0])


@case
def item_with_guessing():
    pm.Bernoulli("y", 0.2 + 0.8 * pt.sigmoid(3 * (pm.Normal("ability", 0, 3) - X)), observed=BITS)


@case
def selection_on_significance():
    mu = pm.Normal("mu", 0, 3)
    z, shown = np.array([2.1, 2.0, 2.6, 2.2]), 0.05 + 0.95 * pm.math.invprobit(mu - 1.96)
    pm.Potential("y", (pm.logp(pm.Normal.dist(mu), z) - pt.log(shown)).sum())


@case
def power_prior_with_a_free_weight():
    weight, p = pm.Beta("weight", 1, 1), pm.Uniform("p")
    pm.Potential("past", pm.logp(pm.Beta.dist(1 + 30 * weight, 1 + 70 * weight), p))
    pm.Binomial("y", 20, p, observed=12)


@case
def errors_in_both_variables():
    b = pm.Cauchy("b", 0, 1)
    pm.Normal("y", b * X, pt.sqrt(0.2 + 0.1 * b**2), observed=Y)


@case
def instrument_that_is_weak():
    first, effect = pm.Normal("first", 0, 1), pm.Normal("effect", 0, 5)
    pm.Normal("y", pt.stack([first, first * effect]), 0.3, observed=[0.2, 0.6])


@case
def log_variance_regression():
    pm.Normal("y", 0, pt.exp(pm.Normal("c", 0, 50) * X), observed=Y)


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
def mixture_of_unlike_families():
    pm.Mixture(
        "y",
        pm.Dirichlet("w", [1, 1]),
        [pm.Exponential.dist(1), pm.LogNormal.dist(pm.Normal("mu", 1, 1), 0.5)],
        observed=TIMES,
    )


@case
def ones_inflated_counts():
    w = pm.Beta("w", 1, 1)
    pm.Mixture("y", [w, 1 - w], [pm.DiracDelta.dist(1), pm.Poisson.dist(3)], observed=[1, 1, 1, 0, 4, 1])


@case
def truncated_geometric_waits():
    pm.Truncated("y", pm.Geometric.dist(pm.Beta("p", 1, 1)), upper=8, observed=COUNTS + 1)


@case
def negative_binomial_by_successes():
    pm.NegativeBinomial("y", n=pm.HalfNormal("n", 5), p=pm.Beta("p", 2, 2), observed=COUNTS[:4])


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
def einsum_interaction():
    a = pm.Normal("a", shape=2)
    pm.Normal("y", pt.einsum("i,ij,j->", a, pt.as_tensor([[1.0, 0.5], [0.5, 2]]), a), 1, observed=2.0)


@case
def padded_differences():
    a = pm.Logistic("a", shape=2)
    pm.Laplace("y", pt.diff(pt.concatenate([[0.0], a, [1.0]])) ** 2, 3, observed=[5, 9.0, 7])


@case
def centred_and_scaled_inside():
    z = TIMES ** pm.Uniform("power", 0.1, 3)
    pm.Normal("y", (z - z.mean()) / z.std(), 0.4, observed=X)


@case
def integer_data_divided():
    pm.Poisson("y", pm.Gamma("rate", 2, 1) * (pt.as_tensor(COUNTS) // 2 + pt.as_tensor(ROW) / 2 + 1), observed=COUNTS)


@case
def boolean_data_added():
    flag = pt.as_tensor(BITS > 0)
    pm.Normal("y", pm.Normal("b") * (flag.astype("int8") + (X > 0)) - ~flag, 1, observed=Y)


@case
def zero_exposure_rows():
    pm.Poisson("y", pm.Gamma("rate", 1, 1) * COUNTS, observed=COUNTS * BITS)


@case
def empty_subgroup():
    s = pm.HalfNormal("s")
    pm.Normal("y", 0, s, observed=Y[X > 5])
    return known({"s": stats.halfnorm()}, 0.0)


@case(k=range(2, 8))
def variance_changes_after_a_mask():
    k = pm.DiscreteUniform("k", 2, 7)
    pm.Normal("y", 0, pt.where(k <= ROW, pm.HalfNormal("s", 3), 0.5), observed=Y)


@case(k=range(8))
def interval_of_raised_counts():
    k = pm.DiscreteUniform("k", 0, 7, shape=2)
    pm.Poisson("y", 1 + 4 * ((k.min() <= ROW) & (k.max() >= ROW)), observed=COUNTS)


@case(k=range(1, 9))
def cumulative_dose_at_an_unknown_day():
    pm.Normal("y", pt.cumsum(pm.HalfNormal("b") * SHARES)[pm.DiscreteUniform("k", 1, 8) - 1], 0.3, observed=1.5)


@case(n=range(1, 60))
def harmonic_number_of_a_count():
    n = pm.Truncated("n", pm.Poisson.dist(6), lower=1)
    pm.Normal("y", pt.psi(n + 1.0), 0.2, observed=2.4)


@case(n=range(-40, 41))
def difference_of_goals():
    n = pm.DiscreteUniform("n", -40, 40)
    pm.Potential("laplace", -abs(n) / 2)
    pm.Deterministic("points", pt.switch(n > 0, 3, pt.eq(n, 0)))


@case(n=range(21))
def defectives_in_a_lot():
    pm.HyperGeometric("y", N=20, k=pm.BetaBinomial("n", n=20, alpha=0.5, beta=4), n=8, observed=2)


@case
def bits_of_a_number():
    z = pm.Bernoulli("z", 0.5, shape=6)
    pm.Normal("y", pm.Deterministic("number", z @ 2 ** np.arange(6)), 2, observed=31.6)


@case
def majority_of_five():
    z = pm.Bernoulli("z", pm.Beta("p", 2, 2), shape=5)
    pm.Bernoulli("y", pt.where(z.sum() >= 3, 0.95, 0.1), observed=1)


@case
def one_of_two_is_a_boy():
    z = pm.Bernoulli("z", 0.5, shape=2)
    pm.Bernoulli("y", z.any().astype(float), observed=1)


@case(moments={"b": (inf, inf)})
def included_with_a_rare_prior():
    pm.Normal("y", pm.Bernoulli("z", 1e-9) * pm.Cauchy("b", 0, 1), 1, observed=7.0)


@case(n=range(150))
def thinned_overdispersed_count():
    pm.Binomial("y", pm.NegativeBinomial("n", mu=5, alpha=1.5), 0.05, observed=0)


@case(moments={"ld50": (inf, inf)})
def crossing_of_two_lines():
    b = pm.Normal("b", [1, 2], 0.15)
    pm.Deterministic("ld50", 3 / (b[1] - b[0]))


@case(moments={"life": (nan, inf)})
def customer_lifetime():
    churn = pm.Beta("churn", 1, 1)
    pm.Binomial("y", 300, churn, observed=1)
    pm.Deterministic("life", 1 / churn)


@case(moments={"value": (inf, inf)})
def perpetuity():
    pm.Deterministic("value", 1 / (0.08 - pm.Triangular("growth", lower=0, c=0.02, upper=0.1)))


@case
def lorentz_factor():
    pm.Deterministic("gamma", (1 - pm.Beta("v", 2, 2) ** 2) ** -0.5)


@case(moments={"factor": (inf, inf)})
def likelihood_ratio_as_a_quantity():
    pm.Deterministic("factor", pt.cosh(pm.Logistic("a", 0, 1.02)))


@case(moments={"odds": (inf, inf)})
def odds_ratio_under_a_student_prior():
    b = pm.StudentT("b", 7, sigma=2.5)
    pm.Bernoulli("y", logit_p=b, observed=[1, 1, 1])
    pm.Deterministic("odds", pt.exp(b))


@case(moments={"x": (nan, inf)})
def gamma_with_an_unknown_rate():
    pm.Gamma("x", 3, pm.Gamma("rate", 1.95, 1))


@case(moments={"x": (inf, inf)})
def weibull_with_an_unknown_shape():
    pm.Weibull("x", pm.Gamma("k", 20, 10), 1)


@case
def root_of_a_heavy_tail():
    pm.Deterministic("root", pm.InverseGamma("x", 0.6, 1) ** 0.25)
    exact, mean = stats.invgamma(0.6), special.gamma(0.35) / special.gamma(0.6)
    sd = np.sqrt(special.gamma(0.1) / special.gamma(0.6) - mean**2)
    return Truth({"root": Marginal(lambda r: exact.cdf(r**4), np.array([0.7, 1, 2, 9]), mean, sd)}, 0.0)


@case
def log_of_a_cauchy_scale():
    pm.Deterministic("log_s", pt.log(pm.HalfCauchy("s", 1)))
    return known({"log_s": stats.hypsecant()}, 0.0)


@case
def effect_size_and_overlap():
    mu, s = pm.Normal("mu", 0, 3), pm.HalfNormal("s", 3)
    pm.Normal("y", mu, s, observed=Y)
    pm.Deterministic("superiority", pm.math.invprobit(pm.Deterministic("d", mu / s) / np.sqrt(2)))


@case
def negated_and_rescaled():
    x = pm.Gamma("x", 1.5, 1)
    pm.Deterministic("down", 5 - 1e-7 * x)
    pm.Deterministic("squashed", pt.tanh(-x))


@case
def mutation_rate():
    pm.Poisson("y", pm.Uniform("rate", 0, 1) * 6e9 * 78, observed=4933)
    return known({"rate": stats.gamma(4934, scale=1 / 4.68e11)}, -np.log(4.68e11))


@case
def count_of_a_hundred_million():
    pm.Poisson("y", pm.Gamma("rate", 1, 1e-8), observed=123_456_789)
    return known({"rate": stats.gamma(123_456_790, scale=1 / (1 + 1e-8))}, np.log(1e-8) - 123_456_790 * np.log1p(1e-8))


@case
def prior_a_thousand_sds_away():
    pm.Normal("y", pm.TruncatedNormal("mu", 0, 0.1, lower=0), 0.1, observed=100.0)
    return known({"mu": stats.norm(50, 0.005**0.5)}, np.log(2) + stats.norm(0, 0.02**0.5).logpdf(100))


@case
def narrow_uniform_far_from_zero():
    pm.Normal("y", pm.Uniform("year", 2020, 2020.001), 1, observed=2021.0)


@case
def almost_fixed_by_its_prior():
    pm.Binomial("y", 10, pm.Beta("p", 3e8, 7e8), observed=9)
    return Truth(known({"p": stats.beta(3e8 + 9, 7e8 + 1)}, None).marginals, stats.binom(10, 0.3).logpmf(9), 1e-5)


@case
def ten_thousand_rows():
    y = stats.expon(scale=3).ppf((np.arange(10_000) + 0.5) / 10_000)
    pm.Exponential("y", scale=pm.InverseGamma("mean", 1, 1), observed=y)
    return known(
        {"mean": stats.invgamma(10_001, scale=1 + y.sum())}, special.gammaln(10_001) - 10_001 * np.log1p(y.sum())
    )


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


@case
def photons_under_dead_time():
    rate = pm.LogNormal("rate", 0, 1.5)
    pm.Poisson("y", 100 * rate * pt.exp(-rate), observed=20)
