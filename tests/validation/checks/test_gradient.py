"""The gradient check on densities written in NumPy, with gradients worked out on paper."""

from types import SimpleNamespace

import numpy as np
import pytest

from conjcheck.validation.checks.density.gradient import check_gradient

ROWS = np.random.default_rng(0).laplace(size=10_000)
RIDGE = np.array([[1.0, 1.0], [1e8, -1e8]])


def rounded(x):
    """A unit normal that is reached through a value near 1e11, as under a transform fitted to such data."""
    z = (1e11 + x) - 1e11
    return -z @ z / 2, -z


# name: (density, a map from standard normal draws to its bulk)
DENSITIES = {
    "narrow and offset": (lambda x: (-(((x - 1e9) * 100) ** 2).sum() / 2, (1e9 - x) * 1e4), lambda z: 1e9 + z / 100),
    "wide": (lambda x: (-((x / 1e12) ** 2).sum() / 2, -x / 1e24), lambda z: 1e12 * z),
    "ridge": (lambda x: (-((RIDGE @ x) ** 2).sum() / 2, -RIDGE.T @ (RIDGE @ x)), lambda z: z @ np.linalg.inv(RIDGE).T),
    "large constant": (lambda x: (1e9 - x @ x / 2, -x), lambda z: z),
    "rounded": (rounded, lambda z: z),
    "one kink": (lambda x: (-np.abs(x).sum(), -np.sign(x)), lambda z: z),
    "many kinks": (
        lambda x: (-np.abs(ROWS - x[:, None]).sum(), np.sign(ROWS - x[:, None]).sum(axis=1)),
        lambda z: np.median(ROWS) + z / 100,
    ),
    "jumps": (lambda x: (np.floor(5 * x).sum() / 5 - x @ x / 2, -x), lambda z: z),
    "wall": (lambda x: (-x.sum() if (x > 0).all() else -np.inf, -np.ones(2)), lambda z: np.exp(z)),
}


def checked(density, positions):
    target = SimpleNamespace(
        has_gradient=True,
        blocks={"a": slice(0, 1), "b": slice(1, 2)},
        free_names=["a", "b"],
        discrete_names=[],
        density=lambda jacobian: density,
        value_and_grad=density,
        constrain=lambda x, names: dict(zip(names, x, strict=True)),
    )
    return check_gradient(target, positions)


@pytest.mark.parametrize("name", DENSITIES)
def test_right_gradient_passes_and_a_slip_does_not(name):
    density, bulk = DENSITIES[name]

    def slipped(x):
        height, slope = density(x)
        return height, slope * [1, 1.01]

    for seed in range(20):
        positions = bulk(np.random.default_rng(seed).normal(size=(12, 2)))
        assert checked(density, positions).outcome == "agree"
        assert "gradient for b does not match" in checked(slipped, positions).detail


def test_noise_is_no_fault():
    rng = np.random.default_rng(0)
    checks = [checked(lambda x: (rng.normal(0, 0.01) - x @ x / 2, -x), rng.normal(size=(12, 2))) for _ in range(50)]
    assert {check.outcome for check in checks} == {"skipped"}


def test_nan_from_the_unused_side_of_a_switch_is_a_fault():
    positions = np.random.default_rng(0).normal(size=(12, 2))
    check = checked(lambda x: (-x @ x / 2, np.where(x > 0, -x, np.nan)), positions)
    assert (check.outcome, check.detail) == ("disagree", "the model's gradient for a is not finite")
