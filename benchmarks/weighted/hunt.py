"""Runs rounds of the hunt, and counts the answers that are right, refused and wrong."""

import argparse
import sys
import time
from collections import Counter
from fnmatch import fnmatchcase
from pathlib import Path

import conjcheck as cc
from conjcheck.analytic.solver.plan import Request
from conjcheck.front_ends.registry import open_model
from conjcheck.front_ends.solving import solve_model
from tests.claims.manual import WEIGHTED_HUNT
from tests.claims.scorecard import Scorecard
from tests.models.judges.journal import Journal
from tests.models.judges.weighted_hunt import judged, pose, verdicts
from tests.models.weighted_hunt.truth import FAMILIES

ROUNDS = 3
MODELS_IN_A_ROUND = 60


def members(number: int) -> list[tuple[str, int]]:
    """A round's families and seeds. Each kind has an equal share, and its families take turns."""
    kinds = sorted({name.partition("/")[0] for name in FAMILIES})
    each = MODELS_IN_A_ROUND // len(kinds)
    chosen = []
    for kind in kinds:
        names = [name for name in FAMILIES if name.startswith(f"{kind}/")]
        chosen += [(names[seed % len(names)], seed) for seed in range(100 * number, 100 * number + each)]
    return chosen


def examine(name: str, seed: int) -> dict:
    model, truth = pose(name, seed)
    start = time.process_time()
    try:
        solution = solve_model(open_model(model), Request(None))
    except cc.Unsolvable as refusal:
        return {"outcome": "refused", "seconds": round(time.process_time() - start), "why": str(refusal)}
    seconds = round(time.process_time() - start)
    result = judged(solution, truth) | {"seconds": seconds, "method": solution.method}
    return result | verdicts(solution, truth, seed + len(name))


def score(result: dict, scorecard: Scorecard) -> None:
    scorecard.add("refused", result["outcome"] == "refused")
    if result["outcome"] == "refused":
        return
    scorecard.add("wrong", result["outcome"] == "wrong")
    for draws in ("exact", "spoiled"):
        for verdict in ("agree", "disagree"):
            scorecard.add((draws, verdict), result[draws] == verdict)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=["*"], metavar="GLOB", help="such as 'funnels/*' or '*:104'")
    parser.add_argument("--rounds", type=int, nargs="+", default=range(1, ROUNDS + 1))
    parser.add_argument("--journal", type=Path, help="a file to keep results in, and to resume from")
    options = parser.parse_args()
    journal = Journal(options.journal)
    scorecard = Scorecard(WEIGHTED_HUNT)
    print("| Round | Right | Refused | Wrong | Exact draws that `disagree` | Spoiled draws that `agree` |")
    print("|--:" * 6 + "|")
    for number in options.rounds:
        counts = Counter()
        for name, seed in members(number):
            if any(fnmatchcase(f"{name}:{seed}", pattern) for pattern in options.models):
                result = journal.once(f"{name}:{seed}", examine, name, seed)
                print(f"{name}:{seed}", result, file=sys.stderr, flush=True)
                score(result, scorecard)
                counts[result["outcome"]] += 1
                counts["false alarms"] += result.get("exact") == "disagree"
                counts["misses"] += result.get("spoiled") == "agree"
        cells = [number, *(counts[key] for key in ("right", "refused", "wrong", "false alarms", "misses"))]
        print(f"| {' | '.join(map(str, cells))} |")
    scorecard.finish()


if __name__ == "__main__":
    main()
