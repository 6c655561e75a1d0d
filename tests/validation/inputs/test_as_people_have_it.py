"""Priors as people write them, and normal data as papers print them."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

import conjcheck as cc
from conjcheck.validation.inputs.priors.closed_form import build_prior
from conjcheck.validation.inputs.priors.notation import parse_law


@pytest.mark.parametrize(
    ("model", "text", "keys"),
    [
        ("beta-binomial", "Beta(1, 2)", {"alpha": 1, "beta": 2}),
        ("beta-bernoulli", " beta (beta=2, alpha=.5) ", {"alpha": 0.5, "beta": 2}),
        ("beta-binomial", "mean=0.2, n=20", {"alpha": 4, "beta": 16}),
        ("beta-binomial", "mean=0.25, sd=0.25", {"alpha": 0.5, "beta": 1.5}),
        ("gamma-poisson", "Gamma(2, 3)", {"shape": 2, "rate": 3}),
        ("gamma-poisson", "Gamma(shape=2, rate=3)", {"shape": 2, "rate": 3}),
        ("gamma-poisson", "Exponential(3)", {"shape": 1, "rate": 3}),
        ("gamma-poisson", "mean=0.2, n=20", {"shape": 4, "rate": 20}),
        ("gamma-exponential", "mean=0.2, n=20", {"shape": 20, "rate": 100}),
        ("inverse-gamma-poisson", "InverseGamma(3, 2)", {"shape": 3, "scale": 2}),
        ("gamma-poisson", "LogNormal(-1, 0.5)", {"family": "lognormal", "mu": -1, "sigma": 0.5}),
        ("gamma-poisson", "Half-Cauchy(5)", {"family": "half-cauchy", "sigma": 5}),
        ("dirichlet-multinomial", "Dirichlet(1, 2, 3)", {"alpha": [1, 2, 3]}),
        ("pareto-uniform", "Pareto(2, 5)", {"shape": 2, "minimum": 5}),
        ("normal-normal", "Normal(-1, 10)", {"mean": -1, "sd": 10}),
        ("normal-normal", "mean=-1, n=4", {"mean": -1, "sd": 1.5}),
        ("normal-normal", "Cauchy(0, 2)", {"family": "student-t", "df": 1, "mu": 0, "sigma": 2}),
    ],
)
def test_spellings(model, text, keys):
    assert build_prior(model, text, {"noise_sd": 3} if model == "normal-normal" else {}).stated() == keys


def test_a_mean_with_a_weight_or_an_sd(case):
    model, known = type(case.prior), case.prior.given("known")
    if not hasattr(model, "from_mean"):
        pytest.skip("only for priors on one parameter")
    if model.name in ("inverse-gamma-poisson", "pareto-uniform", "von-mises-von-mises"):
        with pytest.raises(cc.InputError, match="or by an interval"):
            model.from_mean(0.3, n=12, **known)
        return
    weighed, spread = model.from_mean(0.3, n=12, **known), model.from_mean(0.3, sd=0.1, **known)
    assert (weighed.distribution.mean(), *weighed.weight(case.rows).values()) == approx((0.3, 12))
    assert (spread.distribution.mean(), spread.distribution.std()) == approx((0.3, 0.1))


@pytest.mark.parametrize(
    ("model", "text", "message"),
    [
        ("beta-binomial", "Beta(1)", r"must be Beta\(alpha, beta\)"),
        ("beta-binomial", "Beta(1, 2, alpha=3)", r"must be Beta\(alpha, beta\)"),
        ("beta-binomial", "Bta(1, 1)", "Did you mean 'Beta'"),
        ("beta-binomial", "Beta(mu=0.5, sigma=0.6)", "no Beta has"),
        ("beta-binomial", "mean=0.3, sd=1e-200", "sd: 1e-200 is too small"),
        ("gamma-poisson", "mean=0.3, sd=1e-160", "sd: 1e-160 is too small"),
        ("gamma-poisson", "Gamma(mu=0.3, sigma=1e-200)", "no Gamma has"),
        ("beta-binomial", "Beta(-1, 1)", "Beta's alpha"),
        ("beta-binomial", "Beta(len('a'), 1)", "plain numbers"),
        ("beta-binomial", "Beta(1, 1)(2)", "plain numbers"),
        ("beta-binomial", "mean=20, n=20", r"in \(0, 1\)"),
        ("beta-binomial", "mean=0.5, sd=0.6", "no beta-binomial prior"),
        ("gamma-poisson", "Gamma(2, scale=3)", r"must be Gamma\(shape, rate\)"),
        ("inverse-gamma-poisson", "Gamma(2, 1)", "The model gamma-poisson takes it"),
        ("normal-gamma", "Normal(0, 1)", "mean, kappa, shape, rate"),
    ],
)
def test_refusals(model, text, message):
    with pytest.raises(cc.InputError, match=message):
        build_prior(model, text, {})


def test_an_echo_names_each_number_and_reads_back():
    assert str(parse_law("Gamma(2, 1)")) == "Gamma(shape=2, rate=1)"
    assert parse_law(str(parse_law("Cauchy(0, 2.5)"))) == parse_law("Cauchy(0, 2.5)")


def test_an_alternative_may_be_spelled(cases_from, kicks):
    priors = ("--prior", "Gamma(2, 1)", "--prior", "Gamma(alpha=3, beta=4)")
    (case,) = cases_from("prior", "kicks.csv", "--y", "deaths", "--model", "gamma-poisson", *priors)
    assert case["prior_check"]["sensitivity"][-1]["prior"] == {"shape": 3, "rate": 4}


@pytest.fixture
def doses():
    x = np.repeat([0.0, 1, 2, 5], [1, 2, 7, 40])
    values = pd.DataFrame({"x": x, "y": np.random.default_rng(0).normal(100 + x, 3)})
    return values, values.groupby("x", as_index=False)["y"].agg(["count", "mean", "std"])


@pytest.mark.parametrize(
    "prior",
    [
        cc.NormalNormal(mean=90, sd=10, noise_sd=3),
        cc.GammaNormal(shape=2, rate=9, mu=101),
        cc.NormalInverseGamma(mean=90, kappa=0.1, shape=2, scale=9),
        cc.LinearRegression(mean=[90, 0], cov=10, shape=2, scale=9),
    ],
    ids=lambda prior: prior.name,
)
def test_summaries_equal_the_values(prior, doses):
    values, table = doses
    inputs = [role for role in prior.roles if role == "x"]
    raw = dict(values[["y", *inputs]])
    summary = {"y": table["mean"], "sd": table["std"], "count": table["count"], **dict(table[inputs])}
    assert prior.log_evidence(**summary) == approx(prior.log_evidence(**raw), abs=1e-9)
    found, expected = (prior.update(**data).summary()[["mean", "sd"]].to_numpy() for data in (summary, raw))
    assert found == approx(expected)


def test_summaries_by_group(cli, cases_from, doses):
    values, table = doses
    model = ("--model", "normal-inverse-gamma", "--prior", "reference")
    flags = (*model, "--y", "mean", "--sd", "std", "--count", "count", "--by", "x")
    *_, last = cases_from("prior", "-", *flags, stdin=table[2:].to_csv())
    assert last["n"] == 40
    assert last["exact"]["parameters"]["mu"]["sd"] == approx(values["y"][10:].sem() * (39 / 37) ** 0.5)
    assert "not checked" in last["prior_check"]["findings"][-1]["sentence"]
    assert (
        "needs count" in cli("exact", "-", *model, "--y", "mean", "--sd", "std", stdin=table.to_csv(), status=2).output
    )


@pytest.mark.parametrize(
    ("family", "law"),
    [
        ("Beta", stats.beta),
        ("Gamma", lambda shape, rate: stats.gamma(shape, scale=1 / rate)),
        ("InverseGamma", lambda shape, scale: stats.invgamma(shape, scale=scale)),
    ],
)
def test_two_shapes_from_a_mean_and_an_sd(family, law):
    found = law(*parse_law(f"{family}(mu=0.3, sigma=0.1)").arguments.values())
    assert (found.mean(), found.std()) == approx((0.3, 0.1))
