"""The verdict's error rates against weighted references, each of which has a Monte Carlo error of its own."""

import argparse
import logging
from collections import Counter
from pathlib import Path

import numpy as np
import pymc as pm
from scipy import special, stats

import conjcheck as cc
from benchmarks.error_rates import judged
from tests.claims.manual import WEIGHTED_VERDICTS
from tests.claims.scorecard import Scorecard
from tests.models import simulated
from tests.models.draws.scenarios import chains, through
from tests.models.judges.journal import Journal
from tests.models.judges.weighted import forced

RUNS_PER_REFERENCE = 40
# The error in the mean of the wrong runs, in sds.
SHIFT = 0.15
# The manual's figures are those of this many references.
QUOTED_REFERENCES = 37


def conjugate(rng: np.random.Generator):
    """A model with a new posterior for each seed, and what carries normal chains to its draws."""
    shape = rng.uniform(1.5, 6)
    df = rng.uniform(8, 20)
    y = rng.normal()
    with pm.Model() as model:
        precision = pm.Gamma("precision", shape, 1)
        pm.Normal("y", pm.Normal("mu", 0, precision**-0.5), precision**-0.5, observed=y)
        pm.StudentT("t", df)
    precisions = stats.gamma(shape + 0.5, scale=1 / (1 + y**2 / 4))

    def draws(z: np.ndarray, shift: float) -> dict[str, np.ndarray]:
        precision = through(precisions, z[..., 0])
        mu = y / 2 + z[..., 1] / np.sqrt(2 * precision) + shift * np.sqrt((1 + y**2 / 4) / (shape - 0.5) / 2)
        return {"precision": precision, "mu": mu, "t": special.stdtrit(df, special.ndtr(z[..., 2]))}

    return model, draws


def rates(seed: int) -> dict[str, Counter]:
    """Runs of ordinary length, and a few long ones, in which the reference's error is the larger."""
    rng = np.random.default_rng(seed)
    model, draws = conjugate(rng)
    solution = forced(model)
    verdicts = {"correct": Counter(), "shifted": Counter()}
    for run in range(RUNS_PER_REFERENCE):
        z = chains(rng, 3, lag_one=rng.uniform(-0.3, 0.6), length=10_000 if run == 0 else 1_000)
        verdicts["correct"][judged(solution, draws(z, 0), rng)[0]] += 1
    verdicts["shifted"][judged(solution, draws(chains(rng, 3), SHIFT), rng)[0]] += 1
    return verdicts


def funnel(seed: int) -> str:
    model = simulated.build("intercepts-funnel")
    fit = pm.sample(chains=4, cores=1, model=model, random_seed=seed, progressbar=False)
    return cc.compare(forced(model), fit).verdict


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--references", type=int, default=250)
    parser.add_argument("--journal", type=Path, help="a file to keep results in, and to resume from")
    options = parser.parse_args()
    logging.getLogger("pymc").setLevel(logging.ERROR)
    journal = Journal(options.journal)
    funnels = Counter(journal.once(f"funnel {seed}", funnel, seed) for seed in range(10))
    by_reference = [journal.once(str(seed), rates, seed) for seed in range(options.references)]
    correct = sum((Counter(counts["correct"]) for counts in by_reference), Counter())
    quoted = sum((Counter(counts["correct"]) for counts in by_reference[:QUOTED_REFERENCES]), Counter())
    shifted = sum((Counter(counts["shifted"]) for counts in by_reference), Counter())
    rows = [
        ("Default NUTS on a centred logistic hierarchy", funnels),
        ("Correct", correct),
        (f"A mean off by {SHIFT} sd", shifted),
    ]
    print(f"| Draws | Runs | {' | '.join(f'`{verdict}`' for verdict in cc.Verdict)} |\n|---{'|--:' * 4}|")
    for title, counts in rows:
        print(f"| {title} | {counts.total():,} | {' | '.join(f'{counts[verdict]:,}' for verdict in cc.Verdict)} |")
    scorecard = Scorecard(WEIGHTED_VERDICTS)
    tallies = {"funnel": funnels, "correct": correct, "quoted": quoted, "shifted": shifted}
    for draws, verdict in WEIGHTED_VERDICTS:
        scorecard.add((draws, verdict), tallies[draws][verdict], tallies[draws].total())
    scorecard.finish()


if __name__ == "__main__":
    main()
