"""The verdict on a calibration, from the outcomes of its simulations."""

from collections.abc import Mapping, Sequence
from itertools import islice
from typing import Any

import numpy as np
from scipy import stats

from conjcheck.analytic.core.domains import Array
from conjcheck.validation.checks.statistics import POWER_Z
from conjcheck.validation.results import curves
from conjcheck.validation.results.records import Calibration, CaseRecord, Check
from conjcheck.validation.results.verdicts import COARSEST_RESOLUTION, DISAGREE_BELOW, Verdict, from_p
from conjcheck.validation.wording import plural

FEWEST_SIMULATIONS = 20
_TOLERATED_FAILURES = 0.01


def _rank_p(ranks: Array) -> float:
    levels = curves.ECDF_LEVELS[1:-1]
    below, expected = (ranks[:, None] <= levels).sum(axis=0), stats.binom(len(ranks), levels)
    return float(2 * len(levels) * np.minimum(expected.cdf(below), expected.sf(below - 1)).min())


def _checks(finished: Sequence[Mapping[str, Any]]) -> tuple[list[Check], float]:
    """Simulations are independent, so their errors need no ESS. Also gives the resolution."""
    count, rows, resolution = len(finished), list[dict[str, Any]](), 0.0
    for name in finished[0]["ranks"]:
        p = _rank_p(np.array([outcome["ranks"][name] for outcome in finished]))
        rows.append({"kind": "rank", "quantity": name, "statistic": "ranks", "adjusted_p": p})
    terms = len(rows) + 3 * len(finished[0]["errors"])
    for name in finished[0]["errors"]:
        errors = np.array([outcome["errors"][name] for outcome in finished])
        standard_errors = np.maximum(errors.std(axis=0, ddof=1) / np.sqrt(count), 1e-12)
        resolution = max(
            resolution, (stats.t.isf(DISAGREE_BELOW / terms / 2, count - 1) + POWER_Z) * standard_errors[0]
        )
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


def conclude(record: CaseRecord, outcomes: Sequence[Mapping[str, Any]]) -> None:
    finished = [outcome for outcome in outcomes if "failure" not in outcome]
    failures = [outcome["failure"] for outcome in outcomes if "failure" in outcome]
    confirmed = [outcome["rerun"] for outcome in outcomes if outcome.get("rerun")]
    record.calibration = calibration = Calibration(
        simulations=len(outcomes), failed=len(failures), rerun=sum("rerun" in outcome for outcome in outcomes), ranks=[]
    )
    worst = None
    if len(finished) > 1:
        record.checks, record.resolution = _checks(finished)
        worst = min(record.checks, key=lambda check: check.adjusted_p or 0)
        names = [*islice(list(finished[0]["ranks"])[:-1], curves.MOST_PLOTTED - 1), "log likelihood"]
        ranks = {name: np.array([outcome["ranks"][name] for outcome in finished]) for name in names}
        calibration.ranks = [curves.ecdf(name, values, len(values)) for name, values in ranks.items()]
    # Leaving out many simulations would bias the ranks of the rest.
    too_many_failed = len(failures) > _TOLERATED_FAILURES * len(outcomes)
    record.verdict, out_of = Verdict.INCONCLUSIVE, f"of {plural(len(outcomes), 'simulation')}"
    if confirmed:
        record.verdict = Verdict.DISAGREE
        record.reason = (
            f"In {len(confirmed)} {out_of} two runs missed the exact posterior; in the first, t{confirmed[0][1:]}"
        )
        record.checks.append(
            Check(
                kind="diagnostic",
                quantity="simulations",
                statistic="second runs",
                outcome=Verdict.DISAGREE,
                value=len(confirmed),
            )
        )
    elif too_many_failed:
        record.reason = f"{len(failures)} {out_of} could not be judged; in the first, {failures[0]}."
    elif worst is None or len(finished) < FEWEST_SIMULATIONS:
        record.reason = f"Too few simulations to tell: run at least {FEWEST_SIMULATIONS}."
    elif worst.outcome == Verdict.DISAGREE:
        record.verdict = Verdict.DISAGREE
        where = f"the {worst.statistic} of {worst.quantity} (adjusted p = {worst.adjusted_p:.1g})"
        record.reason = f"The sampler is not calibrated: see {where}."
    elif worst.outcome == Verdict.INCONCLUSIVE or (record.resolution or np.inf) > COARSEST_RESOLUTION:
        record.reason = (
            f"The result is borderline or too coarse; about {3 * len(outcomes):,} simulations would settle it."
        )
    else:
        record.verdict = Verdict.AGREE
        record.reason = (
            f"Over {plural(len(finished), 'simulation')} the ranks are uniform and the draws match their exact "
            f"posteriors; a mean off by {record.resolution:.2g} sd would have been caught."
        )
    if failures and not too_many_failed:
        record.notes.append(f"{len(failures)} {out_of} left out; in the first, {failures[0]}.")
