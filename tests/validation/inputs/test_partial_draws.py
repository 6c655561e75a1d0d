"""Draws that have other variables than the model's free ones, or that have them under the names of brms."""

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy import stats

import conjcheck as cc
from conjcheck.analytic.core.variables import Support, Variable
from conjcheck.analytic.solver.solution import Solution
from conjcheck.validation.cases.draws.outside import collect
from conjcheck.validation.options import Drawing

SIZE = (4, 1000)


def non_centred(groups):
    """A normal hierarchy with a known spread, and independent draws of its posterior by the normal equations."""
    rng = np.random.default_rng(0)
    y = rng.normal(1, 2, groups)
    with pm.Model() as model:
        theta = pm.Deterministic("theta", pm.Normal("mu", 0, 5) + 2 * pm.Normal("theta_trans", shape=groups))
        pm.Normal("y", theta, 1, observed=y)
    precision = 1 / 25 + groups / 5
    mu = rng.normal(y.sum() / 5 / precision, precision**-0.5, SIZE)
    return model, {"mu": mu, "theta": rng.normal(0.8 * y + 0.2 * mu[..., None], 0.8**0.5)}


@pytest.mark.parametrize("kept", [("mu", "theta"), ("theta",), ("mu",)])
def test_draws_are_judged_on_what_they_have(kept):
    model, draws = non_centred(3)
    draws = {name: draws[name] for name in kept}
    result = cc.check(model, draws=draws)
    assert result.verdict == "agree" and "theta_trans" in result.unchecked[0]
    assert ("Only part of the fit" in result.cases[0]["remedy"]["sentence"]) == (len(kept) == 1)
    solution = cc.solve(model)
    assert "theta_trans" in cc.compare(solution, draws).unchecked[0]
    assert cc.compare(solution, draws | {kept[-1]: draws[kept[-1]] + 0.5}).verdict == "disagree"
    assert cc.check(model, draws=draws, reference=False).verdict == "inconclusive"


def test_a_long_deterministic_stands_in_for_its_free_variable():
    model, draws = non_centred(101)
    solution = cc.solve(model)
    draws["theta"][..., 100] += 0.5
    assert "theta[100]" in cc.compare(solution, draws).reason


def test_free_variables_that_follow_from_the_draws_challenge_the_solution(monkeypatch):
    model, draws = non_centred(3)
    seen = {}
    monkeypatch.setattr(Solution, "challenged", lambda solution, free: seen.update(free) or solution)
    cc.check(model, draws={"mu": draws["mu"], "effect": draws["theta"]}, names={"theta": "effect"})
    # Draws that pass every test are thinned to 1,000.
    assert seen["theta_trans"] == pytest.approx((draws["theta"] - draws["mu"][..., None]).reshape(-1, 3)[::4] / 2)


def test_draws_of_nothing_in_the_model_get_no_guess_at_a_name():
    model, draws = non_centred(3)
    with pytest.raises(cc.InputError, match=r"they have theta_transf. Map its name with names= or --var$"):
        cc.check(model, draws={"theta_transf": draws["theta"]})


def test_brms_against_a_formula():
    """The priors are so wide that the posterior is that of least squares, with a flat prior on sigma."""
    pytest.importorskip("bambi")
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.normal(3, 1, 40)})
    table["y"] = rng.normal(1 + 2 * table["x"])
    design = np.column_stack([np.ones(40), table["x"]])
    fitted, (squares,), *_ = np.linalg.lstsq(design, table["y"])
    sigma = np.sqrt(squares / stats.chi2(40 - 3).rvs(4000, rng))
    b = fitted + sigma[:, None] * rng.multivariate_normal([0, 0], np.linalg.inv(design.T @ design), 4000)
    draws = pd.DataFrame({"b_Intercept": b[:, 0], "b_x": b[:, 1], "sigma": sigma, "Intercept": b @ design.mean(axis=0)})
    draws = draws.assign(lprior=0.0, lp__=0.0, **{".chain": np.repeat([1, 2, 3, 4], 1000)})
    priors = {"Intercept": "Normal(0, 1000)", "x": "Normal(0, 1000)", "sigma": "HalfNormal(1000)"}
    solution = cc.solve("y ~ x", data=table, priors=priors)
    for names in ({}, {"x": "b_x"}):
        result = cc.compare(solution, draws, names=names)
        assert result.verdict == "agree" and set(result.accuracy().index) == {"Intercept", "x", "sigma"}
    assert cc.compare(solution, draws.assign(b_x=b[:, 1] + 0.1)).verdict == "disagree"
    with pytest.raises(cc.InputError, match="a formula needs Intercept=b_Intercept"):
        cc.compare(solution, draws.drop(columns="b_x"))


IN_BRMS = {
    ("Intercept",): ["b_Intercept"],
    ("np.log(x)",): ["b_logx"],
    ("I(x ** 2)",): ["b_IxE2"],
    ("arm", ("high dose", "low-dose")): ["b_armhighdose", "b_armlowMdose"],
    ("C(period)", ("2", "3")): ["b_factorperiod2", "b_factorperiod3"],
    ("x:sex", ("m",)): ["b_sexm:x"],
    ("sex:site", ("m, B", "m, C")): ["b_sexm:siteB", "b_sexm:siteC"],
    ("alpha",): ["shape"],
    ("1|g_sigma",): ["sd_g__Intercept"],
    ("x|g_sigma",): ["sd_g__x"],
    ("corr(1,x|g)",): ["cor_g__Intercept__x"],
    ("1|g", ("New York", "Ohio")): ["r_g[New.York,Intercept]", "r_g[Ohio,Intercept]"],
    ("sex|g", ("New York", "Ohio"), ("m",)): ["r_g[New.York,sexm]", "r_g[Ohio,sexm]"],
}
TERMS = [Variable(name, Support.BY_ENTRY, *axes[:1], further_axes=tuple(axes[1:])) for name, *axes in IN_BRMS]
COLUMNS = [column for columns in IN_BRMS.values() for column in columns]


@pytest.mark.parametrize("by_read_csv", [False, True])
def test_every_kind_of_name_in_brms(by_read_csv):
    values = np.random.default_rng(0).normal(size=(20, len(COLUMNS)))
    table = pd.DataFrame(values, columns=COLUMNS).assign(Intercept=0.0).iloc[:, ::-1]
    if by_read_csv:
        table.columns = table.columns.str.replace(r"[][,:]", ".", regex=True)
    drawn = collect(TERMS, table, {}, Drawing())
    np.testing.assert_array_equal(np.hstack([each.reshape(20, -1) for each in drawn.values.values()]), values)


def test_brms_with_another_baseline_is_not_judged():
    table = pd.DataFrame(np.eye(20, len(COLUMNS)), columns=COLUMNS).rename(columns={"b_armhighdose": "b_armplacebo"})
    with pytest.raises(cc.InputError, match=r"b_armplacebo, where the model has arm\[high dose\]. Fit both"):
        collect(TERMS, table, {}, Drawing(), [variable.name for variable in TERMS])
