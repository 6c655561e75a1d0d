"""The search for the values that discrete variables can take."""

from types import SimpleNamespace

import numpy as np
import pytest

from conjcheck.analytic.solver.density.states import ranges


def count_below_a_parent(parents):
    """A problem in which n is uniform on 1 to 40, and k is uniform on 0 to n. It starts at n = 5 and k = 2."""

    def log_prior(name):
        def values(points):
            n, k = points
            is_allowed = (n >= 1) & (n <= 40) if name == "n" else (k >= 0) & (k <= n)
            return np.where(is_allowed, 0.0, -np.inf)[None]

        return values

    n = SimpleNamespace(name="n", coordinates=np.array([0]), discrete=True, parents=())
    k = SimpleNamespace(name="k", coordinates=np.array([1]), discrete=True, parents=parents)
    return SimpleNamespace(unknowns=[n, k], start=np.array([5.0, 2.0]), log_prior=log_prior)


@pytest.mark.parametrize(
    ("parents", "greatest"), [(("n",), 40), (None, 40), ((), 5)], ids=["known", "not known", "said to be none"]
)
def test_a_range_allows_for_any_variable_that_may_be_a_parent(parents, greatest):
    problem = count_below_a_parent(parents)
    assert ranges(problem, problem.unknowns[1:]).tolist() == [[0, greatest]]
