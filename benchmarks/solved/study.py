"""How near `cc.solve` comes to answers found without it. Prints Markdown, and each model's outcome on stderr."""

import argparse
import sys
from collections import defaultdict
from pathlib import Path

from joblib import Parallel, delayed

import conjcheck as cc
from benchmarks.solved import published, verdicts
from benchmarks.solved.examine import Outcome, examine
from benchmarks.solved.zoo import FAMILIES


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


def published_row(title: str, names: list[str], gap, unit: str, limit: float, folder: Path) -> str:
    gaps = []
    for name in names:
        model, entry = published.load(name, folder)
        try:
            gaps.append(gap(cc.solve(model), entry))
        except cc.Unsolvable as refusal:
            print(f"{name} refused: {refusal}", file=sys.stderr)
    refused = len(names) - len(gaps)
    faults = refused + sum(not gap <= limit for gap in gaps)
    return f"| {title} | {len(names)} | {len(gaps)} | {refused} | {max(gaps, default=0):.2g} {unit} | | | | {faults} |"


def accuracy(first_seed: int, jobs: int, folder: Path) -> None:
    work = [(family, first_seed + seed) for family in FAMILIES.values() for seed in range(family.seeds)]
    by_kind = defaultdict(list)
    for outcome in Parallel(jobs, return_as="generator")(delayed(examine)(*one) for one in work):
        by_kind[outcome.family.kind].append(outcome)
        print(outcome, file=sys.stderr, flush=True)
    errors = "Worst CDF error | Worst `error` | `error` is a bound"
    print(f"| Kind | Models | Solved | Refused | {errors} | Slowest refusal | Faults |\n|---{'|--:' * 8}|")
    for kind, outcomes in by_kind.items():
        print(row(kind, outcomes))
    print(row("**all of these**", [outcome for outcomes in by_kind.values() for outcome in outcomes]), flush=True)
    if not folder.is_dir():
        print(f"Two rows are left out: the public data sets are not in {folder}", file=sys.stderr)
        return
    quadratures = list(published.SOLVED_MODELS), published.gap_to_quadrature, "in evidence, means and sds", 1e-4
    print(published_row("`solved_models.json`", *quadratures, folder))
    draws = list(published.POSTERIORDB), published.gap_to_draws, "Monte Carlo errors", 4
    print(published_row("posteriordb", *draws, folder), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=-1)
    parser.add_argument("--first-seed", type=int, default=0, help="another gives other models")
    parser.add_argument("--data", type=Path, default=published.SHARED, help="the folder of the public data sets")
    parser.add_argument("--only", choices=["accuracy", "verdicts"])
    options = parser.parse_args()
    if options.only != "verdicts":
        accuracy(options.first_seed, options.jobs, options.data)
    if options.only != "accuracy":
        print("", *verdicts.table(options.first_seed), sep="\n")


if __name__ == "__main__":
    main()
