"""The checks of a calibration, from the outcomes of its simulations."""

from collections.abc import Mapping, Sequence
from itertools import islice
from typing import Any

import numpy as np
from scipy import stats

from conjcheck.analytic.core.domains import Array
from conjcheck.validation.checks.draws.error_bars import Precise
from conjcheck.validation.checks.draws.resolution import of_mean
from conjcheck.validation.checks.draws.scores import normal_scores
from conjcheck.validation.limits import COARSEST
from conjcheck.validation.results import curves
from conjcheck.validation.results.records.draws import Check
from conjcheck.validation.results.records.plots import Ecdf
from conjcheck.validation.results.verdicts import Verdict, from_p

FEWEST_SIMULATIONS = 20
_TOLERATED_FAILURES = 0.01
# A rank among a few dozen draws shows a shift a little less than the posterior's own CDF would.
_RANK_LOSS = 1.05


def _rank_p(ranks: Array) -> float:
    levels = curves.ECDF_LEVELS[1:-1]
    below, expected = (ranks[:, None] <= levels).sum(axis=0), stats.binom(len(ranks), levels)
    return float(2 * len(levels) * np.minimum(expected.cdf(below), expected.sf(below - 1)).min())


def _rank_moments(name: str, finished: Sequence[Mapping[str, Any]]) -> list[dict[str, Any]]:
    """The normal scores of uniform ranks are standard normal. A true value that ranks high has draws that are low."""
    scores, count = -normal_scores(np.array([outcome["ranks"][name] for outcome in finished])), len(finished)
    squares, total = stats.chi2(count), np.square(scores).sum()
    found = {
        "mean": (scores.mean(), scores.mean() * np.sqrt(count)),
        "spread": (np.sqrt(count / total) - 1, stats.norm.isf(np.clip(squares.cdf(total), 1e-300, 1 - 1e-16))),
    }
    return [
        {
            "kind": "moment",
            "quantity": name,
            "statistic": key,
            "value": value,
            "z": z,
            "adjusted_p": 2 * stats.norm.sf(abs(z)),
        }
        for key, (value, z) in found.items()
    ]


def _pooled(finished: Sequence[Mapping[str, Any]]) -> tuple[list[Check], float]:
    """Simulations are independent, so their errors need no ESS. Also gives the resolution."""
    count, rows, resolution = len(finished), list[dict[str, Any]](), 0.0
    for name in finished[0]["ranks"]:
        p = _rank_p(np.array([outcome["ranks"][name] for outcome in finished]))
        rows.append({"kind": "rank", "quantity": name, "statistic": "ranks", "adjusted_p": p})
    terms = len(rows) + 3 * len(finished[0].get("errors", ()))
    if "errors" not in finished[0]:
        rows += [row for name in finished[0]["ranks"] for row in _rank_moments(name, finished)]
        terms = len(rows)
        resolution = _RANK_LOSS * of_mean(Precise(count, np.inf), terms)
    for name in finished[0].get("errors", ()):
        errors = np.array([outcome["errors"][name] for outcome in finished])
        standard_errors = np.maximum(errors.std(axis=0, ddof=1) / np.sqrt(count), 1e-12)
        resolution = max(resolution, of_mean(Precise(standard_errors[0] ** -2, count - 1), terms))
        for statistic, value, error in zip(
            ("mean", "spread", "squared bias"), errors.mean(axis=0), standard_errors, strict=True
        ):
            z = value / error
            p = stats.t.sf(z, count - 1) if statistic == "squared bias" else 2 * stats.t.sf(abs(z), count - 1)
            rows.append(
                {"kind": "moment", "quantity": name, "statistic": statistic, "value": value, "z": z, "adjusted_p": p}
            )
    adjusted = [row | {"adjusted_p": min(1.0, terms * row["adjusted_p"])} for row in rows]
    return [Check.model_validate(row | {"outcome": from_p(row["adjusted_p"])}) for row in adjusted], resolution


def calibration_checks(outcomes: Sequence[Mapping[str, Any]]) -> list[Check]:
    finished = [outcome for outcome in outcomes if "failure" not in outcome]
    failures = [outcome["failure"] for outcome in outcomes if "failure" in outcome]
    confirmed = [outcome["rerun"] for outcome in outcomes if outcome.get("rerun")]
    checks, resolution = _pooled(finished) if len(finished) > 1 else ([], np.inf)
    # Leaving out many simulations would bias the ranks of the rest.
    tolerated = _TOLERATED_FAILURES * len(outcomes)
    has_exact = any("errors" in outcome for outcome in finished)
    checks += (
        []
        if has_exact
        else [
            Check(
                kind="moment",
                quantity="exact posteriors",
                statistic="errors",
                outcome="skipped",
                detail="no simulation is solved",
            )
        ]
    )
    for statistic, passed, value, limit, detail in (
        ("simulations", len(finished) >= FEWEST_SIMULATIONS, len(finished), FEWEST_SIMULATIONS, None),
        ("failures", len(failures) <= tolerated, len(failures), tolerated, next(iter(failures), None)),
        ("resolution", resolution <= COARSEST.resolution, resolution, COARSEST.resolution, None),
    ):
        checks.append(Check.diagnostic("simulations", statistic, passed, value=value, tolerance=limit, detail=detail))
    if confirmed:
        missed = Check.diagnostic("simulations", "second runs", False, value=len(confirmed), detail=confirmed[0])
        checks.append(missed.model_copy(update={"outcome": Verdict.DISAGREE}))
    return checks


def rank_curves(outcomes: Sequence[Mapping[str, Any]]) -> list[Ecdf]:
    ranks = [outcome["ranks"] for outcome in outcomes if "failure" not in outcome]
    if len(ranks) < 2:
        return []
    names = [*islice(list(ranks[0])[:-1], curves.MOST_PLOTTED - 1), "log likelihood"]
    return [curves.ecdf(name, np.array([rank[name] for rank in ranks]), len(ranks)) for name in names]
