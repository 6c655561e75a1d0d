"""The public signatures take the options that are declared for the flags."""

import inspect
import re
from pathlib import Path

import numpy as np
import pytest
import xarray

import conjcheck as cc
from conjcheck.analytic.core.keywords import keywords_of
from conjcheck.validation import options
from conjcheck.validation.catalogue.registry import PAIRS
from conjcheck.validation.options import (
    Asking,
    Deriving,
    Drawing,
    Modelling,
    Planning,
    Reading,
    Roles,
    Settings,
    Simulating,
    Solving,
)
from conjcheck.validation.workflows.execution.workers import Workers


def keys(*groups, without=()):
    return {key.name: key.default for group in groups for key in options.declared(group) if key.name not in without}


def keywords(function):
    parameters = inspect.signature(function).parameters.values()
    return {each.name: each.default for each in parameters if each.kind is each.KEYWORD_ONLY}


ANALYSIS = keys(Roles, Reading, Asking, Modelling, Solving, Deriving, without=["formula"])
# By function: the flags that it takes as keywords, with their defaults.
FLAGS = {
    cc.check: ANALYSIS | keys(Drawing, Settings, Workers) | {"draws": None, "prior": None},
    cc.check_prior: ANALYSIS | keys(Workers) | {"seed": 0},
    cc.compare: keys(Drawing, Settings, without=["sampler", "geometry", "samples", "chains"]),
    cc.calibrate: keys(Simulating, Settings, Workers, without=["sd_resolution"]) | {"chains": 2, "jobs": 1},
    cc.solve: keys(Roles, Reading, Modelling, Solving, without=["sd", "formula"]),
    cc.target: keys(Roles, Reading, Modelling, Solving, without=["formula"]),
    cc.plan: keys(Planning) | {"threshold": Asking.threshold},
}
FLAGS[cc.testing.assert_agrees] = FLAGS[cc.testing.assert_samples] = FLAGS[cc.compare]
FLAGS[cc.compare_model] = keys(Roles, Reading, Settings, without=["se", "by"])


@pytest.mark.parametrize("function", FLAGS, ids=lambda function: function.__name__)
def test_keywords_are_named_after_the_flags_and_share_their_defaults(function):
    assert FLAGS[function].keys() <= set(keywords_of(function))
    for name, default in keywords(function).items():
        assert default == FLAGS[function].get(name, default), name
    assert function.__annotations__.keys() >= inspect.signature(function).parameters.keys()
    assert ":" not in str(inspect.signature(function))  # as help shows it


@pytest.mark.parametrize("function", FLAGS, ids=lambda function: function.__name__)
def test_no_function_names_more_than_twenty_parameters(function):
    assert len(inspect.signature(function).parameters) <= 20


def test_the_second_argument_of_a_model_that_holds_its_data_is_the_fit():
    model = cc.LogDensity(lambda x: -(x[0] ** 2) / 2, ["mu"])
    right = {"mu": np.random.default_rng(0).normal(size=(4, 1000))}
    assert cc.check(model, right).to_dict() == cc.check(model=model, draws=right).to_dict()
    assert cc.check(model, right).verdict == "agree"
    assert cc.check(model, {"mu": right["mu"] + 0.5}).verdict == "disagree"
    with pytest.raises(cc.InputError, match="holds its own data"):
        cc.check(model, right, draws=right)


def test_a_conjugate_model_may_be_given_as_the_prior():
    prior = cc.GammaPoisson(shape=2, rate=1)
    draws = {"rate": np.random.default_rng(0).gamma(10, 1 / 3, size=(4, 1000))}
    assert cc.check(prior=prior, y=[3, 5], draws=draws).verdict == "agree"
    with pytest.raises(cc.InputError, match="one model"):
        cc.check(prior, prior=prior, y=[3, 5])


@pytest.mark.parametrize("keyword", ["draws", "sampler", "chains", "resolution"])
def test_a_keyword_that_would_be_ignored_is_refused(keyword):
    with pytest.raises(cc.InputError, match=f"unknown option '{keyword}'"):
        cc.check_prior(cc.GammaPoisson(shape=2, rate=1), y=[1], **{keyword: 1})


def documented_methods():
    manual = "".join(page.read_text() for page in (Path(__file__).parents[2] / "docs").rglob("*.md"))
    for owner in filter(inspect.isclass, (getattr(cc, name) for name in cc.__all__)):
        for name, method in inspect.getmembers(owner, inspect.isroutine):
            is_ours = (getattr(method, "__module__", None) or "").startswith("conjcheck")
            if is_ours and (name == "__init__" or re.search(rf"[`.]{name}\(", manual)):
                yield method


def test_no_method_hides_its_keywords():
    hiding = {
        function.__qualname__
        for function in documented_methods()
        if any(each.kind is each.VAR_KEYWORD for each in inspect.signature(function).parameters.values())
    }
    # The keywords of these are names in the user's own model, and only the solver makes a Solution.
    assert hiding - {"Solution.__init__"} == {"Model.logpdf", "Model.pdf", "NumPyroModel.__init__"}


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
    from conjcheck.front_ends import solving

    seen, solve = [], solving.solve
    monkeypatch.setattr(
        solving, "solve", lambda *given: seen.append((given[1].tolerance, given[1].budget)) or solve(*given)
    )
    cc.solve(model := cc.LogDensity(lambda x: -x @ x, ["x"]))
    cc.solve(model, 1e-3, budget=60)
    Path("m.py").write_text("import conjcheck as cc\nmodel = cc.LogDensity(lambda x: -x @ x, ['x'])")
    cli("exact", "--model", "m.py", "--budget", 5)
    assert seen == [(None, None), (1e-3, 60), (None, 5)]


def test_a_fit_in_the_wrong_place_is_told_where_it_goes():
    fit = xarray.DataTree.from_dict({"posterior": xarray.Dataset({"rate": (["chain", "draw"], np.ones((4, 10)))})})
    with pytest.raises(cc.InputError, match="the model first"):
        cc.check(fit, cc.LogDensity(lambda x: -x @ x, ["rate"]))
    with pytest.raises(cc.InputError, match="give the fit as draws"):
        cc.check(cc.GammaPoisson(shape=2, rate=1), fit, y=[3, 5])


def test_a_question_that_has_no_reference_is_said_to_be_unanswered():
    fit = {"x": np.random.default_rng(0).normal(size=(4, 1000))}
    result = cc.check(cc.LogDensity(lambda x: -x @ x / 2, ["x"]), fit, reference=False, question="x > 1")
    assert "there is no answer to: question" in result.cases[0]["notes"][-1]
