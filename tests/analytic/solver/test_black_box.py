"""The solver on densities written by hand, with no PyMC."""

import math

import numpy as np
import pytest
from scipy import special, stats

from conjcheck.analytic.core.errors import InputError, Unsolvable
from conjcheck.analytic.log_density import LogDensity
from conjcheck.analytic.solver.plan import Request
from conjcheck.analytic.solver.solve import solve
from conjcheck.front_ends.function.problem import FunctionProblem


def solved(function, names, **options):
    return solve(FunctionProblem(LogDensity(function, names, **options)), Request())


def test_marginals_evidence_and_draws():
    solution = solved(lambda x: 3 * x[0] - math.exp(x[0]) - (x[1] - 40) ** 2 / 8, ["b[up]", "b[down]"])
    for name, exact in {"b[up]": stats.loggamma(3), "b[down]": stats.norm(40, 2)}.items():
        levels = np.linspace(0.01, 0.99, 30)
        assert np.abs(solution.marginal(name).cdf(exact.ppf(levels)) - levels).max() <= solution.error <= 1e-4
    assert solution.log_evidence() == pytest.approx(special.gammaln(3) + np.log(8 * np.pi) / 2, abs=1e-5)
    assert solution.sample(5, seed=0)["b"].shape == (5, 2)
    assert solution.hyperpriors == ()


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: x[5], r"raised IndexError .* at a=0, b=0"),
        (lambda x: np.nan, "returned NaN at a=0, b=0"),
        (lambda x: -(x**2), r"returned the shape \(2,\), not one number, at a=0"),
        (lambda x: None, "returned a NoneType"),
        (lambda x: -x @ x if x[0] < 1 else np.nan, r"returned NaN at a=1\.\d+"),
        (lambda x: -x @ x + 0 * math.sqrt(1 - x[1]), r"raised ValueError .* b=1\.\d+"),
    ],
)
def test_a_faulty_function_is_told_where(function, message):
    with pytest.raises(InputError, match=message):
        solved(function, ["a", "b"])


def test_a_failure_past_all_mass_is_a_note():
    solution = solved(lambda x: -(x[0] ** 2) / 2 if x[0] < 9 else np.nan, ["a"])
    assert solution.marginal("a").std() == pytest.approx(1, abs=1e-5)
    assert "returned NaN at a=" in solution.notes[0]


def test_an_improper_density_is_refused():
    with pytest.raises(Unsolvable, match="improper"):
        solved(lambda x: -(x[0] ** 2), ["a", "b"])


@pytest.mark.parametrize("names", ["ab", [], ["a", "a"], ["b[0]", "a", "b[1]"], ["b", "b[0]"], [1, 2], 3])
def test_bad_names(names):
    with pytest.raises(InputError, match="names"):
        LogDensity(sum, names)


def test_a_gradient_is_found_by_differences_if_none_is_given():
    _, gradient = LogDensity(lambda x: np.sin(x[0]) * x[1], ["a", "b"]).value_and_grad(np.array([0.3, 200.0]))
    np.testing.assert_allclose(gradient, [200 * np.cos(0.3), np.sin(0.3)], rtol=1e-8)
