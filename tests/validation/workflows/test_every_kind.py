"""Each kind of input takes the same road: in groups, in other processes, on a cluster, and resumed."""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from distributed import LocalCluster
from pytest import approx

import conjcheck as cc
from conjcheck.validation.workflows import runner

pytestmark = pytest.mark.xdist_group("every kind")

OWN = """
import pymc as pm
import conjcheck as cc
from beside_the_model import squares

def model(table):
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("mu", 0, 10), float(open("sd.txt").read()), observed=table["y"])
    return model

def density(table):
    y, sd = table["y"].to_numpy(), float(open("sd.txt").read())
    return cc.LogDensity(lambda x: -squares((y - x[0]) / sd) / 2, ["mu"])
"""
KINDS = {
    "table": ("--model", "normal-normal", "--prior", "Normal(0, 10)", "--known", "noise_sd=1", "--y", "y"),
    "ready model": ("--model", "weibull", "--y", "y", "--event", "event"),
    "formula": ("--formula", "y ~ x"),
    "own model": ("--model", "own.py"),
    "log density": ("--model", "own.py:density"),
}


@pytest.fixture
def table(cli, monkeypatch):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"g": ["a", "b"] * 12, "x": rng.normal(size=24), "y": rng.gamma(5, size=24), "event": 1})
    frame.to_csv("t.csv", index=False)
    Path("own.py").write_text(OWN)
    Path("beside_the_model.py").write_text("def squares(z):\n    return z @ z")
    Path("sd.txt").write_text("1")
    monkeypatch.delitem(sys.modules, "beside_the_model", raising=False)
    return frame


@pytest.fixture(scope="module")
def scheduler():
    with LocalCluster(n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster:
        yield cluster.scheduler_address


@pytest.fixture
def ran(monkeypatch):
    groups, run_case = [], runner.run_case
    monkeypatch.setattr(
        runner, "run_case", lambda case, *rest, **more: groups.append(case.group) or run_case(case, *rest, **more)
    )
    return groups


@pytest.mark.parametrize("kind", KINDS)
def test_workers_and_resuming_give_the_serial_result(cases_from, table, scheduler, ran, kind):
    command = ("exact" if kind == "log density" else "prior", "t.csv", *KINDS[kind], "--by", "g")
    serial = cases_from(*command, "--jobs", 1, "--out", "out")
    assert [(case["group"], case["n"] or 12, case["error"]) for case in serial] == [("a", 12, None), ("b", 12, None)]
    assert cases_from(*command, "--jobs", 2) == serial
    assert cases_from(*command, "--scheduler", scheduler) == serial
    # Only the two groups of a table go to one worker, which is then this process.
    assert ran == ["a", "b"] * (1 + (kind == "table"))

    ran.clear()
    assert cases_from(*command, "--jobs", 1, "--out", "out", "--resume") == serial and not ran
    table.loc[1, "y"] += 0.01
    table.to_csv("t.csv", index=False)
    assert cases_from(*command, "--jobs", 1, "--out", "out", "--resume")[1]["exact"] != serial[1]["exact"]
    assert ran == ["b"]


def test_a_check_in_other_processes_is_the_serial_one(cases_from, table):
    command = ("check", "t.csv", *KINDS["log density"], "--by", "g", "--samples", 800)
    serial = cases_from(*command, "--jobs", 1)
    assert cases_from(*command, "--jobs", 2) == serial and {case["verdict"] for case in serial} == {"agree"}


def test_a_hard_target_is_resumed_and_runs_on_a_cluster(cases_from, scheduler, ran):
    command = ("suite", "--hard", "--only", "near-boundary", "--samples", 500)
    found = [cases_from(*command, "--out", "out"), cases_from(*command, "--out", "out", "--resume")]
    found.append(cases_from(*command, "--scheduler", scheduler))
    assert len(ran) == 1 and found[0] == found[1]
    assert (found[2][0]["exact"], found[2][0]["verdict"]) == (found[0][0]["exact"], found[0][0]["verdict"])


@pytest.mark.parametrize("kind", ["own model", "log density"])
def test_a_change_in_what_a_file_reads_for_itself_is_not_resumed(cases_from, table, kind):
    command = ("exact", "t.csv", *KINDS[kind], "--out", "out", "--resume")
    before = cases_from(*command)[0]["exact"]["parameters"]["mu"]["sd"]
    Path("sd.txt").write_text("1.0001")
    assert cases_from(*command)[0]["exact"]["parameters"]["mu"]["sd"] > before


def test_other_draws_are_not_resumed(cases_from, table):
    command = ("check", "t.csv", *KINDS["log density"], "--draws", "d.csv", "--out", "out", "--resume")
    draws = pd.DataFrame({"mu": np.random.default_rng(0).normal(table["y"].mean(), 24**-0.5, 4000)})
    draws.to_csv("d.csv", index=False)
    assert cases_from(*command)[0]["verdict"] == "agree"
    (draws + 0.1).to_csv("d.csv", index=False)
    assert cases_from(*command, status=1)[0]["verdict"] == "disagree"


def test_a_formulas_group_is_the_fit_to_its_rows_alone(table):
    grouped = cc.check_prior("y ~ x", table, by="g")["b"].summary()
    alone = cc.solve("y ~ x", data=table[table["g"] == "b"]).summary()
    assert grouped.loc["x", "mean"] == approx(alone.loc["x", "mean"], rel=1e-9)
    with pytest.raises(cc.InputError, match=r"g = b: .*'x' is constant"):
        cc.check_prior("y ~ x", table.assign(x=table["x"] * (table["g"] == "a")), by="g")
    with pytest.raises(cc.InputError, match="cannot be in the formula too"):
        cc.check_prior("y ~ g", table, by="g")


def test_without_a_reference_the_checks_that_need_one_are_skipped_and_say_why(tmp_path):
    with pm.Model() as model:
        pm.Normal("y", pm.Flat("a") + pm.Flat("b"), observed=[1])
    result = cc.check(model)
    skipped = result.checks().query("outcome == 'skipped'")
    assert result.verdict == "inconclusive" and "improper" in result.reason
    assert "use proper priors" in str(result) and "draws per chain" not in str(result)
    assert "there is no reference" in set(skipped["detail"]) and result.basis == "invariance"
    assert json.loads((result.save(tmp_path).parent / "results.json").read_text())["cases"][0]["exact"] is None
