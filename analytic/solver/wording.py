"""What a solution says in words: how it was found, and why a variable has no marginal."""

import numpy as np

from conjcheck.analytic.solver.density.problem import named
from conjcheck.analytic.solver.integrators.base import Integral
from conjcheck.analytic.solver.marginals.entries import Group


def describe_method(integral: Integral) -> str:
    """Says how each variable was treated, as in "mu and theta (8) in closed form; tau on a lattice of 51 nodes"."""
    density = integral.density
    split = density.split
    states = len(np.unique(integral.mode_points[:, density.dimensions :], axis=0))

    clauses = [f"{named(block.unknowns)} {block.method}" for block in density.eliminators]
    if split.enumerated:
        clauses.append(f"{named(split.enumerated)} summed over {states:,} states")
    if split.integrated:
        clauses.append(f"{named(split.integrated)} {integral.method}{_describe_modes(integral, states)}")
    elif integral.weighting:
        clauses.append(f"all {integral.method}")
    return "; ".join(clauses)


def _describe_modes(integral: Integral, states: int) -> str:
    """Returns the end of the integrator's clause, which is empty if each discrete state has just one mode."""
    text = ""
    if len(integral.mode_points) > states:
        text += f" around {len(integral.mode_points):,} modes"
    symmetry = integral.density.symmetry
    if symmetry and symmetry.moves:
        text += f", spread over {symmetry.copies:,} copies by symmetry"
    return text


def missing_marginal_notes(integral: Integral) -> list[str]:
    """Returns one note for each Deterministic that has entries with no marginal."""
    notes = {group.name: _missing_marginal_note(integral, group) for group in integral.groups_without_marginals()}
    return list(notes.values())


def _missing_marginal_note(integral: Integral, group: Group) -> str:
    if group.is_tangled:
        reason = "it is neither linear in the Gaussian variables nor a smooth function of one independent variable"
    elif integral.weighting:
        reason = "it has a point mass or no value at some draws, or too many entries"
    else:
        reason = "its CDFs did not reach the tolerance with the work that is allowed"

    missing = "no weighted marginal" if integral.weighting else "no exact marginal"
    if any(entry.startswith(f"{group.name}[") for entry in integral.marginals):
        missing += " for some entries"
    return f"{group.name} has draws but {missing}: {reason}."
