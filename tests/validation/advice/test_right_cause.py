"""Advice that stays quiet on sound input, and names the cause of a fault."""

import numpy as np
import pytest
from pytest import approx
from scipy import integrate, optimize, stats

import conjcheck as cc
from tests.models.faults import advice_tables

# Anscombe (1973), the second set; and Freireich and others' (1963) remissions under 6-MP.
ANSCOMBE = {
    "x": [10, 8, 13, 9, 11, 14, 6, 4, 12, 7, 5],
    "y": [9.14, 8.14, 8.74, 8.77, 9.26, 8.10, 6.13, 3.10, 9.13, 7.26, 4.74],
}
REMISSIONS = {
    "y": [6, 6, 6, 7, 10, 13, 16, 22, 23, 6, 9, 10, 11, 17, 19, 20, 25, 32, 32, 34, 35],
    "event": [1] * 9 + [0] * 12,
}
NARROW = [0.12, -0.2, 0.05, 0.18, -0.1, 0.0, -0.14, 0.13, -0.04]


def flags(result):
    return list(result.findings().query("flagged")["topic"])


def advice(prior, **data):
    return cc.check_prior(prior, **data).cases[0]["prior_check"]


def test_the_stronger_prior_is_shown_and_never_flagged():
    result = cc.check_prior(cc.BetaBinomial(alpha=1, beta=1), y=[13], trials=[163], question="p < 0.125")
    shifts = {other["name"]: other["shift"] for other in result.cases[0]["prior_check"]["sensitivity"]}
    assert shifts["stronger"] > 0.5 and not flags(result)
    assert "163 trials" in result.cases[0]["methods"]
    assert f"p < 0.125 was {stats.beta.cdf(0.125, 14, 151):.3f}" in result.cases[0]["methods"]


def test_each_group_gets_its_answer_in_the_terminal(cli):
    table = "arm,y,n\na,13,163\nb,5,40\n"
    flags = ("--model", "beta-binomial", "--prior", "alpha=1, beta=1", "--y", "y", "--trials", "n", "--by", "arm")
    output = cli("prior", "-", *flags, "--question", "p < 0.1", stdin=table).stdout
    assert all(f"{stats.beta.cdf(0.1, *shapes):.3f}" in output for shapes in ((14, 151), (6, 36)))


