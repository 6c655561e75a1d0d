import numpy as np
import pymc as pm
import pytest

import conjcheck as cc
from tests.models.faults.distributions import DISTRIBUTIONS, PATH, stock
from tests.models.faults.fits import built, forgotten_normaliser
from tests.models.faults.planted import FAULTS, planted
from tests.models.judges.audit import audits, blamed


def test_the_study_has_every_distribution():
    others = "Continuous CustomDist DensityDist Discrete Distribution Flat HalfFlat Lognormal Simulator"
    assert set(pm.distributions.__all__) - set(DISTRIBUTIONS) == {
        *others.split(),
        "SymbolicRandomVariable",
        "WishartBartlett",
    }


@pytest.mark.parametrize("name", ["Beta", "Censored", "Multinomial", "LKJCorr", "NormalMixture", "Pareto"])
def test_right_distributions_pass(name):
    (audit,) = audits(stock(name), 1)
    assert [check.outcome for check in audit.checks] == ["agree"] * 4 and not audit.findings


@pytest.mark.parametrize("kind", FAULTS)
def test_planted_faults_are_blamed_on_their_variable(kind):
    *_, fault = FAULTS[kind].values()
    assert blamed(audits(planted(*fault, observed=True), 1)[0]) == ["x"]


def test_a_wrong_logp_does_not_agree_with_its_own_solution():
    model = built(forgotten_normaliser)
    result = cc.check(model, draws=cc.solve(model).sample((4, 1000), seed=0))
    assert (result.verdict, result.blame) == ("disagree", "model") and "logp of y" in result.remedy


@pytest.mark.parametrize("constant", [0, 1])
def test_a_logp_may_omit_a_constant_and_the_edge_of_its_support(constant):
    with pm.Model() as model:
        pm.CustomDist(
            "y",
            pm.LogNormal("rate"),
            logp=lambda y, rate: pm.math.log(rate) - rate * y + constant,
            random=lambda rate, rng=None, size=None: rng.exponential(1 / rate, size),
            observed=[0.5, 1.2],
        )
    (audit,) = audits(model, 1)
    assert not blamed(audit) and [finding.flagged for finding in audit.findings] == [False] * constant


def test_with_no_forward_sampler_a_changing_mass_is_flagged():
    with pm.Model() as model:
        pm.ICAR("x", W=PATH, sigma=(sigma := pm.HalfNormal("sigma")))
        pm.CustomDist("y", sigma, logp=lambda y, sigma: -abs(y) / sigma, observed=[0.5, 1.2])
        pm.CustomDist("z", sigma, logp=lambda z, sigma: -abs(z) / sigma - pm.math.log(2 * sigma), observed=[0.5, 1.2])
    (audit,) = audits(model, 1)
    assert sorted(audit.unnormalised) == ["x", "y"] and not blamed(audit)
    assert [(finding.topic, finding.flagged) for finding in audit.findings] == [("normalisation", True)] * 2


def test_a_fit_is_not_blamed_for_the_forward_sampler_of_car():
    with pm.Model() as model:
        pm.CAR("x", np.zeros(4), PATH, 0.5, 2.0)
    covariance = np.linalg.inv(2 * (np.diag(PATH.sum(axis=0)) - 0.5 * PATH))
    draws = {"x": np.random.default_rng(0).multivariate_normal(np.zeros(4), covariance, (4, 500))}
    assert cc.check(model, draws=draws, reference=False).verdict == "inconclusive"
