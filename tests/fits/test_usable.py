"""Whether a fit can be used: in Python, in three printed lines, in a test, and as an exit status."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies
from scipy import signal, special, stats

import conjcheck as cc
from conjcheck.testing import assert_usable

NORMAL = {"x": stats.norm()}
MODEL = cc.LogDensity(lambda x: -x @ x / 2, ["x"])


def normals(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape)


def chains(length, correlation, seed=0):
    noise = normals(4, length + 100, seed=seed)
    return signal.lfilter([np.sqrt(1 - correlation**2)], [1, -correlation], noise)[:, 100:]


# An ESS of 4,000 × 0.2 / 1.8 = 444 is healthy, but too small for `agree`.
HEALTHY = {"x": chains(1000, 0.8)}
NARROW = {"x": 0.7 * normals(4, 1000)}


def test_a_healthy_fit_is_usable_though_too_short_to_agree():
    result = cc.check(MODEL, HEALTHY)
    assert (result.usable, result.verdict, bool(result)) == (True, "inconclusive", False)
    use, accuracy, step = str(result).splitlines()
    assert use == "Use this fit: its errors are small. It was checked against the exact posterior."
    assert accuracy.startswith("Your means are within") and step.startswith("To be sure, take about")
    assert "inconclusive" not in repr(result) and "the verdict is inconclusive" in repr(result.details())


@pytest.mark.parametrize("reference", [True, False])
@pytest.mark.parametrize(
    ("x", "opening"),
    [
        (normals(4, 1000), "Use this fit: "),
        (NARROW["x"], "Do not use this fit: "),
        (np.where(normals(4, 1000, seed=1) > 2, np.nan, normals(4, 1000)), "Do not use this fit: "),
        (chains(300, 0.99), "Do not rely on this fit yet: "),
        (normals(4, 3), "Do not rely on this fit yet: "),
        (np.tile(normals(1000), (4, 1)), "Do not rely on this fit yet: "),
    ],
)
def test_every_answer_is_three_lines_that_agree_with_each_other(x, opening, reference):
    result = cc.check(MODEL, {"x": x}, reference=reference)
    lines = str(result).splitlines()
    assert len(lines) == 3 and lines[0].startswith(opening) and all(line.endswith(".") for line in lines)
    assert result.usable == opening.startswith("Use") == (not result.remedy.startswith("Do not"))
    assert lines[0].endswith("without a reference.") == (result.basis == "invariance")


@given(
    shift=strategies.floats(-0.5, 0.5),
    scale=strategies.floats(0.7, 1.4),
    length=strategies.sampled_from([30, 100, 1000]),
    seed=strategies.integers(0, 1000),
)
def test_a_usable_fit_has_small_errors(shift, scale, length, seed):
    x = shift + scale * chains(length, 0.5, seed)
    coverage = np.ptp(special.ndtr(np.quantile(x, [0.025, 0.975])))
    is_small = abs(x.mean()) <= 0.2 and abs(x.std() - 1) <= 0.151 and coverage >= 0.92
    result = cc.compare(NORMAL, {"x": x})
    assert is_small or not result.usable
    assert result.usable or not is_small or result.verdict == "disagree"


def test_diagnostics_alone_never_clear_a_fit():
    """Four digits do for each marginal, but not for the density on so narrow a ridge."""
    ridge = cc.LogDensity(lambda x: -(x[0] ** 2) / 2 - ((x[1] - x[0]) / 1e-5) ** 2 / 2, ["x", "y"])
    x = np.vectorize(lambda value: float(f"{value:.4g}"))(normals(4, 1000))
    result = cc.check(ridge, {"x": x, "y": x}, reference=False)
    assert result.usable is False and "has not been held to the model's density" in str(result)


def test_the_second_line_says_why_small_errors_do_not_do():
    assert "small, but the fault is more than chance" in str(cc.compare(NORMAL, {"x": 0.15 + normals(4, 1000)}))


def test_a_variable_that_never_moves_has_the_same_errors_in_both_lines():
    """Its sd is 0.4, so draws of 0 are too low by 0.2 / 0.4."""
    cause, errors, step = str(cc.compare({"z": stats.bernoulli(0.2)}, {"z": np.zeros((4, 1000))})).splitlines()
    assert "too low by 0.5 sd" in cause and "too small by 100%" in cause and "0.5 sd below" in errors
    assert "NUTS" not in step


def test_nothing_is_usable_or_not_where_no_draws_were_judged():
    assert cc.check_prior(cc.GammaPoisson(shape=2, rate=1), y=[3, 5]).usable is None


def test_the_assertion_gives_the_cause_first():
    assert assert_usable(MODEL, HEALTHY).usable
    with pytest.raises(AssertionError) as failure:
        assert_usable(MODEL, NARROW)
    assert str(failure.value).splitlines()[0].startswith("Do not use this fit: the sd of x is too small by 30")
    with pytest.raises(AssertionError, match=r"^narrow: Do not use"):
        assert_usable(MODEL, {"healthy": HEALTHY, "narrow": NARROW})
    with pytest.raises(cc.InputError, match="needs a fit"):
        assert_usable(MODEL, None)
    gamma = {"rate": np.random.default_rng(0).gamma(10, 1 / 3, size=(4, 1000))}
    assert assert_usable(cc.GammaPoisson(shape=2, rate=1), gamma, y=[3, 5]).usable


@pytest.mark.parametrize(
    ("fit", "by_verdict", "by_use"), [(HEALTHY, 3, 0), (NARROW, 1, 1), ({"x": chains(300, 0.99)}, 3, 1)]
)
def test_the_exit_status(cli, fit, by_verdict, by_use):
    Path("m.py").write_text("import conjcheck as cc\nmodel = cc.LogDensity(lambda x: -x @ x / 2, ['x'])")
    table = pd.DataFrame({"chain": np.repeat(range(4), fit["x"].shape[1]), "x": fit["x"].ravel()})
    table.to_csv("d.csv", index=False)
    command = ("check", "--model", "m.py", "--draws", "d.csv")
    cli(*command, status=by_verdict)
    output = cli(*command, "--require", "usable", status=by_use).stdout
    stored = cc.load("conjcheck-report")
    assert output.startswith(f"{stored}\n\n") and output.count(str(stored)) == 1
    cli("report", "conjcheck-report", "--require", "usable", status=by_use)
    assert json.loads(cli(*command, "--json", status=by_verdict).stdout)["cases"][0]["usable"] == (by_use == 0)


def test_a_result_with_no_draws_cannot_meet_the_requirement(cli):
    cc.check_prior(cc.GammaPoisson(shape=2, rate=1), y=[3, 5]).save("out")
    cli("report", "out", "--require", "usable", status=3)


def test_the_answer_opens_every_output_and_survives_a_pickle(tmp_path):
    result = cc.check(MODEL, HEALTHY)
    first_line = str(result).splitlines()[0]
    result.save(tmp_path)
    assert (
        (tmp_path / "report.html").read_text().partition('class="finding agree">')[2].strip()[3:].startswith(first_line)
    )
    assert first_line in (tmp_path / "report.md").read_text() and first_line in result._repr_html_()
    assert str(pickle.loads(pickle.dumps(result))) == str(result)
