"""Before any data: the chance that a study's posterior will answer a question.

An arm's data come down to one outcome: a total of successes or events, or a sample mean. The posterior moves one way
as that outcome rises, so the outcomes that answer the question form one unbroken range. A search finds the ends of the
range, and the chance of success is its probability.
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
from conjcheck.analytic.core.domains import Values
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

# A control arm's totals that are this rare, at either end, are left out of the sum.
_NEGLECTED_TAIL = 1e-9
# That sum takes this many totals at a time.
_TOTALS_PER_BLOCK = 200
# If both arms are likelier than this to see nothing at all, it must be possible to compare them when they do.
_LEAST_CHANCE_OF_NO_EVENTS = 1e-7
# A mean is searched for in steps of this share of its standard error.
_MEAN_STEP = 1e-9
# Stands for an unbounded end of a search. Floats hold every whole number up to it.
_UNBOUNDED = 2**52
# The posteriors that an arm keeps for the trapezoid rule. A search returns only to recent totals.
_CACHED_POSTERIORS = 64


class Goal(NamedTuple):
    """The posterior must put at least `threshold` between the two values, either of which may be infinite."""

    lower: float
    upper: float
    threshold: float


def _first_true(holds: Callable[[int], bool], least: int, most: int, guess: int) -> int:
    """Return the first whole number in [least, most] at which `holds`, or most + 1. Once true, it must stay true.

    The search strides out from the guess, doubling each time, until it has a bracket to bisect.
    """
    low = min(max(guess, least), most)
    high = low
    stride = 1
    while low >= least and holds(low):
        high = low
        low = max(low - stride, least - 1)
        stride *= 2
    while high <= most and not holds(high):
        low = high
        high = min(high + stride, most + 1)
        stride *= 2
    return low + 1 + bisect_left(range(low + 1, high), True, key=holds)


def _any_nonnegative(function: Callable[[int], float], left: int, right: int) -> int | None:
    """Return a whole number in [left, right] where a function with one peak is not negative, by ternary search."""
    while function((left + right) // 2) < 0:
        if left >= right:
            return None
        third = (right - left) // 3
        if function(left + third) < function(right - third):
            left += third + 1
        else:
            right -= third + 1
    return (left + right) // 2


def _successful_totals(
    posterior: Callable[[int], Distribution | QuickContrast], goal: Goal, least: int, most: int, guess: tuple[int, int]
) -> tuple[int, int]:
    """Return the first and last totals in [least, most] whose `posterior` meets the goal, given a guess at each.

    If no total does, the last is before the first.
    """

    @cache
    def mass_above_lower(total: int) -> float:
        return float(posterior(total).sf(goal.lower))

    @cache
    def mass_below_upper(total: int) -> float:
        return float(posterior(total).cdf(goal.upper))

    # Each end of the goal must be met by itself.
    has_lower = goal.lower > -np.inf
    has_upper = goal.upper < np.inf
    guessed_first, guessed_last = guess
    first = least
    last = most
    if has_lower:
        first = _first_true(lambda total: mass_above_lower(total) >= goal.threshold, least, most, guessed_first)
    if has_upper:
        last = _first_true(lambda total: mass_below_upper(total) < goal.threshold, least, most, guessed_last + 1) - 1
    if first > last or not (has_lower and has_upper):
        return first, last

    # With two ends, the mass between them rises and then falls, so the range is narrowed from a total inside it.
    def margin(total: int) -> float:
        return mass_above_lower(total) + mass_below_upper(total) - 1 - goal.threshold

    inside = _any_nonnegative(margin, first, last)
    if inside is None:
        return first, first - 1
    first = _first_true(lambda total: margin(total) >= 0, first, inside, guess=first)
    last = _first_true(lambda total: margin(total) < 0, inside, last, guess=last) - 1
    return first, last


def _successful_means(
    posterior: Callable[[float], Distribution], goal: Goal, standard_error: float
) -> tuple[float, float]:
    """Return the least and greatest means whose `posterior` meets the goal, by the same search over a fine grid."""
    origin = goal.lower if goal.lower > -np.inf else goal.upper
    step = _MEAN_STEP * standard_error
    steps_per_error = round(1 / _MEAN_STEP)
    first, last = _successful_totals(
        lambda steps: posterior(origin + steps * step),
        goal,
        least=-_UNBOUNDED,
        most=_UNBOUNDED,
        guess=(steps_per_error, -steps_per_error),
    )
    least_mean = -np.inf if first == -_UNBOUNDED else origin + first * step
    greatest_mean = np.inf if last == _UNBOUNDED else origin + last * step
    return least_mean, greatest_mean


def _probability_in(outcomes: Distribution, above: Values, up_to: Values) -> Values:
    """Return P(above < outcome <= up_to), which is zero for an empty range."""
    return np.maximum(outcomes.sf(above) - outcomes.sf(up_to), 0)


def _size_role(likelihood: Model) -> str | None:
    """Return the data column that holds the size of a study, or None for a likelihood that cannot be planned for."""
    if isinstance(likelihood, NormalNormal):
        return "count"
    if isinstance(likelihood, BetaBinomial):
        return "trials"
    if isinstance(likelihood, PoissonLikelihood):
        return "exposure"
    return None


class Arm:
    """A prior, and the size of the data to come: trials, exposure, or normal observations."""

    def __init__(self, prior: Model, size: float) -> None:
        likelihood = prior.likelihood_model()
        size_role = _size_role(likelihood)
        if size_role is None or not isinstance(prior, OneParameter):
            raise InputError(
                f"{prior.name} cannot be planned for. Use beta-binomial for binary outcomes, gamma-poisson for counts, "
                "or normal-normal, with a guess at noise_sd, for measurements"
            )
        self.prior = prior
        self.size = float(size)
        if size_role != "exposure" and not self.size.is_integer():
            raise InputError(f"n must be a whole number of {likelihood.unit}, not {size:g}")
        self.is_normal = isinstance(likelihood, NormalNormal)
        self.largest_total = int(size) if size_role == "trials" else _UNBOUNDED
        self._size_role = size_role
        # Only the statistic's distribution is used, and that does not depend on the outcome.
        self._statistic = prior.statistic(self._rows(0))
        # Each arm has its own caches, which are freed with it.
        self.ladder = cache(self._ladder)
        self.quick_posterior = lru_cache(_CACHED_POSTERIORS)(self._quick_posterior)

    def _rows(self, outcome: float) -> Rows:
        """Return the whole study as one row."""
        columns = {"y": np.array([float(outcome)]), "count": np.ones(1)}
        columns[self._size_role] = np.array([self.size])
        return Rows(columns)

    def posterior(self, outcome: float) -> Distribution:
        """Return the parameter's posterior after this many successes or events, or after this mean."""
        return self.prior.posterior(self._rows(outcome)).distribution

    def _ladder(self, total: int) -> Ladder:
        return Ladder(self.posterior(total))

    def _quick_posterior(self, total: int) -> Beta | Gamma | None:
        """Return the posterior in the form that the trapezoid rule takes, if the prior is a beta or a gamma."""
        if isinstance(self.prior, BetaBinomial):
            return Beta(self.prior.alpha + total, self.prior.beta + (self.size - total))
        if isinstance(self.prior, GammaPoisson):
            return Gamma(self.prior.shape + total, self.prior.rate + self.size)
        return None

    def outcomes(self, truth: float | None) -> Distribution:
        """Return the distribution of the outcome at this value of the parameter or, for None, over the prior."""
        if truth is not None:
            return self._outcomes_given(truth)
        prior = self.prior.distribution
        closed_form = self.prior.statistic_predictive(self._rows(0))
        if closed_form is not None:
            return closed_form
        lower, upper = prior.support()
        return Tabulated(prior.logpdf, lower, upper, hints=[prior.median()]).compound(self._outcomes_given)

    def _outcomes_given(self, theta: Values) -> Distribution:
        return self._statistic.family(**self._statistic.arguments(theta))


