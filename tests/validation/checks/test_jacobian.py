"""PyMC's transforms raise no alarm, and each is caught once its log Jacobian is 1% off. Nothing is compiled."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from pymc.distributions import transforms
from pymc.logprob.transforms import LogTransform, Transform

from conjcheck.mcmc_models.user_model import model_target
from conjcheck.validation.checks.density.jacobian import check_jacobian


class OntoSphere(Transform):
    """Stereographic. Its Jacobian is stated over the sphere's area."""

    name, ndim_supp = "sphere", 1

    def forward(self, value, *inputs):
        return value[:2] / (1 + value[2])

    def backward(self, value, *inputs):
        squares = (value**2).sum(keepdims=True)
        return pt.concatenate([2 * value, 1 - squares]) / (1 + squares)

    def log_jac_det(self, value, *inputs):
        return -2 * pt.log1p((value**2).sum())


def flat(transform, shape, initval=None):
    return lambda: pm.Flat("x", shape=shape, default_transform=transform, initval=initval)


# Those whose Jacobian is constant come last.
CURVED = {
    "log": lambda: pm.HalfNormal("x", 1e-30, shape=2),
    "simplex": lambda: pm.Dirichlet("x", np.array([[0.001, 1, 1000], [1, 2, 3]])),
    "ordered": flat(transforms.ordered, 3, [1e6, 1e6 + 1, 1e6 + 2]),
    "ordered positive": lambda: pm.Gamma("x", 2, 1, shape=3, transform=transforms.ordered, initval=[1, 2, 3]),
    "offset interval": lambda: pm.Uniform("x", 1e7, 1e7 + 1),
    "dependent interval": lambda: pm.Uniform("x", 0, pm.Normal("upper", 5)),
    "packed Cholesky": flat(transforms.CholeskyCovPacked(3), 6, np.ones(6)),
    "covariance": flat(transforms.CholeskyCovTransform(3), (3, 3), np.diag([1e-4, 1, 1e4])),
    "correlation": flat(transforms.CholeskyCorrTransform(3), (3, 3), np.eye(3)),
    "sphere": flat(OntoSphere(), 3, [0, 0, 1]),
}
STRAIGHT = {
    "circular": lambda: pm.VonMises("x", 3.1, 2),
    "zero-sum": lambda: pm.ZeroSumNormal("x", shape=(3, 4), n_zerosum_axes=2),
}


def target_of(declare):
    with pm.Model() as model:
        declare()
    return model_target(model)


def jittered(target, seed=0):
    return target.centre + np.random.default_rng(seed).uniform(-1, 1, (6, target.dim))


@pytest.mark.parametrize("name", CURVED | STRAIGHT)
def test_right_jacobian_passes_and_a_slip_does_not(name, monkeypatch):
    target = target_of((CURVED | STRAIGHT)[name])
    assert [check_jacobian(target, jittered(target, seed)).outcome for seed in range(2)] == ["agree"] * 2
    stated = target.log_jacobians

    def slipped(position):
        return {"x": 1.01 * stated(position)["x"] if name in CURVED else 0.01 * position[0]}

    monkeypatch.setattr(target, "log_jacobians", slipped)
    check = check_jacobian(target, jittered(target))
    assert check.outcome == "disagree" and "transform of x" in check.detail


@pytest.mark.parametrize("offset", 10.0 ** np.arange(8, 15, 2))
def test_rounding_is_no_fault(offset):
    target = target_of(lambda: pm.Uniform("x", offset, offset + 1))
    assert "disagree" not in [check_jacobian(target, jittered(target, seed)).outcome for seed in range(10)]


def test_size_of_the_fault_is_reported_for_its_variable():
    class Doubled(LogTransform):
        def log_jac_det(self, value, *inputs):
            return 2 * value

    target = target_of(lambda: (pm.HalfNormal("sound"), pm.HalfNormal("x", default_transform=Doubled())))
    check = check_jacobian(target, np.array([[0.0, 1], [1, 1.25], [2, 1], [3, 1.25]]))
    assert "transform of x" in check.detail and check.value == pytest.approx(0.25)


@pytest.mark.parametrize(
    ("declare", "why"),
    [
        (lambda: pm.Normal("x"), "no variable has a transform"),
        (lambda: pm.HalfNormal("x", shape=201), "over 200 coordinates"),
        (lambda: pm.Uniform("x", 1e15, 1e15 + 1), "floats cannot resolve"),
    ],
)
def test_what_cannot_be_measured_is_skipped(declare, why):
    target = target_of(declare)
    check = check_jacobian(target, jittered(target))
    assert check.outcome == "skipped" and why in check.detail
