"""The first hundred."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from numpy import inf, nan
from scipy import stats

from benchmarks.solved.hunt.case import case
from benchmarks.solved.hunt.data import BITS, COUNTS, GROUP, ROW, SHARES, TIMES, X, Y
from benchmarks.solved.truths.truth import Marginal, Truth, known


@case(k=range(1, 8))
def rate_doubles_in_a_slice():
    k, rate = pm.DiscreteUniform("k", 1, 7), pm.Exponential("rate", 0.5)
    pm.Poisson("y", pt.set_subtensor((rate * pt.ones(8))[k:], 3 * rate), observed=COUNTS)


@case(lag=range(4))
def unknown_lag():
    lag, b = pm.DiscreteUniform("lag", 0, 3), pm.Normal("b")
    pm.Normal("y", b * pt.as_tensor(X)[ROW[3:] - lag], 0.7, observed=Y[3:])


@case(k=range(-3, 3))
def negative_index():
    k = pm.DiscreteUniform("k", -3, 2)
    pm.Normal("y", pt.as_tensor(Y)[k], pm.HalfNormal("s"), observed=[1.0, 1.4])


@case
def index_by_rounding():
    u = pm.Uniform("u", 0, 8)
    pm.Normal("y", pt.as_tensor(Y)[pt.clip(pt.floor(u), 0, 7).astype(int)], 1, observed=1.0)


@case
def repeated_increments():
    a = pm.Normal("a", shape=2)
    pm.Poisson("y", pt.exp(pt.inc_subtensor(pt.zeros(3)[[0, 0, 2]], a[[0, 1, 1]])), observed=[4, 1, 0])


@case
def larger_of_two():
    a = pm.Normal("a", [0, 1], shape=2)
    pm.Normal("y", pm.Deterministic("top", a.max()), 0.5, observed=[1.2, 0.8])


@case
def dead_zone():
    a = pm.Normal("a", 0, 2)
    pm.Normal("y", pm.Deterministic("out", pt.sign(a) * pt.maximum(abs(a) - 1, 0)), 0.5, observed=0.3)


@case
def rounded_readings():
    mu, s = pm.Normal("mu", 0, 5), pm.HalfNormal("s", 2)
    d, y = pm.Normal.dist(mu, s), np.array([1, 1, 2, 1, 1.0])
    pm.Potential("y", pt.log(pt.exp(pm.logcdf(d, y + 0.5)) - pt.exp(pm.logcdf(d, y - 0.5))).sum())


@case
def all_censored():
    pm.Censored("y", pm.Exponential.dist(pm.Gamma("rate", 0.5, 1)), upper=3, observed=[3.0] * 5)


@case
def detection_limit():
    d = pm.LogNormal.dist(pm.Normal("mu", 0, 3), pm.HalfNormal("s", 2))
    pm.Censored("y", d, lower=1.5, observed=np.maximum(TIMES, 1.5))


@case
def truncated_far_out():
    pm.TruncatedNormal("y", pm.Normal("mu", 0, 20), 1, lower=0, observed=[0.02, 0.1, 0.05])


@case
def zero_truncated_counts():
    pm.Truncated("y", pm.Poisson.dist(pm.HalfCauchy("rate", 1)), lower=1, observed=[1, 1, 1, 2])


@case(top=[7.8])
def uniform_ceiling():
    pm.Uniform("y", 0, pm.HalfCauchy("top", 10), observed=TIMES)


@case(n=range(61, 401))
def serial_numbers():
    pm.DiscreteUniform("y", 1, pm.DiscreteUniform("n", 1, 400), observed=[19, 40, 42, 61])


@case(shift=[0.4])
def shifted_exponential():
    shift, rate = pm.Normal("shift", -1, 2), pm.Exponential("rate", 1)
    pm.Potential("y", pm.logp(pm.Exponential.dist(rate), TIMES - shift).sum())


@case(m=[0.4])
def pareto_minimum():
    pm.Pareto("y", pm.Gamma("alpha", 2, 1), pm.Uniform("m", 0, 0.6), observed=TIMES)


@case(c=SHARES)
def triangle_peak():
    pm.Triangular("y", lower=0, c=pm.Beta("c", 1, 1), upper=1, observed=SHARES)


@case(q=Y)
def quantile_by_asymmetric_laplace():
    pm.AsymmetricLaplace("y", mu=pm.Flat("q"), b=2, q=0.9, observed=Y)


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


@case(x=[0, 1, 2, 4])
def interpolated_prior():
    pm.Normal(
        "y", pm.Interpolated("x", np.array([-1.0, 0, 1, 2, 4, 5]), np.array([0, 1, 0.2, 0.2, 2, 0])), 2, observed=1
    )


@case(x=[1, 3, 4])
def prior_with_a_gap():
    pm.Normal(
        "y",
        pm.Mixture(
            "x", [0.3, 0.7], [pm.Uniform.dist(0, 1), pm.Uniform.dist(3, 4)], default_transform=None, initval=0.5
        ),
        2,
        observed=1,
    )


@case(x=[39.9, 40, 40.1])
def rare_distant_component():
    pm.NormalMixture("x", [0.998, 0.002], [0, 40], [1, 0.01])


@case(x=[-1e-5, 0, 1e-5])
def needle_in_a_slab():
    pm.Normal("y", pm.NormalMixture("x", [0.1, 0.9], [0, 0], [1e-6, 3]), 1, observed=2.0)


@case
def contaminated_readings():
    mu, w = pm.Normal("mu", 0, 10), pm.Beta("w", 1, 9)
    pm.Mixture("y", [1 - w, w], [pm.Normal.dist(mu, 0.3), pm.Uniform.dist(-20, 20)], observed=[1, 1.2, 9, 9.3, -4])


@case
def rare_atom_behind_a_log():
    x = pm.Mixture("x", [0.002, 0.998], [pm.Censored.dist(pm.LogNormal.dist(), lower=1.0), pm.LogNormal.dist()])
    pm.Normal("y", x, 1e-3, observed=1.0)
    return spiked(0.001, 1.0, stats.lognorm(1), 1e-3)


@case
def rare_atom_at_a_cap():
    pm.Normal("y", pm.Censored("x", pm.Normal.dist(), upper=3.9), 0.1, observed=3.9)
    return spiked(stats.norm.sf(3.9), 3.9, stats.norm(), 0.1, top=3.9)


def spiked(share, atom, slab, sd, top=inf):
    """A prior with an atom, seen once at the atom. Only the chance of lying below it is given."""
    lower, upper = (
        slab.expect(stats.norm(atom, sd).pdf, lb=a, ub=b)
        for a, b in [(atom - 9 * sd, atom), (atom, min(top, atom + 9 * sd))]
    )
    total = lower + upper + share * stats.norm.pdf(0, 0, sd)
    return Truth({"x": Marginal(lambda _: np.array([lower / total]), np.array([atom - 1e-9]))}, np.log(total), 5e-3)


@case
def only_the_sum_is_seen():
    a, b = pm.Exponential("a", 1), pm.Exponential("b", 2)
    pm.Poisson("y", 10 * (a + b), observed=[31, 28])


@case
def only_the_ratio_is_seen():
    pm.Normal("y", pm.LogNormal("a") / pm.LogNormal("b"), 0.3, observed=[2.1, 1.8])


@case
def ring():
    a = pm.Normal("a", 0, 2, shape=2)
    pm.Normal("y", pt.sqrt((a**2).sum()), 0.3, observed=2)


@case
def hyperbola():
    pm.Normal("y", pm.Normal("a") * pm.Normal("b"), 0.3, observed=1)


@case(is_improper=True)
def flat_pair_seen_through_a_sum():
    pm.Poisson("y", pt.exp(pm.Flat("a") + pm.Flat("b")), observed=COUNTS)


@case(is_improper=True)
def flat_log_rate_of_zeros():
    pm.Poisson("y", pt.exp(pm.Flat("a")), observed=[0, 0, 0])


@case(is_improper=True)
def flat_scale_of_one_point():
    pm.Normal("y", 0, pm.HalfFlat("s"), observed=1.3)


@case(is_improper=True)
def flat_dispersion():
    pm.NegativeBinomial("y", mu=3, alpha=pm.HalfFlat("alpha"), observed=[0, 0, 0, 30, 1, 0, 55, 0])


@case(is_improper=True)
def identical_readings():
    pm.Normal("y", pm.Normal("mu"), pm.HalfNormal("s"), observed=[1.0, 1.0, 1.0])


@case(is_improper=True)
def haldane_without_failures():
    p = pm.Uniform("p")
    pm.Potential("haldane", -pt.log(p) - pt.log1p(-p))
    pm.Binomial("y", 6, p, observed=6)


@case(is_improper=True)
def collapsing_component():
    pm.NormalMixture("y", [0.5, 0.5], [0, 1], [pm.HalfNormal("s"), 1], observed=[0, 0, 1.2, 0.7, 2.0])


@case(is_improper=True)
def flat_phase():
    pm.Normal("y", pt.sin(X + pm.Flat("phase")), 0.5, observed=Y)


@case(moments={"s": (nan, inf)})
def flat_scale_of_three_points():
    pm.Normal("y", 0, pm.HalfFlat("s"), observed=Y[:3])


@case(moments={"mu": (inf, inf), "s": (inf, inf)})
def jeffreys_two_points():
    s = pm.HalfFlat("s")
    pm.Potential("jeffreys", -pt.log(s))
    pm.Normal("y", pm.Flat("mu"), s, observed=[1.0, 2.0])


@case
def nanomolar():
    pm.Normal("y", 1e-8 / (1e-8 + pm.LogNormal("kd", -19, 3)), 0.05, observed=[0.62, 0.7])


@case
def rate_per_second():
    pm.Poisson("y", pm.HalfNormal("rate", 1) * 3.15e11, observed=4)


@case(t=[1.7e9 + 100, 1.7e9 + 200])
def epoch_seconds():
    pm.Logistic("y", pm.Normal("t", 1.7e9, 1e6), 5, observed=1.7e9 + 150 + 10 * Y)


@case
def billion_trials():
    pm.Binomial("y", 10**9, pm.Beta("p", 0.5, 0.5), observed=10**9 - 3)


@case
def tiny_gamma_prior_on_nothing():
    pm.Poisson("y", pm.Gamma("x", 0.05, 0.05), observed=0)
    return known({"x": stats.gamma(0.05, scale=1 / 1.05)}, 0.05 * np.log(0.05 / 1.05))


@case
def bathtub_prior():
    pm.Bernoulli("y", pm.Beta("p", 0.05, 0.05), observed=1)
    pm.Normal("other")
    exact = stats.beta(1.05, 0.05)
    return Truth(
        {"p": Marginal(exact.cdf, np.array([0.1, 0.5, 0.9, 1 - 1e-9]), exact.mean(), exact.std())}, np.log(0.5)
    )


@case(moments={"odds": (nan, inf)})
def odds_with_one_failure():
    p = pm.Beta("p", 1, 1)
    pm.Binomial("y", 9, p, observed=8)
    pm.Deterministic("odds", p / (1 - p))


@case(moments={"nnt": (inf, inf)})
def number_needed_to_treat():
    p = pm.Beta("p", 1, 1, shape=2)
    pm.Binomial("y", 100, p, observed=[12, 45])
    pm.Deterministic("nnt", 1 / (p[1] - p[0]))


@case(moments={"ratio": (inf, inf)})
def risk_ratio_with_no_events():
    p = pm.Beta("p", 1, 1, shape=2)
    pm.Binomial("y", 20, p, observed=[0, 5])
    pm.Deterministic("ratio", p[1] / p[0])


@case(moments={"slope": (inf, inf)})
def tangent_of_an_angle():
    a = pm.Normal("a", 0.8, 0.2)
    pm.Deterministic("slope", pt.tan(a))


@case(moments={"income": (inf, inf)})
def lognormal_mean_with_a_vague_scale():
    s = pm.HalfCauchy("s", 1)
    pm.LogNormal("y", 0.6, s, observed=TIMES)
    pm.Deterministic("income", pt.exp(0.6 + s**2 / 2))


@case(moments={"wait": (inf, inf)})
def queue_near_capacity():
    load = pm.Uniform("load")
    pm.Normal("y", load, 0.08, observed=0.6)
    pm.Deterministic("wait", load / (1 - load))


@case
def log_of_a_distance():
    a = pm.Normal("a", 0.5, 1)
    pm.Deterministic("size", pt.log(abs(a)))
    pm.Deterministic("square", a**2)


@case
def wrapped_hour():
    t = pm.Normal("t", 23, 2)
    pm.Deterministic("hour", t % 24)
    pm.Deterministic("day", t // 24)


@case
def option_payoff():
    price = pm.LogNormal("price", 0, 0.4)
    pm.Deterministic("payoff", pt.maximum(price - 1.5, 0))


@case
def rare_loss():
    a = pm.Normal("a")
    pm.Deterministic("loss", a + pt.switch(a > 4.5, 1e6, 0))


@case
def entropy_of_a_coin():
    p = pm.Beta("p", 3, 2)
    pm.Deterministic("entropy", -p * pt.log(p) - (1 - p) * pt.log1p(-p))


@case
def three_faults():
    z = pm.Bernoulli("z", [0.1, 0.2, 0.05], shape=3)
    pm.Bernoulli("alarm", 1 - 0.99 * pt.prod(1 - 0.8 * z), observed=1)
    pm.Deterministic("faults", z.sum())


@case(car=range(3))
def three_doors():
    car = pm.Categorical("car", [1 / 3] * 3)
    pm.Categorical("opened", pt.as_tensor([[0, 0.5, 0.5], [0, 0, 1], [0, 1, 0]])[car], observed=2)


@case(d=range(1, 7))
def dice_with_an_odd_sum():
    d = pm.DiscreteUniform("d", 1, 6, shape=2)
    pm.Potential("odd", pt.switch(pt.eq(d.sum() % 2, 1), 0, -inf))
    pm.Deterministic("quotient", d[0] / d[1])


@case(n=range(200))
def integer_halves():
    n = pm.NegativeBinomial("n", mu=10, alpha=3)
    pm.Binomial("y", n // 2, 0.6, observed=4)


@case(k=range(1, 1500))
def long_geometric_wait():
    pm.Normal("y", pt.log(pm.Geometric("k", 0.03)), 1, observed=4)


@case(degree=range(4))
def unknown_power():
    pm.Normal("y", pm.Normal("b") * X ** pm.DiscreteUniform("degree", 0, 3), 1, observed=Y)


@case
def which_likelihood():
    z, mu = pm.Bernoulli("z", 0.5), pm.Gamma("mu", 2, 1)
    pm.Potential(
        "y",
        pt.switch(z, pm.logp(pm.Poisson.dist(mu), COUNTS), pm.logp(pm.Geometric.dist(1 / (1 + mu)), COUNTS + 1)).sum(),
    )


@case
def masked_counts():
    pm.Bernoulli("y", pm.Beta("p", 1, 1), observed=np.ma.masked_array(BITS, ROW > 5))


@case
def nan_rows_masked_by_hand():
    y, mu = np.where(ROW == 2, nan, Y), pm.Normal("mu")
    pm.Potential("y", pt.switch(pt.isnan(y), 0, -((y - mu) ** 2) / 2).sum())


@case
def zero_weights():
    pm.Potential("y", (BITS * pm.logp(pm.StudentT.dist(3, mu=pm.Normal("mu")), Y)).sum())


@case
def three_shares():
    p = pm.Dirichlet("p", [2, 1, 3])
    pm.Binomial("y", 20, p[0] + p[1] / 2, observed=13)


@case
def stick_breaking():
    pm.Categorical("y", pm.StickBreakingWeights("w", 2.0, K=2), observed=[0, 0, 1, 2, 0])


@case
def ordered_pair():
    c = pm.Normal("c", [-1, 1], 2, transform=pm.distributions.transforms.ordered)
    pm.OrderedProbit("y", 0.3, c, observed=[0, 2, 2], compute_p=False)


@case
def correlation_by_hand():
    r = pm.Uniform("r", -1, 1)
    pm.MvNormal("y", [0, 0], pt.eye(2) * (1 - r) + r, observed=np.c_[X, Y - 0.7])


@case
def bare_correlations():
    pm.LKJCorr("r", n=3, eta=2)
    exact = stats.beta(2.5, 2.5, -1, 2)
    return known({"r[1, 0]": exact}, 0.0)


@case
def box_cox():
    lam = pm.Normal("lam", 0, 1)
    pm.Potential("y", (pm.logp(pm.Normal.dist(0.7, 1), (TIMES**lam - 1) / lam) + (lam - 1) * np.log(TIMES)).sum())


@case
def root_of_a_normal():
    pm.Normal("y", 0, pt.sqrt(pm.Normal("v", 1, 1)), observed=Y[:2])


@case
def identity_link_counts():
    pm.Poisson("y", pm.Normal("a", 3, 2) + pm.Normal("b", 0, 2) * X, observed=COUNTS)


@case(moments={"b": (inf, inf)})
def lapse_rate():
    lapse = pm.Beta("lapse", 1, 10)
    pm.Bernoulli("y", lapse / 2 + (1 - lapse) * pm.math.invprobit(pm.Cauchy("b", 0, 1) * X), observed=BITS)


@case
def complementary_log_log():
    pm.Bernoulli("y", 1 - pt.exp(-pt.exp(pm.Normal("a", 0, 10) + pm.Normal("b", 0, 10) * X)), observed=BITS)


@case
def partial_likelihood():
    eta = pm.Normal("b", 0, 3) * X[::-1] * (2 * GROUP - 1)
    pm.Potential("cox", (eta - pt.log(pt.cumsum(pt.exp(eta)[::-1])[::-1]))[BITS == 1].sum())


@case
def huber_location():
    r = abs(Y - pm.Flat("mu"))
    pm.Potential("huber", -pt.where(r < 0.5, r**2 / 2, 0.5 * r - 0.125).sum())


@case
def trimmed_loss():
    pm.Potential("trimmed", -pt.sort((Y - pm.Normal("mu", 0, 3)) ** 2)[:5].sum())


@case
def aliased_frequency():
    pm.Normal("y", pt.cos(pm.Uniform("f", 0, 20) * ROW), 0.5, observed=np.cos(1.1 * ROW))


@case
def zeta_by_a_finite_sum():
    s = pm.Uniform("s", 0, 5)
    pm.Potential("y", -s * np.log(COUNTS + 1).sum() - 8 * pt.logsumexp(-s * np.log(np.arange(1, 21))))


@case
def single_precision_data():
    pm.Gamma("y", mu=pm.HalfNormal("mu", 5), sigma=np.float32(2.1), observed=TIMES.astype("float32"))


@case
def small_integers_overflow():
    x = pm.Data("x", np.array([100, 120, 90], "int8"))
    pm.Normal("y", pm.Normal("b") * (x + x) / 100, 1, observed=[1, 2, 3])


@case
def mean_reverting_path():
    pull = pm.HalfNormal("pull", 2)
    pm.EulerMaruyama("y", 0.5, lambda x, k: (-k * x, 1.0), (pull,), init_dist=pm.Normal.dist(), observed=Y)


@case
def derived_by_a_custom_dist():
    pm.CustomDist("y", pm.HalfNormal("s", 2), dist=lambda s, size: abs(pm.Normal.dist(1, s, size=size)), observed=TIMES)


@case
def share_of_variance():
    between, within = pm.HalfNormal("between"), pm.HalfNormal("within")
    pm.Normal("y", 0, pt.sqrt(between**2 + within**2 / (1 + ROW)), observed=Y)
    pm.Deterministic("share", between**2 / (between**2 + within**2))


@case
def observed_maximum():
    pm.CustomDist("y", pm.Normal("mu"), dist=lambda mu, size: pt.max(pm.Normal.dist(mu, 1, size=20)), observed=3.0)
