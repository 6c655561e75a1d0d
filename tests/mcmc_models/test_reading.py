"""Models that are easy to misread. Each is solved to a value that is found without the tape, or refused."""

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from pytensor import sparse as sparse_ops
from scipy import integrate, sparse, special, stats

import conjcheck as cc

Y, T = np.array([0.1, -0.3, 0.2, 0, 2.1, 1.8, 2.3, 1.9]), np.arange(8)
N = pm.Normal


def solved(write, *args, **options):
    with pm.Model() as model:
        write(*args)
    return cc.solve(model, **options)


def mean(write, name, *args):
    return solved(write, *args).marginals[name].mean()


def quadrature_mean(density, low=-12, high=12, points=(0, 1)):
    total, first = (integrate.quad(lambda x, k=k: x**k * density(x), low, high, points=points)[0] for k in (0, 1))
    return first / total


def log_likelihood(level, y):
    return pm.logp(N.dist(level, 0.5), y).sum()


def by_parts(first, second):
    return lambda k, a, b: pm.Potential("y", log_likelihood(a, first(k)) + log_likelihood(b, second(k)))


def by_mean(level):
    return lambda k, a, b: N("y", pm.Deterministic("level", level(k, a, b)), 0.5, observed=pm.Data("data", Y))


DATA = pt.as_tensor(Y)
CHANGE_POINTS = {
    "ones": by_mean(lambda k, a, b: pt.concatenate([a * pt.ones(k), b * pt.ones(8 - k)])),
    "repeat": by_mean(lambda k, a, b: pt.repeat(pt.stack([a, b]), pt.stack([k, 8 - k]))),
    "set": by_mean(lambda k, a, b: pt.full(8, b)[:k].set(a)),
    "set by mask": by_mean(lambda k, a, b: pt.full(8, b)[pt.lt(T, k)].set(a)),
    "slice": by_parts(lambda k: DATA[:k], lambda k: DATA[k:]),
    "mask": by_parts(lambda k: DATA[pt.lt(T, k)], lambda k: DATA[pt.ge(T, k)]),
    "arange": by_parts(lambda k: DATA[pt.arange(k)], lambda k: DATA[pt.arange(k, 8)]),
    "nonzero": by_parts(lambda k: DATA[pt.lt(T, k).nonzero()], lambda k: DATA[pt.ge(T, k).nonzero()]),
}


@pytest.mark.parametrize("form", CHANGE_POINTS)
def test_a_change_point_however_it_is_written(form):
    solution = solved(lambda: CHANGE_POINTS[form](pm.DiscreteUniform("k", 0, 7), N("a", 0, 3), N("b", 0, 3)))
    covariances = (9 * np.equal.outer(k > T, k > T) + np.eye(8) / 4 for k in T)
    evidences = np.array([stats.multivariate_normal(cov=each).logpdf(Y) for each in covariances])
    means = [4 * Y[k:].sum() / (4 * (8 - k) + 1 / 9) for k in T]
    assert solution.marginals["b"].mean() == pytest.approx(special.softmax(evidences) @ means, abs=1e-4)
    assert solution.log_evidence() == pytest.approx(special.logsumexp(evidences) - np.log(8), abs=1e-4)


def test_a_length_with_no_bound():
    def write():
        k = pm.Poisson("k", 3)
        pm.Deterministic("steps", pt.arange(k))
        N("y", pt.arange(k).sum(), 2, observed=9)

    k, solution = np.arange(60), solved(write)
    weights = stats.poisson.pmf(k, 3) * stats.norm.pdf(9, k * (k - 1) / 2, 2)
    assert solution.marginals["k"].mean() == pytest.approx(weights @ k / weights.sum(), abs=1e-4)
    assert "steps is left out: its shape depends on the value of a variable." in solution.notes


def test_a_variable_whose_own_length_varies_is_refused():
    with pytest.raises(cc.Unsolvable, match="the shape of x depends on the value of another variable"):
        solved(lambda: N("x", shape=pm.DiscreteUniform("k", 1, 4)))


def test_a_loop_whose_length_is_a_variable():
    def write():
        steps, x = pm.DiscreteUniform("k", 1, 4), N("x")
        N("y", pytensor.scan(lambda h: 2 * h, outputs_info=x, n_steps=steps, return_updates=False)[-1], observed=5)

    k = np.arange(1, 5)
    weights = stats.norm.pdf(5, 0, np.sqrt(1 + 4.0**k))
    assert mean(write, "k") == pytest.approx(weights @ k / weights.sum(), abs=1e-4)


@pytest.mark.parametrize("size", [2, 12])
def test_a_sum_over_the_positive_entries(size):
    def write():
        x = N("x", shape=size)
        pm.Potential("penalty", -x[x > 0].sum())

    expected = quadrature_mean(lambda x: np.exp(-x * x / 2 - max(x, 0)))
    assert mean(write, "x[0]") == pytest.approx(expected, abs=3e-4)


def test_inverting_an_integer_is_bitwise():
    assert mean(lambda: N("y", pt.switch(~pm.Bernoulli("z", 0.5), 0, 3), observed=0.2), "z") == pytest.approx(0.5)


LEVELS = {
    "crossed bounds": (lambda a: pt.clip(0, a, 1), lambda a: max(a, 0)),
    "ifelse": (lambda a: pytensor.ifelse(a > 0, a * a, a), lambda a: a * a if a > 0 else a),
    "median": (lambda a: pt.median(pt.stack([a, 0, 1])), lambda a: np.clip(a, 0, 1)),
    "sparse": (
        lambda a: sparse_ops.dot(sparse.csr_matrix([[2.0, 0], [1, 1]]), pt.stack([a, 1]))[1],
        lambda a: a + 1,
    ),
    "unit diagonal": (
        lambda a: pt.linalg.solve_triangular(pt.full((2, 2), a), np.ones(2), lower=True, unit_diagonal=True)[1],
        lambda a: 1 - a,
    ),
}


