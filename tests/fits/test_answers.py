"""What a fit is told: its realised error, and what was not checked."""

import json
from pathlib import Path

import numpy as np
import pymc as pm
import pytest
from pytest import approx
from scipy import stats

import conjcheck as cc

NORMAL = {"x": stats.norm(1, 2)}


def normals(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape)


def remedy(result):
    return result.cases[0]["remedy"]


def test_realised_errors_are_those_of_the_draws_and_lead_every_output(tmp_path):
    x = 2 + 1.5 * normals(4, 1000)
    result = cc.compare(NORMAL, {"x": x})
    coverage = np.diff(stats.norm(1, 2).cdf(np.quantile(x, [0.025, 0.975])))[0]
    assert list(result.accuracy().loc["x"]) == approx([(x.mean() - 1) / 2, x.std() / 2 - 1, coverage], abs=1e-3)
    said = f"the 95% interval of x really holds {coverage:.0%}"
    assert said in repr(result).splitlines()[1] and said in result._repr_html_()
    result.save(tmp_path)
    assert all(said in (tmp_path / name).read_text() for name in ("report.html", "report.md", "junit.xml"))
    assert "Realised error" in result.plot() and cc.load(tmp_path).accuracy().equals(result.accuracy())
    assert remedy(result)["kind"] == "sampler"


def test_a_missing_moment_has_no_error_and_a_count_keeps_its_ends():
    rng = np.random.default_rng(0)
    draws = {"c": rng.standard_cauchy((4, 1000)), "k": rng.poisson(2, (4, 1000))}
    table = cc.compare({"c": stats.cauchy(), "k": stats.poisson(2)}, draws).accuracy()
    assert table.loc["c", ["mean_error", "sd_error"]].isna().all()
    assert list(table["coverage"]) == [approx(0.95, abs=0.01), approx(stats.poisson.cdf(5, 2))]


def test_a_looser_resolution_is_stated():
    draws = {"x": 1 + 2 * normals(4, 100)}
    assert cc.compare(NORMAL, draws, kind="independent").verdict == "inconclusive"
    result = cc.compare(NORMAL, draws, kind="independent", resolution=0.5, sd_resolution=0.4)
    assert result.verdict == "agree" and "0.5 sd and 40%" in result.reason
    assert set(result.checks()["outcome"]) <= {"agree", "skipped"}


def test_without_a_reference_right_draws_never_agree_and_wrong_ones_are_named():
    with pm.Model() as model:
        pm.Normal("b", shape=60)
        pm.Poisson("k", 3)
    draws = {"b": normals(4, 1000, 60), "k": np.random.default_rng(1).poisson(3, (4, 1000))}
    result = cc.check(model, draws=draws, reference=False)
    assert (result.verdict, result.basis, remedy(result)["kind"]) == ("inconclusive", "invariance", "none")
    assert result.summary()["mcmc_r_hat"].max() < 1.01
    with pytest.raises(cc.InputError, match="reference"):
        result.accuracy()
    for name, wrong in (("b[41]", {"b": draws["b"] + 0.3 * (np.arange(60) == 41)}), ("k", {"k": draws["k"] + 1})):
        result = cc.check(model, draws=draws | wrong, reference=False)
        assert result.verdict == "disagree" and f"{name} is too high" in result.reason


def test_absurd_draws_of_a_model_that_is_not_solved_disagree():
    x = normals(100, 20)
    with pm.Model() as model:
        pm.Bernoulli("y", pm.math.invprobit(x @ pm.Normal("b", shape=20)), observed=x[:, 0] > 0)
    result = cc.check(model, draws={"b": 0.1 * normals(4, 500, 20, seed=1) - 0.3}, budget=1e-3)
    assert (result.verdict, result.basis) == ("disagree", "invariance")
    assert "R-hat" in set(result.checks()["statistic"])


