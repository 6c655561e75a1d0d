"""A tape that is made wrong where the posterior's positions do not show it must still be caught."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest

from conjcheck.mcmc_models.compile.tape import translations
from conjcheck.mcmc_models.compile.tape.functions import FUNCTIONS
from conjcheck.mcmc_models.compile.tape.nodes import Untraceable
from conjcheck.mcmc_models.compile.tape.views import view
from conjcheck.mcmc_models.compile.traced import TracedModel

N = pm.Normal


def confirm(write, positions=None):
    with pm.Model() as model:
        write()
    traced = TracedModel(model)
    noise = 0.01 * np.random.default_rng(0).normal(size=(traced.size, 5))
    noise[[k for unknown in traced.unknowns if unknown.discrete for k in unknown.coordinates]] = 0
    traced.confirm(traced.start[:, None] + noise if positions is None else np.array(positions))


def far_branch():
    x = N("x")
    N("y", pt.switch(x > 6, pt.sin(x), x), observed=0)


def one_state(state):
    def write():
        k = pm.DiscreteUniform("k", 0, 20)
        N("y", pt.sin(k * np.pi / 2 / state) * (np.arange(21) == state).astype(float) @ pt.eye(21)[k], observed=0)

    return write


def wrong_wall():
    pm.Potential("wall", pt.switch(pt.sin(N("x")) > -0.5, 0.0, -np.inf))


def far_quantity():
    x = N("x")
    pm.Deterministic("wave", pt.switch(x < -5, pt.sin(x), x))


# Each is right at the start, and wrong only somewhere else.
FAULTS = {
    "the far side of a switch": (far_branch, np.cos),
    "a first state": (one_state(1), np.cos),
    "a last state": (one_state(20), np.cos),
    "prior draws": (lambda: N("y", pt.sin(N("x", 0, 1000)), observed=0), lambda x: np.sin(np.clip(x, -100, 100))),
    "a wall too many": (wrong_wall, lambda x: np.where(x > 3, -1, np.sin(x))),
    "a wall too few": (wrong_wall, lambda x: np.abs(np.sin(x))),
    "an undefined density": (lambda: N("y", pt.sin(N("x")), observed=0), lambda x: np.sin(x) + 0 * np.log(x + 4)),
    "a quantity": (far_quantity, np.cos),
}


@pytest.mark.parametrize("name", FAULTS)
def test_a_hidden_fault_is_caught(monkeypatch, name):
    write, wrong = FAULTS[name]
    confirm(write)
    monkeypatch.setitem(FUNCTIONS, "Sin", wrong)
    with pytest.raises(Untraceable, match="was read differently"):
        confirm(write)


def test_one_wrong_position_is_enough(monkeypatch):
    monkeypatch.setitem(FUNCTIONS, "Sin", lambda x: np.where(x == 0.25, 1, np.sin(x)))
    with pytest.raises(Untraceable, match="was read differently"):
        confirm(lambda: N("y", pt.sin(N("x")), observed=0), [[0.1, 0.25, 0.3]])


@pytest.mark.parametrize(
    ("table", "name", "wrong", "write"),
    [
        (FUNCTIONS, "Clip", np.clip, lambda: N("y", pt.clip(0, N("a"), 1), observed=2)),
        (
            translations.TRANSLATIONS,
            "CheckParameterValue",
            lambda _, value, *conditions: view(value),
            lambda: pm.ZeroSumNormal("y", pm.HalfNormal("sigma"), observed=[1, 2, 3]),
        ),
    ],
)
def test_plausible_misreadings_are_caught(monkeypatch, table, name, wrong, write):
    monkeypatch.setitem(table, name, wrong)
    with pytest.raises(Untraceable, match="was read differently"):
        confirm(write)


@pytest.mark.parametrize(
    ("write", "positions"),
    [
        (lambda: pm.Binomial("y", 5, pm.Beta("p", 0.01, 0.02), observed=5), [[1, 30, 36, 50, 900]]),
        (lambda: pm.Bernoulli("y", pm.math.invprobit(N("x")), observed=[0, 1]), [[0, 8, 9, -40]]),
        (lambda: pm.OrderedLogistic("y", N("x"), np.array([0, 1e-3]), observed=[1]), [[0, -25, -30, -40]]),
        (lambda: pm.Censored("y", pm.Weibull.dist(1, pm.HalfFlat("s")), None, 1e4, observed=1e4), [[0, 1, 2]]),
    ],
)
def test_rounding_in_pytensor_is_no_difference(write, positions):
    confirm(write, positions)
