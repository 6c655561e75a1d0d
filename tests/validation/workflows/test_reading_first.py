"""A model and its draws are read before any case runs, and a fault that is found is not lost afterwards."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pymc as pm
import pytest

import conjcheck as cc
from conjcheck.validation.cases.update import Update, our_twin
from conjcheck.validation.results.storage import write_together

CASE = "[[case]]\nname = '{name}'\nmodel = 'gamma-poisson'\nprior = 'Gamma(2, 1)'\ndata = {{y = [3, 5]}}\n"


def save_draws(path, **columns):
    pd.DataFrame({"chain": np.repeat(range(4), 1000), "draw": [*range(1000)] * 4, **columns}).to_csv(path, index=False)


def fail(*arguments, **keywords):
    raise ZeroDivisionError


def test_a_function_that_prints_leaves_the_json_whole(tmp_path):
    model = "import conjcheck as cc\nmodel = cc.LogDensity(lambda x: print('called') or -x[0] ** 2 / 2, ['x'])"
    (tmp_path / "m.py").write_text(model)
    save_draws(tmp_path / "d.csv", x=np.random.default_rng(0).normal(size=4000))
    command = [sys.executable, "-m", "conjcheck", "check", "--model", "m.py", "--draws", "d.csv", "--json"]
    output = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    assert json.loads(output)["cases"][0]["verdict"] == "agree"


def test_the_draws_of_a_case_that_is_left_out_are_not_read(cli, cases_from):
    save_draws("d.csv", rate=np.random.default_rng(0).gamma(10, 1 / 3, 4000))
    done = CASE.format(name="done") + "draws = 'd.csv'\n"
    Path("cases.toml").write_text(done + CASE.format(name="running") + "draws = 'unfinished.csv'\n")
    assert [case["verdict"] for case in cases_from("suite", "cases.toml", "--only", "done")] == ["agree"]
    assert "unfinished.csv" in cli("suite", "cases.toml", status=2).output


@pytest.mark.parametrize("line", ["weights = ['w']", "log_weights = true", "repeats = 3"])
def test_weights_in_a_case_file_are_the_name_of_a_column(cli, line):
    Path("cases.toml").write_text(f"{CASE.format(name='a')}draws = 'd.csv'\n{line}\n")
    assert "valid string" in cli("suite", "cases.toml", status=2).output


def test_a_list_that_is_given_twice_is_refused(cli):
    assert "takes one value" in cli("exact", "--model", "weibull", "--times", "1,2", "--times", 3, status=2).output


def test_draws_of_a_model_with_no_free_variable_are_bad_input():
    with pm.Model() as model:
        pm.Normal("y", observed=[1.0])
    with pytest.raises(cc.InputError, match="no free variable"):
        cc.check(model, {"y": np.ones((4, 100))})


def test_any_model_may_be_given_as_the_prior():
    model = cc.LogDensity(lambda x: -(x[0] ** 2) / 2, ["x"])
    assert cc.check(prior=model, draws={"x": np.random.default_rng(0).normal(size=(4, 1000))})


def test_a_fault_outlasts_a_failure_of_the_figures(monkeypatch):
    monkeypatch.setattr("conjcheck.validation.workflows.recording.plots", fail)
    draws = {"rate": np.random.default_rng(0).gamma(10, 1, (4, 1000))}
    result = cc.compare(cc.GammaPoisson(shape=20, rate=1), draws)
    assert result.verdict == "disagree" and "figures could not be made" in result.cases[0]["notes"][-1]


def test_a_fault_in_the_model_outlasts_a_failure_of_a_later_check(monkeypatch):
    monkeypatch.setattr("conjcheck.validation.checks.registry.check_map", fail)
    wrong = cc.GammaPoisson(shape=2, rate=3)
    monkeypatch.setattr(Update, "twin", lambda self, geometry: our_twin(wrong, self.rows, geometry))
    result = cc.check(cc.GammaPoisson(shape=2, rate=1), y=[3, 5], samples=200)
    assert (result.verdict, result.blame) == ("disagree", "model")
    assert result.checks().set_index("statistic").loc["MAP", "outcome"] == "skipped"


def test_old_files_survive_even_if_they_cannot_be_put_back(tmp_path, monkeypatch):
    paths = [tmp_path / name for name in "abc"]
    for path in paths:
        path.write_text(f"old {path.name}")
    replace = os.replace
    monkeypatch.setattr(os, "replace", lambda draft, path: fail() if path.name == "c" else replace(draft, path))
    monkeypatch.setattr("shutil.move", fail)
    with pytest.raises(ZeroDivisionError):
        write_together(dict.fromkeys(paths, b"new"))
    assert {path.read_text() for path in tmp_path.iterdir()} >= {"old a", "old b", "old c"}