class OneArm:
    """A study of one arm. It succeeds if its outcome is from `first` to `last`."""

    def __init__(self, arm: Arm, goal: Goal) -> None:
        self._arm = arm
        if arm.is_normal:
            standard_error = arm.outcomes(0.0).std()
            self.first, self.last = _successful_means(arm.posterior, goal, standard_error)
        else:
            self.first, last = _successful_totals(arm.posterior, goal, 0, arm.largest_total, guess=(0, 0))
            self.last = np.inf if last == _UNBOUNDED else last

    def probability(self, truth: float | None) -> float:
        """Return the chance of success at this value of the parameter or, for None, over the prior."""
        above = self.first if self._arm.is_normal else self.first - 1
        return float(_probability_in(self._arm.outcomes(truth), above, self.last))


class _PosteriorOfMean(NamedTuple):
    """How a normal arm's posterior is expected to turn out."""

    # The mean and sd of the posterior mean, over the arm's outcomes.
    expected_mean: float
    sd_of_mean: float
    # The posterior's own sd, which does not depend on the outcome.
    sd: float


def _posterior_of_mean(arm: Arm, sample_means: Distribution) -> _PosteriorOfMean:
    if not isinstance(arm.prior, NormalNormal):
        raise InputError("two arms with normal outcomes need normal priors, or the reference prior")
    posterior = arm.posterior(sample_means.mean())
    # The posterior mean is linear in the sample mean. Its slope is the data's share of the posterior precision.
    sd_of_mean = sample_means.std() * posterior.var() * arm.size / arm.prior.noise_sd**2
    return _PosteriorOfMean(posterior.mean(), sd_of_mean, posterior.std())


