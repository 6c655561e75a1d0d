from pathlib import Path

import numpy as np
import pandas as pd
import pymc as pm
import pytest

import conjcheck as cc

SOURCE = "import pymc as pm\nwith pm.Model() as model:\n    pm.Normal('y', pm.Normal('mu'), 1, observed=[3.0, 2, 4])\n"


@pytest.fixture
def model():
    exec(SOURCE, defined := {})
    return defined["model"]


@pytest.mark.parametrize(("width", "verdict"), [(1, "agree"), (0.6, "disagree")])
def test_an_own_sampler(model, width, verdict):
    def sampler(data, rng):
        return {"mu": rng.normal(data["y"].sum() / 4, width / 2, (2, 100))}

    result = cc.calibrate(model, sampler=sampler, simulations=150, resolution=0.5)
    assert (result.verdict, result.blame) == (verdict, "sampler" if width < 1 else None)
    assert [curve["title"] for curve in result.cases[0]["calibration"]["ranks"]] == ["mu", "log likelihood"]


@pytest.mark.parametrize(("first", "verdict"), [(0, "agree"), (3, "disagree")])
def test_given_the_data_a_sampler_gets_both_sets_and_must_use_them(model, first, verdict):
    def sampler(data, rng):
        assert list(data["y"][:3]) == [3, 2, 4]
        y = data["y"][first:]
        return {"mu": rng.normal(y.sum() / (len(y) + 1), (len(y) + 1) ** -0.5, (2, 100))}

    assert cc.calibrate(model, sampler=sampler, simulations=100, resolution=0.6, given_data=True).verdict == verdict


def test_the_command_is_the_same_on_two_processes(cases_from):
    Path("m.py").write_text(SOURCE)
    command = ("calibrate", "--model", "m.py", "--simulations", 50, "--resolution", 1, "--given-data")
    checks = cases_from(*command, "--jobs", 1, "--out", "out")[0]["checks"]
    assert checks == cases_from(*command, "--jobs", 2)[0]["checks"]
    assert checks == cases_from(*command, "--out", "out", "--resume")[0]["checks"]


@pytest.mark.parametrize(
    ("add", "message"),
    [
        (lambda: pm.Flat("level"), "level is flat"),
        (lambda: pm.Potential("penalty", pm.math.constant(0.0)), "cannot be drawn from: penalty"),
        (lambda: pm.CustomDist("z", 1.0, logp=lambda z, s: -(z**2) / s, observed=1.5), "z has no forward sampler"),
        (lambda: pm.Normal("cuts", np.arange(3), transform=pm.distributions.transforms.ordered), "transform of cuts"),
    ],
)
def test_what_cannot_be_simulated_is_named(model, add, message):
    with model:
        add()
    with pytest.raises(cc.InputError, match=message):
        cc.calibrate(model)


@pytest.mark.parametrize("shift", [0, 1])
def test_a_sampler_of_a_bambi_model_gives_the_intercept_as_bambi_does(shift):
    bambi = pytest.importorskip("bambi")
    x = np.arange(1.0, 7.0)
    centred = x - x.mean()
    priors = {
        "Intercept": bambi.Prior("Normal", mu=0, sigma=2),
        "x": bambi.Prior("Normal", mu=0, sigma=1),
        "sigma": 1.0,
    }
    model = bambi.Model("y ~ x", pd.DataFrame({"x": x, "y": x}), priors=priors)

    def exact(data, rng):
        """The slope and the intercept at the mean of x have independent normal posteriors."""
        level = rng.normal(data["y"].sum() / 6.25, 6.25**-0.5, (2, 100))
        precision = centred @ centred + 1
        slope = rng.normal(centred @ data["y"] / precision, precision**-0.5, (2, 100))
        return {"Intercept": level - slope * x.mean() + shift, "x": slope}

    result = cc.calibrate(model, sampler=exact, simulations=150, resolution=0.6)
    assert result.verdict == ("disagree" if shift else "agree")
