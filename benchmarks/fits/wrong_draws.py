"""Right and wrong draws against weighted references: `python -m benchmarks.fits.wrong_draws [RUNS] [SIZE ...]`.

No model has data, so exact chains are a map of normal ones, which owes nothing to the solver.
"""

import sys
from collections import Counter, defaultdict

import numpy as np

import conjcheck as cc
from tests.claims.manual import WRONG_DRAWS
from tests.claims.scorecard import Scorecard
from tests.models.draws.wrong_draws import hierarchy, labels, series, verdicts


def main(runs: int = 10, *sizes: int) -> None:
    counts = defaultdict(Counter)
    for size in sizes or (10, 60, 300):
        for seed, build in enumerate((hierarchy, series, labels)):
            for name, verdict in verdicts(build(size), runs, np.random.default_rng([size, seed])):
                counts[name][verdict] += 1
    print(f"| Draws | {' | '.join(f'`{each}`' for each in cc.Verdict)} |\n|---{'|--:' * 3}|")
    for name, count in counts.items():
        print(f"| {name} | {' | '.join(str(count[each]) for each in cc.Verdict)} |")
    scorecard = Scorecard(WRONG_DRAWS)
    for name, count in counts.items():
        draws = "exact" if name == "exact" else "wrong"
        for verdict in ("agree", "disagree"):
            scorecard.add((draws, verdict), count[verdict], count.total())
    scorecard.finish()


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
