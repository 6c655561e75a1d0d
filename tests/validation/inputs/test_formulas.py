"""Formulas, through Bambi."""

import json

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import special, stats

import conjcheck as cc
from conjcheck.validation.inputs.solved import formulas

bambi = pytest.importorskip("bambi")


@pytest.fixture
def plants():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.normal(50, 10, 36), "group": list("abc") * 12, "plot": np.repeat(range(6), 6)})
    noise = np.repeat(rng.normal(size=6), 6) + rng.normal(size=36)
    return table.assign(y=0.2 * table["x"] + (table["group"] == "b") + noise)


def test_flat_priors_give_least_squares(plants):
    priors = {"common": "Flat()", "Intercept": "Flat()"}
    plants.loc[len(plants)] = [np.nan, "a", 0, 100]
    result = cc.check_prior("y ~ x * group", plants, priors=priors, versus="c")
    x, a, b = plants["x"][:-1], *(plants["group"][:-1] == level for level in "ab")
    fit = np.linalg.lstsq(np.column_stack([x**0, x, a, b, x * a, x * b]), plants["y"][:-1])[0]
    names = ["Intercept", "x", "group[a]", "group[b]", "x:group[a]", "x:group[b]"]
    assert result.summary()["mean"][names].to_list() == approx(fit, rel=1e-4)
    (case,) = result.cases
    assert (case["n"], case["left_out"]) == (36, 1) and "No prior was given for sigma" in case["notes"][0]
    assert case["prior"]["sigma"] == f"HalfStudentT(nu=4, sigma={plants['y'][:-1].std(ddof=0):.5g})"


def test_varying_intercepts_against_a_grid(cases_from, plants):
    priors = 'Intercept="Normal(10, 3)", group="Normal(0, 2)", sigma="HalfNormal(2)", "1|plot"="HalfNormal(1)"'
    flags = ("--formula", "y ~ group + (1|plot)", "--prior", priors, "--question", "group[b] > group[c]")
    (case,) = cases_from("exact", "-", *flags, stdin=plants.to_csv(index=False))
    dummies, plots = (
        pd.get_dummies(plants["group"]).to_numpy()[:, 1:] - 1 / 3,
        pd.get_dummies(plants["plot"]).to_numpy(),
    )
    sigma, tau = (each.reshape(-1, 1, 1) for each in np.meshgrid(np.arange(0.6, 5, 0.08), np.arange(0.05, 5, 0.1)))
    cov = 9 + 4 * dummies @ dummies.T + tau**2 * (plots @ plots.T) + sigma**2 * np.eye(36)
    inverse, y = np.linalg.inv(cov), plants["y"].to_numpy() - 10
    log = -(np.linalg.slogdet(2 * np.pi * cov)[1] + inverse @ y @ y) / 2
    log += (stats.halfnorm.logpdf(sigma, 0, 2) + stats.halfnorm.logpdf(tau)).ravel() + np.log(0.08 * 0.1)
    link = 4 * dummies @ [1, -1]
    chances = stats.norm.sf(0, inverse @ y @ link, np.sqrt(8 - inverse @ link @ link))
    assert case["exact"]["log_evidence"] == approx(special.logsumexp(log), abs=1e-4)
    assert case["question"]["probability"] == approx(special.softmax(log) @ chances, abs=4 * case["question"]["error"])
    assert not any("offset" in name or "centred" in name for name in case["exact"]["parameters"])


def test_a_bambi_model_keeps_bambis_meaning_of_the_intercept(plants):
    model = bambi.Model("y ~ x + (1|plot)", plants)
    solution = cc.solve(model)
    draws = solution.sample((4, 1000), seed=0)
    assert draws["Intercept"] == approx(draws["Intercept_centred"] - plants["x"].mean() * draws["x"])
    # What Bambi's fit holds: no offsets, and the intercept at zero.
    fit = {name: draws[name] for name in ("Intercept", "x", "sigma", "1|plot", "1|plot_sigma")}
    assert cc.check(model, draws=fit).verdict == cc.compare(solution, fit).verdict == "agree"
    assert cc.compare(solution, fit | {"Intercept": draws["Intercept_centred"]}).verdict == "disagree"
    with pytest.raises(cc.InputError, match=r"use check\(model, draws"):
        cc.compare(model, fit)
    assert model.backend is None and "centred" not in str(model)


