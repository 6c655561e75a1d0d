import numpy as np
import pytensor
import pytensor.tensor as pt
import pytest
from pytensor.compile.mode import Mode
from scipy import linalg

from conjcheck.mcmc_models.compile.matrix_loops import Looped
from conjcheck.mcmc_models.compile.small_matrices import with_loops

RNG = np.random.default_rng(0)
GENERAL = RNG.normal(size=(4, 4))
POSITIVE = GENERAL @ GENERAL.T + np.eye(4)

# Each as (library, matrix, right-hand side), for SciPy and PyTensor alike.
OPERATIONS = {
    "product": lambda lib, a, b: a @ a.T @ b,
    "lower factor": lambda lib, a, b: lib.cholesky(a, lower=True),
    "upper factor": lambda lib, a, b: lib.cholesky(a, lower=False),
    "inverse": lambda lib, a, b: lib.inv(a + GENERAL),
    "lower triangle": lambda lib, a, b: lib.solve_triangular(a, b, lower=True),
    "upper triangle": lambda lib, a, b: lib.solve_triangular(a, b, lower=False),
    "from a lower factor": lambda lib, a, b: lib.cho_solve((a, True), b),
    "from an upper factor": lambda lib, a, b: lib.cho_solve((a, False), b),
    "needs a pivot": lambda lib, a, b: lib.solve(a * (1 - np.eye(4)), b),
    "lower half": lambda lib, a, b: lib.solve(a + np.triu(GENERAL, 1), b, assume_a="sym", lower=True),
    "upper half": lambda lib, a, b: lib.solve(a + np.tril(GENERAL, -1), b, assume_a="sym", lower=False),
}


def in_loops(operation, shape):
    a, b = pt.dmatrix(shape=(4, 4)), pt.tensor(dtype="float64", shape=shape)
    mode = with_loops(Mode("py", "fast_run").excluding("BlasOpt"), all_small=False)
    function = pytensor.function([a, b], operation(pt.linalg, a, b), mode=mode, on_unused_input="ignore")
    assert any(isinstance(node.op, Looped) for node in function.maker.fgraph.apply_nodes)
    return function


@pytest.mark.parametrize("shape", [(4,), (4, 3)])
@pytest.mark.parametrize("name", OPERATIONS)
def test_loops_match_lapack(name, shape):
    b = np.random.default_rng(1).normal(size=shape)
    found = in_loops(OPERATIONS[name], shape)(POSITIVE, b)
    np.testing.assert_allclose(found, OPERATIONS[name](linalg, POSITIVE, b), rtol=1e-10, atol=1e-12)


def test_a_matrix_that_cannot_be_factored_gives_nan():
    assert np.isnan(in_loops(OPERATIONS["lower factor"], (4,))(-POSITIVE, np.ones(4))).any()
