"""Whether a weighted solution's errors cover the truth, on the models of the zoo that quadrature solves too."""

import argparse
import sys
import time
from fnmatch import fnmatchcase
from pathlib import Path

import numpy as np

import conjcheck as cc
from tests.claims.manual import WEIGHTED_HONESTY
from tests.claims.scorecard import Scorecard
from tests.models.judges.journal import Journal
from tests.models.judges.weighted import cdf_gaps, forced
from tests.models.zoo import FAMILIES


def examine(name: str, seed: int) -> dict | None:
    model, _ = FAMILIES[name].pose(seed)
    try:
        exact = cc.solve(model, tolerance=1e-4)
    except cc.Unsolvable:
        return None
    start = time.process_time()
    try:
        weighted = forced(model)
    except cc.Unsolvable as refusal:
        return {"refusal": str(refusal), "seconds": time.process_time() - start}
    gaps = cdf_gaps(weighted, exact.marginals)
    evidence = weighted.log_evidence()
    worst = max(gaps, key=gaps.get)
    moments = {}
    for entry in gaps:
        (mean, variance), (true_mean, true_variance) = (each.marginal(entry).stats() for each in (weighted, exact))
        if np.isinf([true_mean, true_variance])[np.isfinite([mean, variance])].any():
            moments[entry] = "has a moment that does not exist"
    return {
        "seconds": time.process_time() - start,
        "worst": worst,
        "share": gaps[worst] / (weighted.error + exact.error),
        "evidence_share": None
        if evidence is None
        else abs(evidence - exact.log_evidence()) / (weighted.log_evidence_error + exact.log_evidence_error),
        "moments": moments,
        "method": weighted.method,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=["*"], metavar="GLOB")
    parser.add_argument("--first-seed", type=int, default=100)
    parser.add_argument("--journal", type=Path, help="a file to keep results in, and to resume from")
    options = parser.parse_args()
    journal = Journal(options.journal)
    outcomes = []
    names = [name for name in FAMILIES if any(fnmatchcase(name, pattern) for pattern in options.models)]
    for name, seed in [(each, options.first_seed + k) for each in names for k in range(FAMILIES[each].seeds)]:
        if outcome := journal.once(f"{name}:{seed}", examine, name, seed):
            print(name, seed, outcome, file=sys.stderr, flush=True)
            outcomes.append(outcome)
    solved = [each for each in outcomes if "refusal" not in each]
    evidences = [each["evidence_share"] for each in solved if each["evidence_share"] is not None]
    print(
        "| Models | Refused | `error` covers every CDF | The evidence's error covers it | Moments that do not exist |"
    )
    print("|--:|--:|--:|--:|--:|")
    covered = f"{sum(each['share'] <= 1 for each in solved)} of {len(solved)}"
    cells = [
        len(outcomes),
        len(outcomes) - len(solved),
        covered,
        f"{sum(s <= 1 for s in evidences)} of {len(evidences)}",
    ]
    print(f"| {' | '.join(map(str, cells))} | {sum(bool(each['moments']) for each in solved)} |")
    scorecard = Scorecard(WEIGHTED_HONESTY)
    scorecard.add("refused", len(outcomes) - len(solved), len(outcomes))
    scorecard.add("cdf", sum(outcome["share"] <= 1 for outcome in solved), len(solved))
    scorecard.add("evidence", sum(share <= 1 for share in evidences), len(evidences))
    scorecard.finish()


if __name__ == "__main__":
    main()
