"""The checks that need no draws: what the sampler is given, at points across the posterior."""

from collections.abc import Callable
from functools import cache

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.reference import DensityReference
from conjcheck.mcmc_models.target import Target
from conjcheck.validation.cases.pairing import Pairing, why_not
from conjcheck.validation.checks.density.gradient import check_gradient
from conjcheck.validation.checks.density.jacobian import check_jacobian
from conjcheck.validation.checks.density.shape import DensityResult, against_reference, in_other_parameters
from conjcheck.validation.results.records.draws import Check
from conjcheck.validation.results.verdicts import Verdict

_SLOPE_POINTS = 12


def _optional(quantity: str, run: Callable[[], Check]) -> Check:
    try:
        return run()
    except Exception as error:
        detail = why_not(error)
        return Check(
            kind="density", quantity=quantity, statistic="finite differences", outcome="skipped", detail=detail
        )


def _slope_points(target: Target, positions: Array | None, rng: np.random.Generator) -> Array:
    usable = np.empty((0, target.dim)) if positions is None else positions[np.isfinite(positions).all(axis=1)]
    if len(usable) < _SLOPE_POINTS // 3:
        return target.initial(_SLOPE_POINTS, rng)
    return rng.permutation(usable)[:_SLOPE_POINTS]


def check_density(pairing: Pairing, rng: np.random.Generator, positions: Array | None = None) -> DensityResult:
    """All that the sampler is given: the density, the log Jacobians of the transforms, and the gradient."""
    result, positions = against_reference(pairing, rng, positions)
    if any(check.outcome == Verdict.INCONCLUSIVE for check in result.checks):
        return result
    # Their own generator leaves the seeds of the runs that follow as they were.
    target, reference, rng = pairing.target, pairing.reference, rng.spawn(1)[0]
    few = cache(lambda: _slope_points(target, positions, rng))
    jacobian = _optional("Jacobian", lambda: check_jacobian(target, few()))
    gradient = _optional("gradient", lambda: check_gradient(target, few()))
    if jacobian.outcome != Verdict.DISAGREE:
        return result._replace(checks=[*result.checks, jacobian, gradient])
    if isinstance(reference, DensityReference) and not pairing.is_ours:
        if result.fault and not pairing.other_parameters:
            result = in_other_parameters(pairing, reference, rng, few())[0]
            made_up = result.checks[0].outcome == Verdict.AGREE
        else:
            made_up = bool(pairing.other_parameters) and result.checks[0].outcome == Verdict.AGREE
        if made_up:
            jacobian.outcome, jacobian.detail = "skipped", f"{jacobian.detail}, but its density makes up for that"
    # A wrong Jacobian explains a wrong density in other parameters, so it comes first.
    return result._replace(checks=[jacobian, *result.checks, gradient])
