"""The batched sparse factorisation, against NumPy's dense one."""

import numpy as np
import pytest
from scipy import sparse

from conjcheck.analytic.solver.density.sparse_cholesky import Factors, SymbolicFactor


def design(kind, rng):
    rows = np.arange(300)
    if kind == "chain":
        return np.eye(120) - 0.9 * np.eye(120, k=1)
    if kind == "dense":
        return rng.normal(size=(40, 15))
    second = rows % 60 // 6 if kind == "nested" else rng.integers(5, size=300)
    return np.hstack([np.eye(60)[rows % 60], np.eye(10)[second], rng.normal(size=(300, 2))])


@pytest.fixture(params=["chain", "dense", "nested", "crossed"])
def factored(request):
    x = design(request.param, np.random.default_rng(0))
    matrices = np.stack([x.T @ x + ridge * np.eye(x.shape[1]) for ridge in (0.1, 3.0)])
    plan = SymbolicFactor(sparse.csr_array(matrices[0] != 0))
    i, j = np.nonzero(matrices[0])
    values = np.zeros((plan.slots, 2))
    values[plan.slot(i, j)] = matrices[:, i, j].T
    with np.errstate(all="ignore"):
        return matrices, Factors(plan, values)


def test_determinant_and_solution(factored):
    matrices, factors = factored
    vectors = np.random.default_rng(1).normal(size=(matrices.shape[1], 1, 2))
    np.testing.assert_allclose(factors.log_determinant, np.linalg.slogdet(matrices)[1])
    solved = factors.colour(factors.whiten(vectors))[:, 0]
    np.testing.assert_allclose(solved.T, np.linalg.solve(matrices, vectors.transpose(2, 0, 1))[..., 0], atol=1e-9)


def test_selected_inverse(factored):
    matrices, factors = factored
    i, j = np.nonzero(matrices[0])
    np.testing.assert_allclose(factors.inverse[factors.plan.slot(i, j)].T, np.linalg.inv(matrices)[:, i, j], atol=1e-10)


def test_a_long_chain_takes_few_rounds_and_little_room():
    plan = SymbolicFactor(sparse.diags_array([1.0, 1.0, 1.0], offsets=[-1, 0, 1], shape=(4000, 4000)))
    assert len(plan.rounds) < 16
    assert plan.slots < 4 * 4000


def test_a_singular_matrix_fails_alone():
    plan = SymbolicFactor(sparse.csr_array(np.ones((2, 2))))
    with np.errstate(all="ignore"):
        found = Factors(plan, np.array([[1.0, 2.0], [1.0, 1.0], [1.0, 2.0]])).log_determinant
    np.testing.assert_allclose(found, [np.nan, np.log(3)])
