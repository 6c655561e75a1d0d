"""Forces a weighted solution on a model, and measures how far it is from other answers."""

import re
from pathlib import Path

import numpy as np

import conjcheck as cc
from conjcheck.analytic.solver.eliminators.laplace.block import LaplaceBlock
from conjcheck.analytic.solver.integrators.flow.sampler import FlowSampling
from conjcheck.analytic.solver.plan import Request, weighted_plans
from conjcheck.analytic.solver.solve import solve
from conjcheck.mcmc_models.compile.traced import TracedModel
from tests.models import published

LEVELS = np.r_[0.001, np.linspace(0.005, 0.995, 199), 0.999]


def flow_plans(problem, request):
    return (plan for plan in weighted_plans(problem, request) if plan.integrator is FlowSampling)


def nested_plans(problem, request):
    return (plan for plan in weighted_plans(problem, request) if LaplaceBlock in plan.split.blocks)


def forced(model, tolerance: float = 0.02, budget: float | None = None, planner=weighted_plans) -> cc.Solution:
    return solve(TracedModel(model), Request(tolerance, budget), planner=planner)


def cdf_gaps(solution, truths) -> dict[str, float]:
    """The largest error of each CDF, against distributions by name."""
    points = {name: truth.ppf(LEVELS) for name, truth in truths.items() if name in solution.marginals}
    return {n: float(np.abs(solution.marginal(n).cdf(at) - truths[n].cdf(at)).max()) for n, at in points.items()}


def assert_covered(solution, truths, log_evidence: float | None) -> None:
    """A model with a flat prior has None for its evidence."""
    assert solution.basis == "weighted" and solution.error <= 0.02 and solution.pareto_k < 0.7
    assert set(truths) <= set(solution.marginals)
    assert max(cdf_gaps(solution, truths).values()) <= solution.error
    if log_evidence is None:
        assert solution.log_evidence() is None
    else:
        assert abs(solution.log_evidence() - log_evidence) <= solution.log_evidence_error < 0.1


def against_posteriordb(name: str, folder: Path) -> float:
    """The largest error in a mean, or in the CDF at a 5% or 95% quantile, in the two sides' joint standard errors."""
    model, entry = published.load(name, folder)
    solution, scores = forced(model), []
    for key, drawn in entry["reference"].items():
        own = re.sub(r"(?<=\[)\d+", lambda index: str(int(index[0]) - 1), key)
        found, error, theirs = solution.marginal(own), solution.cdf_error(own), (drawn["mcse_mean"] / drawn["sd"]) ** 2
        scores.append((found.mean() - drawn["mean"]) / drawn["sd"] / np.sqrt(theirs + 1 / error.ess))
        spread = np.sqrt(0.05 * 0.95 * (theirs + 1 / error.least_ess))
        scores += [(found.cdf(drawn["q05"]) - 0.05) / spread, (found.cdf(drawn["q95"]) - 0.95) / spread]
    return float(np.abs(scores).max())
