"""`cc.check(model, fit)`, with and without advice, against the `pm.sample` that made the fit, on real models."""

import argparse
import logging
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pymc as pm

import conjcheck as cc
from benchmarks.solved.speed import cpu_seconds
from tests.models import books, published
from tests.models.judges.journal import Journal
from tests.models.published import SHARED

MODELS = [*books.MODELS, *published.POSTERIORDB]
TITLES = {"sample": "`pm.sample`", "check": "`check`", "advise": "`check`, with its advice"}


def _built(name: str, folder: Path) -> pm.Model:
    return books.build(name, folder) if name in books.MODELS else published.load(name, folder)[0]


def timed(name: str, folder: Path) -> dict:
    """Warm CPU seconds to sample, to check, and to check and advise; and the basis of the check."""
    pm.sample(10, tune=10, chains=1, model=_built(name, folder), progressbar=False)
    model = _built(name, folder)
    start = cpu_seconds()
    fit = pm.sample(chains=4, model=model, progressbar=False, random_seed=0)
    sampled = cpu_seconds()
    result = cc.check(model, draws=fit)
    checked = cpu_seconds()
    result.findings()
    timing = {"sample": sampled - start, "check": checked - sampled, "advise": cpu_seconds() - sampled}
    print(name, {work: round(seconds, 1) for work, seconds in timing.items()}, result.verdict, file=sys.stderr)
    return timing | {"basis": result.basis}


def solving_seconds(name: str, folder: Path, tolerance: float | None) -> float:
    model = _built(name, folder)
    start = cpu_seconds()
    cc.solve(model, tolerance=tolerance)
    return cpu_seconds() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=SHARED, help="the folder of the public data sets")
    parser.add_argument("--journal", type=Path, help="a file to keep results in, and to resume from")
    options = parser.parse_args()
    if not options.data.is_dir():
        return print(f"The real models are left out: the public data sets are not in {options.data}", file=sys.stderr)
    logging.getLogger("pymc").setLevel(logging.ERROR)
    journal = Journal(options.journal)
    timed("bikes", options.data)  # loads all that is imported late
    timings = {name: journal.once(name, timed, name, options.data) for name in MODELS}
    bases = Counter(timing["basis"] for timing in timings.values())
    print(f"The bases of {len(timings)} checks were {dict(bases)}.\n")
    print("| Work | Baseline | Median | Nine in ten | Worst |\n|---|---|--:|--:|--:|")
    for work, baseline in (("check", "sample"), ("advise", "sample"), ("advise", "check")):
        ratios = {name: timing[work] / timing[baseline] for name, timing in timings.items()}
        median, ninth = np.quantile(list(ratios.values()), [0.5, 0.9])
        worst = max(ratios, key=ratios.get)
        figures = f"{median:.2f} × | {ninth:.2f} × | {ratios[worst]:.1f} × ({worst})"
        print(f"| {TITLES[work]} | {TITLES[baseline]} | {figures} |")

    default, weighted = (solving_seconds("cbpp", options.data, tolerance) for tolerance in (None, 0.02))
    print(f"\nWith no tolerance, cbpp is solved in {default / weighted:.1f} times the time that 0.02 takes.")


if __name__ == "__main__":
    main()
