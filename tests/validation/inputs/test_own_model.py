"""A user's own model through every command."""

import json
from pathlib import Path

import numpy as np
import pymc as pm
import pytest
from pytest import approx
from scipy import stats

import conjcheck as cc
from conjcheck.analytic.reference import CdfError

pytestmark = pytest.mark.xdist_group("own model")

Y, S = np.array([28.0, 8, -3, 7, -1, 1, 18, 12]), np.array([15.0, 10, 16, 11, 9, 11, 10, 18])
EXAMPLES = Path(__file__).parents[3] / "examples"


def schools(centred):
    with pm.Model() as model:
        mu, tau = pm.Normal("mu", 0, 5), pm.HalfCauchy("tau", 5)
        if centred:
            theta = pm.Normal("theta", mu, tau, shape=8)
        else:
            theta = pm.Deterministic("theta", mu + tau * pm.Normal("z", shape=8))
        pm.Normal("y", theta, S, observed=Y)
    return model


@pytest.fixture(scope="module")
def centred():
    return cc.solve(schools(centred=True))


@pytest.fixture
def files(cli):
    Path("schools.py").write_text((EXAMPLES / "schools.py").read_text() + 'if __name__ == "__main__": 1 / 0')
    rows = (f"{name};{y:g};{s:g}" for name, y, s in zip("ABCDEFGH", Y, S, strict=True))
    Path("schools.csv").write_text("\n".join(["school;effect;se", *rows]))


def test_check_from_the_command_line(cli, files):
    output = cli("check", "schools.csv", "--model", "schools.py").stdout
    (case,) = cc.load("conjcheck-report").cases
    # These figures are from two independent quadratures.
    assert case["exact"]["log_evidence"] == approx(-31.3113474, abs=1e-4)
    assert case["exact"]["parameters"]["theta[A]"]["mean"] == approx(6.2118842, abs=1e-3)
    assert case["verdict"] == "agree" and "of this model" in case["reason"]
    assert case["exact"]["method"] in output and case["exact"]["method"] in case["methods"]
    assert [other["scaled"] for other in case["prior_check"]["sensitivity"]] == [None, "mu", "tau"]
    assert next(check for check in case["checks"] if check["quantity"] == "shape")["outcome"] == "skipped"


def test_default_nuts_never_agrees_on_centred_eight_schools():
    assert cc.check(schools(centred=True), samples=1000).verdict != "agree"


def test_a_missed_mode_is_caught():
    with pm.Model() as model:
        mu = pm.Normal("mu", 0, 10)
        pm.NormalMixture("y", [0.5, 0.5], [mu, 0], [0.5, 10], observed=[0.6, 0.8, 1, 1.3, 1.5, 8.5, 8.8, 9, 9.2, 9.4])
    near = {"mu": np.random.default_rng(0).normal(1.04, 0.23, (4, 1000))}
    result = cc.check(model, draws=near)
    assert (result.verdict, result.blame) == ("disagree", None) and "mu is too low" in result.reason


def test_wrong_dependence_with_right_marginals_is_caught(centred):
    draws = centred.sample((4, 1000), 0)
    assert cc.compare(centred, draws).verdict == "agree"
    result = cc.compare(centred, draws | {"tau": draws["tau"][::-1]})
    assert result.verdict == "disagree" and "dependence of" in result.reason and "tau" in result.reason


def test_what_needs_every_free_variable_is_named_where_draws_lack_some(centred):
    draws = {"tau": centred.sample((4, 1000), 0)["tau"]}
    result = cc.compare(centred, draws)
    assert result.verdict == "agree" and result.unchecked[0] == "mu and theta" and "the density" in result.unchecked[1]
    assert cc.compare({"tau": centred.marginal("tau")}, draws).verdict == "agree"


def test_no_resolution_is_claimed_below_the_references_error(centred, monkeypatch):
    draws = centred.sample((4, 1000), 0)
    monkeypatch.setattr(centred, "cdf_error", lambda name=None: CdfError(bias=0.02))
    result = cc.compare(centred, draws | {"mu": draws["mu"] + 0.1, "theta": draws["theta"] + 0.1})
    assert result.verdict == "inconclusive" and result.resolution > 0.4
    assert "too coarse for any number of draws" in result.reason


