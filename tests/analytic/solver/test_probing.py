"""Structure that is probed from a gradient shapes a proposal, and can bias nothing."""

import numpy as np
import pytest
from scipy import sparse, stats

import conjcheck as cc
from conjcheck.analytic.solver.density.problem import marked
from conjcheck.analytic.solver.eliminators.laplace.block import LaplaceBlock
from conjcheck.analytic.solver.eliminators.laplace.corrections import GroupResampling
from conjcheck.front_ends.function.problem import FunctionProblem
from tests.models.judges.weighted import cdf_gaps

GROUPS = 60


def idle_hierarchy():
    """Centred effects with no data, so that mu and log_tau keep their standard normal priors."""

    def log_density(x):
        mu, log_tau, *effects = x
        return -(mu**2 + log_tau**2 + np.sum((effects - mu) ** 2) * np.exp(-2 * log_tau)) / 2 - GROUPS * log_tau

    def gradient(x):
        mu, log_tau, *effects = x
        pulls = (effects - mu) * np.exp(-2 * log_tau)
        return np.r_[pulls.sum() - mu, pulls @ (effects - mu) - log_tau - GROUPS, -pulls]

    return cc.LogDensity(log_density, ["mu", "log_tau", *(f"a[{j}]" for j in range(GROUPS))], gradient)


@np.errstate(invalid="ignore")
def test_the_links_and_the_scale_of_a_hierarchy_are_found():
    problem = FunctionProblem(idle_hierarchy())
    mu, log_tau, effects = (marked(problem, [unknown]) for unknown in problem.unknowns)
    structure = problem.probed_structure
    expected = np.eye(GROUPS + 2, dtype=bool)
    expected[:2] = expected[:, :2] = True
    assert (structure.pattern.toarray() == expected).all()
    assert structure.is_additive(effects, mu)
    assert not structure.is_additive(effects | mu, log_tau)


def test_a_link_that_shows_only_near_the_posterior_is_found():
    # The two entries of x are coupled by exp(-100 / length²), which rounds away until the length is over 2.
    def coupling(log_length):
        return np.exp(-100 * np.exp(-2 * log_length))

    def log_density(point):
        log_length, *x = point
        return -50 * (log_length - 3) ** 2 - np.dot(x, x) / 2 + 0.5 * coupling(log_length) * x[0] * x[1]

    def gradient(point):
        log_length, *x = point
        of_length = -100 * (log_length - 3) + 100 * np.exp(-2 * log_length) * coupling(log_length) * x[0] * x[1]
        return np.r_[of_length, 0.5 * coupling(log_length) * np.flip(x) - x]

    problem = FunctionProblem(cc.LogDensity(log_density, ["log_length", "x[0]", "x[1]"], gradient))
    assert problem.probed_structure.pattern[1, 2]


def test_a_bare_function_with_a_gradient_solves_a_funnel_of_many_effects():
    solution = cc.solve(idle_hierarchy(), tolerance=0.02)
    assert max(cdf_gaps(solution, {"mu": stats.norm(), "log_tau": stats.norm()}).values()) <= solution.error
    assert solution.log_evidence() == pytest.approx(31 * np.log(2 * np.pi), abs=solution.log_evidence_error)


def test_groups_that_are_wrongly_taken_for_independent_still_get_unbiased_weights():
    precision = np.eye(4) + 0.15 * (1 - np.eye(4))
    density = cc.LogDensity(lambda x: -x @ precision @ x / 2, [f"x[{j}]" for j in range(4)], lambda x: -precision @ x)
    problem = FunctionProblem(density)
    problem.probed_structure.pattern = sparse.eye_array(4, dtype=bool, format="csr")
    block = LaplaceBlock(problem, problem.unknowns)
    block._tuning = block._tuning._replace(correction=GroupResampling(block._plain, block._groups, 1.0, nodes=4))

    draws, log_volumes = block.repeated(4000).weighted_draws(np.zeros((4, 1)), np.random.default_rng(0))
    weights = np.exp(log_volumes[:, 0])
    total = (2 * np.pi) ** 2 / np.sqrt(np.linalg.det(precision))
    assert weights.mean() == pytest.approx(total, abs=4 * stats.sem(weights))
    products = draws[0, :, 0] * draws[1, :, 0] * weights / total
    assert products.mean() == pytest.approx(np.linalg.inv(precision)[0, 1], abs=4 * stats.sem(products))
