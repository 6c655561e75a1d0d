"""Finds which priors matter from posterior draws alone, by power-scaling (Kallioinen et al., 2024).

Raising a prior, or the likelihood, to the power a multiplies each draw's weight by that density to the power a - 1. The
weights are smoothed by ArviZ's PSIS, whose Pareto k says whether they can be trusted (Vehtari et al., 2024). If they
cannot, a power nearer to 1 is tried.
"""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from conjcheck.analytic.core.allowance import current_allowance
from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.phrases import listed
from conjcheck.analytic.solver.solution import Solution
from conjcheck.front_ends.density import ModelDensity
from conjcheck.front_ends.interface import ProbabilisticModel
from conjcheck.validation.advice.solved_conflict import conflict_in_draws
from conjcheck.validation.advice.tempering import SD_ABOVE, SD_BELOW
from conjcheck.validation.advice.weaker_priors import (
    MOST_PRIORS,
    MOST_SHOWN,
    MOST_WATCHED,
    NOTABLE_WIDENING,
    POWER,
    at_half_weight,
    effect,
    importance,
    mainly_widens,
    remark,
    sensitivity_findings,
    watched_variables,
    weaker_prior,
)
from conjcheck.validation.cases.model import SoundDraws
from conjcheck.validation.results.records.advice import WEAKER_LIKELIHOOD, Alternative, Finding, PriorCheck
from conjcheck.validation.results.records.base import Errors, Summary

MOST_DRAWS = 4000
# A slow likelihood is evaluated at as many draws as this share of the time allows, but at no fewer than the next.
_LIKELIHOOD_SHARE = 0.3
_FEWEST_DRAWS = 400
_POWERS = (POWER, 0.8, 0.95, 0.99)
_MOST_PARETO_K = 0.7
# New weights must keep this share of the draws' effective size.
_LEAST_EFFECTIVE_SHARE = 0.25
# For one draw from a normal, in its sds: the standard errors of the median, and of an end of the 95% interval.
_MEDIAN_ERROR = 1.25
_END_ERROR = 2.7
# One over the normal density at its median, which is about what it is for a width as well.
_SPACING_VARIANCE = 2.5
_LEVELS = (0.025, SD_BELOW, 0.5, SD_ABOVE, 0.975)


class _Profile(NamedTuple):
    """The watched entries under some weights. Each field has a value for each."""

    mean: Array
    sd: Array
    median: Array
    lower: Array
    upper: Array
    # As `tempering.centre_and_width` measures them.
    centre: Array
    width: Array