def test_bioassay(shared):
    known = json.loads((shared / "solved_models.json").read_text())["models"]["bioassay"]
    table = pd.DataFrame(known["data"])
    priors = {name: bambi.Prior("Normal", mu=0, sigma=10) for name in ("Intercept", "x")}
    solution = cc.solve(bambi.Model("p(y, n) ~ x", table, "binomial", priors, center_predictors=False))
    assert solution.log_evidence() == approx(known["log_evidence"], abs=1e-4)
    assert solution.marginal("x").mean() == approx(known["posterior"]["b"]["mean"], rel=1e-4)


def test_success_and_event_mean_what_they_say():
    table = {"outcome": ["died"] * 3 + ["alive"] * 9, "weeks": np.arange(1.0, 13)}
    flat = {"Intercept": "Flat()"}
    # Under a flat prior on the logit p is Beta(3, 9); on the log, the rate is Gamma(3, the total time).
    risk = cc.solve("outcome ~ 1", data=table, family="bernoulli", success="died", priors=flat).marginal("Intercept")
    assert risk.cdf(-1) == approx(stats.beta.cdf(special.expit(-1), 3, 9), abs=1e-4)
    table["outcome"] = ["yes"] * 3 + ["no"] * 9
    mean = cc.solve("weeks ~ 1", data=table, family="exponential", event="outcome", priors=flat).marginal("Intercept")
    assert mean.cdf(3) == approx(stats.gamma.sf(78 * np.exp(-3), 3), abs=1e-4)


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ grup", {}, "Did you mean 'group'"),
        ("y ~ print(x)", {}, "unknown function 'print'"),
        ("y ~ np.save(x)", {}, "unknown function 'np.save'"),
        ("y ~ I((x)(1))", {}, "unknown function"),
        ("y ~ `x", {}, "backquotes"),
        ("Surv(y, plot) ~ x", {}, "--event"),
        ("y ~ as.factor(plot)", {}, r"write C\(x\)"),
        ("y ~ I(x^2)", {}, r"I\(x \*\* 2\)"),
        ("y ~ x +", {}, "cannot use the formula"),
        ("y ~ log(plot)", {}, r"log\(plot\) is not a finite number in row 1"),
        ("y ~ x", {"priors": "z=Normal(0, 1)"}, "unknown parameter 'z'.*Intercept, x"),
        ("y ~ x", {"family": "poison"}, "Did you mean 'poisson'"),
        ("y ~ x", {"family": "poisson"}, "column 'y', row 1: .* not a count"),
        ("group ~ x", {"family": "bernoulli"}, "success"),
        ("plot ~ x", {"family": "binomial"}, r"p\(plot, TRIALS\)"),
        ("p(plot, 100) ~ x", {}, "needs the binomial family, not gaussian"),
        ("prop(plot, 100) ~ x", {"family": "poisson"}, "needs the binomial family, not poisson"),
        ("y ~ group", {"versus": "d"}, "unknown level 'd'"),
        ("y ~ x", {"trials": "group"}, "does not go with a formula"),
    ],
)
def test_refusals(plants, formula, options, message):
    with pytest.raises(cc.InputError, match=message):
        cc.check_prior(formula, plants, **options)


def test_two_labels_need_the_bernoulli_family():
    with pytest.raises(cc.InputError, match="needs the bernoulli family"):
        cc.solve("y ~ x", data=pd.DataFrame({"y": ["cured", "ill", "ill"], "x": [1, 2, 3]}))


def test_without_bambi(monkeypatch, plants):
    monkeypatch.setattr(formulas, "find_spec", lambda name: None)
    with pytest.raises(cc.InputError, match=r"pip install '\.\[formula\]'"):
        cc.check("y ~ x", plants)
