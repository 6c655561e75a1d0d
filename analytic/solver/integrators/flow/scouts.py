"""Markov chains that set out from a flow's draws, to find the mass that it would miss. None enters the answer.

A flow that was fitted by variational inference errs on the narrow side, and draws cannot show what they never reach.
But a chain that starts in the bulk does walk down a long tail, or round a bend. Scores are (coordinate, ...).
"""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.solver.density.annealing import Particles
from conjcheck.analytic.solver.integrators.flow.shapes import KNOTS, Shapes
from conjcheck.analytic.solver.integrators.flow.target import FlowTarget
from conjcheck.analytic.solver.integrators.flow.transport import Flow

_CHAINS = 64
# Counted seconds for a scouting. But its moves stay within these.
_SECONDS = 1.0
_MOVE_LIMITS = (40, 400)
# The states of each chain that are kept, from the last three quarters of its moves.
_KEPT_STATES = 30
# In the first quarter the angle is tuned, so that this share of the moves are accepted.
_ACCEPTANCE = 0.8
_FIRST_ANGLE = 0.6
_ANGLE_LIMITS = (0.01, 1.4)
# One move in so many is this much shorter, so that a chain can enter where the density is stiff.
_SHORT_MOVES = 4
_SHORTENING = 0.3

# An axis is too narrow if the mean square of its scores is above this, and by more than so many standard errors.
_MOST_VARIANCE = 1.4
_CHANCE = 3.5
# Or if more than this share of them lie beyond the last knots.
_MOST_OUTSIDE = 0.025
# The scouts' share in the distribution to which such an axis is then fitted.
_TRUST = 0.8
# For each unit of score, a slope grows by this share over the root of the number of axes, or of these few.
_STRETCH = 0.4
_FEW_AXES = 3


class Scouting(NamedTuple):
    """What one set of chains saw."""

    # (coordinate, state, chain), and (state, chain).
    scores: Array
    log_weights: Array
    # The angle of a move that suits this target.
    angle: float

    @property
    def flat_scores(self) -> Array:
        return self.scores.reshape(len(self.scores), -1)


def scout(target: FlowTarget, known_points: Array, effort: float, rng: np.random.Generator) -> Scouting:
    """Up to a quarter of the chains set out from the points (coordinate, point) that are known to have mass."""
    moves = int(effort * np.clip(1e9 * _SECONDS / (_CHAINS * target.step_work), *_MOVE_LIMITS))
    starts = rng.standard_normal((target.flow.dimensions, _CHAINS))
    known_points = known_points[:, : _CHAINS // 4]
    if known_points.size:
        starts[:, : known_points.shape[1]] = target.flow.scores_of(known_points)
    chains = Particles(partial(target.log_weights_and_forces, rng=rng), starts, rng)

    angle = _FIRST_ANGLE
    for move in range(moves // 4):
        acceptance = chains.move(angle).mean()
        angle = float(np.clip(angle * np.exp((acceptance - _ACCEPTANCE) * 2 / np.sqrt(move + 1)), *_ANGLE_LIMITS))

    scores = []
    log_weights = []
    kept_moves = set(np.linspace(moves // 4, moves - 1, _KEPT_STATES).astype(int))
    for move in range(moves // 4, moves):
        is_short = (move + np.arange(_CHAINS)) % _SHORT_MOVES == 0
        chains.move(np.where(is_short, _SHORTENING * angle, angle))
        if move in kept_moves:
            scores.append(chains.v.astype(np.float32))
            log_weights.append(chains.log_ratios)
    # A chain that never found any density has seen nothing.
    is_alive = np.isfinite(log_weights[0])
    return Scouting(np.stack(scores, axis=1)[..., is_alive], np.array(log_weights)[:, is_alive], angle)


def too_narrow(scouting: Scouting) -> Array:
    """Marks the axes along which the scouts have spread farther than the flow's own draws would."""
    variances = np.square(scouting.scores).mean(axis=1)
    errors = variances.std(axis=1) / np.sqrt(variances.shape[1])
    is_wider = variances.mean(axis=1) > np.maximum(_MOST_VARIANCE, 1 + _CHANCE * errors)
    return is_wider | ((np.abs(scouting.flat_scores) > KNOTS[-1]).mean(axis=1) > _MOST_OUTSIDE)


def widened(flow: Flow, scouting: Scouting, is_narrow: Array) -> Flow:
    """Returns the flow in which each marked axis has the quantiles of the scouts' scores, mixed with its own."""
    tiers = []
    for tier in flow.tiers:
        axes = np.flatnonzero(is_narrow[tier.places])
        if not axes.size:
            tiers.append(tier)
            continue
        scores = np.tile(KNOTS, (tier.places.size, 1))
        scores[axes] = [_mixture_quantiles(seen) for seen in scouting.flat_scores[tier.places[axes]]]
        values = tier.shapes.at(scores).values
        slopes = tier.shapes.slopes.copy()
        slopes[axes] = np.gradient(values[axes], KNOTS, axis=1)
        tiers.append(replace(tier, shapes=Shapes.with_medians(slopes, values[:, [KNOTS.size // 2]])))
    return flow.with_tiers(tiers)


def with_longer_tails(flow: Flow) -> Flow:
    """Returns the flow in which the tails of the short variables are stretched, as a defence (Hesterberg, 1995).

    Those are the hyperparameters. Far out along them the later tiers fit least well, and the weights vary most.
    """
    axes = sum(tier.places.size for tier in flow.tiers if tier.is_short)
    # Each axis loses a share of the draws that goes as the square of its stretch.
    stretches = 1 + _STRETCH * np.abs(KNOTS) / np.sqrt(max(axes, _FEW_AXES))
    tiers = []
    for tier in flow.tiers:
        shapes = tier.shapes
        if tier.is_short:
            shapes = Shapes.with_medians(shapes.slopes * stretches, shapes.at(np.zeros((1, 1))).values)
        tiers.append(replace(tier, shapes=shapes))
    return flow.with_tiers(tiers)


def _mixture_quantiles(seen: Array) -> Array:
    """Returns the score that each knot goes to. Where the scouts are sparse, the tails stay at least as long."""
    grid = np.linspace(min(seen.min(), 2 * KNOTS[0]), max(seen.max(), 2 * KNOTS[-1]), 1_000)
    cdf = _TRUST * np.searchsorted(np.sort(seen), grid) / seen.size + (1 - _TRUST) * ndtr(grid)
    quantiles = np.interp(ndtr(KNOTS), cdf, grid)
    gaps = np.diff(quantiles)
    is_outer = np.abs(KNOTS[1:] + KNOTS[:-1]) / 2 > KNOTS[-1] - 1
    gaps[is_outer] = np.maximum(gaps, np.diff(KNOTS))[is_outer]
    lengthened = np.r_[0, np.cumsum(gaps)]
    middle = KNOTS.size // 2
    return lengthened - lengthened[middle] + quantiles[middle]
