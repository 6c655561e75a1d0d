"""For test suites."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from conjcheck.analytic.core.errors import InputError
from conjcheck.analytic.core.keywords import hinting
from conjcheck.api import check, compare
from conjcheck.arguments import Column, drawing_of
from conjcheck.result import Result
from conjcheck.sameness import same_model
from conjcheck.validation.cases.draws.gathering import Names
from conjcheck.validation.cases.draws.returned import SamplerUnderTest
from conjcheck.validation.options import Settings, StatedKind, whole_number
from conjcheck.validation.results.verdicts import Verdict
from conjcheck.validation.workflows.runner import results_of

if TYPE_CHECKING:
    from conjcheck.kit import Target

__all__ = ["assert_agrees", "assert_same_model", "assert_samples", "assert_usable"]


def _details(result: Result) -> list[str]:
    """Tables of the summaries, and of the checks that did not pass."""
    summary = result.summary()
    checks = result.checks()
    columns = ["mean", "mcmc_mean", "sd", "mcmc_sd", "mcmc_ess_bulk", "mcmc_r_hat", "mean_a", "mean_b", "shift"]
    parts = [summary.filter(columns).to_string(max_rows=20)]
    if checks.empty:
        return parts
    failed = checks[~checks["outcome"].isin(["agree", "skipped"])]
    if not failed.empty:
        table = failed.filter(["quantity", "statistic", "outcome", "z", "value"]).dropna(axis=1, how="all")
        parts += ["Checks that did not pass:", table.to_string(index=False, max_rows=20)]
    return parts


def assert_usable(model: Any, fit: Any, **options: Any) -> Result:
    """Fail a test unless a fit's numbers can be used, as `conjcheck.check` decides it.

    This is the assertion for an analysis. A healthy fit may be too short for `agree`, and still passes here.

    Parameters
    ----------
    model : object
        A model or a `Solution`, as for `check`.
    fit : object
        The fit as its library returned it; or several, which must all be usable.
    **options
        Any other keyword of `check`, such as `budget`, or `data` for a model that does not hold its own.

    Returns
    -------
    Result

    Raises
    ------
    AssertionError
        With the cause on its first line; then how wrong the numbers are, what to do, and the checks that did not pass.

    Examples
    --------
    >>> import numpy as np
    >>> import conjcheck as cc
    >>> model = cc.LogDensity(lambda x: -x[0] ** 2 / 2, ["mu"])
    >>> fit = {"mu": np.random.default_rng(0).normal(size=(4, 1000))}
    >>> cc.testing.assert_usable(model, fit).usable
    True
    """
    __tracebackhide__ = True
    if fit is None:
        raise InputError("assert_usable needs a fit")
    result = check(model, draws=fit, **options)
    if result._is_interrupted:
        raise KeyboardInterrupt
    if result.usable:
        return result
    cases = result._results.cases
    record = next(case for case in cases if not case.usable)
    first, *others = record.answer or [record.reason]
    if len(cases) > 1:
        first = f"{record.name}: {first}"
    raise AssertionError("\n".join([first, *others, *record.notes, *_details(result[record.name])]))


@hinting
def assert_agrees(
    posterior: Any,
    draws: Any,
    *,
    names: Names | None = None,
    kind: StatedKind | None = None,
    log_weights: Column | None = None,
    weights: Column | None = None,
    repeats: Column | None = None,
    log_evidence: Sequence[float] | None = None,
    seed: int = 0,
    resolution: float | None = None,
    sd_resolution: float | None = None,
) -> Result:
    """Fail a test unless `conjcheck.compare` says `agree`. An inconclusive result fails too.

    Parameters
    ----------
    posterior, draws : object
        The known posterior and the draws, as for `compare`.
    names, kind, log_weights, weights, repeats, log_evidence : optional
        What is known of the draws, as for `check`.
    seed, resolution, sd_resolution : optional
        How they are judged, as for `check`.

    Returns
    -------
    Result

    Raises
    ------
    AssertionError
        With the reason on its first line, and then the summaries and the checks that did not pass.

    Examples
    --------
    >>> import numpy as np
    >>> from scipy import stats
    >>> from conjcheck.testing import assert_agrees
    >>> draws = {"x": np.random.default_rng(0).normal(0, 2, size=(4, 1000))}
    >>> print(assert_agrees({"x": stats.norm(0, 2)}, draws).verdict)
    agree
    """
    __tracebackhide__ = True
    result = compare(
        posterior,
        draws,
        names=names,
        kind=kind,
        log_weights=log_weights,
        weights=weights,
        repeats=repeats,
        log_evidence=log_evidence,
        seed=seed,
        resolution=resolution,
        sd_resolution=sd_resolution,
    )
    if result.verdict is Verdict.AGREE:
        return result
    record = result._deciding_case
    lines = [f"{result.verdict}: {result.reason}"]
    if record.accuracy:
        lines.append(record.accuracy)
    lines += record.notes
    if record.exact:
        lines.append(f"Exact posterior: {posterior!r:.300}")
    raise AssertionError("\n".join([*lines, *_details(result)]))


def assert_same_model(a: Any, b: Any, **options: Any) -> Result:
    """Fail a test unless `conjcheck.same_model` says `agree`. An inconclusive result fails too.

    Parameters
    ----------
    a, b : object
        The two models, as for `same_model`.
    **options
        Any other keyword of `same_model`, such as `names`.

    Returns
    -------
    Result

    Raises
    ------
    AssertionError
        With the reason on its first line, and then how far each mean moves.

    Examples
    --------
    >>> import conjcheck as cc
    >>> original = cc.LogDensity(lambda x: -x[0] ** 2 / 2, ["mu"])
    >>> rewritten = cc.LogDensity(lambda x: 3 - 0.5 * x[0] * x[0], ["mu"])
    >>> round(cc.testing.assert_same_model(original, rewritten).difference.constant, 6)
    -3.0
    """
    __tracebackhide__ = True
    result = same_model(a, b, **options)
    if result.verdict is Verdict.AGREE:
        return result
    lines = [f"{result.verdict}: {result.reason}", *result._deciding_case.notes]
    if not (summary := result.summary()).empty:
        lines.append(summary.to_string(max_rows=20))
    raise AssertionError("\n".join(lines))


@hinting
def assert_samples(
    target: "Target",
    run: Callable[[int, int], Any],
    *,
    max_draws: int | None = None,
    names: Names | None = None,
    kind: StatedKind | None = None,
    log_weights: Column | None = None,
    weights: Column | None = None,
    repeats: Column | None = None,
    log_evidence: Sequence[float] | None = None,
    seed: int = 0,
    resolution: float | None = None,
    sd_resolution: float | None = None,
) -> Result:
    """Run your sampler, for longer and on fresh seeds, until it agrees at the resolutions asked for or fails.

    Parameters
    ----------
    target : Target
        From `conjcheck.target`.
    run : callable
        ``run(draws, seed)`` makes so many draws in each chain.
        It returns positions shaped (chain, draw, target.dim), without warm-up; or those with their
        log weights and perhaps (log evidence, its standard error), as a tuple; or draws by name, as `compare` takes.
    max_draws : int, optional
        The most draws in each chain that `run` is asked for at once.
    names, kind, log_weights, weights, repeats, log_evidence : optional
        What is known of the draws, as for `check`.
    seed, resolution, sd_resolution : optional
        How they are judged, as for `check`.

    Returns
    -------
    Result

    Raises
    ------
    AssertionError
        With the reason, and the call of `run` that shows it.

    Examples
    --------
    >>> import numpy as np
    >>> import conjcheck as cc
    >>> target = cc.target(cc.LogDensity(lambda x: -x[0] ** 2 / 2, ["x"]))
    >>> def run(draws, seed):
    ...     return np.random.default_rng(seed).normal(size=(4, draws, 1))
    >>> print(cc.testing.assert_samples(target, run).verdict)
    agree
    """
    __tracebackhide__ = True
    from conjcheck.kit import Target
    from conjcheck.validation.decision.terms import Evidence
    from conjcheck.validation.workflows.sampler_test import audit

    if not isinstance(target, Target) or not callable(run):
        raise InputError("assert_samples takes a target from conjcheck.target, and a function run(draws, seed)")
    drawing = drawing_of(kind, log_weights, weights, repeats, log_evidence)
    settings = Settings("check", seed, resolution=resolution, sd_resolution=sd_resolution)
    reference = target._judged
    sample = SamplerUnderTest(run, target.name, target.dim, target.constrain, reference.variables, names or {}, drawing)
    longest = None if max_draws is None else whole_number("max_draws", max_draws, 1)
    # A look is one round of runs that are judged together. This is the last, which decided.
    record, look = audit(target.name, reference, sample, settings, longest)
    result = Result(results_of([record], settings))
    if result.verdict is Verdict.AGREE:
        return result
    lines = [f"{target}: {result.verdict}. {result.reason}", *sample.notes]
    differences = [check for check in Evidence(look.checks).tests if check.detail]
    if result.verdict is Verdict.INCONCLUSIVE and differences:
        # The tests come worst first. A difference in a moment is the easiest to understand.
        plainest = min(differences, key=lambda check: check.kind != "moment")
        lines.append(f"The largest difference: {plainest.detail}.")
    last_look = f"run(draws={look.draws}, seed={look.seeds[0]})"
    if len(look.seeds) > 1:
        last_look += f", and {len(look.seeds) - 1} more like it"
    lines.append(f"The last of {len(record.runs)} looks was {last_look}.")
    raise AssertionError("\n".join([*lines, *_details(result)]))
