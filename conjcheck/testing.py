"""For test suites."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from conjcheck.analytic.core.errors import InputError
from conjcheck.analytic.core.keywords import given, hinting
from conjcheck.api import compare
from conjcheck.arguments import Column
from conjcheck.mcmc_models.engines.registry import Kind
from conjcheck.result import Result
from conjcheck.validation.cases.draws.gathering import Names
from conjcheck.validation.cases.draws.returned import Returned
from conjcheck.validation.options import Drawing, Settings, take, whole_number
from conjcheck.validation.results.verdicts import Verdict
from conjcheck.validation.workflows.runner import results_of

if TYPE_CHECKING:
    from conjcheck.kit import Target

__all__ = ["assert_agrees", "assert_samples"]


def _details(result: Result) -> list[str]:
    summary, checks = result.summary(), result.checks()
    columns = ["mean", "mcmc_mean", "sd", "mcmc_sd", "mcmc_ess_bulk", "mcmc_r_hat"]
    parts = [summary.filter(columns).to_string(max_rows=20)]
    if len(checks):
        failed = checks[~checks["outcome"].isin(["agree", "skipped"])].filter(
            ["quantity", "statistic", "outcome", "z", "value"]
        )
        parts += ["Checks that did not pass:", failed.dropna(axis=1, how="all").to_string(index=False, max_rows=20)]
    return parts


@hinting
def assert_agrees(
    posterior: Any,
    draws: Any,
    *,
    names: Names | None = None,
    kind: Kind | None = None,
    log_weights: Column | None = None,
    weights: Column | None = None,
    repeats: Column | None = None,
    log_evidence: Sequence[float] | None = None,
    seed: int = 0,
    resolution: float | None = None,
    sd_resolution: float | None = None,
) -> Result:
    """Passes only if `conjcheck.compare`, with the same arguments, says agree: an inconclusive result fails too."""
    __tracebackhide__ = True
    result = compare(posterior, draws, **given(assert_agrees, locals()))
    if result.verdict is Verdict.AGREE:
        return result
    opening = [
        f"{result.verdict}: {result.reason}",
        *filter(None, [result._telling.accuracy]),
        *result._telling.notes,
        f"Exact posterior: {posterior!r:.300}",
    ]
    raise AssertionError("\n".join([*opening, *_details(result)]))


@hinting
def assert_samples(
    target: "Target",
    run: Callable[[int, int], Any],
    *,
    max_draws: int | None = None,
    names: Names | None = None,
    kind: Kind | None = None,
    log_weights: Column | None = None,
    weights: Column | None = None,
    repeats: Column | None = None,
    log_evidence: Sequence[float] | None = None,
    seed: int = 0,
    resolution: float | None = None,
    sd_resolution: float | None = None,
) -> Result:
    """Runs your sampler, for longer and on fresh seeds, until it agrees at the resolutions asked for or fails.

    `run(draws, seed)` returns positions shaped (chain, draw, target.dim), without warm-up; or those with their log
    weights and perhaps (log evidence, its standard error), as a tuple; or draws by name, as `compare` takes them.
    `max_draws` is the most that it is asked for. The other keywords are those of `compare`.
    """
    __tracebackhide__ = True
    options = given(assert_samples, locals())
    from conjcheck.kit import Target
    from conjcheck.validation.decision.terms import Evidence
    from conjcheck.validation.workflows.sampler_test import audit

    if not isinstance(target, Target) or not callable(run):
        raise InputError("assert_samples takes a target from conjcheck.target, and a function run(draws, seed)")
    drawing, settings = Drawing(**take(options, Drawing)), Settings("check", **take(options, Settings))
    reference = target._case.judged
    sample = Returned(run, target.name, target.dim, target.constrain, reference.variables, names or {}, drawing)
    longest = None if max_draws is None else whole_number("max_draws", max_draws, 1)
    record, look = audit(target.name, reference, sample, settings, longest)
    result = Result(results_of([record], settings))
    if result.verdict is Verdict.AGREE:
        return result
    more = f", and {len(look.seeds) - 1} more like it" * (len(look.seeds) > 1)
    lines = [f"{target}: {result.verdict}. {result.reason}", *sample.notes]
    if result.verdict is Verdict.INCONCLUSIVE:
        found = (check for check in Evidence(look.checks).tests if check.detail)
        lines += [
            f"The largest difference: {check.detail}." for check in sorted(found, key=lambda c: c.kind != "moment")[:1]
        ]
    lines.append(f"The last of {len(record.runs)} looks was run(draws={look.draws}, seed={look.seeds[0]}){more}.")
    raise AssertionError("\n".join([*lines, *_details(result)]))
