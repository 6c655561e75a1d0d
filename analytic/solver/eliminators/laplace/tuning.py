"""Pilot draws that move the Gaussians nearer the true conditionals, and choose the cheapest correction.

A Gaussian's score is −(x − mean) / variance. So a regression of the true score on the draws gives a mean and a
variance: the variational ones for draws of the Gaussian, and the true ones for corrected draws (Salimans and Knowles,
2013). It needs no weights, and so works where they are still useless.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.errors import OutOfReach
from conjcheck.analytic.solver.clock import Clock
from conjcheck.analytic.solver.density.trend import Trend
from conjcheck.analytic.solver.density.warp import Warp
from conjcheck.analytic.solver.eliminators.laplace.corrections import (
    Annealing,
    Correction,
    Gaussians,
    GroupResampling,
    Groups,
    Plain,
)
from conjcheck.analytic.solver.eliminators.laplace.newton import Newton
from conjcheck.analytic.solver.eliminators.laplace.tails import node_stretches, shared_warps

# Draws for one trial, which give the variance of the log weights to about 15%, and for one regression.
_TRIAL_DRAWS, _FIT_DRAWS = 96, 384
# Log weights with less variance than this are not worth correcting.
_EVEN = 0.12
# Efficiency is exp(−variance), but uneven weights have heavy tails too, so their variance counts this many times.
_CAUTION = 2.0
# Each time that the weights have proved too uneven, it counts this many times more.
_FOR_EACH_FAILURE = 6.0
# Numbers in one batch of draws.
_ROOM = 8_000_000
# Nanoseconds for each coordinate of a draw, in keeping it and in finding its marginal.
_KEEPING = 250
# Scores are clipped this far from the Gaussian's own, and precisions to this factor of the Laplace approximation's.
_MOST_RESIDUAL, _MOST_CHANGE = 8.0, 5.0
# No correction mends a variance above this for one Gaussian for all; or, with hyperparameters, √size times as much.
_HOPELESS = 40.0
# A draw on a steep side has a log weight of any depth, but costs no more than one that is this far below the median.
_DEEPEST = 6.0
_ANGLES = (1.4, 1.0, 0.7, 0.45, 0.25)
_NODES, _STEPS = 2 ** np.arange(2, 9), 2 ** np.arange(2, 9)


class Tuning(NamedTuple):
    correction: Correction
    # As the Gaussians have them, but with the shift as a function of what is outside the block.
    shift: Trend
    scale: Array
    warp: Warp | None = None


@dataclass
class Trials:
    gaussians: list[Gaussians]
    outside: Array
    newton: Newton
    plain: Plain
    groups: Groups | None
    rng: np.random.Generator
    clock: Clock
    rigour: int

    @property
    def _caution(self) -> float:
        return _CAUTION * _FOR_EACH_FAILURE**self.rigour

    def _drawn(self, correction: Correction, count: int) -> Iterator[tuple[Gaussians, Array, Array]]:
        """About `count` draws, at least three for each position that is used."""
        repeats = max(count // sum(each.positions.shape[1] for each in self.gaussians), 3)
        for each in self.gaussians:
            width = each.positions.shape[1]
            at_once = int(np.clip(_ROOM // (width * each.at.size * correction.width), 3, repeats))
            for _ in range(repeats // at_once if count > 0 else 0):
                count -= at_once * width
                self.clock.tick(correction.work * at_once * width)
                yield each, *correction.drawn(each, at_once, self.rng)

    def _variance(self, correction: Correction) -> float:
        """Of the log weights at one position. A weight that is nothing beside the others counts as merely small."""
        variances = []
        for _, _, logs in self._drawn(correction, _TRIAL_DRAWS):
            logs = logs[:, np.isfinite(logs).any(axis=0)]
            logs = np.where(np.isfinite(logs), logs, np.nanmax(logs, axis=0) - 5)
            variances += list(np.maximum(logs, np.median(logs, axis=0) - _DEEPEST).var(axis=0, ddof=1))
        return float(np.mean(variances)) if variances else np.inf

    def are_like(self, others: Iterable[Gaussians]) -> bool:
        """Whether others in place of these Gaussians would add next to nothing to the log weights' variance."""
        variances = []
        for own, other in zip(self.gaussians, others, strict=True):
            self.clock.tick(2 * 4 * self.plain.work * own.positions.shape[1])
            first, second = (self.plain.drawn(each, 4, np.random.default_rng(0))[1] for each in (own, other))
            variances += list(np.var(first - second, axis=0, ddof=1))
        return bool(np.mean(variances) < _EVEN)

    def _fit(self, correction: Correction) -> tuple[Trend, Array]:
        parts = []
        for each, v, _ in self._drawn(correction, _FIT_DRAWS):
            self.clock.tick(self.newton.gradient_work * v[0].size)
            score = each.factors.whiten(self.newton.both(each.positions, each.at, each.placed(v))[1:])
            outside = np.repeat(each.positions[self.outside, None], v.shape[1], axis=1)
            white = each.white(v)
            stacked = np.concatenate([white, np.clip(score + white, -_MOST_RESIDUAL, _MOST_RESIDUAL), outside])
            parts.append(stacked[:, np.isfinite(stacked).all(axis=0)])
        white, residual, outside = np.split(np.hstack(parts), np.array([1, 2]) * self.newton.at.size)
        if white.shape[1] < _TRIAL_DRAWS:
            return Trend.level(np.zeros(len(white))), np.ones(len(white))
        mean, slope = Trend.fitted(outside, white), Trend.fitted(outside, residual)
        white, residual = white - mean(outside), residual - slope(outside)
        precision = np.clip(1 - (white * residual).sum(1) / np.square(white).sum(1), 1 / _MOST_CHANGE, _MOST_CHANGE)
        coefficients = mean.coefficients + (slope.coefficients - mean.coefficients) / precision[:, None]
        shift, scale = mean._replace(coefficients=coefficients), precision**-0.5
        self.gaussians = [g._replace(shift=shift(g.positions[self.outside]), scale=scale) for g in self.gaussians]
        return shift, scale

    def _log_cost(self, correction: Correction, variance: float) -> float:
        """Of one effective draw."""
        overhead = _KEEPING * self.newton.at.size + (self.newton.step_work / 8 if self.outside.size else 0)
        return np.log(correction.work + overhead) + self._caution * variance

    def _cheapest(self, ladder: Iterable[Correction], best: tuple[float, Correction]) -> tuple[float, Correction]:
        before = np.inf
        for correction in ladder:
            if self._log_cost(correction, 0) > best[0]:
                break
            variance = self._variance(correction)
            best = min(best, (self._log_cost(correction, variance), correction), key=lambda pair: pair[0])
            # Twice the work can do no more than remove what variance is left; and it may be removing none.
            if self._caution * variance < np.log(1.8) or before < variance > 1:
                break
            before = 0.85 * variance
        return best

    def _annealings(self, variance: float, least_cost: float) -> Iterator[Correction]:
        """Even with perfect mixing it takes about as many steps as the variance."""
        step_work = self.newton.gradient_work + 2 * self.newton.symbolic.solve_work
        ladder = [Annealing(self.newton.both, step_work, int(steps), 1.0) for steps in _STEPS if 2 * steps > variance]
        if not ladder or min(self._log_cost(each, variance / each.steps) for each in ladder) > least_cost:
            return
        found: dict[float, float] = {}
        for angle in _ANGLES:
            found[angle] = self._variance(replace(ladder[0], angle=angle))
            if found[angle] > 1.3 * min(found.values()):
                break
        yield from (replace(each, angle=min(found, key=found.__getitem__)) for each in ladder)

    def _resamplings(self, stretches: Array | None = None) -> list[Correction]:
        if not (groups := self.groups):
            return []
        chosen = np.isin(np.arange(len(self.gaussians[0].positions)), self.newton.at[groups.places])
        node_work = groups.density.work_in(chosen)
        return [GroupResampling(self.plain, groups, node_work, int(nodes), stretches) for nodes in _NODES]

    def _variance_with(self, scale: Array, warp: Warp) -> float:
        """Every warp gets the same random numbers."""
        gaussians = [each._replace(scale=scale, warp=warp) for each in self.gaussians]
        trials = replace(self, gaussians=gaussians, rng=np.random.default_rng(0))
        return trials._variance(self._resamplings()[2] if self.groups else self.plain)

    def best(self, last: Correction, few: Gaussians) -> Tuning:
        """`last` was the best correction at other positions. `few` are the Gaussians whose tails are looked at."""
        shift, scale = self._fit(last)
        if self._variance(self.plain) > 1 and last is self.plain:
            # So far from Gaussian, one regression is not enough, and uncorrected draws mislead.
            shift, scale = self._fit(self._resamplings()[2] if self.groups else last)
        few = few._replace(shift=shift(few.positions[self.outside]), scale=scale)
        shared = np.setdiff1d(np.arange(self.newton.at.size), self.groups.places if self.groups else [])
        # Unequal scales would shear the long tails' directions, which are at right angles in the Hessian's own frame.
        even = scale.copy()
        even[shared] = np.exp(np.log(scale[shared]).sum() / max(shared.size, 1))
        warp = None
        if warps := shared_warps(few._replace(scale=even), shared, self.newton, self.clock, self.rng):
            scale = even
            warp = min(warps, key=lambda each: self._variance_with(scale, each))
            self.gaussians = [each._replace(scale=scale, warp=warp) for each in self.gaussians]
        stretches = node_stretches(few, self.groups, self.clock) if self.groups else None
        correction = self._correction(stretches)
        # The regression is for Gaussians, and would undo what a warp has done.
        if warp is None and correction is not self.plain:
            shift, scale = self._fit(correction)
        return Tuning(correction, shift, scale, warp)

    def _correction(self, stretches: Array | None) -> Correction:
        """With `stretches`, some groups have tails that only their own nodes reach."""
        variance = self._variance(self.plain)
        resamplings = self._resamplings(stretches)[self.rigour :]
        # Rare heavy weights do not show in a trial, so where they are known of, some correction is made regardless.
        if stretches is not None:
            return self._cheapest(resamplings, (np.inf, self.plain))[1]
        if variance < _EVEN and not self.rigour:
            return self.plain
        if not variance < _HOPELESS * (1 + np.sqrt(self.newton.at.size) * bool(self.outside.size)):
            raise OutOfReach("the posterior is too far from a Gaussian")
        plain_cost = np.inf if self.rigour else self._log_cost(self.plain, variance)
        best = self._cheapest(resamplings, (plain_cost, self.plain))
        return self._cheapest(self._annealings(variance, best[0]), best)[1]
