"""What the solver says: how it solved a model, or why it could not."""

import numpy as np

from conjcheck.analytic.core.errors import Unsolvable
from conjcheck.analytic.solver.density.collapsed import Collapsed
from conjcheck.analytic.solver.density.structure import named
from conjcheck.analytic.solver.grids.nodes import Nodes

MOST_ON_LATTICE, MOST_SCATTERED = 5, 12
_TIGHTEST_SCATTERED = 5e-4


def left_over(density: Collapsed) -> str:
    structure = density.structure
    return named([*structure.lattice, *structure.enumerated]) or named([*structure.independent, *structure.gaussian])


def require_few(density: Collapsed, tolerance: float) -> None:
    d = density.dimensions
    left = f"{d:,} dimensions are left after integrating out all that is Gaussian or independent: {left_over(density)}"
    if d > MOST_SCATTERED:
        raise Unsolvable(
            f"{left}. The limit is {MOST_ON_LATTICE}, or {MOST_SCATTERED} at a looser tolerance. "
            "Normal priors and noise for the effects, fewer parameters, or fixing some of them might help"
        )
    if d > MOST_ON_LATTICE and tolerance < _TIGHTEST_SCATTERED:
        raise Unsolvable(
            f"{left}. The limit at a tolerance of {tolerance:g} is {MOST_ON_LATTICE}. "
            f"A looser one might help, such as tolerance={0.002 if d < 9 else 0.005}"
        )


def too_slow(density: Collapsed, seconds: float) -> Unsolvable:
    return Unsolvable(
        f"integrating over {left_over(density)} would take about {seconds / 60:,.0f} minutes. "
        "Fewer rows or groups, or fixing a parameter, might help"
    )


def improper(density: Collapsed, along: str) -> Unsolvable:
    flat = density.problem.improper
    remedy = f"A proper prior for {', '.join(flat)}" if flat else "A prior that dies away faster"
    return Unsolvable(
        f"the posterior is improper, or too nearly so to integrate: its density does not die away along {along}. "
        f"{remedy} might help"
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
    return Unsolvable(
        f"the integral over {left_over(density)} did not reach a tolerance of {tolerance:g}: {ending}. "
        f"{cause}; {looser}{remedy} might help"
    )


def method(nodes: Nodes) -> str:
    patches = nodes.patches
    structure, states = patches.density.structure, len(np.unique(patches.modes.points[:, patches.dimensions :], axis=0))
    around = f" around {patches.count:,} modes" if patches.count > states else ""
    parts = [
        (structure.gaussian, "in closed form"),
        ([each for each in structure.independent if not each.discrete], "by one-dimensional quadrature"),
        ([each for each in structure.independent if each.discrete], "summed entry by entry"),
        (structure.enumerated, f"summed over {states:,} states"),
        (structure.lattice, f"on {nodes.describe()}{around}"),
    ]
    return "; ".join(f"{named(unknowns)} {how}" for unknowns, how in parts if unknowns)


def left_out(name: str, tangled: bool, partly: bool) -> str:
    reason = "its CDFs did not reach the tolerance with the work that is allowed"
    if tangled:
        reason = "it is neither linear in the Gaussian variables nor a smooth function of one independent variable"
    return f"{name} has draws but no exact marginal{' for some entries' * partly}: {reason}."
