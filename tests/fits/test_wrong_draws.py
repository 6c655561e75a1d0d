"""Wrong draws never agree, right ones do, and the story that is told of them is true."""

import numpy as np
import pymc as pm
import pytest
from scipy import special, stats

import conjcheck as cc
from conjcheck.analytic.frozen import Frozen
from conjcheck.analytic.reference import CdfError, Weighting
from conjcheck.validation.cases.draws.drawn import Drawn
from conjcheck.validation.checks.draws.examine import examine
from conjcheck.validation.checks.draws.signs import separate_modes
from conjcheck.validation.results.records.draws import Sampled
from tests.models.draws import wrong_draws
from tests.models.draws.scenarios import chains
from tests.models.judges.weighted import forced

SHAPE = (4, 1000)
CLEARING = ("can be trusted", "usable", "Nothing calls for")


def normals(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal((*SHAPE, *shape))


def kind_of_remedy(result):
    return result.cases[0]["remedy"]["kind"]


def with_values(values, count, value):
    values = values.copy()
    values[1, 7 : 7 + count] = value
    return values


def gaussian_model():
    """The posterior of mu is N(0.75, 0.5)."""
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("mu"), 1, observed=[0.4, 1.9, 0.7])
    return model


# Of standard normal chains.
CORRUPTIONS = {
    "none": lambda z: z,
    "one draw at 1e6": lambda z: with_values(z, 1, 1e6),
    "one at 1e200": lambda z: with_values(z, 1, 1e200),
    "one at 60": lambda z: with_values(z, 1, 60),
    "five at 20": lambda z: with_values(z, 5, -20),
    "shifted": lambda z: z + 0.22,
    "wide": lambda z: 1.17 * z,
    "tails cut off": lambda z: special.ndtri(0.018 + 0.964 * special.ndtr(z)),
    "a stuck chain": lambda z: np.vstack([z[1:], np.full_like(z[:1], 2.5)]),
    "slow": lambda z: np.repeat(z[:, ::100], 100, axis=1),
}


@pytest.mark.parametrize("kind", ["closed form", "frozen", "exact", "weighted"])
def test_draws_are_cleared_only_if_their_realised_errors_are_small(kind):
    truth = {
        "closed form": lambda: cc.NormalNormal(mean=0.75, sd=0.5, noise_sd=1),
        "frozen": lambda: {"mu": stats.norm(0.75, 0.5)},
        "exact": lambda: cc.solve(gaussian_model()),
        "weighted": lambda: forced(gaussian_model()),
    }[kind]()
    for seed, (name, corrupt) in enumerate(CORRUPTIONS.items()):
        for log_weights in (None, 0.3 * normals(seed=100 + seed)):
            z = corrupt(normals(seed=seed))
            result = cc.compare(truth, {"mu": 0.75 + 0.5 * z}, log_weights=log_weights)
            weights = np.ones(SHAPE) if log_weights is None else np.exp(log_weights)
            if result.verdict == "agree" or any(words in (result.remedy or "") for words in CLEARING):
                mean = np.average(z, weights=weights)
                sd = np.sqrt(np.average((z - mean) ** 2, weights=weights))
                ends = np.quantile(z, [0.025, 0.975], weights=weights, method="inverted_cdf")
                assert abs(mean) < 0.2 and abs(sd - 1) < 0.15 and np.ptp(special.ndtr(ends)) > 0.92, name
            assert (result.verdict == "agree") == (name == "none"), name
            assert result.verdict == "disagree" or " at " not in name, name


def test_an_error_that_no_test_can_show_still_withholds_agree():
    class Coarse(Frozen):
        error = 1e-4

    result = cc.compare(Coarse({"x": stats.norm()}), {"x": with_values(normals(), 1, 60)})
    assert result.verdict == "inconclusive" and "the sd of x is off by over 15%" in result.reason
    assert result.remedy.startswith("Do not rely")
    assert cc.compare(Coarse({"x": stats.norm()}), {"x": with_values(normals(), 1, 1e7)}).verdict == "disagree"


def test_exact_draws_with_heavy_tails_agree_and_their_sd_is_not_vouched_for():
    x = np.exp(2.5 * normals())
    assert x.std() < 0.8 * stats.lognorm(2.5).std()
    result = cc.compare({"x": stats.lognorm(2.5)}, {"x": x})
    assert result.verdict == "agree" and "but for the sd of x" in result.remedy and "too heavy" in repr(result)


def test_a_large_draw_is_right_under_a_heavy_tail():
    with pm.Model() as model:
        pm.Cauchy("x", 0, 1)
    draws = {"x": with_values(stats.cauchy.ppf(special.ndtr(normals())), 1, 1e5)}
    assert cc.compare(cc.solve(model), draws).verdict == "agree"


@pytest.mark.parametrize("build", [wrong_draws.hierarchy, wrong_draws.labels])
def test_wrong_draws_against_a_weighted_reference(build):
    for name, verdict in wrong_draws.verdicts(build(30), 1, np.random.default_rng(0)):
        assert verdict == ("agree" if name == "exact" else "disagree"), name


def test_wild_counts_and_deterministics_need_no_reference():
    with pm.Model() as model:
        pm.Poisson("k", 3, shape=3)
        pm.Deterministic("twice", 2 * pm.Normal("x"))
    draws = {"k": np.random.default_rng(1).poisson(3, (*SHAPE, 3)), "x": normals(), "twice": 2 * normals()}
    for name in ("k", "twice"):
        result = cc.check(model, draws=draws | {name: with_values(draws[name], 1, 90)}, reference=False)
        assert result.verdict == "disagree" and f"of {name}" in result.reason


