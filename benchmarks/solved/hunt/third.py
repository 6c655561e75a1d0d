"""The third hundred."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from numpy import inf, nan
from scipy import special, stats

from benchmarks.solved.hunt.case import case
from benchmarks.solved.hunt.data import BITS, COUNTS, GROUP, ROW, SHARES, TIMES, X, Y
from benchmarks.solved.truths.truth import Marginal, Truth, blend, known


@case(is_improper=True)
def flat_precision_beside_a_floor():
    pm.Normal("y", 0, pt.sqrt(0.02 + 1 / pm.HalfFlat("precision")), observed=Y)


@case(is_improper=True)
def flat_decay_rate():
    pm.Normal("y", 4 * pt.exp(-pm.HalfFlat("k") * TIMES), 0.2, observed=4 * np.exp(-0.3 * TIMES))


@case(is_improper=True)
def flat_hill_coefficient():
    h = pm.HalfFlat("h")
    pm.Normal("y", TIMES**h / (2**h + TIMES**h), 0.03, observed=TIMES / (2 + TIMES))


@case(is_improper=True)
def flat_mixture_mean():
    pm.NormalMixture("y", [0.5, 0.5], [0, pm.Flat("mu")], 0.5, observed=np.r_[Y / 3, Y / 3 + 6])


@case(is_improper=True)
def flat_rate_switched_off():
    pm.Poisson("y", pt.switch(pm.Bernoulli("z", 0.5), pm.HalfFlat("rate"), 0.01), observed=COUNTS)


@case(is_improper=True, k=range(9))
def flat_mean_of_an_empty_segment():
    k = pm.DiscreteUniform("k", 0, 8)
    pm.Normal("y", pt.switch(k > ROW, pm.Flat("a"), pm.Normal("b", 0, 5)), 0.2, observed=Y)


@case(is_improper=True)
def flat_truncation_point():
    pm.TruncatedNormal("y", 0, 10, upper=pm.Flat("top", initval=5), observed=Y)


@case(is_improper=True)
def flat_skewness():
    pm.SkewNormal("y", alpha=pm.Flat("alpha"), observed=SHARES)


@case(is_improper=True)
def flat_dirichlet_total():
    pm.DirichletMultinomial("y", 30, pm.HalfFlat("total") * np.ones(3), observed=[[28, 1, 1], [0, 30, 0], [2, 1, 27]])


@case(is_improper=True)
def flat_factor_of_a_product():
    pm.Normal("y", pm.Flat("a") * pm.Normal("b", 5, 1), 1, observed=Y)


@case(is_improper=True)
def ridge_penalty_of_the_wrong_sign():
    a = pm.StudentT("a", 30)
    pm.Potential("penalty", 0.05 * abs(a))


@case(is_improper=True)
def differences_alone():
    a = pm.Flat("a", shape=6)
    pm.Potential("smooth", -abs(pt.diff(a)).sum())


@case(is_improper=True)
def flat_logit_under_a_guessing_floor():
    pm.Binomial("y", 400, 0.25 + 0.75 * pt.sigmoid(pm.Flat("a")), observed=300)


@case(is_improper=True)
def count_weighted_without_end():
    pm.Potential("size", 0.2 * pm.Geometric("n", 0.1))


@case(a=[-0.05, 0.05])
def excluded_null_region():
    a = pm.Normal("a", 0, 2)
    pm.Potential("region", pt.log(abs(a) > 0.05))
    pm.Normal("y", a, 1, observed=0.8)


@case(a=[0.9, 1, 1.1])
def resonance():
    a = pm.Normal("a", 0, 1)
    pm.Normal("y", 1e-4 / ((a - 1) ** 2 + 1e-4), 0.7, observed=0.9)


@case(a=[-0.02, 0, 0.02])
def non_local_prior():
    a = pm.Normal("a", 0.6, 1)
    pm.Potential("dip", -1e-5 / a**2)


@case(a=[0.69, 0.71])
def narrow_stripe_in_a_plane():
    a, b = pm.Normal("a"), pm.Gumbel("b", 0, 1)
    pm.Potential("stripe", pt.exp(-(((a - 0.7) / 0.01) ** 2)) + 0.1 * a * pt.tanh(b))


@case(x=[0.49, 0.5, 0.51])
def fair_coin_spike():
    pm.Binomial("y", 20, pm.Mixture("x", [0.05, 0.95], pm.Beta.dist([1e6, 1], [1e6, 1])), observed=14)


@case
def spikes_in_six_effects():
    pm.Normal("y", pm.NormalMixture("x", [0.01, 0.99], [1, 0], [0.001, 1], shape=6), 1, observed=Y[:6])
    weights = np.array([0.01, 0.99]) * stats.norm([1, 0], np.hypot(1, [0.001, 1])).pdf(Y[:6, None])
    parts = known(
        {"spike": stats.norm(1 + (Y[0] - 1) / (1e6 + 1), (1e6 + 1) ** -0.5), "slab": stats.norm(Y[0] / 2, 0.5**0.5)},
        None,
    )
    return Truth(
        {"x[0]": blend([parts["spike"], parts["slab"]], weights[0] / weights[0].sum())}, np.log(weights.sum(1)).sum()
    )


@case
def notches_in_six_effects():
    x = pm.Normal("x", shape=6)
    pm.Potential("notch", -2.0 * (abs(x - 0.4) < 0.002).sum())
    lost = -np.expm1(-2) * np.diff(stats.norm.cdf([0.398, 0.402]))[0]
    cdf = lambda x: (stats.norm.cdf(x) - lost * (x > 0.4)) / (1 - lost)  # noqa: E731
    return Truth({"x[0]": Marginal(cdf, np.array([-1, 0, 0.39, 0.41, 1]))}, 6 * np.log1p(-lost))


@case
def atom_behind_a_logistic():
    x = pm.CustomDist("x", dist=lambda size: pt.sigmoid(pm.Censored.dist(pm.Normal.dist(), lower=-3.4, size=size)))
    pm.Deterministic("z", pm.math.logit(x))
    return Truth({"z": Marginal(stats.norm.cdf, np.array([-3.3, 0, 2]))}, 0.0)


@case
def atom_that_depends_on_a_parent():
    top = pm.Normal("top", 5, 1)
    pm.Censored("x", pm.Normal.dist(), upper=top)
    return known({"top": stats.norm(5, 1)}, 0.0)


@case(a=[-1, 1])
def clipped_probability():
    pm.Bernoulli("y", pt.clip(0.5 + pm.Normal("a") * X / 2, 0.01, 0.99), observed=BITS)


@case
def softplus_rate():
    pm.Poisson("y", pt.softplus(pm.Normal("a", 0, 100) * X + 2), observed=COUNTS)


@case
def hinge_loss():
    pm.Potential("hinge", -pt.maximum(0, 1 - (2 * BITS - 1) * pm.Normal("w", 0, 3) * X).sum())


@case
def worst_residual():
    pm.Potential("minimax", -4 * abs(Y - pm.Normal("a", 0, 3)).max())


@case
def running_maximum():
    a = pm.Normal("a")
    pm.Normal("y", pt.max(pt.tril(pt.outer(pt.ones(8), pt.exp(a * X))), axis=1), 1, observed=TIMES)


@case
def geometric_adstock():
    keep = pm.Beta("keep", 2, 2)
    pm.Normal("y", pt.dot(pt.tril(keep ** abs(ROW[:, None] - ROW)), BITS), 0.5, observed=Y + 0.5)


@case
def polynomial_by_powers():
    pm.Normal("y", (pm.Normal("r", 0, 0.7) ** np.arange(4)).sum(), 0.3, observed=0.6)


@case
def masked_by_a_parameter_free_test():
    s = pm.HalfNormal("s")
    pm.Normal("y", 0, (s * TIMES)[Y > 0], observed=Y[Y > 0])


@case
def strided_and_reversed():
    a = pm.Normal("a", shape=2)
    pm.Poisson("y", pt.exp(pt.tile(a, 4)[::-1][1::3]), observed=[3, 0, 5])


@case
def paired_comparisons():
    skill = pt.concatenate([pt.zeros(1), pm.Logistic("skill", shape=2)])
    pm.Binomial("y", 5, logit_p=skill[[0, 0, 1]] - skill[[1, 2, 2]], observed=[0, 2, 5])


@case
def ranked_choices():
    u = pm.Normal("b", 0, 2) * X[[6, 7, 2, 4]]
    pm.Potential("ranks", sum(u[k] - pt.logsumexp(u[k:]) for k in range(3)))


@case
def signal_detection():
    d, c = pm.Normal("d", 0, 2), pm.Normal("c")
    pm.Binomial("y", 10, pm.math.invprobit(pt.stack([d / 2 - c, -d / 2 - c])), observed=[10, 0])


@case
def pooled_tests():
    pm.Bernoulli("y", 1 - (1 - pm.Beta("p", 0.3, 3)) ** (10 * COUNTS + 5), observed=BITS)


@case
def randomised_response():
    pm.Binomial("y", 200, 0.25 + pm.Beta("p", 0.5, 0.5) / 2, observed=38)


@case
def inbreeding():
    p, f = pm.Uniform("p"), pm.Uniform("f")
    mixed = 2 * p * (1 - p) * (1 - f)
    pm.Multinomial("y", 30, pt.stack([p - mixed / 2, mixed, 1 - p - mixed / 2]), observed=[20, 9, 1])


@case
def branch_length():
    pm.Binomial("y", 100, 0.75 * -pt.expm1(-4 * pm.Exponential("d", 0.2) / 3), observed=68)


@case
def signal_over_background():
    s, b = pm.HalfFlat("s"), pm.Gamma("b", 9, 3)
    pm.Poisson("y", s + b, observed=0)


@case
def distance_from_a_parallax():
    pm.Normal("y", 1 / pm.Gamma("r", 3, 0.7), 0.3, observed=-0.1)


@case
def lighthouse():
    pm.Cauchy("y", pm.Uniform("x", -20, 20), pm.Uniform("h", 0, 10), observed=[-4.0, 0.3, 6.0])


@case
def putting_angle():
    pm.Binomial(
        "y",
        50,
        pt.erf(pt.arcsin(0.1 / TIMES) / pm.HalfNormal("s") / np.sqrt(2)),
        observed=[50, 49, 44, 35, 33, 22, 19, 9],
    )


@case
def activation_energy():
    log_a, e = pm.Normal("log_a", 20, 20), pm.Normal("e", 5e4, 3e4)
    pm.StudentT("y", 5, mu=log_a - e / (8.314 * (300 + 10 * X)), sigma=0.5, observed=Y)


@case
def self_exciting_events():
    gaps, jump = TIMES[:, None] - TIMES, pm.Beta("jump", 1, 2)
    base = pm.Exponential("base", 1)
    pm.Potential("y", pt.log(base + jump * np.where(gaps > 0, np.exp(-gaps), 0).sum(1)).sum() - 8 * base - 7 * jump)


@case
def gompertz_hazard():
    g = pm.Normal("g", 0.013, 0.5)
    pm.Potential("y", (BITS * g * TIMES - 0.2 * pt.expm1(g * TIMES) / g).sum())


@case
def interval_censored_gamma():
    d = pm.Gamma.dist(2, pm.LogNormal("rate"))
    pm.Potential("y", pm.math.logdiffexp(pm.logcdf(d, TIMES + 1), pm.logcdf(d, TIMES)).sum())


@case
def censored_at_both_ends():
    pm.Censored("y", pm.Logistic.dist(pm.Normal("mu", 0, 5), 0.7), lower=0, upper=1, observed=np.clip(Y, 0, 1))


@case(low=[-0.9])
def unknown_lower_truncation():
    pm.TruncatedNormal("y", 0, 1.5, lower=pm.Normal("low", -2, 1), observed=Y)


@case(a=[-0.9], b=[2.6])
def both_ends_unknown():
    pm.Uniform("y", pm.Normal("a", -2, 2), pm.Normal("b", 4, 2), observed=Y)


@case(shift=[0.4])
def three_parameter_weibull():
    pm.Potential("y", pm.logp(pm.Weibull.dist(1.2, 3), TIMES - pm.Uniform("shift", -3, 3)).sum())


@case
def truncated_binomial_families():
    pm.Truncated("y", pm.Binomial.dist(4, pm.Beta("p", 1, 1)), lower=1, observed=[1, 1, 1, 1, 2])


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
def bessel_difference_of_counts():
    rate = pm.Gamma("rate", 2, 1)
    pm.Potential("y", pt.log(pt.ive(COUNTS, 2 * rate)).sum())


@case
def generalised_poisson():
    lam = pm.Uniform("lam", 0, 1)
    pm.Potential("y", ((COUNTS - 1) * pt.log(2 + lam * COUNTS) - lam * COUNTS).sum())


@case
def species_by_ewens():
    theta = pm.Gamma("theta", 1, 0.1)
    pm.Potential("y", 7 * pt.log(theta) + pt.gammaln(theta) - pt.gammaln(theta + 40))


@case
def clayton_copula():
    t, u, v = pm.Exponential("t", 0.5), SHARES, special.expit(Y)
    pm.Potential("y", (pt.log1p(t) - (1 + t) * np.log(u * v) - (2 + 1 / t) * pt.log(u**-t + v**-t - 1)).sum())


@case
def spatial_lag():
    near, rho = np.roll(np.eye(3), 1, 0), pm.Uniform("rho", -1, 1)
    filtered = pt.eye(3) - rho * near
    pm.Potential("y", pt.log(pt.linalg.det(filtered)) - ((filtered @ Y[5:]) ** 2).sum() / 2)


@case
def matrix_normal_rows():
    pm.MatrixNormal(
        "y", np.zeros((4, 2)), rowcov=np.eye(4) + pm.HalfNormal("shared"), colcov=np.eye(2), observed=Y.reshape(4, 2)
    )


@case
def dirichlet_precision():
    pm.Dirichlet("y", pm.LogNormal("k", 0, 3) * np.array([0.5, 0.5]), observed=np.c_[SHARES, 1 - SHARES])


@case(n=range(7, 300))
def trials_and_chance_both_unknown():
    pm.Binomial("y", pm.Poisson("n", 15), pm.Beta("p", 1, 1), observed=COUNTS[4:])


@case(n=range(40))
def sum_of_a_random_number_of_claims():
    pm.Gamma("y", 2 * (pm.Poisson("n", 3) + 1), 1, observed=19.0)


@case(k=range(1, 7))
def window_of_unknown_length():
    k = pm.DiscreteUniform("k", 1, 6)
    pm.Normal("y", pt.as_tensor(Y)[-k:].mean(), 0.3, observed=1.5)


@case(k=range(8))
def one_outlier():
    k = pm.Categorical("k", np.ones(8) / 8)
    pm.Normal("y", pm.Normal("mu"), pt.set_subtensor(pt.ones(8)[k], 5), observed=Y)


@case(k=range(8))
def rotation_of_a_template():
    pm.Poisson("y", pt.as_tensor(TIMES)[(ROW + pm.DiscreteUniform("k", 0, 7)) % 8] + 3, observed=COUNTS)


@case(g=range(3))
def genotypes_of_parents():
    g = pm.Binomial("g", 2, 0.1, shape=2)
    pm.Bernoulli("y", g.prod() / 4, observed=[1, 0, 0])


@case(k=range(3))
def ordinal_state():
    pm.Normal("y", pm.OrderedLogistic("k", pm.Normal("eta"), np.array([-1.0, 1]), compute_p=False), 0.5, observed=1.7)


@case(n=range(13))
def censored_latent_count():
    pm.Normal("y", pm.Censored("n", pm.Poisson.dist(4), upper=5), 1, observed=5.5)


@case(n=range(30))
def zero_inflated_latent_count():
    pm.Binomial("y", pm.ZeroInflatedPoisson("n", 0.6, 4), pm.Beta("p", 2, 2), observed=[0, 0])


@case
def unanimous_witnesses():
    guilty, biased = pm.Bernoulli("guilty", 0.5), pm.Bernoulli("biased", 1e-12)
    pm.Binomial("y", 80, pt.where(biased, 0.99, pt.where(guilty, 0.7, 0.1)), observed=80)


@case(moments={"icer": (inf, inf)})
def cost_per_effect():
    pm.Deterministic("icer", pm.Gamma("cost", 20, 0.01) / pm.Logistic("effect", 2, 0.1))


@case(moments={"time": (inf, inf)})
def doubling_time():
    pm.Deterministic("time", np.log(2) / pt.log(pm.Gamma("growth", 300, 200)))


@case(moments={"period": (inf, inf)})
def return_period():
    pm.Deterministic("period", 2 / pt.erfc(pm.Normal("z", 2, 0.8)))


@case(moments={"vif": (nan, inf)})
def variance_inflation():
    pm.Deterministic("vif", 1 / (1 - (2 * pm.Beta("u", 4, 1.7) - 1) ** 2))


@case(moments={"kurtosis": (inf, inf)})
def excess_kurtosis():
    pm.Deterministic("kurtosis", 6 / (pm.Gamma("nu", 30, 2) - 4))


@case(moments={"power": (inf, inf)})
def power_with_an_unknown_exponent():
    pm.Deterministic("power", pm.LogNormal("base", 0, 1.1) ** pm.Normal("exponent"))


@case(moments={"x": (inf, inf)})
def pareto_with_an_unknown_index():
    pm.Pareto("x", pm.Gamma("alpha", 12, 2), 1)


@case(moments={"x": (inf, inf)})
def lognormal_with_an_exponential_variance():
    pm.LogNormal("x", 0, pm.Exponential("s", 5))


@case(moments={"x": (0, inf), "s": (nan, inf)})
def normal_with_a_pareto_scale():
    pm.Normal("x", 0, pm.Pareto("s", 1.9, 1))


@case
def herd_immunity():
    r = pm.LogNormal("r", 1, 0.3)
    pm.Deterministic("threshold", 1 - 1 / r)
    pm.Deterministic("decibels", 10 * pt.log10(r))
    pm.Deterministic("cube", (r - 3) ** 3)


@case
def tiny_difference_of_large_numbers():
    a = pm.Normal("a", 1e6, 1e-3)
    pm.Deterministic("excess", a**2 - 1e12)
    return known({"excess": stats.norm(0, 2e3)}, 0.0)


@case
def failure_probability_near_zero():
    pm.Deterministic("risk", pt.exp(-pm.Gamma("x", 40, 1)))
    mean, square = 2.0**-40, 3.0**-40
    return Truth(
        {
            "risk": Marginal(
                lambda p: stats.gamma(40).sf(-np.log(p)), np.exp(-np.arange(25.0, 60)), mean, np.sqrt(square - mean**2)
            )
        },
        0.0,
    )


@case
def reliability_near_one():
    pm.Binomial("y", 10**7, pm.Beta("p", 1, 1), observed=10**7)
    return known({"p": stats.beta(1e7 + 1, 1.0)}, -np.log(10**7 + 1))


@case
def national_debt():
    pm.Laplace("y", pm.Normal("debt", 3e13, 1e13), 1e11, observed=3.3e13 + 1e11 * Y[:3])


@case
def units_that_differ_by_twenty_orders():
    pm.Gumbel("y", pm.Normal("a", 0, 1e-10) * 1e10 + pm.Exponential("b", 1e-10) * X / 1e10, 1, observed=Y)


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
