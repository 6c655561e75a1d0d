"""Results of every kind of case, made without a real sampler."""

from functools import cache
from pathlib import Path

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm
import pytest

import conjcheck as cc
from conjcheck.mcmc_models.engines.plan import Chains
from conjcheck.mcmc_models.engines.registry import ENGINES
from conjcheck.validation.results.records.case import Results
from conjcheck.validation.results.storage import load_results

ROOT = Path(__file__).parents[2]
LONG = "Royal_Infirmary_of_the_Northern_Metropolitan_District_Ward_{}_Cardiology_and_Vascular_Surgery_Outpatients"
MARKUP = ['<img src=x onerror="document.title=1">', "</script><b>x</b>", '"><i>', "$x^$ &amp;"]


def _groups():
    """The worst comes last in the alphabet, and the next two differ only in the middle of a long name."""
    names = [*MARKUP, LONG.format("A"), LONG.format("B"), *(f"site {i}" for i in range(93)), "Zurich"]
    y = np.tile([1, 2, 3], (100, 1))
    y[[-1, 4, 5, 0]] += np.array([[1000], [40], [30], [20]])
    return cc.check_prior(cc.GammaPoisson(shape=0.5, rate=0.25), y=y.ravel(), by=np.repeat(names, 3))


def _compared():
    draws = np.random.default_rng(0).gamma(50, 1, (4, 1000)) + 2
    return cc.compare(cc.GammaPoisson(shape=50, rate=1), {"rate": draws})


def _two_fits():
    first, second = np.random.default_rng(0).normal(size=(2, 4, 500))
    return cc.compare({MARKUP[0]: first}, {MARKUP[0]: second + 1})


def _of_format_1(wanted):
    results = load_results(ROOT / "tests/stored/format-1.json")
    return results.model_copy(update={"cases": [case for case in results.cases if case.name.startswith(wanted)]})


def _stored():
    wanted = ("dirichlet-categorical", "normal-wishart", "inverse-gamma-poisson", "checked", "mixture", "calibration")
    return cc.Result(_of_format_1(wanted))


def _wards(folder):
    """A hundred groups, of which 45 conflict with the prior."""
    names = [*(f"ward {i}" for i in range(99)), "Zürich"]
    falls = np.tile([1, 2, 3], (100, 1)) + 20 * (np.arange(100) % 20 < 9)[:, None]
    pd.DataFrame({"ward": np.repeat(names, 3), "falls": falls.ravel()}).to_csv(folder / "falls.csv", index=False)
    return cc.check_prior(cc.GammaPoisson(shape=2, rate=1), folder / "falls.csv", y="falls", by="ward")


def _trial():
    priors = {"control": cc.BetaBinomial(alpha=4, beta=16)}
    roles = {"y": "events", "trials": "patients", "by": "arm", "versus": "control"}
    return cc.check_prior(_COIN, ROOT / "examples/trial.csv", **roles, group_priors=priors, question="ratio < 0.8")


def _two_priors():
    prior, other = cc.GammaPoisson(shape=2, rate=1), cc.GammaPoisson(shape=200, rate=100)
    table = ROOT / "examples/horse_kicks.csv"
    return cc.check_prior(prior, table, y="deaths", count="corps_years", alternatives=[other], question="rate > 0.5")


def _own_model():
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("a", 0, 0.3), pm.HalfNormal("s", 2), observed=[-2.0, -1, 0, 1, 2])
    return cc.check_prior(model)


def _weighted():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(80, 12))
    with pm.Model() as model:
        pm.Bernoulli("y", logit_p=x @ pm.Normal("b", 0, 1, shape=12), observed=rng.random(80) < 0.5 + 0.2 * x[:, 0])
    return cc.check_prior(model)


def _side_by_side():
    """One sampler is right, and the other's draws of a skewed posterior are too narrow."""

    def sampler(scale):
        def run(target, plan):
            logs = np.log(np.random.default_rng(plan.seed).gamma(3, 1 / 5, (plan.chains, plan.draws, 1)))
            return Chains(logs.mean() + scale * (logs - logs.mean()), 0)

        return run

    with pytest.MonkeyPatch.context() as patch:
        for name, scale in (("slice", 1), ("advi", 0.7)):
            patch.setitem(ENGINES, name, ENGINES[name]._replace(run=sampler(scale)))
        prior = cc.GammaPoisson(shape=2, rate=1)
        return cc.check(prior, y=[1, 0, 0, 0], sampler=["slice", "advi"], geometry="natural", jobs=1)