class TwoArms:
    """A study whose goal is about a contrast of a treated arm with a control."""

    def __init__(self, treated: Arm, control: Arm, operation: Operation, goal: Goal) -> None:
        self._treated = treated
        self._control = control
        self._operation = operation
        self._goal = goal
        # By the control's total: the first and last totals of the treated arm that meet the goal.
        self._ranges: dict[int, tuple[int, int]] = {}

    def probability(self, truth: float | None, control_truth: float | None) -> float:
        """Return the chance of success at these values of the two parameters, where None stands for the prior."""
        treated_outcomes = self._treated.outcomes(truth)
        control_outcomes = self._control.outcomes(control_truth)
        if self._treated.is_normal:
            return self._probability_for_means(treated_outcomes, control_outcomes)
        return self._probability_for_counts(treated_outcomes, control_outcomes)

    def _contrast(self, treated_total: int, control_total: int) -> Distribution | QuickContrast:
        """Return the contrast's posterior after these totals."""

        def general() -> Distribution:
            return Combined(self._treated.ladder(treated_total), self._control.ladder(control_total), self._operation)

        treated = self._treated.quick_posterior(treated_total)
        control = self._control.quick_posterior(control_total)
        if treated is None or control is None:
            return general()
        return QuickContrast(treated, control, self._operation, general)

    def _successful_range(self, control_total: int) -> tuple[int, int]:
        """Return the first and last totals of the treated arm that meet the goal, when the control has this one."""
        if control_total not in self._ranges:
            # The ends move steadily with the control's total, so the last two ranges are extrapolated.
            default = (control_total, control_total)
            previous_first, previous_last = self._ranges.get(control_total - 1, default)
            earlier_first, earlier_last = self._ranges.get(control_total - 2, default)
            self._ranges[control_total] = _successful_totals(
                lambda treated_total: self._contrast(treated_total, control_total),
                self._goal,
                least=0,
                most=self._treated.largest_total,
                guess=(2 * previous_first - earlier_first, 2 * previous_last - earlier_last),
            )
        return self._ranges[control_total]

    def _probability_for_counts(self, treated: Distribution, control: Distribution) -> float:
        """Sum, over the control's totals, the chance that the treated arm's total is in the successful range."""
        least, most = control.ppf([_NEGLECTED_TAIL, 1 - _NEGLECTED_TAIL])
        require_within("outcomes of a control arm", np.nan_to_num(most - least + 1, nan=np.inf))
        block_count = 1 + (most - least) // _TOTALS_PER_BLOCK
        probability = 0.0
        for control_totals in np.array_split(np.arange(least, most + 1), block_count):
            firsts, lasts = np.array([self._successful_range(int(total)) for total in control_totals]).T
            probability += control.pmf(control_totals) @ _probability_in(treated, firsts - 1, lasts)
        if least == 0 and treated.pmf(0) * control.pmf(0) > _LEAST_CHANCE_OF_NO_EVENTS:
            require_resolved(self._treated.ladder(0), self._control.ladder(0))
        return min(probability, 1.0)

    def _probability_for_means(self, treated_means: Distribution, control_means: Distribution) -> float:
        """The difference has a normal posterior of fixed sd, whose mean is itself normal over the arms' outcomes."""
        treated = _posterior_of_mean(self._treated, treated_means)
        control = _posterior_of_mean(self._control, control_means)
        posterior_sd = np.hypot(treated.sd, control.sd)
        least, greatest = _successful_means(lambda mean: stats.norm(mean, posterior_sd), self._goal, posterior_sd)
        expected_difference = treated.expected_mean - control.expected_mean
        differences = stats.norm(expected_difference, np.hypot(treated.sd_of_mean, control.sd_of_mean))
        return float(_probability_in(differences, least, greatest))
