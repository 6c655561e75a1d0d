"""For test suites."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from conjcheck.analytic.core.errors import InputError, unknown
from conjcheck.api import compare
from conjcheck.result import Result
from conjcheck.validation.cases.draws.gathering import Names
from conjcheck.validation.cases.draws.returned import Returned
from conjcheck.validation.limits import COARSEST
from conjcheck.validation.options import Drawing, Settings, declared, take, whole_number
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
        failed = checks[checks["outcome"] != "agree"].filter(["quantity", "statistic", "outcome", "z", "value"])
        parts += ["Checks that did not pass:", failed.dropna(axis=1, how="all").to_string(index=False, max_rows=20)]
    return parts


def assert_agrees(posterior: Any, draws: Any, **options: Any) -> Result:
    """Passes only if `conjcheck.compare`, with the same arguments, says agree: an inconclusive result fails too."""
    __tracebackhide__ = True
    result = compare(posterior, draws, **options)
    if result.verdict is Verdict.AGREE:
        return result
    opening = [f"{result.verdict}: {result.reason}", f"Exact posterior: {posterior!r:.300}"]
    raise AssertionError("\n".join([*opening, *_details(result)]))


def assert_samples(
    target: "Target",
    run: Callable[[int, int], Any],
    *,
    max_draws: int | None = None,
    names: Names | None = None,
    **options: Any,
) -> Result:
    """Runs your sampler, for longer and on fresh seeds, until it agrees at the resolutions asked for or fails.

    `run(draws, seed)` returns positions shaped (chain, draw, target.dim), without warm-up; or those with their log
    weights and perhaps (log evidence, its standard error), as a tuple; or draws by name, as `compare` takes them.
    `max_draws` is the most that it is asked for. `options` are those of `compare`.
    """
    __tracebackhide__ = True
    from conjcheck.kit import Target
    from conjcheck.validation.decision.terms import Evidence
    from conjcheck.validation.workflows.auditing import audit

    if not isinstance(target, Target) or not callable(run):
        raise InputError("assert_samples takes a target from conjcheck.target, and a function run(draws, seed)")
    drawing, known = Drawing(**take(options, Drawing)), ["seed", *COARSEST._fields]
    for key in options.keys() - known:
        raise unknown("option", key, ["max_draws", "names", *known, *(key.name for key in declared(Drawing))])
    settings, reference = Settings("check", **options), target._case.judged
    sample = Returned(run, target.name, target.dim, target.constrain, reference.variables, names or {}, drawing)
    longest = None if max_draws is None else whole_number("max_draws", max_draws, 1)
    record, look = audit(target.name, reference, sample, settings, longest)
    result = Result(results_of([record], settings))
    if result.verdict is Verdict.AGREE:
        return result
    more = f", and {len(look.seeds) - 1} more like it" * (len(look.seeds) > 1)
    lines = [f"{target}: {result.verdict}. {result.reason}"]
    if result.verdict is Verdict.INCONCLUSIVE:
        found = (check for check in Evidence(look.checks).tests if check.detail)
        lines += [
            f"The largest difference: {check.detail}." for check in sorted(found, key=lambda c: c.kind != "moment")[:1]
        ]
    lines.append(f"The last of {len(record.runs)} looks was run(draws={look.draws}, seed={look.seeds[0]}){more}.")
    raise AssertionError("\n".join([*lines, *_details(result)]))
