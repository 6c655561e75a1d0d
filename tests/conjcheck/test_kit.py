"""Targets, and `assert_samples`."""

import pickle
import re

import numpy as np
import pymc as pm
import pytest
from pytest import approx
from scipy import integrate, stats

import conjcheck as cc
from conjcheck.testing import assert_samples
from tests.models.draws.kit_samplers import STANDARD, autoregressive, failures, langevin


@pytest.fixture(scope="module")
def normal():
    return cc.target(STANDARD[0], **STANDARD[1])


@pytest.fixture(scope="module")
def gamma():
    """Gamma(14, 4)."""
    return cc.target(cc.GammaPoisson(shape=2, rate=1), y=[3, 4, 5])


def test_the_density_has_its_jacobian(gamma):
    x = np.array([[0.2], [1.0], [1.7]])
    values, gradients = gamma.value_and_grad(x)
    exact = stats.loggamma(14, -np.log(4)).logpdf(x[:, 0])
    assert values - exact == approx(np.full(3, values[0] - exact[0]))
    assert gradients == approx(14 - 4 * np.exp(x))
    assert gamma.constrain(x)["rate"] == approx(np.exp(x[:, 0]))
    assert gamma.unconstrain({"rate": 3.0}) == approx([np.log(3)])
    assert pickle.loads(pickle.dumps(gamma)).log_density(x[0]) == approx(values[0])


def test_the_cube_and_the_likelihood_give_the_evidence(gamma):
    found, _ = integrate.quad(lambda u: np.exp(gamma.log_likelihood(gamma.prior_transform([u]))), 0, 1, epsabs=0)
    direct, _ = integrate.quad(
        lambda r: stats.gamma(2).pdf(r) * stats.poisson(r).pmf([3, 4, 5]).prod(), 0, 60, epsabs=0
    )
    assert found == approx(direct, rel=1e-6)
    assert cc.target(cc.GammaPoisson.reference(), y=[3, 4, 5]).prior_transform is None


def test_a_model_is_a_target():
    with pm.Model() as model:
        pm.Poisson("y", pm.Gamma("rate", 2, 1), observed=[3, 4, 5])
    target = cc.target(model)
    assert target.value_and_grad([1.0])[1] == approx([14 - 4 * np.e])
    assert_samples(target, lambda draws, seed: np.log(np.random.default_rng(seed).gamma(14, 1 / 4, (4, draws, 1))))


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: cc.target("funel"), "funnel"),
        (lambda: cc.targets("easy"), "hard"),
        (lambda: cc.target("funnel", geometry="whitened"), "conjugate twin"),
        (lambda: cc.target("gamma-poisson").log_density([1, 2]), "1 coordinates"),
        (lambda: assert_samples("funnel", print), "conjcheck.target"),
        (lambda: assert_samples(cc.target("gamma-poisson"), print, resolutoin=1), "resolution"),
    ],
)
def test_bad_input(call, words):
    with pytest.raises(cc.InputError, match=words):
        call()


def test_correct_samplers_pass_at_the_resolution_asked_for(normal):
    assert not failures(normal, autoregressive(0.7), 30)
    result = assert_samples(normal, autoregressive(0.5), resolution=0.03, sd_resolution=0.02, max_draws=5000)
    assert result.resolution <= 0.03 and result.sd_resolution <= 0.02


def test_pooled_runs_find_a_small_bias_and_the_failure_names_it(normal):
    asked = []

    def run(draws, seed):
        asked.append((draws, seed))
        return autoregressive(0, -0.02)(draws, seed)

    (message,) = failures(normal, run, 1, resolution=0.02, max_draws=2000)
    size, error = map(
        float, re.search(r"^normal-normal: disagree.* mu is too low by (\S+) ± (\S+) sd", message).groups()
    )
    assert size == approx(0.02, abs=4 * error) and max(asked)[0] == 2000
    assert tuple(map(int, re.search(r"draws=(\d+), seed=(\d+)", message).groups())) in asked


def test_unadjusted_langevin_is_caught(normal):
    (message,) = failures(normal, langevin(normal, 0.115), 1, sd_resolution=0.03)
    assert "the sd of mu is too large" in message


def test_one_unlucky_run_does_not_fail_a_sampler(normal):
    shifts = iter([0.3])
    assert_samples(normal, lambda draws, seed: autoregressive(0, next(shifts, 0))(draws, seed))


def with_nan(draws, seed):
    positions = autoregressive(0)(draws, seed)
    positions[2, 17] = np.nan
    return positions


@pytest.mark.parametrize(
    ("run", "words"),
    [
        (lambda draws, seed: 1 / 0, r"seed=\d+\) raised ZeroDivisionError"),
        (lambda draws, seed: None, "None"),
        (lambda draws, seed: np.ones((4, draws, 2)), r"\(chain, draw, dim\)"),
        (lambda draws, seed: np.ones((draws, 4, 1)), "swap"),
        (with_nan, r"\[2, 17\] is NaN"),
        (lambda draws, seed: autoregressive(0, 0.5)(draws, 0), "same draws"),
        (lambda draws, seed: np.ones((4, draws, 1)), "inconclusive|disagree"),
    ],
    ids=["raises", "None", "dim", "axes", "NaN", "one seed", "stuck"],
)
def test_a_broken_sampler_is_told_what_is_wrong(normal, run, words):
    with pytest.raises(AssertionError, match=words):
        assert_samples(normal, run, max_draws=2000)


def test_weights_and_evidence_are_judged(normal):
    def importance(log_evidence):
        def run(draws, seed):
            x = np.random.default_rng(seed).normal(0, 1.5, (draws, 1))
            return x, normal.log_density(x) - stats.norm(0, 1.5).logpdf(x[:, 0]), (log_evidence, 0.02)

        return run

    exact = stats.norm(0, 2).logpdf(0)
    assert_samples(normal, importance(exact), kind="independent")
    assert "evidence" in failures(normal, importance(exact + 0.3), 1, kind="independent")[0]


@pytest.mark.parametrize("name", ["banana", "eight-schools", "dirichlet-categorical", "von-mises-von-mises"])
def test_many_positions_there_and_back(name):
    target = cc.target(name)
    x = target.initial(6, 0).reshape(2, 3, -1)
    assert target.unconstrain(target.constrain(x)) == approx(x)


def test_values_of_the_wrong_shape_have_no_position():
    target = cc.target("eight-schools")
    values = target.constrain(target.initial(3, 0))
    with pytest.raises(cc.InputError, match="as many values each"):
        target.unconstrain(values | {"mu": 0.0})
    with pytest.raises(cc.InputError, match=r"must be shaped \(8,\)"):
        target.unconstrain({name: value.T for name, value in values.items()})


def test_chains_that_never_leave_distant_starts_are_called_stuck(gamma):
    starts = np.array([4.0, 5, 6, 7])[:, None, None]
    with pytest.raises(AssertionError, match=r"disagree.*chain 1 is stuck"):
        cc.testing.assert_samples(gamma, lambda draws, seed: starts.repeat(draws, axis=1))
