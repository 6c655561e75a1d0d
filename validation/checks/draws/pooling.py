"""Joins the checks of several independent runs into those of one long run, which need never be in memory.

A test's `z` is its *effect* times the square root of its ESS, which allows for the reference's own error. The average
of k effects has the ESS k² / Σ(1 / ESS). A test's `terms` count the comparisons that it stands for, in a Bonferroni
correction. A quantity's *gain* is the share of an error in its sd that the tests can see.
"""

from collections.abc import Sequence

import numpy as np

from conjcheck.validation.checks.draws.accuracy import accuracy_checks
from conjcheck.validation.checks.draws.error_bars import EffectiveSize
from conjcheck.validation.checks.draws.examine import Examined
from conjcheck.validation.checks.draws.resolution import resolution_checks
from conjcheck.validation.checks.draws.significance import as_checks
from conjcheck.validation.checks.draws.statistics import Test
from conjcheck.validation.results.records.draws import Check, Sampled
from conjcheck.validation.results.verdicts import CLOSE, Verdict

# The tests whose effects are averaged over the runs. Of any other, the most extreme stands.
_AVERAGED = ("mean", "spread")
# The diagnostics whose values add up. Every run has the same outcome for them.
_SUMMED = ("length", "divergences")
# The diagnostics that are computed again from the pooled tests and errors.
_RECOMPUTED = {
    "least ESS",
    "resolution",
    "sd resolution",
    "reference resolution",
    "reference sd resolution",
    "mean error",
    "sd error",
    "coverage",
}


def pooled(runs: Sequence[Examined], glanced: Sequence[Examined], reference_error: float) -> list[Check]:
    """The checks of `runs` that were examined in full, and of others that were only `glanced` at, taken together.

    If any run could not be tested, its own checks are returned, since they say why. Runs are only glanced at
    where there are several full ones.
    """
    for run in (*runs, *glanced):
        if not run.tests:
            return run.checks
    if len(runs) == 1:
        return runs[0].checks
    # Only nested sampling's draws lack a quantity, and they may not be recognised in every run.
    quantities_by_run = [{test.quantity for test in run.tests} for run in runs]
    shared = set.intersection(*quantities_by_run)
    tests = _pooled_tests(runs, glanced, shared)
    gains = {name: float(np.mean([run.gains[name] for run in runs])) for name in runs[0].gains if name in shared}
    return [
        *as_checks(tests),
        *_pooled_diagnostics(runs),
        *resolution_checks(tests, gains, reference_error),
        *accuracy_checks(pooled_errors([*glanced, *runs])),
    ]


def pooled_errors(runs: Sequence[Examined]) -> dict[str, Sampled]:
    """The last run's summaries, with the realised errors averaged over all. One that any run set aside stays so."""
    summarised = [run.parameters for run in runs if run.parameters]
    parameters = {}
    for name, sampled in runs[-1].parameters.items():
        averages = {}
        for kind in CLOSE:  # the errors of the mean and of the sd, and the coverage
            errors = [getattr(summaries[name], kind) for summaries in summarised]
            averages[kind] = None if None in errors else float(np.mean(errors))
        parameters[name] = sampled.model_copy(update=averages)
    return parameters


def _pooled_tests(runs: Sequence[Examined], glanced: Sequence[Examined], quantities: set[str]) -> list[Test]:
    """One test for each that the full runs made of these quantities. All of them make the same tests in one order."""
    from_glances: dict[tuple[str, str], list[Test]] = {}
    for run in glanced:
        for test in run.tests:
            if test.statistic in _AVERAGED:
                from_glances.setdefault((test.quantity, test.statistic), []).append(test)
    tests_by_run = []
    for run in runs:
        tests_by_run.append([test for test in run.tests if test.quantity in quantities])
    tests = []
    for repeats in zip(*tests_by_run, strict=True):
        further = from_glances.get((repeats[0].quantity, repeats[0].statistic), [])
        tests.append(_pooled_test([*repeats, *further]))
    return tests


def _pooled_test(tests: Sequence[Test]) -> Test:
    """One test from its repeats in several runs.

    Means and spreads are averaged with equal weights, since an estimated ESS goes up and down with the error.
    """
    if tests[0].statistic not in _AVERAGED:
        most_extreme = min(tests, key=lambda test: test.p)
        return most_extreme._replace(terms=sum(test.terms for test in tests))
    effects = np.array([test.z / np.sqrt(test.joint.ess) for test in tests])
    ess, df = np.array([test.effective_size for test in tests]).T
    errors, standard_errors = np.array([test.size for test in tests]).T
    effective_size = EffectiveSize(len(tests) ** 2 / np.sum(1 / ess), df.sum())
    return tests[0]._replace(
        z=float(effects.mean() * np.sqrt(effective_size.beside(tests[0].reference_ess).ess)),
        effective_size=effective_size,
        size=(errors.mean(), np.linalg.norm(standard_errors) / len(tests)),
    )


def _pooled_diagnostics(runs: Sequence[Examined]) -> list[Check]:
    by_statistic: dict[str, list[Check]] = {}
    for run in runs:
        for check in run.checks:
            if check.kind == "diagnostic" and check.statistic not in _RECOMPUTED:
                by_statistic.setdefault(check.statistic, []).append(check)
    return [_pooled_diagnostic(checks) for checks in by_statistic.values()]


def _pooled_diagnostic(checks: Sequence[Check]) -> Check:
    """One diagnostic from its repeats: their sum, their median, or else the first that did not pass."""
    if checks[0].statistic in _SUMMED:
        return checks[0].model_copy(update={"value": sum(check.value or 0 for check in checks)})
    if checks[0].statistic == "R-hat":
        # Among many runs, the worst would exceed its limit by chance.
        return sorted(checks, key=lambda check: check.value or np.inf)[len(checks) // 2]
    return next((check for check in checks if check.outcome != Verdict.AGREE), checks[0])
