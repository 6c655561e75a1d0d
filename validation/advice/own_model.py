"""Advice on a model that its user wrote: whether a prior's bound holds it back, and whether its likelihood fits.

Nothing is known of the model's design, so each row's residual is its distance from its own replicates.
"""

import numpy as np
from scipy import stats

from conjcheck.analytic.core.allowance import current_allowance
from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.phrases import listed
from conjcheck.front_ends.interface import ProbabilisticModel
from conjcheck.front_ends.parts import Conditional, Simulator, Untraceable
from conjcheck.validation.advice import fit_statistics
from conjcheck.validation.advice.bounds import DrawPositions, bound_findings
from conjcheck.validation.advice.predictive import (
    MOST_ROWS,
    ONLY_LABELS,
    TOO_FEW_ROWS,
    ByQuantity,
    fits_badly,
    judge_fit,
    not_checked,
    with_remark,
)
from conjcheck.validation.cases.model import SoundDraws
from conjcheck.validation.results.records.advice import Finding, PriorCheck
from conjcheck.validation.results.wording import MOST_NAMED

# Data are replicated in batches of about so many values.
_BATCH_VALUES = 2_000_000
# No more values than this are replicated in all, unless that would leave fewer replicates than the next.
_MOST_VALUES = 1_000_000
_FEWEST_REPLICATES = 300
# Nor do they take more than this share of the time that is left.
_SHARE_OF_TIME = 0.3
# A variable counts as drawn if more than this share of its replicates are finite.
_FINITE_SHARE = 0.9
# With fewer rows for each parameter, residuals that are too small are no sign of a bad fit.
_ROWS_PER_PARAMETER = 5


def advise_from(model: ProbabilisticModel, posterior: DrawPositions, rng: np.random.Generator) -> PriorCheck:
    """The advice that needs only posterior draws, and the model's simulator."""
    simulator = model.simulator
    if simulator is None:
        return not_checked("the model cannot be simulated")
    try:
        on_bounds = bound_findings(model, simulator, posterior)
        fit = _check_fit(simulator, posterior, rng)
    except Untraceable as error:
        return not_checked(str(error))
    return fit.model_copy(update={"findings": [*on_bounds, *fit.findings]})


def advise_from_draws(model: ProbabilisticModel, draws: SoundDraws, rng: np.random.Generator) -> PriorCheck:
    def resample(count: int) -> Array:
        return rng.choice(draws.positions, count, p=draws.weights, axis=1)

    return advise_from(model, resample, rng)


def without_posterior() -> PriorCheck:
    """Says what had to be left out, so that silence does not pass for good news."""
    reason = "that takes a solved posterior or a usable fit"
    sensitivity = Finding(topic="sensitivity", flagged=False, sentence=f"No prior was varied: {reason}.")
    return PriorCheck(findings=[sensitivity, *not_checked(reason).findings])


def _check_fit(simulator: Simulator, posterior: DrawPositions, rng: np.random.Generator) -> PriorCheck:
    if not simulator.observed:
        return PriorCheck()
    if simulator.potentials:
        terms = listed(simulator.potentials, MOST_NAMED)
        return not_checked(f"the part that {terms} may have in the likelihood cannot be simulated")
    variables = [variable for variable in simulator.observed if variable.size >= fit_statistics.FEWEST_ROWS]
    if not variables:
        return not_checked(TOO_FEW_ROWS)

    replicator = _Replicator(variables, posterior, rng)
    check = judge_fit(replicator.measure, replicator.size, is_costly=True)
    if not replicator.measured:
        return not_checked(f"{listed(replicator.undrawn)} cannot be simulated" if replicator.undrawn else ONLY_LABELS)
    unmeasured = [variable.name for variable in simulator.observed if variable.name not in replicator.measured]
    if unmeasured:
        check = with_remark(check, f"The likelihood of {listed(unmeasured)} is not checked.")
    if fits_badly(check):
        check = with_remark(check, "A prior that the data conflict with can also cause this.")
    return check


