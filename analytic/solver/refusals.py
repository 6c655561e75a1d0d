"""The errors that say why a model could not be solved, and what might help.

Each function returns an error for its caller to raise. After an `OutOfReach` the next plan is tried. Any other
`Unsolvable` is final, since no other method would do better.
"""

import math
from collections.abc import Sequence

import numpy as np

from conjcheck.analytic.core.allowance import current_allowance
from conjcheck.analytic.core.errors import ImproperPosterior, Incomputable, IncomputableAtEdge, OutOfReach, Unsolvable
from conjcheck.analytic.solver.clock import Clock
from conjcheck.analytic.solver.density.collapsed import Collapsed
from conjcheck.analytic.solver.density.problem import Problem, named

# No tolerance may be looser.
_LOOSEST = 0.05
# A tolerance that is suggested is this much looser than the one that is projected to be reached.
_TOLERANCE_MARGIN = 1.2
# Work that was cut short says little of what it would have taken, so no smaller budget than this is suggested for it.
_LEAST_BUDGET = 100.0
# If this share of the posterior lies where the density cannot be computed, the posterior may be improper.
_SUSPICIOUS_LOSS = 0.1


def left_over(density: Collapsed) -> str:
    """Names the variables that are left to the integrator or, if there are none, those that were eliminated."""
    split = density.split
    remaining = [*split.integrated, *split.enumerated]
    return named(remaining or split.eliminated)


def _rounded_up(value: float) -> str:
    """Writes the value rounded up to one significant digit."""
    unit = 10.0 ** math.floor(math.log10(value))
    return f"{math.ceil(value / unit) * unit:.10g}"


def _looser_tolerance(reachable: float) -> str | None:
    """Returns the remedy of a tolerance that could be reached, or None if that would be looser than is allowed."""
    tolerance = _TOLERANCE_MARGIN * reachable
    if tolerance <= _LOOSEST:
        return f"tolerance={_rounded_up(tolerance)}"
    return None


def _larger_budget(seconds: float) -> str:
    """Returns the remedy of a budget for so many seconds of solving, and for all else that the call has done."""
    allowance = current_allowance()
    whole = allowance.whole.seconds
    if whole < math.inf:
        seconds = max(seconds + whole + allowance.kept, 4 * whole, _LEAST_BUDGET)
    return f"budget={_rounded_up(seconds)}"


def too_many(density: Collapsed, limit: str) -> Unsolvable:
    """More dimensions are left than the integrator takes. `limit` is a sentence that says how many it does take."""
    reason = f"{density.dimensions:,} dimensions are left after integrating out all that is Gaussian or independent"
    return OutOfReach(f"{reason}: {left_over(density)}. {limit}")


def too_slow(density: Collapsed, seconds: float) -> Unsolvable:
    """Before any work, the integral is projected to take more counted seconds than are allowed."""
    duration = f"{seconds / 60:,.0f} minutes" if seconds > 120 else f"{seconds:.2g} counted seconds"
    reason = f"integrating over {left_over(density)} would take about {duration}"
    return OutOfReach(reason, _larger_budget(4 * seconds))


def too_fine(parameters: int, tolerance: float, reachable: float) -> Unsolvable:
    """The weighted draws for this tolerance would not fit in memory. Those for a tolerance of `reachable` would."""
    reason = f"the draws of {parameters:,} parameters for a tolerance of {tolerance:g} would not fit in memory"
    return OutOfReach(reason, _looser_tolerance(reachable) or "fewer parameters")


def too_costly(tolerance: float, reachable: float, seconds: float) -> Unsolvable:
    """The weighted draws for this tolerance would take too long. Those for a tolerance of `reachable` would not."""
    reason = f"a tolerance of {tolerance:g} would take about {seconds:,.0f} counted seconds"
    return OutOfReach(reason, _looser_tolerance(reachable) or _larger_budget(2 * seconds))


def out_of_budget(clock: Clock) -> Unsolvable:
    """The clock ran out in the middle of the work."""
    reason = f"its {min(clock.limit, clock.ceiling):,.3g} counted seconds ran out at the stage of {clock.stage}"
    return OutOfReach(reason, _larger_budget(max(8 * clock.ceiling, _LEAST_BUDGET)))


def out_of_allowance() -> Unsolvable:
    """The time for the whole call ran out."""
    return OutOfReach("the budget ran out", _larger_budget(_LEAST_BUDGET))


def after_all(attempts: Sequence[tuple[str, OutOfReach]]) -> Unsolvable:
    """Every method failed. From each one's title and refusal, lists them with the last remedy that should work."""
    tried = " ".join(f"{title}: {refusal.reason}." for title, refusal in attempts)
    remedies = [refusal.remedy for _, refusal in attempts if refusal.remedy]
    return OutOfReach(f"no method reached this posterior. {tried}".rstrip("."), remedies[-1] if remedies else None)


def improper(problem: Problem, along: str) -> Unsolvable:
    """The density does not die away `along` the variables that are named."""
    if problem.improper:
        remedy = f"A proper prior for {', '.join(problem.improper)}"
    else:
        remedy = "A prior that dies away faster"
    return ImproperPosterior(
        f"the posterior is improper, or too nearly so to integrate: its density does not die away along {along}. "
        f"{remedy} might help"
    )


def hidden_mass(density: Collapsed) -> Unsolvable:
    """Mass was seen outside the nodes, and starting again from there did not cover it."""
    return Unsolvable(
        f"the posterior of {left_over(density)} has mass far outside its peaks, which could not be covered. "
        "A discrete label for a mixture's components, or priors that rule out the extremes, might help"
    )


def unconverged(density: Collapsed, tolerance: float, reached: float, lost: float) -> Unsolvable:
    """A quadrature did not converge.

    `reached` is its last error, which is infinite if no two passes were compared. `lost` is the share of the posterior
    that lies where the density could not be computed.
    """
    has_error = bool(np.isfinite(reached))
    may_be_improper = bool(density.problem.improper) and not has_error

    if lost > tolerance / 2:
        cause = "Some of the posterior lies where the model's density cannot be computed"
        remedy = "tighter priors"
        if lost > _SUSPICIOUS_LOSS:
            cause += ", and it may be improper, as when data with no spread let an sd fall to zero"
            remedy = "priors that keep away from the extremes"
    elif may_be_improper:
        cause = "The posterior may be improper"
        remedy = "proper priors"
    else:
        cause = "A jump or kink in the density, a funnel or a curved ridge is the usual cause"
        remedy = "a discrete variable for a change point, tighter priors or a non-centred form"
    if reached < 0.015:
        looser = float(f"{3 * reached:.0e}")
        remedy = f"tolerance={looser:g}, {remedy}"

    outcome = f"the error was still about {reached:.0e}" if has_error else "it ran out of time or room"
    message = (
        f"the integral over {left_over(density)} did not reach a tolerance of {tolerance:g}: {outcome}. "
        f"{cause}; {remedy} might help"
    )
    # What may be improper is no better for another method.
    if lost > tolerance / 2:
        return Incomputable(message) if may_be_improper or lost > _SUSPICIOUS_LOSS else IncomputableAtEdge(message)
    return Unsolvable(message) if may_be_improper else OutOfReach(message)
