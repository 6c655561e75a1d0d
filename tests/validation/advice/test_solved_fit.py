"""The fit of ready models and formulas: a planted fault is named, and its absence passes."""

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from pytest import approx

import conjcheck as cc
from conjcheck.front_ends.bambi.conversion import converted
from conjcheck.front_ends.bambi.replicates import likelihood_of


def flags(result, topic="fit"):
    check = result.cases[0]["prior_check"]
    assert check["fit_p"] is not None
    return " ".join(each["sentence"] for each in check["findings"] if each["flagged"] and each["topic"] == topic)


def test_a_lopsided_funnel_and_a_prior_that_allows_no_spread():
    rng, se = np.random.default_rng(0), np.linspace(0.05, 0.5, 30)
    y = rng.normal(0, np.hypot(0.1, se))
    assert "trend with precision" in flags(cc.check_prior("meta-analysis", y=y + 4 * se, se=se))
    spread = rng.normal(0, np.hypot(2, se))
    result = cc.check_prior("meta-analysis", y=spread, se=se, priors="tau=HalfNormal(0.01)")
    assert "conflict with the priors" in flags(result, "conflict") and not flags(result)


def test_censored_lifetimes():
    rng = np.random.default_rng(0)
    ends = rng.uniform(5, 90, 600)
    for times, fault in ((20 * rng.weibull(1.5, 600), False), (rng.lognormal(2.5, 1, 600), True)):
        result = cc.check_prior("weibull", y=np.minimum(times, ends), event=times < ends)
        assert ("bend in the hazard" in flags(result)) == fault


def test_overdispersed_counts():
    pytest.importorskip("bambi")
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"years": rng.uniform(1, 9, 100), "arm": ["drug", "placebo"] * 50})
    for frailty, fault in ((1, False), (rng.gamma(2, 0.5, 100), True)):
        table["y"] = rng.poisson(table["years"] * frailty)
        result = cc.check_prior("y ~ arm + offset(log(years))", table, family="poisson", versus="placebo")
        assert bool(flags(result)) == fault
    assert {"arm is compared with 'placebo'.", "A coefficient is the logarithm of a ratio of means."} < set(
        result.cases[0]["notes"]
    )


@pytest.mark.parametrize(
    ("formula", "family"),
    [
        ("real ~ x * g + (g|site) + offset(x)", "gaussian"),
        ("real ~ 0 + g + (x|site)", "t"),
        ("p(events, trials) ~ x", "binomial"),
        ("events ~ poly(x, 2)", "negativebinomial"),
        ("share ~ x", "gamma"),
        ("share ~ x", "weibull"),
        ("share ~ x", "beta"),
    ],
)
def test_replicates_have_the_law_of_bambis_own_likelihood(formula, family):
    bambi, rng = pytest.importorskip("bambi"), np.random.default_rng(0)
    numbers = {"x": rng.normal(size=24), "real": rng.normal(size=24), "share": rng.random(24), "trials": 9}
    table = pd.DataFrame(numbers | {"events": rng.integers(9, size=24), "g": [*"abc"] * 8, "site": [*"ABCD"] * 6})
    spec = bambi.Model(formula, table, family, link="log" if family == "gamma" else None)
    model, observed = converted(spec).model, likelihood_of(spec)
    point = {each: rng.uniform(0.2, 0.9, np.shape(pm.draw(each, mode="FAST_COMPILE"))) for each in model.free_RVs}
    outputs = [pm.logp(model.observed_RVs[0], observed.rows.y), *model.deterministics]
    expected, *values = pm.compile(list(point), outputs, mode="FAST_COMPILE", on_unused_input="ignore")(*point.values())
    named = [*zip(model.deterministics, values, strict=True), *point.items()]
    law = observed.law({each.name: value[None] for each, value in named}, observed.rows)
    assert getattr(law, "logpmf" if observed.kind == "counts" else "logpdf")(observed.rows.y)[0] == approx(expected)