class _Replicator:
    """Replicates some observed variables from the posterior, and remembers which of them it could measure."""

    def __init__(self, variables: list[Conditional], posterior: DrawPositions, rng: np.random.Generator) -> None:
        self._variables = variables
        self._posterior = posterior
        self._rng = rng
        # By variable, the rows that are checked.
        self._rows = {variable.name: np.sort(rng.permutation(variable.size)[:MOST_ROWS]) for variable in variables}
        # The values in one replicate of them all.
        self.size = sum(variable.size for variable in variables)
        # The names of the variables that have given a statistic, and of those that could not be drawn.
        self.measured: set[str] = set()
        self.undrawn: list[str] = []

    def measure(self, replicates: int) -> ByQuantity:
        """The statistics of the data, and of as many of so many replicates as can be afforded."""
        affordable = max(_MOST_VALUES // self.size, _FEWEST_REPLICATES)
        if any(variable.is_slow for variable in self._variables):
            affordable = _FEWEST_REPLICATES
        work = sum(variable.density.work for variable in self._variables)
        in_time = max(1e9 * _SHARE_OF_TIME * current_allowance().left / work, _FEWEST_REPLICATES)
        positions = self._posterior(int(min(replicates, affordable, in_time)))
        measured = {}
        for variable in self._variables:
            sets = self._data_and_replicates(variable, positions)
            if sets is None:
                self.undrawn.append(variable.name)
                continue
            for statistic, values in _statistics(sets).items():
                if not _is_explained_by_flexibility(variable, statistic, values):
                    measured[variable.name, statistic] = np.nan_to_num(values)
                    self.measured.add(variable.name)
        # Each variable may have lost a different number of replicates.
        set_count = min((len(values) for values in measured.values()), default=0)
        return {key: values[:set_count] for key, values in measured.items()}

    def _data_and_replicates(self, variable: Conditional, positions: Array) -> Array | None:
        """The data and then a replicate from each position, shaped (set, row). None if the variable cannot be drawn."""
        rows = self._rows[variable.name]
        batches = np.array_split(positions, 1 + positions.shape[1] * variable.size // _BATCH_VALUES, axis=1)
        try:
            replicates = np.hstack([variable.draw(batch, self._rng)[rows] for batch in batches if batch.size]).T
        except Untraceable:
            return None
        is_finite = np.isfinite(replicates).all(axis=1)
        if not is_finite.mean() > _FINITE_SHARE:
            return None
        data = variable.value(positions[:, :1])[rows].T
        return np.vstack([data, replicates[is_finite]])


def _is_explained_by_flexibility(variable: Conditional, statistic: str, values: Array) -> bool:
    """Whether the data's residuals are small only because many parameters were fitted to these very data."""
    is_flexible = variable.parents.size * _ROWS_PER_PARAMETER > variable.size
    measures_size = statistic in (fit_statistics.DISPERSION, fit_statistics.LARGEST_RESIDUAL)
    return is_flexible and measures_size and values[0] < np.median(values)


def _statistics(sets: Array) -> fit_statistics.Measured:
    """The statistics of one variable, whose `sets` are shaped (data set, row) with the real data first."""
    is_count = bool((sets == np.round(sets)).all())
    if not is_count and (sets > 0).all():
        sets = np.log(sets)
    replicates = sets[1:]
    if is_count:
        fitted = replicates.mean(axis=0)
        spread = replicates.std(axis=0)
    else:
        low, fitted, high = np.quantile(replicates, [0.16, 0.5, 0.84], axis=0)
        spread = (high - low) / 2
    residuals = (sets - fitted) / np.where(spread > 0, spread, 1)

    if np.isin(sets, (0, 1)).all():
        # Binary data have no shape of their own.
        measured = {}
    elif is_count:
        measured = fit_statistics.of_counts(sets, residuals)
    else:
        measured = fit_statistics.of_shape(residuals)
    # Rows whose fitted values differ only by chance have no trend to show.
    if fitted.std() > 5 * spread.mean() / np.sqrt(len(sets)):
        ranks = stats.zscore(stats.rankdata(fitted))
        measured["curvature along the fitted values"] = fit_statistics.correlation(residuals, ranks**2 - 1)
        if not is_count:
            sizes = fit_statistics.centred_sizes(residuals)
            measured["growth in spread along the fitted values"] = fit_statistics.correlation(sizes, ranks)
    return measured
