"""The time and memory of `cc.solve(model, tolerance=0.02)` on each promised kind of model, at its largest size."""

import argparse
import os
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from fnmatch import fnmatchcase
from multiprocessing import get_context
from pathlib import Path

import numpy as np

import conjcheck as cc
from tests.models import nonlinear, simulated
from tests.models.judges.journal import Journal
from tests.models.judges.zoo import peak_megabytes

KINDS = {"Multilevel and latent": simulated, "Nonlinear": nonlinear}
# A model, its options at one size, and those with ten times the groups, rows or steps.
TENFOLD = {
    "500 groups": ("intercepts-logistic", {"groups": 50, "rows": 1_000}, {}),
    "5,000 groups": ("intercepts-logistic", {}, {"groups": 5_000, "rows": 100_000}),
    "10,000 rows": ("regression-logistic", {"rows": 1_000}, {}),
    "100,000 rows": ("regression-logistic", {}, {"rows": 100_000}),
    "500 steps": ("volatility-walk", {"steps": 50}, {}),
}


def _solved(name: str, options: dict, cores: int) -> dict:
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:cores])
    model = (nonlinear if name in nonlinear.MODELS else simulated).build(name, **options)
    start = time.process_time()
    wall_start = time.perf_counter()
    try:
        solution = cc.solve(model, tolerance=0.02)
        outcome = {"error": solution.error, "log_evidence": solution.log_evidence()}
    except cc.Unsolvable as refusal:
        outcome = {"refusal": str(refusal)}
    times = {"seconds": time.process_time() - start, "wall_seconds": time.perf_counter() - wall_start}
    return outcome | times | {"megabytes": peak_megabytes()}


def measured(name: str, options: dict, cores: int = 1) -> dict:
    """In a process of its own, so that the peak is its own."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        outcome = pool.submit(_solved, name, options, cores).result()
    print(name, options, outcome, file=sys.stderr, flush=True)
    return outcome


def _row(kind: str, outcomes: dict[str, dict]) -> str:
    seconds = np.array([outcome["seconds"] for outcome in outcomes.values()])
    megabytes = max(outcome["megabytes"] for outcome in outcomes.values())
    refused = sum("refusal" in outcome for outcome in outcomes.values())
    slowest = f"{seconds.max():.0f} s ({list(outcomes)[seconds.argmax()]})"
    cells = [kind, len(outcomes), refused, f"{np.median(seconds):.0f} s", (seconds > 60).sum(), slowest]
    return f"| {' | '.join(map(str, cells))} | {megabytes:,.0f} MB |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=["*"], metavar="GLOB")
    parser.add_argument("--journal", type=Path, help="a file to keep results in, and to resume from")
    options = parser.parse_args()
    journal = Journal(options.journal)

    def is_chosen(name: str) -> bool:
        return any(fnmatchcase(name, pattern) for pattern in options.models)

    def outcome(name: str, sizes: dict) -> dict:
        return journal.once(f"{name} {sizes}", measured, name, sizes)

    print("| Kind | Models | Refused | Median | Over 60 s | Slowest | Peak memory |\n|---|--:|--:|--:|--:|--:|--:|")
    for kind, module in KINDS.items():
        if outcomes := {name: outcome(name, {}) for name in module.MODELS if is_chosen(name)}:
            print(_row(kind, outcomes))
    for size, (name, tenth, whole) in TENFOLD.items():
        if is_chosen(name):
            small, large = outcome(name, tenth), outcome(name, whole)
            refusal = small.get("refusal") or large.get("refusal")
            ratio = f"{large['seconds'] / small['seconds']:.1f} times as long as a tenth of them"
            print(f"{size}: {refusal or ratio}, and {large['megabytes']:,.0f} MB.")


if __name__ == "__main__":
    main()
