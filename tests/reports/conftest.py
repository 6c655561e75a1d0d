"""Results of every kind of case, made without sampling."""

from pathlib import Path

import numpy as np
import pytest

import conjcheck as cc
from conjcheck.validation.results.storage import load_results

ROOT = Path(__file__).parents[2]
LONG = "Royal_Infirmary_of_the_Northern_Metropolitan_District_Ward_{}_Cardiology_and_Vascular_Surgery_Outpatients"
MARKUP = ['<img src=x onerror="document.title=1">', "</script><b>x</b>", '"><i>', "$x^$ &amp;"]


def _groups():
    """The worst comes last in the alphabet, and the next two differ only in the middle of a long name."""
    names = [*MARKUP, LONG.format("A"), LONG.format("B"), *(f"site {i}" for i in range(93)), "Zurich"]
    y = np.tile([1, 2, 3], (100, 1))
    y[[-1, 4, 5, 0]] += np.array([[1000], [40], [30], [20]])
    return cc.check_prior(cc.GammaPoisson(shape=0.5, rate=0.25), y=y.ravel(), by=np.repeat(names, 3))


def _compared():
    draws = np.random.default_rng(0).gamma(50, 1, (4, 1000)) + 2
    return cc.compare(cc.GammaPoisson(shape=50, rate=1), {"rate": draws})


def _stored():
    results = load_results(ROOT / "tests/stored/format-1.json")
    wanted = ("dirichlet-categorical", "normal-wishart", "inverse-gamma-poisson", "checked", "mixture", "calibration")
    return cc.Result(results.model_copy(update={"cases": [c for c in results.cases if c.name.startswith(wanted)]}))


_COIN = cc.BetaBinomial(alpha=1, beta=1)
KINDS = {
    "groups": _groups,
    "compare": _compared,
    "suite": _stored,
    "solved": lambda: cc.load(ROOT / "tests/stored/format-1-solved.json"),
    "prior": lambda: cc.check_prior(cc.GammaPoisson(shape=2, rate=1)),
    "contrasts": lambda: cc.check_prior(
        _COIN, y=[9, 3, 5], trials=[40] * 3, by=[MARKUP[1], *map(LONG.format, "AB")], versus=MARKUP[1]
    ),
    "plan": lambda: cc.plan(_COIN, question="p > 0.3", n=[20, 40], truth=np.linspace(0.2, 0.8, 13).round(2)),
    "sequential": lambda: cc.check_prior(
        cc.LinearRegressionKnownNoise(mean=0, precision=2, noise_sd=0.2),
        ROOT / "examples/line.csv",
        y="t",
        x="x",
        sequential=True,
    ),
}


@pytest.fixture(scope="session")
def results():
    return {kind: make() for kind, make in KINDS.items()}


@pytest.fixture(params=KINDS)
def kind(request):
    return request.param


@pytest.fixture
def markup():
    return MARKUP
