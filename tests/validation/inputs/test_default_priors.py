"""No default prior lets the unit of a response, an exposure or a predictor change the answer."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import special, stats

import conjcheck as cc
from conjcheck.analytic.questions.borrowing import borrow
from conjcheck.arguments import analysis_options
from conjcheck.front_ends.bambi.conversion import _priors
from conjcheck.validation.catalogue.ready import READY
from conjcheck.validation.inputs.solved.building import drafts_of
from conjcheck.validation.inputs.solved.formulas import FAMILIES

UNIT = 3.7e4
LIFETIMES = ("gamma", "exponential", "weibull")
LINKS = {
    **dict.fromkeys(("gaussian", "t", *LIFETIMES), ("identity", "log", "inverse")),
    **dict.fromkeys(("poisson", "negativebinomial"), ("log",)),
    **dict.fromkeys(("bernoulli", "binomial", "beta", "cumulative"), ("logit", "probit", "cloglog")),
}
RESPONSES = {
    **dict.fromkeys(("poisson", "negativebinomial", "cumulative"), "k"),
    **{"bernoulli": "ended", "binomial": "p(k, 9)", "beta": "share"},
}


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    numbers = {name: rng.uniform(1, 9, 24) for name in ("y", "x", "dose", "t")}
    others = {"k": rng.integers(4, size=24), "ended": rng.integers(2, size=24), "share": rng.random(24)}
    return pd.DataFrame(numbers | others | {"arm": list("ab") * 12, "site": np.repeat(list("pqrs"), 6)})


def defaults(formula, table, **options):
    """The location and the scale of every prior that has either."""
    pytest.importorskip("bambi")
    (draft,) = drafts_of(formula, table, analysis_options(options), "exact")
    return {
        name: (keys.get("mu", 0.0), keys.get("sigma", 1.0)) for name, (_, keys) in _priors(draft.model._spec).items()
    }


def assert_same(priors, expected):
    assert priors.keys() == expected.keys()
    for name in priors:
        assert np.hstack(priors[name]) == approx(np.hstack(expected[name]), rel=1e-9, abs=1e-12), name


@pytest.mark.parametrize(("family", "link"), [(family, link) for family in FAMILIES for link in LINKS[family]])
def test_a_formula_in_other_units(table, family, link):
    """Each prior must be the image of the old one, under the change that the new units make to its parameter."""
    has_exposure = link not in ("identity", "inverse")
    formula = f"{RESPONSES.get(family, 'y')} ~ x + log(dose) + arm + (x|site)" + " + offset(log(t))" * has_exposure
    options = {"family": family, "link": link} | ({} if family in RESPONSES else {"event": "ended"})
    y_unit = 1 if family in RESPONSES else UNIT
    changed = table.assign(y=table.y * y_unit, x=table.x / 7, dose=table.dose * 1000, t=table.t * 60)

    factor = {"identity": y_unit, "inverse": 1 / y_unit}.get(link, 1)
    shift = np.log(y_unit / 60) if has_exposure else 0
    expected = {}
    for name, (mu, sigma) in defaults(formula, table, **options).items():
        if name == "Intercept":
            expected[name] = (mu * factor + shift, sigma * factor)
        elif name == "threshold":
            expected[name] = (mu - shift, sigma)
        elif name in ("sigma", "alpha", "nu", "kappa"):
            expected[name] = (mu, sigma * (y_unit if name == "sigma" else 1))
        else:
            expected[name] = (mu, sigma * factor * (7 if name.startswith("x") else 1))
    assert_same(defaults(formula, changed, **options), expected)


def test_levels_without_an_intercept_and_a_predictor_with_another_zero(table):
    before = defaults("y ~ 0 + arm", table, family="gamma")
    after = defaults("y ~ 0 + arm", table.assign(y=table.y * UNIT), family="gamma")
    assert after["arm"][0] == approx(before["arm"][0] + np.log(UNIT))
    assert_same(defaults("y ~ x + (1|site)", table.assign(x=table.x + 273)), defaults("y ~ x + (1|site)", table))


@pytest.mark.parametrize(
    ("formula", "family"),
    [("y ~ arm * site + (1|k)", "t"), ("ended ~ x * site + x:dose", "bernoulli"), ("k ~ x + arm", "cumulative")],
)
def test_bambis_defaults_are_kept_where_no_unit_enters(table, formula, family):
    bambi = pytest.importorskip("bambi")
    (ours,) = drafts_of(formula, table, analysis_options({"family": family}), "exact")
    table["k"] = pd.Categorical(table["k"], ordered=True)
    (theirs,) = drafts_of(bambi.Model(formula, table, family), None, analysis_options({}), "exact")
    assert ours.description.prior == theirs.description.prior


def test_a_logit_takes_a_term_of_several_columns(table):
    _, sigma = defaults("ended ~ poly(x, 2, raw=1)", table, family="bernoulli")["poly(x, 2, raw=1)"]
    assert sigma == approx(1 / np.array([np.std(table.x), np.std(table.x**2)]))


def test_a_rate_is_the_same_in_any_unit_of_time():
    pytest.importorskip("bambi")
    tables = ({"y": [1, 0, 2], "t": [t] * 3} for t in (1, 1e5))
    first, second = (cc.solve("y ~ 1 + offset(log(t))", data=each, family="poisson") for each in tables)
    assert second.marginal("Intercept").mean() + np.log(1e5) == approx(first.marginal("Intercept").mean(), abs=1e-4)


def test_a_rare_event_sets_the_intercept_of_a_logit():
    mu, _ = defaults("p(k, n) ~ 1", {"k": [2, 1], "n": [10**6] * 2}, family="binomial")["Intercept"]
    assert special.expit(mu) == approx(1.5e-6, rel=0.2)


def ready_priors(name, **columns):
    (draft,) = drafts_of(name, None, analysis_options(columns), "exact")
    return {
        key: [each.eval(mode="FAST_COMPILE") for each in draft.model.model[key].owner.inputs[2:]]
        for key in draft.description.prior
    }


@pytest.mark.parametrize("name", READY)
def test_a_ready_model_in_other_units(name):
    y, size = np.array([3, 1, 4, 9]), np.array([2e5, 1e5, 3e5, 2e5])
    if name == "meta-analysis":
        x = np.column_stack([[1, 2, 4, 3], [7, 5, 6, 9]])
        before = ready_priors(name, y=y, se=size / 1e5, x=x)
        after = ready_priors(name, y=y * UNIT, se=size / 1e5 * UNIT, x=x * [1, 300])
        changes = {"mu": UNIT, "tau": UNIT, "slope": UNIT / np.array([1, 300])}
        expected = {key: [mu, sigma * changes[key]] for key, (mu, sigma) in before.items()}
    elif name == "weibull":
        before, after = ready_priors(name, y=y), ready_priors(name, y=y * UNIT)
        expected = before | {"scale": [before["scale"][0] + np.log(UNIT), before["scale"][1]]}
    else:
        # For rare events, trials are an exposure. PyTensor holds a gamma's scale.
        role = "exposure" if name == "hierarchical-poisson" else "trials"
        before, after = (ready_priors(name, y=y, **{role: size * unit}) for unit in (1, UNIT))
        if name == "hierarchical-binomial":
            expected = {"mu": [1, 1], "kappa": [before["kappa"][0], before["kappa"][1] * UNIT]}
        else:
            expected = before | {"mu": [before["mu"][0] - np.log(UNIT), before["mu"][1]]}
    for key in after:
        assert np.hstack(after[key]) == approx(np.hstack(expected[key]), rel=2e-4), key


@pytest.mark.parametrize(("name", "centre"), [("hierarchical-binomial", "mu"), ("hierarchical-logit", "p_typical")])
def test_a_hundred_events_in_a_million(name, centre):
    solution = cc.solve(name, 0.01, y=[98, 105, 101, 95, 103], trials=[10**6] * 5)
    assert solution.marginal(centre).median() == approx(100.4e-6, rel=0.03)


def test_a_borrowed_prior_far_from_zero_keeps_its_place():
    prior = borrow(stats.norm(1013.257, 0.02), cc.NormalNormal(mean=0, sd=1, noise_sd=1), 0, "a test")
    assert prior.distribution.cdf(1013.257) == approx(0.5, abs=0.01)
