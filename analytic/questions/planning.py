"""Before any data: the chance that a study's posterior will answer a question.

A posterior moves one way as its total rises, so the totals that answer it form one run. A search finds its ends.
"""

from bisect import bisect_left
from collections.abc import Callable
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
from scipy import stats

from conjcheck.analytic.conjugate.beta import BetaBinomial
from conjcheck.analytic.conjugate.normal import NormalNormal
from conjcheck.analytic.conjugate.poisson import GammaPoisson, PoissonLikelihood
from conjcheck.analytic.core.errors import InputError
from conjcheck.analytic.core.limits import require_within
from conjcheck.analytic.core.rows import Rows
from conjcheck.analytic.distributions.base import Distribution
from conjcheck.analytic.distributions.combined import Combined, Operation
from conjcheck.analytic.distributions.ladder import Ladder
from conjcheck.analytic.distributions.tabulated import Tabulated
from conjcheck.analytic.questions.contrast import require_resolved
from conjcheck.analytic.questions.trapezoid import Beta, Gamma, QuickContrast
from conjcheck.analytic.updating.model import Model
from conjcheck.analytic.updating.one_parameter import OneParameter

# Outcomes this rare, at either end, are left out of a sum.
_NEGLECTED = 1e-9
# A mean is searched for in steps of this share of its standard error.
_STEP = 1e-9
_FAR = 2**52


class Goal(NamedTuple):
    """The posterior must put at least `threshold` between the two values."""

    lower: float
    upper: float
    threshold: float


def _first(holds: Callable[[int], bool], least: int, most: int, guess: int) -> int:
    """The least value from which `holds` is true, or `most` + 1. The search widens from the guess."""
    low = high = min(max(guess, least), most)
    stride = 1
    while low >= least and holds(low):
        low, high, stride = max(low - stride, least - 1), low, 2 * stride
    while high <= most and not holds(high):
        low, high, stride = high, min(high + stride, most + 1), 2 * stride
    return low + 1 + bisect_left(range(low + 1, high), True, key=holds)


