"""The tools that find the zoo's truths, against closed forms and the shared figures."""

import json

import numpy as np
import pytest
from scipy import stats

from tests.models.truths.gaussian import linear, log_normal
from tests.models.truths.quadrature import integrate
from tests.models.truths.truth import piecewise
from tests.models.zoo import priors


def cdf_error(marginal, exact):
    return np.abs(marginal.cdf(marginal.points) - exact.cdf(marginal.points)).max()


def test_quadrature_in_a_funnel():
    truth = integrate(
        lambda x, variance, p: log_normal(x, 0, np.sqrt(variance)) + 3 * np.log(p),
        {"x": priors.Flat(), "variance": stats.invgamma(3, scale=3), "p": stats.uniform()},
        start=[0, 1, 0.5],
    )
    assert truth.log_evidence == pytest.approx(np.log(1 / 4), abs=1e-7)
    for name, exact in {"x": stats.t(6), "variance": stats.invgamma(3, scale=3), "p": stats.beta(4, 1)}.items():
        assert cdf_error(truth[name], exact) < 1e-7


def test_piecewise_across_a_kink():
    truth = piecewise("x", lambda x: -np.abs(x), [-40, 0, 40])
    assert cdf_error(truth["x"], stats.laplace()) < 1e-10
    assert (truth.log_evidence, truth["x"].sd) == pytest.approx((np.log(2), np.sqrt(2)))


def test_linear_model_gives_the_eight_schools(shared):
    entry = json.loads((shared / "solved_models.json").read_text())["models"]["eight_schools"]
    y, s = (np.array(entry["data"][key]) for key in "ys")
    show = {"mu": 0, "theta[0]": (0, 1)}
    truth = integrate(lambda tau: linear(y, 1, [(1, 5), (np.eye(8), tau)], show, s), {"tau": priors.half_cauchy(5)})
    assert truth.log_evidence == pytest.approx(entry["log_evidence"], abs=1e-6)
    for name in ("tau", *show):
        assert {"mean": truth[name].mean, "sd": truth[name].sd} == pytest.approx(entry["posterior"][name], rel=1e-6)
