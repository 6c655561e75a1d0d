"""For test suites."""

from typing import Any

from conjcheck.api import compare
from conjcheck.result import Result
from conjcheck.validation.results.verdicts import Verdict

__all__ = ["assert_agrees"]


def assert_agrees(posterior: Any, draws: Any, **options: Any) -> Result:
    """Passes only if `conjcheck.compare`, with the same arguments, says agree: an inconclusive result fails too."""
    __tracebackhide__ = True
    result = compare(posterior, draws, **options)
    if result.verdict is Verdict.AGREE:
        return result
    summary, checks = result.summary(), result.checks()
    parts = [f"{result.verdict}: {result.reason}", f"Exact posterior: {posterior!r:.300}"]
    parts.append(
        summary.filter(["mean", "mcmc_mean", "sd", "mcmc_sd", "mcmc_ess_bulk", "mcmc_r_hat"]).to_string(max_rows=20)
    )
    if len(checks):
        failed = checks[checks["outcome"] != "agree"].filter(["quantity", "statistic", "outcome", "z", "value"])
        parts += ["Checks that did not pass:", failed.dropna(axis=1, how="all").to_string(index=False, max_rows=20)]
    raise AssertionError("\n".join(parts))
