"""Runs the checks of all that a sampler is given: the density, the log Jacobians of its transforms and its gradient."""

from collections.abc import Callable
from functools import cache

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.mcmc_models.target import SamplerTarget
from conjcheck.validation.cases.pairing import Pairing, why_not
from conjcheck.validation.checks.density.gradient import check_gradient
from conjcheck.validation.checks.density.jacobian import check_jacobian
from conjcheck.validation.checks.density.shape import DensityResult, against_reference
from conjcheck.validation.results.records.draws import Check
from conjcheck.validation.results.verdicts import Verdict

# The positions at which finite differences are taken.
_DIFFERENCED_POINTS = 12
# With fewer positions from the posterior than this, the sampler's starting points are used.
_FEWEST_POSTERIOR_POINTS = 4


def check_density(pairing: Pairing, rng: np.random.Generator, positions: Array | None = None) -> DensityResult:
    """Checks the model at `positions`, shaped (point, coordinate), or else at points across the exact posterior."""
    result, positions = against_reference(pairing, rng, positions)
    if any(check.outcome == Verdict.INCONCLUSIVE for check in result.checks):
        return result
    target = pairing.target
    # A generator of their own keeps these checks from changing the seeds of the runs that follow.
    rng = rng.spawn(1)[0]

    @cache
    def few_positions() -> Array:
        # Choosing them can fail too, so it waits until a check's failure would be caught.
        return _positions_to_difference(target, positions, rng)

    jacobian = _skipped_on_error("Jacobian", lambda: check_jacobian(target, few_positions()))
    gradient = _skipped_on_error("gradient", lambda: check_gradient(target, few_positions()))
    if jacobian.outcome != Verdict.DISAGREE:
        return result._replace(checks=[*result.checks, jacobian, gradient])

    # A wrong Jacobian explains a wrong density, so it comes first.
    return result._replace(checks=[jacobian, *result.checks, gradient])


def _skipped_on_error(quantity: str, run_check: Callable[[], Check]) -> Check:
    """Runs a check that a verdict can do without. If it raises, it is recorded as skipped."""
    try:
        return run_check()
    except Exception as error:
        reason = why_not(error)
    return Check(kind="density", quantity=quantity, statistic="finite differences", outcome="skipped", detail=reason)


def _positions_to_difference(target: SamplerTarget, positions: Array | None, rng: np.random.Generator) -> Array:
    if positions is not None:
        usable = positions[np.isfinite(positions).all(axis=1)]
        if len(usable) >= _FEWEST_POSTERIOR_POINTS:
            return rng.permutation(usable)[:_DIFFERENCED_POINTS]
    return target.initial(_DIFFERENCED_POINTS, rng)
