"""The checks of several independent runs as those of one long run, which need never be in memory."""

from collections.abc import Sequence

import numpy as np

from conjcheck.validation.checks.draws.accuracy import accuracy_checks
from conjcheck.validation.checks.draws.error_bars import Precise
from conjcheck.validation.checks.draws.examine import Examined, as_checks
from conjcheck.validation.checks.draws.resolution import resolution_checks
from conjcheck.validation.checks.draws.statistics import Test
from conjcheck.validation.results.records.draws import Check, Sampled
from conjcheck.validation.results.verdicts import CLOSE, Verdict

_AVERAGED = ("mean", "spread")
_SUMMED = ("length", "divergences")
_FOUND_AFRESH = {"least ESS", "resolution", "sd resolution", "reference resolution", "reference sd resolution"}
_FOUND_AFRESH |= {"mean error", "sd error", "coverage"}


def _test(tests: Sequence[Test]) -> Test:
    """Means and spreads are averaged, with equal weights, as an estimated ESS goes up and down with the error."""
    if tests[0].statistic not in _AVERAGED:
        return min(tests, key=lambda test: test.p)._replace(terms=sum(test.terms for test in tests))
    effects, ess, df = np.array([(test.z / np.sqrt(test.joint.ess), *test.precision) for test in tests]).T
    sizes, errors = np.array([test.size for test in tests]).T
    precision = Precise(len(tests) ** 2 / np.sum(1 / ess), df.sum())
    return tests[0]._replace(
        z=float(effects.mean() * np.sqrt(precision.beside(tests[0].reference_ess).ess)),
        precision=precision,
        size=(sizes.mean(), np.linalg.norm(errors) / len(tests)),
    )


def _diagnostic(checks: Sequence[Check]) -> Check:
    if checks[0].statistic in _SUMMED:
        return checks[0].model_copy(update={"value": sum(check.value or 0 for check in checks)})
    if checks[0].statistic == "R-hat":
        # Among many runs, the worst would pass its limit by chance.
        return sorted(checks, key=lambda check: check.value or np.inf)[len(checks) // 2]
    return next((check for check in checks if check.outcome != Verdict.AGREE), checks[0])


def pooled_errors(runs: Sequence[Examined]) -> dict[str, Sampled]:
    """The last run's summaries, with the realised errors averaged over all. One that any run set aside stays so."""
    parameters = {}
    for name, sampled in runs[-1].parameters.items():
        errors = {key: [getattr(run.parameters[name], key) for run in runs if run.parameters] for key in CLOSE}
        averages = {key: None if None in sizes else float(np.mean(sizes)) for key, sizes in errors.items()}
        parameters[name] = sampled.model_copy(update=averages)
    return parameters


def pooled(runs: Sequence[Examined], glanced: Sequence[Examined], reference_error: float) -> list[Check]:
    if unfit := next((run for run in (*runs, *glanced) if not run.tests), None):
        return unfit.checks
    if len(runs) == 1:
        return runs[0].checks
    # Only nested sampling's draws lack a quantity, and they may not be recognised in every run.
    shared = set.intersection(*({test.quantity for test in run.tests} for run in runs))
    more: dict[tuple[str, str], list[Test]] = {}
    for test in (test for run in glanced for test in run.tests if test.statistic in _AVERAGED):
        more.setdefault((test.quantity, test.statistic), []).append(test)
    alike = zip(*([test for test in run.tests if test.quantity in shared] for run in runs), strict=True)
    tests = [_test([*same, *more.get((same[0].quantity, same[0].statistic), ())]) for same in alike]
    diagnostics: dict[str, list[Check]] = {}
    for check in (check for run in runs for check in run.checks):
        if check.kind == "diagnostic" and check.statistic not in _FOUND_AFRESH:
            diagnostics.setdefault(check.statistic, []).append(check)
    gains = {name: float(np.mean([run.gains[name] for run in runs])) for name in runs[0].gains if name in shared}
    return [
        *as_checks(tests, {}),
        *map(_diagnostic, diagnostics.values()),
        *resolution_checks(tests, gains, reference_error),
        *accuracy_checks(pooled_errors([*glanced, *runs])),
    ]
