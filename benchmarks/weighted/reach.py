"""The time and memory of `cc.solve(model, tolerance=0.02)` on each promised kind of model, at its largest size."""

import argparse
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from fnmatch import fnmatchcase
from multiprocessing import get_context
from pathlib import Path

import numpy as np

import conjcheck as cc
from tests.models import simulated
from tests.models.judges.journal import Journal
from tests.models.judges.zoo import peak_megabytes

# A model, its size, and the same with a tenth of the groups or rows.
TENFOLD = {
    "groups": ("intercepts-logistic", {"groups": 50, "rows": 1_000}),
    "rows": ("regression-logistic", {"rows": 1_000}),
    "steps": ("volatility-walk", {"steps": 50}),
}


def _solved(name: str, options: dict) -> dict:
    model = simulated.build(name, **options)
    start = time.process_time()
    try:
        outcome = {"error": cc.solve(model, tolerance=0.02).error}
    except cc.Unsolvable as refusal:
        outcome = {"refusal": str(refusal)}
    return outcome | {"seconds": time.process_time() - start, "megabytes": peak_megabytes()}


def measured(name: str, options: dict) -> dict:
    """In a process of its own, so that the peak is its own."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        outcome = pool.submit(_solved, name, options).result()
    print(name, outcome, file=sys.stderr, flush=True)
    return outcome


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=["*"], metavar="GLOB")
    parser.add_argument("--journal", type=Path, help="a file to keep results in, and to resume from")
    options = parser.parse_args()
    journal = Journal(options.journal)
    names = [name for name in simulated.MODELS if any(fnmatchcase(name, pattern) for pattern in options.models)]
    outcomes = {name: journal.once(name, measured, name, {}) for name in names}
    seconds, megabytes = (np.array([each[key] for each in outcomes.values()]) for key in ("seconds", "megabytes"))
    print("| Models | Refused | Median | Slowest | Peak memory |\n|--:|--:|--:|--:|--:|")
    times = f"{np.median(seconds):.0f} s | {seconds.max():.0f} s ({names[seconds.argmax()]})"
    refused = sum("refusal" in outcome for outcome in outcomes.values())
    print(f"| {len(names)} | {refused} | {times} | {megabytes.max():,.0f} MB |")
    for what, (name, tenth) in TENFOLD.items():
        if name in outcomes:
            ratio = outcomes[name]["seconds"] / journal.once(f"{name}, a tenth", measured, name, tenth)["seconds"]
            print(f"Ten times the {what} take {ratio:.1f} times as long.")


if __name__ == "__main__":
    main()
