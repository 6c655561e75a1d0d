"""Advice waits until it is read. A solution is pickled, reused, and held against several fits."""

import copy
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from pytest import approx

import conjcheck as cc
from conjcheck.validation.models import solved
from conjcheck.validation.workflows import run_case

STORED = Path(__file__).parents[1] / "stored"
Y = np.array([0.4, 1.9, 0.7])


def normals(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape)


def normal_model():
    """The posterior of mu is Normal(0.75, 0.5)."""
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("mu"), 1, observed=Y)
    return model


RIGHT = {"mu": 0.75 + 0.5 * normals(4, 1000)}
NARROW = {"mu": 0.75 + 0.35 * normals(4, 1000)}


@pytest.fixture(scope="module")
def solution():
    return cc.solve(normal_model())


@pytest.fixture
def advised(monkeypatch):
    """Has an item for each part of the advice that has been worked out."""
    parts = []
    advise = run_case.advise
    monkeypatch.setattr(run_case, "advise", lambda *part: parts.append(1) or advise(*part))
    return parts


@pytest.mark.parametrize("reader", ["findings", "cases", "to_dict", "save", "plot", "details", "pickle"])
def test_advice_waits_until_it_is_read_and_is_worked_out_once(solution, advised, reader, tmp_path):
    result = cc.check(solution, RIGHT)
    assert result.usable and result.remedy and not result.unchecked and str(result)
    assert len(result.summary()) == len(result.accuracy()) == 1 and len(result.checks())
    assert "when you ask for it" in result._repr_html_() and not advised
    readers = {
        "cases": lambda: result.cases,
        "save": lambda: result.save(tmp_path),
        "pickle": lambda: pickle.dumps(result),
    }
    (readers.get(reader) or getattr(result, reader))()
    count = len(advised)
    assert count and {"sensitivity", "prior predictive"} <= set(result.findings()["topic"]) and len(advised) == count
    assert "halving the weight of a prior" in result.cases[0]["methods"]


def test_advice_can_be_left_out(solution, advised, cli):
    assert cc.check(solution, RIGHT, advice=False).findings().empty
    command = ("check", "--model", "gamma-poisson", "--prior", "Gamma(2, 1)", "--y", "y", "t.csv", "--draws", "d.npz")
    Path("t.csv").write_text("y\n3\n5\n")
    np.savez("d.npz", rate=np.random.default_rng(0).gamma(10, 1 / 3, size=(4, 1000)))
    assert "prior" not in cli(*command, "--no-advice").stdout.partition("Prior:")[0] and not advised
    assert "Prior and likelihood: not run." in Path("conjcheck-report/report.md").read_text()
    assert "cannot go with" in cli(*command, "--no-advice", "--strict", status=2).output


def test_an_interrupt_keeps_the_verdict_and_the_advice_so_far(solution, monkeypatch):
    whole = cc.check(solution, RIGHT).findings()
    result = cc.check(solution, RIGHT)
    with monkeypatch.context() as patched:
        advise = run_case.advise
        parts = iter([advise])
        patched.setattr(run_case, "advise", lambda *part: next(parts, interrupt)(*part))
        with pytest.raises(KeyboardInterrupt):
            result.findings()
    assert result.usable and result.findings().equals(whole)


def interrupt(*arguments):
    raise KeyboardInterrupt


def test_advice_still_waits_after_an_interrupted_solve(monkeypatch):
    monkeypatch.setattr(solved, "solve_model", interrupt)
    assert "Pareto k" in cc.check(normal_model(), RIGHT).findings()["sentence"][0]


def test_advice_is_on_the_model_and_the_data_as_they_were():
    x = np.ones(30)
    with pm.Model() as model:
        y = pm.Data("data", 3 + normals(30))
        pm.Normal("y", pm.Normal("mu", 0, 0.3) * x, 1, observed=y, shape=y.shape)
    fit = cc.solve(model).sample((4, 500), seed=0)
    at_once = cc.check(model, fit).findings()
    results = [cc.check(model, fit), cc.check(cc.solve(model), fit)]
    solution = cc.solve(model)

    pm.set_data({"data": np.zeros(5)}, model=model)
    x[:] = 7
    with model:
        pm.Normal("later")
    results.append(cc.check(solution, fit))
    assert "conflict" in set(at_once["topic"]) and all(result.findings().equals(at_once) for result in results)
    assert list(y.get_value()) == [0] * 5 and [rv.name for rv in model.free_RVs] == ["mu", "later"]