class Reweighter:
    """Weakens one part of the density at a time, and measures what that does to the `watched` entries."""

    def __init__(
        self,
        density: ModelDensity,
        draws: SoundDraws,
        watched: Sequence[str],
        sds: Mapping[str, float | None] | None = None,
    ) -> None:
        """`sds` are the printed ones, if those are not the draws' own."""
        self.draws = draws
        self._problem = density.problem
        entries = density.entries_at(draws.positions, watched)
        self._names = [name for name, values in entries.items() if np.isfinite(values).all() and np.ptp(values)]
        # Shaped (entry, draw).
        self._values = np.array([entries[name] for name in self._names])
        self._is_discrete = (self._values == np.round(self._values)).all(axis=1)
        self._before = self._profile(draws.weights)
        self._sds = self._before.sd if sds is None else np.array([sds[name] or 0 for name in self._names])
        # By the name of each alternative so far, each entry's widening.
        self.widenings: dict[str, dict[str, float]] = {}

    def as_stated(self, besides: Collection[str | None]) -> Alternative:
        return Alternative(name="yours", prior={}, parameters=self._summaries(self._before, self.draws.ess, besides))

    def under_weaker_prior(self, name: str) -> Alternative:
        log_prior = self._problem.log_prior(name, jacobian=False)(self.draws.positions)[0]
        return self.weakened(weaker_prior(name), log_prior)

    def under_weaker_likelihood(self) -> Alternative:
        """The likelihood is all of the density that is no variable's prior, and so includes any Potential."""
        positions = self.draws.positions
        log_likelihood = self._problem.log_density(positions)[0]
        for unknown in self._problem.unknowns:
            log_likelihood -= self._problem.log_prior(unknown.name)(positions)[0]
        return self.weakened(Alternative(name=WEAKER_LIKELIHOOD, prior={"power": POWER}), log_likelihood)

    def weakened(self, alternative: Alternative, log_factor: Array) -> Alternative:
        """Fills in the alternative, under the furthest power of this factor of the density that the draws can bear."""
        if not np.isfinite(log_factor).all():
            return alternative.model_copy(update={"note": "its density cannot be computed at some of the draws"})
        for power in _POWERS:
            weights, pareto_k = _smoothed(np.log(self.draws.weights) + (power - 1) * log_factor)
            kept_share = (self.draws.weights**2).sum() / (weights**2).sum()
            if pareto_k < _MOST_PARETO_K and kept_share >= _LEAST_EFFECTIVE_SHARE:
                alternative.prior = {"power": power}
                alternative.pareto_k = pareto_k
                self._measure(alternative, weights, kept_share)
                return alternative
        alternative.note = f"the reweighted draws cannot be trusted (Pareto k {pareto_k:.2f})"
        return alternative

    def _measure(self, alternative: Alternative, weights: Array, kept_share: float) -> None:
        """Records the largest shift and widening."""
        before = self._before
        after = self._profile(weights)
        units = np.where(self._sds > 0, self._sds, before.width)
        shifts = (after.centre - before.centre) / units
        widenings = after.width / before.width - 1
        # The draws are the same under both weights, so only the change in the weights adds noise to a difference.
        has_weight = self.draws.weights > 0
        ratio_variance = ((weights - self.draws.weights)[has_weight] ** 2 / self.draws.weights[has_weight]).sum()
        noise = float(np.sqrt(ratio_variance / self.draws.ess))

        shifted = int(np.abs(shifts).argmax())
        alternative.shifted_parameter = self._names[shifted]
        alternative.shifted_centre = "mean" if self._is_discrete[shifted] else "median"
        alternative.shift = float(shifts[shifted])
        alternative.shift_error = self._error(alternative.shift, _MEDIAN_ERROR * noise)
        alternative.is_shift_in_sds = bool(self._sds[shifted] > 0)
        widened = int(widenings.argmax())
        alternative.widened_parameter = self._names[widened]
        alternative.widening = float(widenings[widened])
        alternative.widening_error = self._error(alternative.widening, noise)
        ess = self.draws.ess * min(kept_share, 1)
        alternative.parameters = self._summaries(after, ess, [alternative.shifted_parameter])
        self.widenings[alternative.name] = dict(zip(self._names, widenings, strict=True))

    def _error(self, change: float, from_weights: float) -> float:
        """A quantile that moves a little passes only a few draws, whose spacing adds to the error of its move."""
        return float(np.sqrt(from_weights**2 + _SPACING_VARIANCE * abs(change) / len(self.draws.weights)))

    def _profile(self, weights: Array) -> _Profile:
        values = self._values
        mean = values @ weights
        sd = np.sqrt((values - mean[:, None]) ** 2 @ weights)
        lower, below, median, above, upper = np.transpose([_quantiles(row, weights) for row in values])
        is_smooth = ~self._is_discrete & (above > below)
        width = np.where(is_smooth, (above - below) / 2, sd)
        return _Profile(mean, sd, median, lower, upper, np.where(self._is_discrete, mean, median), width)

    def _summaries(self, profile: _Profile, ess: float, besides: Collection[str | None]) -> dict[str, Summary]:
        """Of the first few entries, and of those `besides`."""
        summaries = {}
        for row, name in enumerate(self._names):
            if row >= MOST_SHOWN and name not in besides:
                continue
            error = profile.sd[row] / np.sqrt(ess)
            errors = Errors(
                mean=error, sd=error, median=_MEDIAN_ERROR * error, lower=_END_ERROR * error, upper=_END_ERROR * error
            )
            values = {key: getattr(profile, key)[row] for key in ("mean", "sd", "median", "lower", "upper")}
            summaries[name] = Summary(**values, errors=errors)
        return summaries


def _quantiles(values: Array, weights: Array) -> Array:
    """Interpolated between the draws, so that a small change in the weights makes a small change in each."""
    order = np.argsort(values)
    return np.interp(_LEVELS, np.cumsum(weights[order]) - weights[order] / 2, values[order])