@pytest.mark.parametrize("name", LEVELS)
def test_ops_mean_what_they_do_in_pytensor(name):
    level, plain = LEVELS[name]
    expected = quadrature_mean(lambda a: np.exp(-a * a / 2 - (2 - plain(a)) ** 2 / 2))
    assert mean(lambda: N("y", level(N("a")), observed=2), "a") == pytest.approx(expected, abs=3e-4)


def custom(forward):
    return lambda: pm.CustomDist("b", dist=lambda size: forward(N.dist(size=size)))


def spiked(value):
    return pt.switch(pt.eq(value, 0), np.log(0.5), np.log(0.5) + pm.logp(N.dist(), value))


ATOMS = {
    "spike": lambda: pm.Mixture("b", [0.5, 0.5], [pm.DiracDelta.dist(0.0), N.dist()]),
    "rare spike": lambda: pm.Mixture("b", [1e-9, 1 - 1e-9], [pm.DiracDelta.dist(0.3), N.dist()], shape=4),
    "spike at a parent": lambda: pm.Mixture("b", [0.5, 0.5], [pm.DiracDelta.dist(N("a")), N.dist()]),
    "censored in a mixture": lambda: pm.Mixture("b", [0.5, 0.5], [pm.Censored.dist(N.dist(), 0, None), N.dist()]),
    "censored far out": lambda: pm.Censored("b", pm.Exponential.dist(1), None, 20),
    "hurdle": lambda: pm.HurdleGamma("b", 0.5, 2, 1),
    "bare": lambda: pm.DiracDelta("b", 1.5),
    "clip": custom(lambda x: pt.clip(x, -1, 1)),
    "exp of a maximum": custom(lambda x: pt.exp(pt.maximum(x, 0.3))),
    "round": custom(pt.round),
    "floor": custom(pt.floor),
    "in its logp": lambda: pm.CustomDist("b", logp=spiked),
}


@pytest.mark.filterwarnings("ignore:No safe default transform")
@pytest.mark.parametrize("name", ATOMS)
def test_a_point_mass_is_never_dropped(name):
    with pytest.raises(cc.Unsolvable, match="the prior of b has a point mass"):
        solved(lambda: N("y", ATOMS[name](), observed=Y[:4]))


def test_draws_that_round_to_a_bound_are_no_point_mass():
    def write():
        pm.Binomial("y", 5, pm.Mixture("p", [0.5, 0.5], [pm.Beta.dist(0.01, 0.01)] * 2), observed=2)

    assert mean(write, "p") == pytest.approx(2.01 / 5.02, abs=1e-4)


def test_a_whole_number_that_is_certain():
    assert mean(lambda: N("y", pm.DiracDelta("c", 2) + N("a"), observed=3), "a") == pytest.approx(0.5)


def test_data_that_do_not_sum_to_zero_are_impossible():
    with pytest.raises(cc.Unsolvable, match="zero or undefined"):
        solved(lambda: pm.ZeroSumNormal("y", pm.HalfNormal("sigma"), observed=[1, 2, 3]))


@pytest.mark.parametrize(("n", "tolerance"), [(2, 1e-4), (4, 2e-3)])
def test_a_correlation_matrix(n, tolerance):
    solution = solved(lambda: pm.LKJCorr("factor", n=n, eta=2), tolerance=tolerance)
    # A correlation is 2 Beta(a, a) − 1, with a = eta − 1 + n / 2.
    assert solution.marginals["factor[1,0]"].std() == pytest.approx((3 + n) ** -0.5, abs=3 * tolerance)
    assert solution.log_evidence() == pytest.approx(0, abs=tolerance)


@pytest.mark.parametrize("unit", [1e6, 10**6, 1e12, 1e-12])
def test_a_student_t_in_any_unit(unit):
    expected = quadrature_mean(lambda m: stats.norm.pdf(m) * stats.t.pdf(Y, 4, m).prod() * 1e6)
    found = mean(lambda: pm.StudentT("y", 4, N("m", 0, unit), sigma=unit, observed=Y * unit), "m")
    assert found / unit == pytest.approx(expected, abs=1e-4)


def test_long_censored_lifetimes():
    lives = 16_000 * np.random.default_rng(0).weibull(3, 500)
    end = np.quantile(lives, 0.25)

    def write():
        shape = pt.exp(10 * N("a", 0, 0.1))
        lifetime = pm.Weibull.dist(shape, pt.exp(N("mu", 0, 100) / shape))
        pm.Censored("y", lifetime, None, end, observed=np.minimum(lives, end))

    # The rate is all but conjugate, so mu is near the log of the sum of the powers.
    a, ended = np.linspace(0, 0.2, 400)[:, None], lives[lives < end]
    shape = np.exp(10 * a)
    log_sum = special.logsumexp(shape * np.log(np.minimum(lives, end)), axis=1, keepdims=True)
    mu = log_sum - np.log(ended.size) + np.linspace(-1, 1, 200)
    logs = ended.size * (np.log(shape) - mu) + (shape - 1) * np.log(ended).sum() - np.exp(log_sum - mu)
    weights = special.softmax(logs - 50 * a**2 - mu**2 / 2e4)
    assert mean(write, "a") == pytest.approx((weights * a).sum(), abs=1e-5)