def _run(
    posterior: Callable[[int], Distribution | QuickContrast], goal: Goal, least: int, most: int, guess: tuple[int, int]
) -> tuple[int, int]:
    """The first and last totals that meet the goal. If none does, the last is before the first."""
    above = cache(lambda total: 1.0 if goal.lower == -np.inf else float(posterior(total).sf(goal.lower)))
    below = cache(lambda total: 1.0 if goal.upper == np.inf else float(posterior(total).cdf(goal.upper)))
    first, last = least, most
    if goal.lower > -np.inf:
        first = _first(lambda total: above(total) >= goal.threshold, least, most, guess[0])
    if goal.upper < np.inf:
        last = _first(lambda total: below(total) < goal.threshold, least, most, guess[1] + 1) - 1
    if first > last or np.isinf([goal.lower, goal.upper]).any():
        return first, last

    def margin(total: int) -> float:
        return above(total) + below(total) - 1 - goal.threshold

    left, right = first, last
    while margin(peak := (left + right) // 2) < 0:  # a ternary search for any total that does
        if left >= right:
            return first, first - 1
        third = (right - left) // 3
        left, right = (
            (left + third + 1, right) if margin(left + third) < margin(right - third) else (left, right - third - 1)
        )
    first = _first(lambda total: margin(total) >= 0, first, peak, first)
    return first, _first(lambda total: margin(total) < 0, peak, last, last) - 1


class Arm:
    """A prior, and the size of the data to come: trials, exposure, or normal observations."""

    def __init__(self, prior: Model, size: float) -> None:
        likelihood = prior.likelihood_model()
        if not isinstance(prior, OneParameter) or not isinstance(
            likelihood, BetaBinomial | PoissonLikelihood | NormalNormal
        ):
            raise InputError(
                f"{prior.name} cannot be planned for. Use beta-binomial for binary outcomes, gamma-poisson for counts, "
                "or normal-normal, with a guess at noise_sd, for measurements"
            )
        self.prior, self.size, self.is_normal = prior, float(size), isinstance(likelihood, NormalNormal)
        self._role = "count" if self.is_normal else "trials" if isinstance(likelihood, BetaBinomial) else "exposure"
        if self._role != "exposure" and not self.size.is_integer():
            raise InputError(f"n must be a whole number of {likelihood.unit}, not {size:g}")
        self.most = int(size) if self._role == "trials" else _FAR
        self._statistic = prior.statistic(self._rows(0))
        self.ladder = cache(lambda total: Ladder(self.posterior(total)))
        self.conjugate = lru_cache(64)(self._conjugate)

    def _conjugate(self, total: int) -> Beta | Gamma | None:
        if isinstance(self.prior, BetaBinomial):
            return Beta(self.prior.alpha + total, self.prior.beta + (self.size - total))
        if isinstance(self.prior, GammaPoisson):
            return Gamma(self.prior.shape + total, self.prior.rate + self.size)
        return None

    def _rows(self, total: float) -> Rows:
        return Rows({"y": np.array([float(total)]), "count": np.ones(1), self._role: np.array([self.size])})

    def posterior(self, total: float) -> Distribution:
        """After this many successes or events, or this mean."""
        return self.prior.posterior(self._rows(total)).distribution

    def outcomes(self, truth: float | None) -> Distribution:
        """The distribution of the total at this value of the parameter, or over the prior."""

        def given(theta: object) -> Distribution:
            return self._statistic.family(**self._statistic.arguments(theta))

        if truth is not None:
            return given(truth)
        prior, exact = self.prior.distribution, self.prior.statistic_predictive(self._rows(0))
        lower, upper = prior.support()
        return exact or Tabulated(prior.logpdf, lower, upper, [prior.median()]).compound(given)


def _run_of_means(posterior: Callable[[float], Distribution], goal: Goal, error: float) -> tuple[float, float]:
    origin, step = goal.lower if goal.lower > -np.inf else goal.upper, _STEP * error
    start = round(1 / _STEP)
    first, last = _run(lambda k: posterior(origin + k * step), goal, -_FAR, _FAR, (start, -start))
    return -np.inf if first == -_FAR else origin + first * step, np.inf if last == _FAR else origin + last * step


def _share(outcomes: Distribution, before: object, last: object) -> np.ndarray:
    return np.maximum(outcomes.sf(before) - outcomes.sf(last), 0)


class OneArm:
    def __init__(self, arm: Arm, goal: Goal) -> None:
        self._arm = arm
        if arm.is_normal:
            self.first, self.last = _run_of_means(arm.posterior, goal, arm.outcomes(0.0).std())
        else:
            self.first, last = _run(arm.posterior, goal, 0, arm.most, (0, 0))
            self.last = np.inf if last == _FAR else last

    def probability(self, truth: float | None) -> float:
        before = self.first if self._arm.is_normal else self.first - 1
        return float(_share(self._arm.outcomes(truth), before, self.last))


class TwoArms:
    def __init__(self, treated: Arm, control: Arm, operation: Operation, goal: Goal) -> None:
        self._treated, self._control, self._operation, self._goal = treated, control, operation, goal
        self._runs: dict[int, tuple[int, int]] = {}

    def _contrast(self, total: int, control_total: int) -> Distribution | QuickContrast:
        def general() -> Distribution:
            return Combined(self._treated.ladder(total), self._control.ladder(control_total), self._operation)

        x, y = self._treated.conjugate(total), self._control.conjugate(control_total)
        return QuickContrast(x, y, self._operation, general) if x and y else general()

    def _run_beside(self, total: int) -> tuple[int, int]:
        """The treated arm's totals that meet the goal, when the control has this one."""
        if total not in self._runs:
            # The ends move steadily with the control's total.
            last, earlier = (self._runs.get(total - back, (total, total)) for back in (1, 2))
            guess = 2 * last[0] - earlier[0], 2 * last[1] - earlier[1]
            self._runs[total] = _run(lambda own: self._contrast(own, total), self._goal, 0, self._treated.most, guess)
        return self._runs[total]

    def _of_counts(self, treated: Distribution, control: Distribution) -> float:
        least, most = control.ppf([_NEGLECTED, 1 - _NEGLECTED])
        require_within("outcomes of a control arm", np.nan_to_num(most - least + 1, nan=np.inf))
        found = 0.0
        for totals in np.array_split(np.arange(least, most + 1), 1 + (most - least) // 200):
            first, last = np.array([self._run_beside(int(total)) for total in totals]).T
            found += control.pmf(totals) @ _share(treated, first - 1, last)
        if least == 0 and treated.pmf(0) * control.pmf(0) > 1e-7:
            require_resolved(self._treated.ladder(0), self._control.ladder(0))
        return min(found, 1.0)

    def _of_means(self, outcomes: list[Distribution]) -> float:
        """Each posterior mean is linear in its sample mean, so their difference is normal."""
        centres, spreads, sds = [], [], []
        for arm, means in zip((self._treated, self._control), outcomes, strict=True):
            if not isinstance(arm.prior, NormalNormal):
                raise InputError("two arms with normal outcomes need normal priors, or the reference prior")
            posterior = arm.posterior(means.mean())
            centres.append(posterior.mean())
            spreads.append(means.std() * posterior.var() * arm.size / arm.prior.noise_sd**2)
            sds.append(posterior.std())
        first, last = _run_of_means(lambda centre: stats.norm(centre, np.hypot(*sds)), self._goal, np.hypot(*sds))
        return float(_share(stats.norm(centres[0] - centres[1], np.hypot(*spreads)), first, last))

    def probability(self, truth: float | None, control_truth: float | None) -> float:
        outcomes = [self._treated.outcomes(truth), self._control.outcomes(control_truth)]
        return self._of_means(outcomes) if self._treated.is_normal else self._of_counts(*outcomes)