def test_a_solution_is_not_solved_again(solution, monkeypatch):
    monkeypatch.setattr(solved, "solve_model", interrupt)
    result = cc.check(solution, RIGHT, question="mu > 0.75")
    assert result.verdict == "agree" and result.cases[0]["question"]["probability"] == approx(0.5, abs=1e-4)
    assert "audit" in set(result.checks().query("outcome == 'agree'")["statistic"])


def test_what_a_solution_cannot_go_with(solution):
    for arguments, keywords, words in [
        ((solution, RIGHT), {"tolerance": 0.01}, "takes no tolerance"),
        ((RIGHT, solution), {}, "the model first"),
        ((solution.from_state(solution.state()), RIGHT), {}, "only marginals"),
        ((solution.with_prior_powers({"mu": 0.5}), RIGHT), {}, "give it to compare"),
    ]:
        with pytest.raises(cc.InputError, match=words):
            cc.check(*arguments, **keywords)


def weighted_solution():
    with pm.Model() as model:
        pm.Bernoulli("y", logit_p=normals(60, 8) @ pm.Normal("b", shape=8), observed=normals(60, seed=1) > 0)
    return cc.solve(model, tolerance=0.03)


def formula_solution():
    pytest.importorskip("bambi")
    return cc.solve("y ~ x", data=pd.DataFrame({"x": normals(20), "y": normals(20, seed=1)}))


@pytest.mark.parametrize(
    "solve",
    [
        weighted_solution,
        formula_solution,
        lambda: cc.solve("meta-analysis", y=[0.1, 0.5, 0.9, 0.3], se=[0.3] * 4),
        lambda: cc.solve(cc.LogDensity(lambda x: -x @ x / 2, ["x"])),
    ],
)
def test_a_pickled_solution_is_whole(solve):
    solution = solve()
    opened = pickle.loads(pickle.dumps(solution))
    fit = solution.sample((4, 500), seed=0)
    assert opened.state() == solution.state() == copy.copy(solution).state()
    assert all(np.array_equal(values, fit[name]) for name, values in opened.sample((4, 500), seed=0).items())
    assert cc.check(opened, fit).usable


def test_a_pickle_opens_in_another_process(solution, tmp_path):
    (tmp_path / "both.pkl").write_bytes(pickle.dumps((solution, NARROW)))
    program = "import pickle, conjcheck as cc; r = cc.check(*pickle.load(open('both.pkl', 'rb'))); print(r.details())"
    output = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert output.stdout.startswith("Do not use this fit: the sd of mu is too small by 30")
    assert "depends little on the priors" in output.stdout


def test_a_pickle_of_another_version_keeps_its_marginals():
    with pytest.warns(UserWarning, match="another version of conjcheck"):
        stored = pickle.loads((STORED / "format-1-solution.pickle").read_bytes())
    assert (stored.marginal("mu").mean(), stored.marginal("mu").std()) == approx((0.75, 0.5))


@pytest.mark.parametrize("as_list", [True, False])
def test_several_fits_share_one_reference_and_one_table(monkeypatch, tmp_path, as_list):
    solved_models = []
    solve = solved.solve_model
    monkeypatch.setattr(solved, "solve_model", lambda *arguments: solved_models.append(1) or solve(*arguments))
    fits = (
        {"fit 1": NARROW, "fit 2": RIGHT}
        if as_list
        else {"<b>narrow": NARROW, "right": pd.DataFrame({"mu": RIGHT["mu"][0]})}
    )
    narrow, right = fits
    result = cc.check(normal_model(), list(fits.values()) if as_list else fits)
    table = result.comparison()
    assert len(solved_models) == 1 and list(table.index) == list(fits) and list(table["usable"]) == [False, True]
    assert table.loc[narrow, "sd_error"] == approx(NARROW["mu"].std() / 0.5 - 1, abs=1e-3)
    assert (result.usable, result[right].usable) == (False, True) and len(str(result[right]).splitlines()) == 3
    assert str(result).startswith(f"Use “{right}”. The 2 fits were checked against the exact posterior.")
    page = result.save(tmp_path).read_text()
    assert "Fits side by side" in page and "<b>narrow" not in page + result._repr_html_()
    assert str(cc.load(tmp_path)) == str(result) and "sensitivity" in set(result.findings()["topic"])


def test_a_list_of_chains_is_still_one_fit(solution):
    for shape in ((1000,), (1000, 1)):
        result = cc.check(solution, [{"mu": chain.reshape(shape)} for chain in RIGHT["mu"]], advice=False)
        assert len(result.cases) == 1 and result.cases[0]["mcmc"]["chains"] == 4
    with pytest.raises(cc.InputError, match=r"^second: .*mu"):
        cc.check(solution, {"first": RIGHT, "second": {"nu": RIGHT["mu"]}})
