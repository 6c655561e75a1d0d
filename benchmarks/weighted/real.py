"""Weighted solutions of real and of nonlinear models, against long NUTS runs and posteriordb's reference draws."""

import argparse
import logging
import sys
from pathlib import Path

import numpy as np
import pymc as pm

import conjcheck as cc
from tests.claims.manual import WEIGHTED_REAL
from tests.claims.scorecard import Scorecard
from tests.models import books, nonlinear, published
from tests.models.judges.journal import Journal
from tests.models.judges.weighted import against_posteriordb, forced

CHAINS = 4
DRAWS = 4_000
# In standard errors: the largest gap that the manual reports, and one that chance gives in 1 study of 100.
REPORTED_GAP = 2.8
WRONG_GAP = 4
# The largest have smaller twins here. NUTS would take hours on an ODE, which the tests hold to its closed form instead.
NONLINEAR = [name for name in nonlinear.MODELS if name not in ("items-large", "graded-large", "predators")]


def against_nuts(name: str, folder: Path) -> dict:
    """The verdict on a long and careful run, and the largest gap between its CDFs and the solution's."""
    model = nonlinear.build(name) if name in NONLINEAR else books.build(name, folder)
    solution = forced(model)
    fit = pm.sample(DRAWS, chains=CHAINS, cores=1, target_accept=0.95, model=model, random_seed=0, progressbar=False)
    result = cc.compare(solution, fit)
    levels = np.linspace(0.02, 0.98, 49)
    entries = solution.entries({key: values.to_numpy() for key, values in fit.posterior.items()})
    quantiles = {entry: solution.marginal(entry).ppf(levels) for entry in entries}
    gaps = [
        (entries[e].reshape(-1, 1) <= at).mean(axis=0) - solution.marginal(e).cdf(at) for e, at in quantiles.items()
    ]
    run = {"verdict": result.verdict, "gap": np.abs(gaps).max(), "error": solution.error, "reason": result.reason}
    print(name, run, file=sys.stderr, flush=True)
    return run


def score_runs(kind: str, runs: list[dict], scorecard: Scorecard) -> None:
    counts = {str(verdict): sum(run["verdict"] == verdict for run in runs) for verdict in cc.Verdict}
    widest_gap = max(run["gap"] for run in runs)
    print(f"Long NUTS runs on {len(runs)} {kind} models: {counts}; the widest gap in a CDF is {widest_gap:.3f}.")
    for verdict in ("agree", "disagree"):
        scorecard.add((kind, verdict), counts[verdict], len(runs))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=published.SHARED, help="the folder of the public data sets")
    parser.add_argument("--journal", type=Path, help="a file to keep results in, and to resume from")
    options = parser.parse_args()
    scorecard = Scorecard(WEIGHTED_REAL)
    logging.getLogger("pymc").setLevel(logging.ERROR)
    journal = Journal(options.journal)
    score_runs("nonlinear", [journal.once(name, against_nuts, name, options.data) for name in NONLINEAR], scorecard)
    if not options.data.is_dir():
        print(f"The real models are left out: the public data sets are not in {options.data}", file=sys.stderr)
        scorecard.finish()
    scores = [journal.once(name, against_posteriordb, name, options.data) for name in published.POSTERIORDB]
    print(f"posteriordb: {len(scores)} models, all within {max(scores):.1f} standard errors.", flush=True)
    score_runs("textbook", [journal.once(name, against_nuts, name, options.data) for name in books.MODELS], scorecard)
    for score in scores:
        scorecard.add("near", round(score, 1) <= REPORTED_GAP)
        scorecard.add("far", not score <= WRONG_GAP)
    scorecard.finish()


if __name__ == "__main__":
    main()
