"""The public signatures spell out the options that are declared for the flags."""

import inspect
import re
from pathlib import Path

import pytest

import conjcheck as cc
from conjcheck.validation import options
from conjcheck.validation.catalogue.registry import PAIRS
from conjcheck.validation.options import Asking, Drawing, Modelling, Planning, Reading, Roles, Settings, Solving
from conjcheck.validation.workflows.execution.workers import Workers


def keys(*groups, without=()):
    return {key.name: key.default for group in groups for key in options.declared(group) if key.name not in without}


TABLE, MODEL = keys(Roles, Reading, Asking), keys(Modelling, Solving, without=["formula"]) | {"priors": None}
JUDGING = keys(Drawing, Settings, without=["sampler", "geometry", "samples", "chains"]) | {"names": None}
CHECK = TABLE | MODEL | JUDGING | keys(Settings, Workers) | {"jobs": 1, "draws": None, "reference": True}
CHECK |= keys(options.Deriving) | {"alternatives": (), "group_priors": None}
# By function: its keyword-only arguments and their defaults.
EXPECTED = {
    cc.check: CHECK,
    cc.check_prior: CHECK,
    cc.compare: JUDGING,
    cc.testing.assert_agrees: JUDGING,
    cc.testing.assert_samples: JUDGING | {"max_draws": None},
    cc.compare_model: keys(Roles, Reading, Asking, Settings, without=["se"]) | {"names": None},
    cc.calibrate: keys(options.Simulating, Settings, Workers)
    | {"x": None, "trials": None, "exposure": None, "chains": 2, "jobs": 1},
    cc.solve: keys(Roles, Reading, Modelling, Solving, without=["sd", "formula", "tolerance"])
    | {"data": None, "priors": None, "versus": None},
    cc.target: TABLE | MODEL | {"geometry": "natural"},
    cc.plan: keys(Planning)
    | {"question": inspect.Parameter.empty, "threshold": Asking.threshold, "control_prior": None, "name": None},
}


def keywords(function):
    parameters = inspect.signature(function).parameters.values()
    return {each.name: each.default for each in parameters if each.kind is each.KEYWORD_ONLY}


@pytest.mark.parametrize("function", EXPECTED, ids=lambda function: function.__name__)
def test_keywords_and_defaults_are_those_declared(function):
    # A flag that repeats is empty where Python has None.
    expected = {key: None if key in ("y", "x") else value for key, value in EXPECTED[function].items()}
    assert keywords(function) == expected
    assert all(each.annotation is not each.empty for each in inspect.signature(function).parameters.values())


def documented_methods():
    manual = "".join(page.read_text() for page in (Path(__file__).parents[2] / "docs").glob("*.md"))
    for owner in filter(inspect.isclass, (getattr(cc, name) for name in cc.__all__)):
        for name, method in inspect.getmembers(owner, inspect.isroutine):
            is_ours = (getattr(method, "__module__", None) or "").startswith("conjcheck")
            if is_ours and (name == "__init__" or re.search(rf"[`.]{name}\(", manual)):
                yield method


def test_nothing_public_hides_its_keywords():
    functions = filter(inspect.isfunction, (getattr(cc, name) for name in cc.__all__))
    hiding = {
        function.__qualname__
        for function in (*functions, *documented_methods(), *EXPECTED)
        if any(each.kind is each.VAR_KEYWORD for each in inspect.signature(function).parameters.values())
    }
    # The keywords of the first two are the names of a model's variables, and only the solver makes a Solution.
    assert hiding - {"Solution.__init__"} == {"Model.logpdf", "Model.pdf"}


def test_a_models_methods_take_all_its_keys(pair):
    model, known = pair.model, set(pair.model.keys("known", "option"))
    assert {*model.roles, "count"} <= keywords(model.update).keys()
    assert keywords(model.update) == keywords(model.mle) == keywords(model.log_evidence)
    assert known <= keywords(model.reference).keys()
    for name in filter(lambda name: hasattr(model, name), ("from_mean", "from_interval", "with_prior")):
        assert known <= keywords(getattr(model, name)).keys()


def test_reference_takes_no_key_that_no_model_has():
    known = {key for pair in PAIRS.values() for key in pair.model.keys("known", "option")}
    assert keywords(cc.GammaPoisson.reference).keys() == known


def test_a_slip_of_the_pen_is_bad_input_with_a_hint():
    with pytest.raises(cc.InputError, match="Did you mean 'samples'"):
        cc.check(cc.GammaPoisson(shape=2, rate=1), y=[1], sampels=100)


@pytest.mark.parametrize("budget", [0, -1, True, "60", float("inf"), float("nan")])
def test_a_budget_is_a_positive_number(budget):
    with pytest.raises(cc.InputError, match="budget must be a positive number"):
        cc.solve(cc.LogDensity(lambda x: -x @ x, ["x"]), budget=budget)


def test_tolerance_and_budget_reach_the_solver(cli, monkeypatch):
    from conjcheck.validation.inputs.solved import solving

    seen, solve = [], solving.solve
    monkeypatch.setattr(solving, "solve", lambda *given: seen.append((given[1], given[4])) or solve(*given))
    cc.solve(model := cc.LogDensity(lambda x: -x @ x, ["x"]))
    cc.solve(model, 1e-3, budget=60)
    Path("m.py").write_text("import conjcheck as cc\nmodel = cc.LogDensity(lambda x: -x @ x, ['x'])")
    cli("exact", "--model", "m.py", "--budget", 5)
    assert seen == [(None, None), (1e-3, 60), (None, 5)]
