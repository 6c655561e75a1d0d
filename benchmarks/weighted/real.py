"""Weighted solutions of real models, against long NUTS runs and against posteriordb's reference draws."""

import argparse
import logging
import sys
from pathlib import Path

import numpy as np
import pymc as pm

import conjcheck as cc
from tests.claims.manual import WEIGHTED_REAL
from tests.claims.scorecard import Scorecard
from tests.models import books, published
from tests.models.judges.journal import Journal
from tests.models.judges.weighted import against_posteriordb, forced

CHAINS = 4
DRAWS = 4_000
# In standard errors: the largest gap that the manual reports, and one that chance gives in 1 study of 100.
REPORTED_GAP = 2.8
WRONG_GAP = 4


def against_nuts(name: str, folder: Path) -> dict:
    """The verdict on a long and careful run, and the largest gap between its CDFs and the solution's."""
    model = books.build(name, folder)
    solution = forced(model)
    fit = pm.sample(DRAWS, chains=CHAINS, cores=1, target_accept=0.95, model=model, random_seed=0, progressbar=False)
    result = cc.compare(solution, fit)
    levels = np.linspace(0.02, 0.98, 49)
    entries = solution.entries({key: values.to_numpy() for key, values in fit.posterior.items()})
    quantiles = {entry: solution.marginal(entry).ppf(levels) for entry in entries}
    gaps = [
        (entries[e].reshape(-1, 1) <= at).mean(axis=0) - solution.marginal(e).cdf(at) for e, at in quantiles.items()
    ]
    return {"verdict": result.verdict, "gap": np.abs(gaps).max(), "error": solution.error, "reason": result.reason}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=published.SHARED, help="the folder of the public data sets")
    parser.add_argument("--journal", type=Path, help="a file to keep results in, and to resume from")
    options = parser.parse_args()
    scorecard = Scorecard(WEIGHTED_REAL)
    if not options.data.is_dir():
        print(f"The real models are left out: the public data sets are not in {options.data}", file=sys.stderr)
        scorecard.finish()
    logging.getLogger("pymc").setLevel(logging.ERROR)
    journal = Journal(options.journal)
    scores = [journal.once(name, against_posteriordb, name, options.data) for name in published.POSTERIORDB]
    print(f"posteriordb: {len(scores)} models, all within {max(scores):.1f} standard errors.", flush=True)
    runs = [journal.once(name, against_nuts, name, options.data) for name in books.MODELS]
    verdicts = ", ".join(f"{sum(run['verdict'] == each for run in runs)} {each}" for each in cc.Verdict)
    print(
        f"Long NUTS runs: {len(runs)} models, {verdicts}; the widest gap in a CDF is {max(r['gap'] for r in runs):.3f}."
    )
    for score in scores:
        scorecard.add("near", round(score, 1) <= REPORTED_GAP)
        scorecard.add("far", not score <= WRONG_GAP)
    for verdict in ("agree", "disagree"):
        scorecard.add(verdict, sum(run["verdict"] == verdict for run in runs), len(runs))
    scorecard.finish()


if __name__ == "__main__":
    main()
