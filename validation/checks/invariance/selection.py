"""Chooses the moves that the draws are scored along, within a budget of counted work."""

from typing import NamedTuple

import numpy as np

from conjcheck.analytic.core.allowance import current_allowance
from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.phrases import listed
from conjcheck.front_ends.density import ModelDensity
from conjcheck.front_ends.parts import Priors
from conjcheck.validation.checks.invariance.moves import SCALE_POINTS, Moves, ScoredMove
from conjcheck.validation.checks.invariance.orbits import POINTS

# Without a gradient to say where to look, moves get so many times their usual budget.
_BLIND_FACTOR = 12.5
# Whatever the budget, the number of moves of each kind lies within these limits.
_FEWEST_MOVES = 2
_MOST_MOVES = 24
# No kind of move plans to take more than this share of the time that is left.
_MOST_SHARE = 0.3
# The values of the density that a gradient is taken to cost.
_GRADIENT_VALUES = 3


class ChosenMove(NamedTuple):
    move: ScoredMove
    # The number of moves that it stands for, if it was picked as the most suspect of them.
    chosen_from: float = 1


class MoveSelection(NamedTuple):
    # By the name of the quantity that each is reported as.
    chosen: dict[str, ChosenMove]
    # The coordinates that nothing looked at.
    untested: list[int]


def select_moves(
    density: ModelDensity, priors: Priors | None, moves: Moves, ess: Array, seconds: float, rng: np.random.Generator
) -> MoveSelection:
    """Scores the draws along continuous coordinates, then discrete ones, and then scales.

    `ess` is by coordinate, and `seconds` are the counted ones for each kind of move.
    """
    budget = 1e9 * seconds
    blind_budget = _BLIND_FACTOR * budget
    names = density.coordinate_names
    labelled: list[tuple[str, ChosenMove]] = []

    count = _affordable(moves, POINTS, budget if moves.gradient else blind_budget)
    if len(moves.continuous) > count and moves.gradient is not None:
        # The gradient looks at every coordinate, and the most suspect are tested.
        continuous = moves.by_suspicion(ess)
        chosen_from = len(continuous) / count
        untested = []
    else:
        continuous = moves.continuous[np.argsort(ess[moves.continuous])]
        chosen_from = 1
        untested = list(continuous[count:])
    for coordinate in continuous[:count]:
        labelled.append((names[coordinate], ChosenMove(moves.along_covariance(coordinate, rng), chosen_from)))

    discrete = rng.permutation(np.flatnonzero(moves.is_discrete))
    count = _affordable(moves, POINTS, blind_budget)
    for coordinate in discrete[:count]:
        labelled.append((names[coordinate], ChosenMove(moves.to_neighbours(coordinate, rng))))
    untested.extend(discrete[count:])

    if priors:
        hierarchy = priors.hierarchy
        scales = [coordinate for coordinate in hierarchy.scales if not moves.is_discrete[coordinate]]
        scales.sort(key=ess.__getitem__)
        for coordinate in scales[: _affordable(moves, SCALE_POINTS, budget)]:
            label = f"{names[coordinate]} (with {listed(hierarchy.scales[coordinate])})"
            labelled.append((label, ChosenMove(moves.with_effects(coordinate, hierarchy, rng))))
    return MoveSelection(_by_unique_name(labelled), sorted(untested))


def least_values(density: ModelDensity, priors: Priors | None) -> int:
    """The values of the density that each draw takes, with the fewest moves of each kind."""
    unknowns = density.problem.unknowns
    continuous = sum(unknown.coordinates.size for unknown in unknowns if not unknown.discrete)
    discrete = density.problem.size - continuous
    scales = len(priors.hierarchy.scales) if priors else 0
    values = _GRADIENT_VALUES
    for coordinates, points in ((continuous, POINTS), (discrete, POINTS), (scales, SCALE_POINTS)):
        values += min(coordinates, _FEWEST_MOVES) * points
    return values


def _affordable(moves: Moves, points: int, budget: float) -> int:
    """How many moves with orbits of so many points the budget allows."""
    work_per_point = moves.problem.log_density.work * moves.positions.shape[1]
    budget = min(budget, 1e9 * _MOST_SHARE * current_allowance().left)
    return int(np.clip(budget / (work_per_point * points), _FEWEST_MOVES, _MOST_MOVES))


def _by_unique_name(labelled: list[tuple[str, ChosenMove]]) -> dict[str, ChosenMove]:
    """Several coordinates may share a label, and then the later ones are told apart by their index."""
    by_name = {}
    for label, chosen in labelled:
        name = f"{label} (coordinate {chosen.move.coordinate})" if label in by_name else label
        by_name[name] = chosen
    return by_name
