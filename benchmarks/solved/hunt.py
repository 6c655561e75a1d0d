"""Holds plain `cc.solve` to each model's truth. Prints Markdown, and each model's outcome on stderr."""

import argparse
import sys
from collections import Counter, defaultdict

from tests.claims.manual import SOLVED_HUNT
from tests.claims.scorecard import Scorecard
from tests.models.hunt import CASES
from tests.models.judges.hunt import judge

OUTCOMES = ["exact", "weighted", "improper", "refused", "wrong"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", help="kinds, such as `heavy_tails`, or the names of models")
    only = set(parser.parse_args().only)
    counts = defaultdict(Counter)
    for name, case in CASES.items():
        if not only or only & {name, case.kind}:
            finding = judge(case)
            counts[case.kind][finding.outcome] += 1
            print(f"{name} {finding.seconds:.1f} s, {finding.outcome}", *finding.remarks, sep="\n    ", file=sys.stderr)
    print("| Kind | Right, exact | Right, weighted | Improper, and refused | Proper, but refused | Wrong |")
    print(f"|---{'|--:' * len(OUTCOMES)}|")
    totals = sum(counts.values(), Counter())
    for title, row in (counts | {"**All**": totals}).items():
        print(f"| {title} | {' | '.join(str(row[outcome]) for outcome in OUTCOMES)} |")
    scorecard = Scorecard(SOLVED_HUNT)
    scorecard.add("wrong", totals["wrong"], totals.total())
    # The kinds differ so much that the manual's shares hold only for all of them together.
    if not only:
        scorecard.add("refused", totals["refused"], totals.total())
        scorecard.add("exact", totals["exact"], totals.total())
    scorecard.finish()


if __name__ == "__main__":
    main()
