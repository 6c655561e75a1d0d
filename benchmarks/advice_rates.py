"""How often advice cries wolf, and how often it names a planted fault. Prints a Markdown table."""

import argparse
from collections import Counter

from joblib import Parallel, delayed

from tests.claims.manual import ADVICE_RATES
from tests.claims.scorecard import Scorecard
from tests.models.faults.advice_tables import KINDS, tally

# Of each kind, shared out among its models.
SOUND_TABLES = 1000
FAULTY_TABLES = 420
BATCH = 25


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="a multiple of the standard number of tables")
    scale = parser.parse_args().scale
    scorecard = Scorecard(ADVICE_RATES)
    print("| Tables drawn with | Tables | Any flag | The right cause | Worst model |\n|" + "---|" * 5)
    for name, kind in KINDS.items():
        runs = range(round(scale * (FAULTY_TABLES if kind.cause else SOUND_TABLES)))
        counts = sum(Parallel(-1)(delayed(tally)(name, runs[i : i + BATCH]) for i in runs[::BATCH]), Counter())
        models = [model for outcome, model in counts if outcome == "tables"]
        flagged = sum(counts["flagged", model] for model in models)
        right = sum(counts["right", model] for model in models)
        scorecard.add((name, "flagged"), flagged, len(runs))
        if kind.cause:
            scorecard.add((name, "right"), right, len(runs))
        rates = {m: counts["right" if kind.cause else "flagged", m] / counts["tables", m] for m in models}
        worst = (min if kind.cause else max)(rates, key=rates.get)
        cells = [name, f"{len(runs):,}", f"{flagged / len(runs):.1%}", f"{right / len(runs):.1%}" if kind.cause else ""]
        print(f"| {' | '.join(cells)} | {worst}, {rates[worst]:.1%} |", flush=True)
    scorecard.finish()


if __name__ == "__main__":
    main()
