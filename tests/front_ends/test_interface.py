"""A model is known only by its interface, so a new front end needs no change anywhere else."""

import pickle
import subprocess
import sys
from dataclasses import dataclass
from functools import cached_property

import cloudpickle
import numpy as np
import pymc as pm
import pytest
from pytest import approx
from scipy import stats

import conjcheck as cc
from conjcheck.front_ends import registry
from conjcheck.front_ends.density import ModelDensity
from conjcheck.front_ends.function.problem import FunctionProblem
from conjcheck.front_ends.interface import ModelDescription, ProbabilisticModel
from conjcheck.front_ends.registry import FrontEnd, open_model
from conjcheck.mcmc_models.function_target import FunctionTarget


@dataclass
class Logistic:
    """A model in a library that conjcheck has never heard of."""

    location: float


class LogisticModel(ProbabilisticModel):
    noun = "logistic"

    def __init__(self, model):
        self.location = model.location

    def log_density(self, position):
        distance = abs(position[0] - self.location)
        return -distance - 2 * np.log1p(np.exp(-distance))

    def describe(self):
        return ModelDescription("logistic", "another library", f"x ~ Logistic({self.location}, 1)")

    @cached_property
    def density(self):
        return ModelDensity(FunctionProblem(cc.LogDensity(self.log_density, ["x"])))

    def target(self):
        return FunctionTarget({"x": ()}, self.log_density, None, self.log_density)

    def digest(self):
        return repr(self.location)


@pytest.fixture
def logistic(monkeypatch):
    front_end = FrontEnd(lambda model: isinstance(model, Logistic), LogisticModel)
    monkeypatch.setattr(registry, "FRONT_ENDS", (*registry.FRONT_ENDS, front_end))
    return Logistic(3.0)


def test_a_new_front_end_is_solved(logistic):
    x = cc.solve(logistic).marginal("x")
    assert (x.mean(), x.std()) == approx((3, np.pi / np.sqrt(3)), rel=1e-3)


@pytest.mark.parametrize(("location", "verdict"), [(3, "agree"), (4, "disagree")])
def test_a_new_front_end_has_its_fits_judged(logistic, location, verdict):
    fit = {"x": stats.logistic(location).rvs((4, 1000), random_state=0)}
    assert cc.check(logistic, fit).verdict == verdict
    assert (cc.check(logistic, fit, reference=False).verdict == "disagree") == (verdict == "disagree")


def test_a_step_that_needs_a_missing_part_says_so(logistic):
    fit = {"x": stats.logistic(3).rvs((4, 1000), random_state=0)}
    audit = cc.check(logistic, fit).checks().set_index("statistic").loc["audit"]
    assert (audit["outcome"], audit["detail"]) == ("skipped", "no forward draws of the model are at hand")
    with pytest.raises(cc.InputError, match="a logistic is in one piece"):
        cc.check_prior(logistic)
    with pytest.raises(cc.InputError, match="a logistic cannot do that"):
        cc.calibrate(logistic)


def test_bad_draws_are_refused_before_any_solving(monkeypatch):
    monkeypatch.setattr("conjcheck.front_ends.solving.solve", lambda *_: pytest.fail("it was solved"))
    with pm.Model() as model:
        pm.Normal("mu")
    with pytest.raises(cc.InputError, match="mu"):
        cc.check(model, {"other": np.ones((4, 100))})


def test_a_model_travels_without_what_was_read_from_it():
    with pm.Model() as model:
        pm.Poisson("y", pm.Gamma("rate", 2, 1), observed=[3, 5])
    opened = open_model(model)
    assert opened.density and opened.simulator and opened.observed
    copy = pickle.loads(cloudpickle.dumps(opened))
    assert "density" not in vars(copy)
    # Gamma(10, 3), in the logarithm of the rate.
    heights = copy.density.problem.log_density(np.log([[1.0, 2.0]]))[0]
    assert heights[1] - heights[0] == approx(10 * np.log(2) - 3)


def test_a_bare_function_is_solved_and_judged_without_pymc():
    program = """
import sys, numpy as np, conjcheck as cc
model = cc.LogDensity(lambda x: -x[0] ** 2 / 2, ["x"])
assert cc.check(model, {"x": np.random.default_rng(0).normal(size=(4, 1000))})
assert not {"pymc", "pytensor"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", program], check=True)
