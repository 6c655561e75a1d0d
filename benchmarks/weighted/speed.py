"""`cc.check(model, draws=fit)`, advice included, against the `pm.sample` that made the fit, on the books' models."""

import argparse
import logging
import sys
from pathlib import Path

import numpy as np
import pymc as pm

import conjcheck as cc
from benchmarks.solved.speed import cpu_seconds
from tests.models import books
from tests.models.judges.journal import Journal
from tests.models.published import SHARED


def timed(name: str, folder: Path) -> tuple[float, float, str]:
    """Warm CPU seconds to check and to sample, and the basis of the check."""
    pm.sample(10, tune=10, chains=1, model=books.build(name, folder), progressbar=False)
    model = books.build(name, folder)
    start = cpu_seconds()
    fit = pm.sample(chains=4, model=model, progressbar=False, random_seed=0)
    sampled = cpu_seconds()
    result = cc.check(model, draws=fit)
    timing = cpu_seconds() - sampled, sampled - start, result.basis
    print(f"{name}: check {timing[0]:.1f} s, pm.sample {timing[1]:.1f} s, {result.basis}", file=sys.stderr, flush=True)
    return timing


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=SHARED, help="the folder of the public data sets")
    parser.add_argument("--journal", type=Path, help="a file to keep results in, and to resume from")
    options = parser.parse_args()
    if not options.data.is_dir():
        return print(f"The books' models are left out: the public data sets are not in {options.data}", file=sys.stderr)
    logging.getLogger("pymc").setLevel(logging.ERROR)
    journal = Journal(options.journal)
    timed("bikes", options.data)  # loads all that is imported late
    timings = {name: journal.once(name, timed, name, options.data) for name in books.MODELS}
    ratios = {name: checking / sampling for name, (checking, sampling, _) in timings.items()}
    median, ninth = np.quantile(list(ratios.values()), [0.5, 0.9])
    worst = max(ratios, key=ratios.get)
    print("| Models | Weighted | Median of `check` ÷ `pm.sample` | Nine in ten | Worst |\n|--:|--:|--:|--:|--:|")
    weighted = sum(basis == "weighted" for *_, basis in timings.values())
    print(f"| {len(timings)} | {weighted} | {median:.2f} × | {ninth:.2f} × | {ratios[worst]:.1f} × ({worst}) |")


if __name__ == "__main__":
    main()
