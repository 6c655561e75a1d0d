"""How near `cc.solve` comes to answers found without it. Prints Markdown, and each model's outcome on stderr."""

import argparse
import sys
from collections import Counter, defaultdict
from pathlib import Path

from joblib import Parallel, delayed

import conjcheck as cc
from benchmarks.solved import verdicts
from tests.claims.manual import SOLVED_STUDY
from tests.claims.scorecard import Scorecard
from tests.models import published
from tests.models.judges.journal import Journal
from tests.models.judges.zoo import Outcome, examine
from tests.models.zoo import FAMILIES

# The least gap to quadrature that does not round to the manual's 2e-6.
QUADRATURE_GAP = 2.5e-6


def row(kind: str, outcomes: list[Outcome]) -> str:
    solved = [outcome for outcome in outcomes if outcome.refusal is None]
    cells = [
        kind,
        len(outcomes),
        len(solved),
        len(outcomes) - len(solved),
        f"{max((outcome.true_error for outcome in solved), default=0):.1e}",
        f"{max((outcome.stated_error for outcome in solved), default=0):.1e}",
        f"{sum(outcome.is_bounded for outcome in solved)} of {len(solved)}",
        f"{max((outcome.seconds for outcome in outcomes if outcome.refusal), default=0):.1f} s",
        sum(bool(outcome.faults) for outcome in outcomes),
    ]
    return f"| {' | '.join(map(str, cells))} |"


def published_row(title: str, names: list[str], gap, unit: str, limit: float, folder: Path, journal: Journal) -> str:
    def measure(name: str) -> float | None:
        model, entry = published.load(name, folder)
        try:
            return gap(cc.solve(model), entry)
        except cc.Unsolvable as refusal:
            print(f"{name} refused: {refusal}", file=sys.stderr)
            return None

    measured = [journal.once(name, measure, name) for name in names]
    gaps = [distance for distance in measured if distance is not None]
    refused = len(names) - len(gaps)
    faults = refused + sum(not gap <= limit for gap in gaps)
    return f"| {title} | {len(names)} | {len(gaps)} | {refused} | {max(gaps, default=0):.2g} {unit} | | | | {faults} |"


def accuracy(first_seed: int, jobs: int, folder: Path, journal: Journal, truths: Journal, scorecard: Scorecard) -> None:
    # Every family once before any twice, so that a study cut short is still broad.
    rounds = range(max(family.seeds for family in FAMILIES.values()))
    cases = [(family, first_seed + seed) for seed in rounds for family in FAMILIES.values() if seed < family.seeds]
    work = {f"{family.name}:{seed}": (family, seed) for family, seed in cases}
    left = [key for key in work if key not in journal.results]
    outcomes = Parallel(jobs, return_as="generator")(delayed(examine)(*work[key], truths) for key in left)
    for key, outcome in zip(left, outcomes, strict=True):
        journal.keep(key, {name: value for name, value in vars(outcome).items() if name != "family"})
        print(outcome, file=sys.stderr, flush=True)
    by_kind = defaultdict(list)
    for key, (family, _) in work.items():
        outcome = Outcome(family, **journal.results[key])
        by_kind[family.kind].append(outcome)
        scorecard.add("faults", bool(outcome.faults))
        scorecard.add("refused", outcome.refusal is not None)
    errors = "Worst CDF error | Worst `error` | `error` is a bound"
    print(f"| Kind | Models | Solved | Refused | {errors} | Slowest refusal | Faults |\n|---{'|--:' * 8}|")
    for kind, outcomes in by_kind.items():
        print(row(kind, outcomes))
    print(row("**all of these**", [outcome for outcomes in by_kind.values() for outcome in outcomes]), flush=True)
    if not folder.is_dir():
        print(f"Two rows are left out: the public data sets are not in {folder}", file=sys.stderr)
        return
    quadratures = list(published.SOLVED_MODELS), published.gap_to_quadrature, "in evidence, means and sds", 1e-4
    print(published_row("`solved_models.json`", *quadratures, folder, journal))
    for name in published.SOLVED_MODELS:
        gap = journal.results[name]
        scorecard.add("quadrature", gap is None or not gap < QUADRATURE_GAP)
    draws = list(published.POSTERIORDB), published.gap_to_draws, "Monte Carlo errors", 4
    print(published_row("posteriordb", *draws, folder, journal), flush=True)


def nuts_verdicts(first_seed: int, journal: Journal, scorecard: Scorecard) -> None:
    counted = journal.once("verdict counts", verdicts.count_verdicts, first_seed)
    print("\n| Default `pm.sample` on | Runs | `agree` | `inconclusive` | `disagree` |\n|---|--:|--:|--:|--:|")
    for difficulty, rows in counted.items():
        for title, stored in rows.items():
            counts = Counter(stored)
            print(
                f"| {title} | {counts.total()} | {counts['agree']} | {counts['inconclusive']} | {counts['disagree']} |"
            )
            for verdict in ("agree", "disagree"):
                scorecard.add((difficulty, verdict), counts[verdict], counts.total())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=-1)
    parser.add_argument("--first-seed", type=int, default=0, help="another gives other models")
    parser.add_argument("--data", type=Path, default=published.SHARED, help="the folder of the public data sets")
    parser.add_argument("--only", choices=["accuracy", "verdicts"])
    parser.add_argument("--journal", type=Path, help="a file to keep results in, and to resume from")
    parser.add_argument("--truths", type=Path, help="a file to keep the truths in, which take most of the time")
    options = parser.parse_args()
    journal = Journal(options.journal)
    scorecard = Scorecard(SOLVED_STUDY)
    if options.only != "verdicts":
        accuracy(options.first_seed, options.jobs, options.data, journal, Journal(options.truths), scorecard)
    if options.only != "accuracy":
        nuts_verdicts(options.first_seed, journal, scorecard)
    scorecard.finish()


if __name__ == "__main__":
    main()
