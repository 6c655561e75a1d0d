"""The checks of a simulation-based calibration, from the outcomes of its simulations.

Each simulation draws true values from the prior and data from those, and then samples the posterior. If the sampler is
right, the rank of each true value among the draws is uniform. Where a simulation's exact posterior is known, the errors
of the draws' moments are tested too, which is far more sensitive.
"""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
from scipy import stats

from conjcheck.analytic.core.domains import Array
from conjcheck.validation.checks.draws.error_bars import EffectiveSize
from conjcheck.validation.checks.draws.resolution import mean_resolution
from conjcheck.validation.checks.draws.scores import normal_scores
from conjcheck.validation.limits import COARSEST
from conjcheck.validation.results import curves
from conjcheck.validation.results.records.draws import Check
from conjcheck.validation.results.records.plots import Ecdf
from conjcheck.validation.results.verdicts import Verdict, from_p

FEWEST_SIMULATIONS = 20
# The share of simulations that may fail. Leaving out more would bias the ranks of the rest.
_TOLERATED_FAILURES = 0.01
# A rank among a few dozen draws shows a shift a little less than the posterior's own CDF would.
_RANK_LOSS = 1.05
# What each of a quantity's "errors" measures.
_ERROR_STATISTICS = ("mean", "spread", "squared bias")

# The outcome of one simulation. One that failed holds the reason under "failure". Any other holds "ranks" between 0 and
# 1 by quantity, and "errors" by quantity if it was solved. "rerun" says what was wrong if a second run missed as well.
type SimulationOutcome = Mapping[str, Any]


class _CalibrationTest(NamedTuple):
    kind: Literal["rank", "moment"]
    quantity: str
    statistic: str
    # Before any adjustment for the number of tests.
    p: float
    value: float | None = None
    z: float | None = None

    def as_check(self, test_count: int) -> Check:
        adjusted_p = min(1.0, test_count * self.p)
        return Check(
            kind=self.kind,
            quantity=self.quantity,
            statistic=self.statistic,
            outcome=from_p(adjusted_p),
            value=self.value,
            z=self.z,
            adjusted_p=adjusted_p,
        )


def calibration_checks(outcomes: Sequence[SimulationOutcome]) -> list[Check]:
    """The tests over all the simulations, and then the conditions for trusting them."""
    finished = [outcome for outcome in outcomes if "failure" not in outcome]
    failures = [outcome["failure"] for outcome in outcomes if "failure" in outcome]
    missed_twice = [outcome["rerun"] for outcome in outcomes if outcome.get("rerun")]

    checks: list[Check] = []
    resolution = np.inf
    if len(finished) > 1:
        checks, resolution = _test_simulations(finished)
    if not any("errors" in outcome for outcome in finished):
        reason = "no simulation is solved"
        checks.append(
            Check(kind="moment", quantity="exact posteriors", statistic="errors", outcome="skipped", detail=reason)
        )

    def condition(statistic: str, passed: bool, value: float, limit: float, detail: str | None = None) -> Check:
        return Check.diagnostic("simulations", statistic, passed, value=value, tolerance=limit, detail=detail)

    most_failures = _TOLERATED_FAILURES * len(outcomes)
    first_failure = failures[0] if failures else None
    checks += [
        condition("simulations", len(finished) >= FEWEST_SIMULATIONS, len(finished), FEWEST_SIMULATIONS),
        condition("failures", len(failures) <= most_failures, len(failures), most_failures, first_failure),
        condition("resolution", resolution <= COARSEST.resolution, resolution, COARSEST.resolution),
    ]
    if missed_twice:
        check = Check.diagnostic("simulations", "second runs", False, value=len(missed_twice), detail=missed_twice[0])
        checks.append(check.model_copy(update={"outcome": Verdict.DISAGREE}))
    return checks