def test_a_change_point_is_sampled_by_pymc():
    y = np.array([4, 5, 3, 4, 6, 2, 3, 1, 0, 2, 1, 1])
    with pm.Model() as model:
        switch, rates = pm.DiscreteUniform("switch", 1, 11), pm.Exponential("rates", 0.3, shape=2)
        pm.Poisson("y", pm.math.where(np.arange(12) < switch, rates[0], rates[1]), observed=y)
    result = cc.check(model, samples=2500)
    assert (result.verdict, result.cases[0]["mcmc"]["sampler"]) == ("agree", "pymc"), result.reason


def test_advice_names_the_prior_that_matters():
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("tight", 0, 1), 1, observed=[6.0])
        pm.Normal("v", pm.Normal("loose", 0, 100), 1, observed=[6.0])
    result = cc.check_prior(model)
    _, tight, loose = result.cases[0]["prior_check"]["sensitivity"]
    # The posterior is Normal(3, 1/2), and Normal(4, 2/3) with the prior's precision halved.
    assert (tight["shift"], tight["widening"]) == approx((2**0.5, (4 / 3) ** 0.5 - 1), abs=1e-3)
    assert abs(loose["shift"]) < 0.001
    assert [finding[:42] for finding in result.findings().query("flagged")["sentence"]] == [
        "The data conflict with the prior of tight:",  # 6 is 4.2 sds out in its prior predictive
        "The priors alone put 90% of y from -2.3 to",
        "The estimate depends on the prior of tight",
    ]


def test_a_refusal_is_inconclusive_under_check_and_bad_input_otherwise(cli):
    text = "import pymc as pm\nwith pm.Model() as flat:\n    pm.Normal('y', pm.Flat('a') + pm.Flat('b'), observed=[1])"
    Path("m.py").write_text(text)
    assert "improper" in cli("check", "--model", "m.py:flat", status=3).stdout
    assert "improper" in cli("exact", "--model", "m.py:flat", status=2).stderr


def test_long_vectors_and_a_stored_solution(cli, tmp_path):
    y = np.linspace(-2, 2, 40)
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("effect", 0, 1, shape=40), 1, observed=y)
    cc.check_prior(model).save("out")
    assert "effect[2]" in (report := Path("out/report.md").read_text().replace("\\", "")) and "effect[9]" not in report
    assert "Every entry of each long vector" in Path("out/report.html").read_text()
    stored = cc.load("out").posterior
    assert stored.marginal("effect[39]").cdf(0.5) == approx(stats.norm.cdf(0.5, 1, 0.5**0.5), abs=1e-4)


def test_a_solution_stored_by_an_earlier_release_opens(cli):
    path = Path(__file__).parents[2] / "stored" / "format-1-solved.json"
    cli("report", path, "--out", "again")
    result = cc.load(path)
    assert result.posterior.marginal("tau").mean() == approx(3.5977055, abs=1e-3)
    assert result.to_dict()["cases"][0]["checks"] == json.loads(path.read_text())["cases"][0]["checks"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("--model", "schools.py"), "needs a table"),
        (("schools.csv", "--model", "schools.py:modl"), "Did you mean 'model'"),
        (("schools.csv", "--model", "absent.py"), "no such file"),
        (("schools.csv", "--model", "schools.py", "--y", "effect"), "--y does not go with"),
        (("other.csv", "--model", "schools.py"), "schools.py, line 7: KeyError: 'school'"),
    ],
)
def test_bad_model_files(cli, files, arguments, message):
    Path("other.csv").write_text("a,b\n1,2\n")
    assert message in cli("exact", *arguments, status=2).stderr


def test_a_case_file_never_runs_code(cli):
    Path("m.py").write_text("open('ran', 'w')")
    Path("cases.toml").write_text('[[case]]\nmodel = "m.py"\n')
    assert "never runs code" in cli("suite", "cases.toml", status=2).stderr and not Path("ran").exists()


def test_the_quantity_in_the_question_has_a_figure():
    (case,) = cc.check_prior(schools(centred=False), question="theta[7] > 0").cases
    assert "theta[7]" in [curve["title"] for curve in case["plots"]["densities"]]
