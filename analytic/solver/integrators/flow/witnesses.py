"""Checks for mass that a flow's weighted draws could not show. Each raises a refusal if it finds some."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.errors import OutOfReach
from conjcheck.analytic.solver.density.annealing import log_normal
from conjcheck.analytic.solver.density.collapsed import Collapsed
from conjcheck.analytic.solver.density.problem import Unknown, named
from conjcheck.analytic.solver.density.symmetry import Symmetry
from conjcheck.analytic.solver.integrators.flow.funnels import mass_beyond
from conjcheck.analytic.solver.integrators.flow.proposal import FlowProposal
from conjcheck.analytic.solver.integrators.flow.target import FlowTarget
from conjcheck.analytic.solver.integrators.flow.transport import Flow
from conjcheck.analytic.solver.integrators.importance.pool import Pool
from conjcheck.analytic.solver.integrators.importance.run import Uneven

# A peak is kinked if its log width is so far below the log sd of so many of the flow's draws.
_KINKED = 1.5
_WIDTH_DRAWS = 30

# Far mass is looked for along so many of the first axes, and at these scores on each side.
_MOST_AXES = 48
_FAR_SCORES = np.geomspace(6, 100, 12)
# A line has died away once the log of its share of the mass has fallen by this.
_GONE = 40.0
# The share of the tolerance that may lie there.
_FAR_SHARE = 0.25

# The answer's draws by which the ends of each coordinate are found, and how many of those lie beyond each end.
_RESAMPLED = 2_000
_BEYOND = 4
# The most of the scouts' states that may lie beyond an end.
_MOST_OUTSIDE = 0.025
# In a variable of more entries, that grows with the log of their number.
_MANY_ENTRIES = 100
# The most mass in a neck, well beyond the draws. Right ones leave up to 0.002 there.
_MOST_IN_NECK = 0.004


def _variable_at(density: Collapsed, place: int) -> str:
    return named(unknown for unknown in density.split.integrated if density.at[place] in unknown.coordinates)


def require_simple_effects(
    density: Collapsed, grouped: Sequence[Unknown], flow: Flow, tolerance: float, rng: np.random.Generator
) -> None:
    """Refuses effects that have a second mode, a far wider part, or a level direction, given the rest.

    A few rivals could not find a mode in one of many effects, but Newton's method climbs in all of them at once. The
    effects are the `grouped` variables or, without any, the longest unbounded vector.
    """
    unbounded = [unknown for unknown in density.split.integrated if not unknown.is_bounded]
    effects = grouped or sorted(unbounded, key=lambda unknown: unknown.coordinates.size)[-1:]
    # Copies under a symmetry would pass for other modes.
    has_copies = density.symmetry is not None and bool(density.symmetry.moves)
    inspector = density.split.inspector
    if not inspector or not effects or density.eliminators or (has_copies and not grouped):
        return
    points = flow.drawn(rng.standard_normal((flow.dimensions, _WIDTH_DRAWS))).points
    positions, _ = density.placed(points)
    block = inspector(density.problem, sorted(effects, key=lambda unknown: unknown.coordinates[0]))
    # A peak that has kinks, as a lasso's has, is searched all the same.
    with suppress(OutOfReach):
        block = block.started_from(positions[:, 0])
    # But a Gaussian at a kink is so narrow that the flow's own draws would pass for a wider part.
    log_width = block.fill(positions[:, :2].copy()).min() / block.size
    is_kinked = log_width < np.log(positions[block.at].std(axis=1)).mean() - _KINKED
    most_wide_share = np.inf if is_kinked else tolerance
    block.require_complete(positions, most_wide_share)
    if density.known_mass is not None:
        block.require_complete(density.known_mass, most_wide_share)


def _log_slice_weights(target: FlowTarget, axes: Array, held_scores: Array, signs: Array) -> Array:
    """Returns the log mean weight over each slice, in which one axis is held at a score.

    It is Laplace's approximation, with one curvature for all the other axes, which a step by `signs` each way shows.
    """
    scores = np.repeat((signs * [0, 1, -1])[..., None], axes.size, axis=2)
    scores[axes, :, np.arange(axes.size)] = held_scores[:, None]
    middle, forward, backward = target.log_weights(scores.reshape(len(scores), -1)).reshape(3, -1)
    others = max(len(scores) - 1, 1)
    precisions = np.fmax(1 + (2 * middle - forward - backward) / others, 1)
    return middle - others / 2 * np.log(precisions)


def require_no_far_mass(target: FlowTarget, tolerance: float, rng: np.random.Generator) -> None:
    """Refuses a density that has mass far out along an axis of the flow, as an improper one has.

    The first axes are the hyperparameters', and all that comes after an axis follows it.
    """
    flow = target.flow
    axes = np.concatenate([tier.places for tier in flow.tiers])[:_MOST_AXES]
    log_widths = np.log(np.gradient(_FAR_SCORES))
    signs = rng.choice([-1.0, 1.0], (flow.dimensions, 1))
    at_centre = _log_slice_weights(target, axes, np.zeros(axes.size), signs)
    shares = np.zeros((2, axes.size))
    # The lines go out one step at a time, and end where they have died away. Far beyond, a solver may never return.
    is_alive = np.ones(shares.shape, dtype=bool)
    for distance, log_width in zip(_FAR_SCORES, log_widths, strict=True):
        sides, lines = np.nonzero(is_alive)
        if not lines.size:
            break
        log_weights = _log_slice_weights(target, axes[lines], distance * (2 * sides - 1), signs)
        log_shares = np.fmax(log_weights - at_centre[lines], -np.inf) + log_normal(np.array([[distance]])) + log_width
        shares[sides, lines] += np.exp(log_shares)
        is_alive[sides, lines] = log_shares > -_GONE
    if shares.max() > _FAR_SHARE * tolerance:
        variable = _variable_at(target.density, axes[shares.max(axis=0).argmax()])
        raise OutOfReach(f"{variable} has mass far beyond its mode")


def require_covered(pool: Pool, proposal: FlowProposal, rng: np.random.Generator) -> None:
    """Raises `Uneven` if a neck has mass beyond nearly all of the weighted draws, or the scouts spent long there."""
    density = proposal.targets[0].density
    symmetry = density.symmetry or Symmetry()
    positions = np.hstack(list(pool.resampled(_RESAMPLED, rng)))
    for neck in proposal.search.necks:
        if mass_beyond(density, neck, positions) > _MOST_IN_NECK:
            raise Uneven(f"the weighted draws missed the neck of a funnel in {_variable_at(density, neck.scale)}")

    draws = symmetry.folded(positions[density.at])
    draws.partition([_BEYOND, -1 - _BEYOND], axis=1)
    below: Array = np.zeros(density.dimensions)
    above: Array = np.zeros(density.dimensions)
    for target, scouting in zip(proposal.targets, proposal.scoutings, strict=True):
        for scores in scouting.scores.swapaxes(0, 1):
            points = symmetry.folded(target.flow.drawn(scores.astype(float)).points)
            share = target.share / scouting.log_weights.size
            below += share * (points < draws[:, [_BEYOND]]).sum(axis=1)
            above += share * (points > draws[:, [-1 - _BEYOND]]).sum(axis=1)
    # Among very many entries, chance alone holds a few scouts in the tail of one.
    sizes = [unknown.coordinates.size for unknown in density.split.integrated]
    allowed = _MOST_OUTSIDE * np.maximum(np.log(np.repeat(sizes, sizes)) / np.log(_MANY_ENTRIES), 1)
    excess = np.maximum(below, above) / allowed
    if excess.max() > 1:
        raise Uneven(f"the weighted draws missed a tail of {_variable_at(density, int(excess.argmax()))}")