def _schools():
    with pm.Model() as model:
        theta = pm.Normal("theta", pm.Normal("mu", 0, 5), pm.HalfCauchy("tau", 5), shape=8)
        pm.Normal("y", theta, [15, 10, 16, 11, 9, 11, 10, 18], observed=[28, 8, -3, 7, -1, 1, 18, 12])
    return model


@cache
def _solved_schools():
    return cc.solve(_schools())


def _exact_draws(seed, least_tau=0):
    draws = _solved_schools().sample(6000, seed=seed)
    kept = np.flatnonzero(draws["tau"] > least_tau)[:4000]
    return {name: values[kept].reshape(4, 1000, *values.shape[1:]) for name, values in draws.items()}


def _diverging():
    """Exact draws, of which one in ten is marked as a divergence."""
    diverging = np.arange(4000).reshape(4, 1000) % 10 == 0
    fit = az.from_dict({"posterior": _exact_draws(1), "sample_stats": {"diverging": diverging}})
    return cc.check(_solved_schools(), fit, advice=False)


def _moderator():
    roles = {"y": "events", "trials": "patients", "control_y": "control_events", "control_trials": "control_patients"}
    table = ROOT / "examples/studies.csv"
    return cc.check_prior("meta-analysis", table, by="study", measure="risk-ratio", x="age", **roles)


def _lifetimes():
    rng = np.random.default_rng(0)
    arm = np.repeat(["control", "treated"], 60)
    months = rng.weibull(1.5, 120) * np.where(arm == "control", 10, 20)
    table = pd.DataFrame({"months": np.minimum(months, 30), "died": (months < 30).astype(int), "arm": arm})
    return cc.check_prior("months ~ arm", table, family="weibull", event="died")


_COIN = cc.BetaBinomial(alpha=1, beta=1)
KINDS = {
    "groups": _groups,
    "compare": _compared,
    "suite": _stored,
    "solved": lambda: cc.load(ROOT / "tests/stored/format-1-solved.json"),
    "prior": lambda: cc.check_prior(cc.GammaPoisson(shape=2, rate=1)),
    "contrasts": lambda: cc.check_prior(
        _COIN, y=[9, 3, 5], trials=[40] * 3, by=[MARKUP[1], *map(LONG.format, "AB")], versus=MARKUP[1]
    ),
    "plan": lambda: cc.plan(_COIN, question="p > 0.3", n=[20, 40], truth=np.linspace(0.2, 0.8, 13).round(2)),
    "sequential": lambda: cc.check_prior(
        cc.LinearRegressionKnownNoise(mean=0, precision=2, noise_sd=0.2),
        ROOT / "examples/line.csv",
        y="t",
        x="x",
        sequential=True,
    ),
    "wards": _wards,
    "trial": _trial,
    "two priors": _two_priors,
    "meta-analysis": lambda: cc.check_prior(
        "meta-analysis", ROOT / "examples/schools.csv", y="effect", se="se", by="school", question="mu > 0"
    ),
    "formula": lambda: cc.check_prior("weight ~ group", ROOT / "examples/plants.csv"),
    "own model": _own_model,
    "weighted": _weighted,
    "side by side": _side_by_side,
    "calibration": lambda: cc.Result(_of_format_1("calibration")),
    "two models": lambda: cc.load(ROOT / "tests/stored/format-1-sameness.json"),
    "two fits": _two_fits,
    "funnel": lambda: cc.check(_solved_schools(), _exact_draws(0, least_tau=0.5)),
    "no reference": lambda: cc.check(_schools(), _exact_draws(1), reference=False),
    "diverging": _diverging,
    "several fits": lambda: cc.check(
        _solved_schools(), {"exact": _exact_draws(1), "cut": _exact_draws(0, least_tau=0.5)}, advice=False
    ),
    "moderator": _moderator,
    "lifetimes": _lifetimes,
    "two formulas": lambda: cc.check_prior(["weight ~ 1", "weight ~ group"], ROOT / "examples/plants.csv", jobs=1),
    "own calibration": lambda: cc.load(ROOT / "tests/stored/format-1-calibration.json"),
}


@pytest.fixture(scope="session")
def results(tmp_path_factory):
    return {kind: make(tmp_path_factory.mktemp(kind)) if make is _wards else make() for kind, make in KINDS.items()}


@pytest.fixture(scope="session")
def records(results):
    return {kind: Results.model_validate(result.to_dict()) for kind, result in results.items()}


@pytest.fixture(params=KINDS)
def kind(request):
    return request.param


@pytest.fixture
def markup():
    return MARKUP
