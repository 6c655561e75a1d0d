"""Why a model could not be solved, and what might help."""

import math
from collections.abc import Mapping

import numpy as np

from conjcheck.analytic.core.errors import ImproperPosterior, OutOfReach, Unsolvable
from conjcheck.analytic.solver.clock import Clock
from conjcheck.analytic.solver.density.collapsed import Collapsed
from conjcheck.analytic.solver.density.problem import Problem, named

# No tolerance may be looser.
LOOSEST = 0.05


def left_over(density: Collapsed) -> str:
    split = density.split
    return named([*split.integrated, *split.enumerated]) or named(split.eliminated)


def too_many(density: Collapsed, limit: str) -> Unsolvable:
    left = f"{density.dimensions:,} dimensions are left after integrating out all that is Gaussian or independent"
    return OutOfReach(f"{left}: {left_over(density)}. {limit}")


def too_slow(density: Collapsed, seconds: float) -> Unsolvable:
    length = f"{seconds / 60:,.0f} minutes" if seconds > 120 else f"{seconds:.2g} counted seconds"
    return OutOfReach(
        f"integrating over {left_over(density)} would take about {length}", f"budget={_rounded_up(4 * seconds)}"
    )


def _rounded_up(value: float) -> str:
    unit = 10.0 ** math.floor(math.log10(value))
    return f"{math.ceil(value / unit) * unit:.10g}"


def _looser(reachable: float) -> str | None:
    return f"tolerance={_rounded_up(1.2 * reachable)}" if 1.2 * reachable <= LOOSEST else None


def too_fine(parameters: int, tolerance: float, reachable: float) -> Unsolvable:
    reason = f"the draws of {parameters:,} parameters for a tolerance of {tolerance:g} would not fit in memory"
    return OutOfReach(reason, _looser(reachable) or "fewer parameters")


def too_costly(tolerance: float, reachable: float, seconds: float) -> Unsolvable:
    reason = f"a tolerance of {tolerance:g} would take about {seconds:,.0f} counted seconds"
    return OutOfReach(reason, _looser(reachable) or f"budget={_rounded_up(2 * seconds)}")


def out_of_budget(clock: Clock) -> Unsolvable:
    reason = f"its {clock.ceiling:,.3g} counted seconds ran out at the stage of {clock.stage}"
    return OutOfReach(reason, f"budget={_rounded_up(max(8 * clock.ceiling, 100))}")


def after_all(refused: Mapping[str, OutOfReach]) -> Unsolvable:
    """What was tried, by its title, and the last remedy that is projected to work."""
    remedy = next((each.remedy for each in reversed(list(refused.values())) if each.remedy), None)
    tried = " ".join(f"{title}: {each.reason}." for title, each in refused.items())
    ending = f"Try {remedy}" if remedy else "Try check, which can test draws without a reference"
    return OutOfReach(f"no method reached this posterior. {tried} {ending}")


def improper(problem: Problem, along: str) -> Unsolvable:
    flat = problem.improper
    remedy = f"A proper prior for {', '.join(flat)}" if flat else "A prior that dies away faster"
    return ImproperPosterior(
        f"the posterior is improper, or too nearly so to integrate: its density does not die away along {along}. "
        f"{remedy} might help"
    )


def hidden_mass(density: Collapsed) -> Unsolvable:
    return Unsolvable(
        f"the posterior of {left_over(density)} has mass far outside its peaks, which could not be covered. "
        "A discrete label for a mixture's components, or priors that rule out the extremes, might help"
    )


def unconverged(density: Collapsed, tolerance: float, reached: float, lost: float) -> Unsolvable:
    ending = f"the error was still about {reached:.0e}" if np.isfinite(reached) else "it ran out of time or room"
    looser = f"tolerance={float(f'{3 * reached:.0e}'):g}, " if reached < 0.015 else ""
    cause = "A jump or kink in the density, a funnel or a curved ridge is the usual cause"
    remedy = "a discrete variable for a change point, tighter priors or a non-centred form"
    if lost > tolerance / 2:
        cause = "Some of the posterior lies where the model's density cannot be computed"
        remedy = "tighter priors"
        if lost > 0.1:
            cause += ", and it may be improper, as when data with no spread let an sd fall to zero"
            remedy = "priors that keep away from the extremes"
    elif density.problem.improper and not np.isfinite(reached):
        cause, remedy = "The posterior may be improper", "proper priors"
    # What cannot be computed, or may be improper, is no better for another method.
    is_sound = lost <= tolerance / 2 and (np.isfinite(reached) or not density.problem.improper)
    return (OutOfReach if is_sound else Unsolvable)(
        f"the integral over {left_over(density)} did not reach a tolerance of {tolerance:g}: {ending}. "
        f"{cause}; {looser}{remedy} might help"
    )
