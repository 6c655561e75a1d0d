"""`cc.check(model, fit)`, with and without advice, against the `pm.sample` that made the fit, on the books' models."""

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


def timed(name: str, folder: Path) -> tuple[float, float, float, str]:
    """Warm CPU seconds to sample, to check, and to check and advise; and the basis of the check."""
    pm.sample(10, tune=10, chains=1, model=books.build(name, folder), progressbar=False)
    model = books.build(name, folder)
    start = cpu_seconds()
    fit = pm.sample(chains=4, model=model, progressbar=False, random_seed=0)
    sampled = cpu_seconds()
    result = cc.check(model, draws=fit)
    checked = cpu_seconds()
    result.findings()
    seconds = sampled - start, checked - sampled, cpu_seconds() - sampled
    print("{}: pm.sample {:.1f} s, check {:.1f} s, with advice {:.1f} s".format(name, *seconds), file=sys.stderr)
    return *seconds, result.basis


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
    weighted = sum(basis == "weighted" for *_, basis in timings.values())
    print(f"Of {len(timings)} models, {weighted} had a weighted reference.\n")
    print("| Work | Median ratio to `pm.sample` | Nine in ten | Worst |\n|---|--:|--:|--:|")
    for place, work in enumerate(("`check`", "`check`, with its advice"), 1):
        ratios = {name: timing[place] / timing[0] for name, timing in timings.items()}
        median, ninth = np.quantile(list(ratios.values()), [0.5, 0.9])
        worst = max(ratios, key=ratios.get)
        print(f"| {work} | {median:.2f} × | {ninth:.2f} × | {ratios[worst]:.1f} × ({worst}) |")


if __name__ == "__main__":
    main()