@pytest.mark.parametrize("rows", [1, 20])
def test_weight_ignores_how_rows_are_split(rows):
    counts = {"y": [400 // rows] * rows, "exposure": 2000 / rows}
    assert advice(cc.GammaPoisson(shape=10, rate=100), **counts)["weight"] == {"rate": 100}
    assert "vagueness" not in flags(cc.check_prior(cc.GammaPoisson(shape=10, rate=100), **counts))
    twice = cc.Mixture([cc.BetaBinomial(alpha=11, beta=32)] * 2)
    check = advice(twice, y=[40 // rows] * rows, trials=160 // rows)
    assert (check["weight"]["p"], check["weight_unit"]) == (approx(43), "trials")
    # A narrow lognormal is nearly the gamma of shape 1 / sigma², whose rate is that over the mean.
    lognormal = cc.GammaPoisson.with_prior(cc.Density("lognormal", mu=np.log(0.2), sigma=0.1))
    assert lognormal.weight(lognormal.bind(counts)[1])["rate"] == approx(500, rel=0.01)


@pytest.mark.parametrize(
    ("prior", "data"),
    [
        (cc.NormalInverseGamma(mean=0, kappa=0.01, shape=1, scale=1), {"y": NARROW}),
        (cc.InverseGammaNormal(shape=1, scale=1, mu=0), {"y": NARROW}),
        (cc.LinearRegression(mean=0, cov=100, shape=1, scale=1), {"y": NARROW, "x": range(9)}),
        (cc.NormalInverseWishart(mean=0, kappa=0.01, df=4, scale=2), {"y": np.c_[NARROW, np.roll(NARROW, 2)]}),
        (cc.GammaPoisson(shape=200, rate=100), {"y": range(5), "count": [144, 91, 32, 11, 2]}),
    ],
    ids=lambda value: getattr(value, "name", ""),
)
def test_a_conflict_is_not_blamed_on_the_likelihood(prior, data):
    found = flags(cc.check_prior(prior, **data))
    assert found[0] == "conflict" and "fit" not in found


def test_a_total_is_judged_on_the_log_scale():
    total = stats.betaprime(3, 2, scale=4)
    twin = optimize.brentq(lambda t: t * total.pdf(t) - 0.6 * total.pdf(0.6), 6, 1e6)
    p = advice(cc.GammaExponential(shape=2, rate=4), y=[0.1, 0.2, 0.3])["conflict_p"]
    assert p == approx(total.cdf(0.6) + total.sf(twin))


def test_equal_values_are_judged_by_their_mean_alone():
    check = advice(cc.NormalInverseGamma(mean=0, kappa=1, shape=3, scale=3), y=[2, 2])
    assert check["conflict_p"] == approx(2 * stats.t.sf(2 / 1.5**0.5, 6), abs=4 * check["conflict_error"])


def test_censored_fit_is_stable():
    p = [advice(cc.GammaExponential(shape=1, rate=1), **REMISSIONS, seed=seed)["fit_p"] for seed in range(6)]
    assert min(p) > 0.05 and np.ptp(p) < 0.08


def test_regression_misfit_is_named():
    line, rng = cc.LinearRegression.reference(), np.random.default_rng(0)
    x = rng.uniform(1, 10, 100)
    for data, cause in ((ANSCOMBE, "curvature along x"), ({"x": x, "y": rng.normal(x, x)}, "growth in spread")):
        assert cause in cc.check_prior(line, **data).reason
    assert not flags(cc.check_prior(cc.LinearRegression.reference(degree=2), x=x, y=rng.normal(x**2)))


def test_without_rows_there_is_only_the_meaning():
    result = cc.check_prior(cc.NormalInverseGamma(mean=0, kappa=0.001, shape=0.001, scale=0.001))
    assert list(result.findings()["topic"]) == ["meaning"]
    assert "effectively unbounded" in result.reason and "e+" not in result.reason
    assert "nan" not in str(result.cases[0]["methods"])


def test_two_priors(kicks):
    result = cc.check_prior(
        cc.GammaPoisson(shape=2, rate=1), y=kicks, alternatives=[cc.GammaPoisson(shape=200, rate=100)]
    )
    said = " ".join(result.findings()["sentence"])
    assert (
        "conflict with the prior shape=" in said
        and "favour your prior over the prior shape=" in said
        and "very strongly" in said
    )
    assert result.conflict_p > 0.5


@pytest.mark.parametrize("model", [cc.WishartMvNormal, cc.InverseWishartMvNormal])
@pytest.mark.parametrize("correlation", [0.9999, -0.999])
def test_an_entry_that_its_diagonal_all_but_fixes(model, correlation):
    scale = np.array([[1, 2 * correlation], [2 * correlation, 4]])
    prior = model(df=6, scale=scale, mu=0)
    entry = list(prior.marginals.values())[1]
    draws = next(iter(prior.sample(200_000, 0).values()))[:, 0, 1]
    points = np.quantile(draws, [0.01, 0.3, 0.9])
    assert entry.cdf(points) == approx([0.01, 0.3, 0.9], abs=0.004)
    assert integrate.fixed_quad(entry.pdf, *points[:2], n=60)[0] == approx(np.diff(entry.cdf(points[:2]))[0], abs=1e-7)
    assert entry.sf(points) == approx(1 - entry.cdf(points))


@pytest.mark.parametrize("kind", advice_tables.KINDS)
def test_a_sample_of_the_published_study(kind):
    counts = advice_tables.tally(kind, range(14))
    flagged, right = (sum(n for (outcome, _), n in counts.items() if outcome == key) for key in ("flagged", "right"))
    assert right >= 12 if advice_tables.KINDS[kind].cause else flagged <= 2


def test_a_vague_priors_table_shows_no_absurd_interval(cli):
    keys = "mean=0, kappa=0.001, shape=0.001, scale=0.001"
    assert "e+153" not in cli("prior", "--model", "normal-inverse-gamma", "--prior", keys).output
    assert (
        "unbounded"
        not in cli("prior", "--model", "gamma-poisson", "--prior", "Gamma(50, 1e-40)").output.split("new")[0]
    )


def test_a_flat_priors_forecast_is_drawn_flat():
    result = cc.check_prior(cc.BetaBinomial(alpha=1, beta=1), y=26, trials=41)
    (found,) = (each for each in result.cases[0]["prior_check"]["findings"] if each["topic"] == "conflict")
    assert found["curves"][0]["series"]["prior"] == pytest.approx([1 / 42] * 42, rel=1e-3)