def _smoothed(log_weights: Array) -> tuple[Array, float]:
    """The weights, which sum to 1, and their Pareto k. Weights that are all alike have no tail."""
    from arviz_stats.base import array_stats  # is slow to load

    if np.ptp(log_weights) < 1e-9:
        return softmax(log_weights), 0.0
    try:
        # ArviZ takes the log likelihood of leave-one-out, which is minus the log weight.
        smoothed, pareto_k = array_stats.psislw(-log_weights)
    except ValueError:  # the largest weights are all equal, as they may be for a discrete variable
        return softmax(log_weights), 0.0
    return softmax(smoothed), float(pareto_k)


def scale_from_draws(
    draws: SoundDraws, model: ProbabilisticModel, unscalable: Collection[str], rng: np.random.Generator
) -> PriorCheck:
    """The advice on the priors of a model that has no reference."""
    density = model.density
    assert density
    hyperpriors = [unknown.name for unknown in density.problem.unknowns if unknown.parents == ()]
    scalable = [name for name in hyperpriors if name not in unscalable]
    visible = [variable for variable in density.variables if variable.name not in model.interpretation.hidden]
    watched = [entry for variable in watched_variables(visible, scalable, unscalable) for entry in variable.entries]
    if not watched:
        return PriorCheck(findings=sensitivity_findings([], scalable))
    reweighter = Reweighter(density, affordable_draws(draws, density), watched[:MOST_WATCHED])

    weaker = [reweighter.under_weaker_prior(name) for name in scalable[:MOST_PRIORS]]
    notable = [alternative for alternative in weaker if importance(alternative) > 1]
    conflicts = [conflict_in_draws(model, str(alternative.scaled), draws, rng) for alternative in notable]
    findings = [conflict for conflict in conflicts if conflict]
    findings += sensitivity_findings(weaker, scalable)
    simulator = model.simulator
    if simulator and (simulator.observed or simulator.potentials):
        likelihood = reweighter.under_weaker_likelihood()
        findings.append(_on_likelihood(likelihood, notable, reweighter))
        weaker.append(likelihood)
    yours = reweighter.as_stated([alternative.shifted_parameter for alternative in weaker])
    return PriorCheck(sensitivity=[yours, *weaker], findings=findings)


def draws_of_solution(
    solution: Solution, density: ModelDensity, rng: np.random.Generator, count: int = MOST_DRAWS
) -> SoundDraws:
    ess = 1 / (1 / count + 1 / (solution.ess or np.inf))
    return SoundDraws(density.positions_from(solution, count, rng), np.full(count, 1 / count), ess)


def affordable_draws(draws: SoundDraws, density: ModelDensity) -> SoundDraws:
    """Those with some weight, thinned if there are more than are needed, or than there is time for."""
    count = 1e9 * _LIKELIHOOD_SHARE * current_allowance().left / max(density.problem.log_density.work, 1)
    kept = np.flatnonzero(draws.weights > 0)
    kept = kept[:: int(np.ceil(len(kept) / np.clip(count, _FEWEST_DRAWS, MOST_DRAWS)))]
    weights = draws.weights[kept]
    return SoundDraws(draws.positions[:, kept], weights / weights.sum(), min(draws.ess, len(kept)))


def _on_likelihood(likelihood: Alternative, notable: Sequence[Alternative], reweighter: Reweighter) -> Finding:
    """How much the data matter. An entry that follows its prior, and not the likelihood, is all but assumed."""
    if likelihood.note:
        return remark(f"The likelihood could not be varied: {likelihood.note}.")
    sentence = f"The likelihood was varied too: {effect(likelihood)}."
    widenings = reweighter.widenings[likelihood.name]
    uninformed = []
    for alternative in notable:
        name = str(alternative.widened_parameter)
        if mainly_widens(alternative) and at_half_weight(likelihood, widenings[name], 0) < NOTABLE_WIDENING / 3:
            uninformed.append(name)
    if uninformed:
        sentence += f" The data do little to narrow {listed(list(dict.fromkeys(uninformed)))}."
    return remark(sentence)