def test_a_bare_density_needs_no_reference_from_the_command_line(cli):
    Path("m.py").write_text("import conjcheck as cc\nmodel = cc.LogDensity(lambda x: -x @ x / 2, ['x'])")
    Path("d.csv").write_text("x\n" + "\n".join(map(str, 1.5 * normals(2000))))
    output = cli("check", "--model", "m.py", "--draws", "d.csv", "--no-reference", status=1).output
    assert "Do not use this fit" in "".join(output.splitlines()[:3]) and "sd of x is too large" in output
    assert json.loads(Path("conjcheck-report/results.json").read_text())["cases"][0]["mcmc"]["basis"] == "invariance"


def test_what_was_not_checked_is_named_and_a_wrong_deterministic_is_caught():
    with pm.Model() as model:
        x = pm.Normal("x", shape=30)
        pm.Deterministic("positive", x[0] > 0)
        pm.Deterministic("long", x[0] * np.arange(200))
    draws = {"x": (x := normals(4, 500, 30)), "positive": x[..., 0] > 0}
    result = cc.check(model, draws=draws)
    assert result.unchecked == ["long"] and "Not checked: long" in result.details()
    assert str(result).splitlines()[1].endswith("The check left out long.")
    result = cc.check(model, draws=draws | {"positive": x[..., 1] > 0})
    assert result.verdict == "disagree" and "positive" in result.reason
    assert remedy(result)["variable"] == "positive" and "compute positive as the model does" in result.remedy


def test_a_fit_with_a_stuck_chain_is_not_usable_however_close_its_numbers():
    draws = 1 + 2 * normals(8, 1000)
    draws[2] = 1.1
    result = cc.compare(NORMAL, {"x": draws})
    assert abs(draws.mean() - 1) < 0.1 and draws.std() > 0.9 * 2
    assert result.verdict == "inconclusive" and result.remedy.startswith(
        "Do not rely on this fit yet: chain 3 is stuck"
    )


def test_nor_is_one_whose_chains_each_keep_to_a_quarter_of_the_posterior():
    quarters = np.random.default_rng(0).permuted(np.sort(1 + 2 * normals(4000)).reshape(4, -1), axis=1)
    result = cc.compare(NORMAL, {"x": quarters})
    assert result.verdict == "inconclusive" and result.remedy.startswith("Do not rely on this fit yet: the chains stay")


def test_hidden_offsets_are_recovered_from_a_bambi_fit():
    bambi, pandas = pytest.importorskip("bambi"), pytest.importorskip("pandas")
    table = pandas.DataFrame({"g": np.arange(40) % 4, "x": 3 + normals(40), "y": normals(40, seed=1)})
    model = bambi.Model("y ~ x + (1|g)", table)
    draws = cc.solve(model).sample((4, 500), seed=0)
    draws = {name: each for name, each in draws.items() if not name.endswith(("_offset", "_centred"))}
    result = cc.check(model, draws=draws, reference=False)
    assert remedy(result)["kind"] == "none" and not result.unchecked
    assert cc.check(model, draws=draws | {"Intercept": draws["Intercept"] + 1}, reference=False).verdict == "disagree"


def flagged(model):
    findings = cc.check_prior(model).findings()
    return " ".join(findings[findings["flagged"]]["sentence"])


@pytest.mark.parametrize(("centre", "is_piled"), [(5, True), (0.5, False)])
def test_a_posterior_piled_against_a_bound(centre, is_piled):
    with pm.Model() as model:
        pm.Normal("y", pm.Uniform("mu", 0, 1), 1, observed=centre + normals(20))
        pm.Binomial("none", 100, pm.Uniform("p", 0, 1), observed=0)
    assert ("mu is piled against its prior's bound at 1" in (said := flagged(model))) == is_piled
    assert "of p is piled" not in said


@pytest.mark.parametrize("is_overdispersed", [True, False])
def test_the_fit_of_an_own_model(is_overdispersed):
    rng = np.random.default_rng(0)
    with pm.Model() as model:
        y = rng.poisson(rng.gamma(1, 5, 80) if is_overdispersed else np.full(80, 5))
        pm.Poisson("y", pm.Exponential("rate", 0.1), observed=y)
    assert ("misses the data" in flagged(model)) == is_overdispersed