def rank_curves(outcomes: Sequence[SimulationOutcome]) -> list[Ecdf]:
    """The empirical CDF of the ranks, for the first few parameters and for the log likelihood, which comes last."""
    finished = [outcome for outcome in outcomes if "failure" not in outcome]
    if len(finished) < 2:
        return []
    parameters = list(finished[0]["ranks"])[:-1]
    names = [*parameters[: curves.MOST_PLOTTED - 1], "log likelihood"]
    return [curves.ecdf(name, _ranks_of(name, finished), len(finished)) for name in names]


def _ranks_of(name: str, finished: Sequence[SimulationOutcome]) -> Array:
    return np.array([outcome["ranks"][name] for outcome in finished])


def _test_simulations(finished: Sequence[SimulationOutcome]) -> tuple[list[Check], float]:
    """The checks, and the least shift in posterior sds that they would catch.

    Simulations are independent, so each counts as one effective draw.
    """
    count = len(finished)
    ranks = {name: _ranks_of(name, finished) for name in finished[0]["ranks"]}
    tests = [_CalibrationTest("rank", name, "ranks", _uniformity_p(values)) for name, values in ranks.items()]
    if "errors" in finished[0]:
        mean_sizes = []
        for name in finished[0]["errors"]:
            errors = np.array([outcome["errors"][name] for outcome in finished])
            standard_errors = np.maximum(errors.std(axis=0, ddof=1) / np.sqrt(count), 1e-12)
            tests += _error_tests(name, errors.mean(axis=0), standard_errors, count - 1)
            mean_sizes.append(EffectiveSize(standard_errors[0] ** -2, count - 1))
        resolution = max([0.0, *(mean_resolution(size, len(tests)) for size in mean_sizes)])
    else:
        for name, values in ranks.items():
            tests += _rank_moment_tests(name, values)
        resolution = _RANK_LOSS * mean_resolution(EffectiveSize(count, np.inf), len(tests))
    return [test.as_check(len(tests)) for test in tests], resolution


def _uniformity_p(ranks: Array) -> float:
    """The least p-value of binomial tests of the ranks' CDF at a grid of levels, with Bonferroni's adjustment."""
    levels = curves.ECDF_LEVELS[1:-1]
    counts_below = (ranks[:, None] <= levels).sum(axis=0)
    expected = stats.binom(len(ranks), levels)
    one_sided_p = np.minimum(expected.cdf(counts_below), expected.sf(counts_below - 1))
    return float(2 * len(levels) * one_sided_p.min())


def _rank_moment_tests(name: str, ranks: Array) -> list[_CalibrationTest]:
    """Tests the mean and the spread of the ranks' normal scores, which are standard normal if the ranks are uniform."""
    count = len(ranks)
    # A true value that ranks high has draws that are low.
    scores = -normal_scores(ranks)
    mean_z = scores.mean() * np.sqrt(count)
    sum_of_squares = np.square(scores).sum()
    sd_error = np.sqrt(count / sum_of_squares) - 1
    spread_z = stats.norm.isf(np.clip(stats.chi2(count).cdf(sum_of_squares), 1e-300, 1 - 1e-16))
    return [
        _CalibrationTest("moment", name, "mean", 2 * stats.norm.sf(abs(mean_z)), scores.mean(), mean_z),
        _CalibrationTest("moment", name, "spread", 2 * stats.norm.sf(abs(spread_z)), sd_error, spread_z),
    ]


def _error_tests(name: str, averages: Array, standard_errors: Array, df: int) -> list[_CalibrationTest]:
    """A t-test that each kind of error averages zero over the simulations. A squared bias can only be too large."""
    tests = []
    for statistic, average, standard_error in zip(_ERROR_STATISTICS, averages, standard_errors, strict=True):
        z = average / standard_error
        p = stats.t.sf(z, df) if statistic == "squared bias" else 2 * stats.t.sf(abs(z), df)
        tests.append(_CalibrationTest("moment", name, statistic, p, average, z))
    return tests