def test_wrong_dependence_is_no_missed_mode():
    rng = np.random.default_rng(2)
    group = np.repeat(np.arange(40), 3)
    with pm.Model() as model:
        mean = pm.Normal("u", 0, 10, shape=40)[group] + pm.Normal("b", 0, 5)
        pm.Normal("y", mean, pm.HalfNormal("sigma"), observed=rng.normal(size=40)[group] + rng.normal(size=120))
    draws = cc.solve(model).sample(SHAPE, seed=1)
    draws["u"][..., 24:] = wrong_draws.shuffled(draws["u"][..., 24:], rng)
    result = cc.check(model, draws=draws, reference=False)
    assert result.verdict == "disagree" and "no draw" not in result.reason and kind_of_remedy(result) == "sampler"


def test_a_bump_of_a_few_heavy_draws_is_no_mode():
    class Bumpy(stats.rv_continuous):
        def _ppf(self, level):
            return special.ndtri(level) + 5 * (level > 0.98)

    class Weighted(Frozen):
        def cdf_error(self, name=None):
            return CdfError(0.0, least_ess=200)

    # The same bump is a mode where the reference is exact.
    for reference, mode in ((Frozen, "x"), (Weighted, None)):
        assert separate_modes(reference({"x": Bumpy()()}), {"x": normals()}, {"x": Sampled()}) == mode


def test_a_tail_that_a_weighted_reference_only_extrapolates_is_not_missed():
    class Extrapolated(stats.rv_continuous):
        def _cdf(self, x):
            return np.minimum(special.ndtr(x), 0.9945)

        def _ppf(self, level):
            return special.ndtri(level)

    class Weighted(Frozen):
        weighting = Weighting(2000, 0.1, 0.01)

        def cdf_error(self, name=None):
            return CdfError(0.0, ess=2000, least_ess=2000)

    reference = Weighted({"x": Extrapolated()()})
    reference.described = Frozen({"x": stats.norm()}).described
    checks = examine(reference, Drawn({"x": normals(10).reshape(4, -1)}), np.random.default_rng(0)).checks
    assert [check.outcome for check in checks if check.statistic == "range"] == ["agree"]


def test_every_frozen_multivariate_distribution_has_its_dependence_tested():
    law = stats.multivariate_normal([0, 0], [[1, 0.6], [0.6, 1]])
    a = law.rvs(SHAPE, random_state=0)
    assert cc.compare({"a": law, "b": law}, {"a": a, "b": normals(2, seed=1)}).verdict == "disagree"
    # Nothing is claimed of how the two depend on each other.
    result = cc.compare({"a": law, "b": law, "c": stats.norm()}, {"a": a, "b": a, "c": a[..., 0]})
    assert result.verdict == "agree"
    assert result.unchecked == ["the dependence of c on other entries", "the dependence between a and b"]


def test_slow_weighted_chains_are_not_taken_as_independent():
    for seed in range(8):
        x = 0.5 + chains(np.random.default_rng(seed), lag_one=0.99, length=1000)
        result = cc.compare({"x": stats.norm()}, {"x": x}, log_weights=-x / 2)
        assert result.verdict == "inconclusive" and "state their kind" in result.reason


@pytest.mark.parametrize("kind", ["independent", "chains"])
def test_a_constant_column_does_not_hide_a_gross_error(kind):
    class Coarse(Frozen):
        error = 1e-4

    draws = {"a": np.full(SHAPE, 0.1), "b": 280 + normals()}
    assert cc.compare(Coarse({"a": stats.norm(), "b": stats.norm()}), draws, kind=kind).verdict == "disagree"


@pytest.mark.parametrize("spread", ["sigma", "log"])
def test_rounding_is_seen_through_a_map(spread):
    posterior = cc.NormalInverseGamma(mean=120, kappa=400, shape=200, scale=1800)
    exact = posterior.sample(SHAPE, 0)
    stored = {"sigma": np.sqrt, "log": np.log}[spread](exact["variance"])
    names = {"variance": lambda draws: np.exp(draws["log"])} if spread == "log" else {}

    def compared(digits):
        rounded = np.vectorize(lambda value: float(f"{value:.{digits}g}"))
        return cc.compare(posterior, {"mu": rounded(exact["mu"]), spread: rounded(stored)}, names=names)

    result = compared(6)
    assert result.verdict == "agree" and result.cases[0]["mcmc"]["kind"] == "chains"
    assert "too few digits" in compared(4).reason


def test_many_divergences_are_not_waved_through():
    draws = {"mu": 0.75 + 0.5 * normals(), "diverging": normals(seed=1) > 1.3}
    result = cc.compare({"mu": stats.norm(0.75, 0.5)}, draws)
    assert result.verdict == "agree" and result.remedy.startswith("This fit is usable; to be sure, raise")
    assert cc.check(gaussian_model(), draws=draws, reference=False).remedy.startswith("Do not rely")


@pytest.mark.parametrize("reference", [True, False])
def test_a_gradient_that_fails_on_part_of_the_mass_is_named(reference):
    density = cc.LogDensity(lambda x: -x @ x / 2, ["x"], lambda x: np.where(x > 1.9, np.nan, -x))
    draws = {"x": special.ndtri(special.ndtr(1.9) * special.ndtr(normals()))}
    result = cc.check(density, draws=draws, reference=reference)
    assert (result.verdict, result.cases[0]["blame"]) == ("disagree", "model")
    assert "gradient for x is not finite" in result.remedy


def test_so_is_one_that_jax_derives():
    jnp = pytest.importorskip("jax.numpy")
    density = cc.LogDensity(lambda x: -(x[0] ** 2) / 2 + jnp.where(x[0] < 1.7, 0 * jnp.sqrt(1.7 - x[0]), 0), ["x"])
    result = cc.check(density, sampler="numpyro", samples=200, reference=False)
    assert "gradient for x is not finite" in result.reason
