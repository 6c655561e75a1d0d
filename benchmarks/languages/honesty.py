"""Whether a weighted solution's error covers the truth, for models that are written in Stan and in NumPyro.

The truth is the exact solution of the same model in PyMC, which is found from its graph and by quadrature.
"""

import argparse
import sys
from fnmatch import fnmatchcase
from pathlib import Path

import conjcheck as cc
from tests.claims.manual import LANGUAGES_HONESTY
from tests.claims.scorecard import Scorecard
from tests.models.judges.journal import Journal
from tests.models.restated import RESTATED
from tests.models.restated.restatement import LANGUAGES, weighted, worst_gap


def examine(name: str, seed: int) -> dict | None:
    """By language: the largest error as a share of the stated one, or the refusal. None if there is no truth."""
    restated = RESTATED[name](seed)
    try:
        exact = cc.solve(restated.model("PyMC"), tolerance=5e-4)
    except cc.Unsolvable:
        return None
    outcomes = {}
    for language in LANGUAGES:
        try:
            solution = weighted(restated.model(language))
        except cc.Unsolvable as refusal:
            outcomes[language] = {"refusal": str(refusal)}
            continue
        gap, entry = worst_gap(solution, exact, language)
        outcomes[language] = {"share": gap / (solution.error + exact.error), "worst": entry}
    return outcomes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=["*"], metavar="GLOB")
    parser.add_argument("--seeds", type=int, default=4)
    parser.add_argument("--first-seed", type=int, default=100)
    parser.add_argument("--journal", type=Path, help="a file to keep results in, and to resume from")
    options = parser.parse_args()
    journal = Journal(options.journal)
    scorecard = Scorecard(LANGUAGES_HONESTY)
    for name in [name for name in RESTATED if any(fnmatchcase(name, pattern) for pattern in options.models)]:
        for seed in range(options.first_seed, options.first_seed + options.seeds):
            outcomes = journal.once(f"{name}:{seed}", examine, name, seed)
            print(name, seed, outcomes, file=sys.stderr, flush=True)
            for language, outcome in (outcomes or {}).items():
                scorecard.add((language, "refused"), "refusal" in outcome)
                if "share" in outcome:
                    scorecard.add((language, "cdf"), outcome["share"] <= 1)
                    scorecard.add("uncovered", outcome["share"] > 1)
    scorecard.finish()


if __name__ == "__main__":
    main()
