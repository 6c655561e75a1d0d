"""`cc.solve` against one default `pm.sample` of the same model, and against itself on more groups. Prints Markdown."""

import argparse
import logging
import os
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pymc as pm

import conjcheck as cc
from benchmarks.solved import textbook
from tests.models.judges.journal import Journal
from tests.models.judges.zoo import peak_megabytes
from tests.models.zoo import FAMILIES

# By the parameters left for the lattice once every closed form is used.
MODELS = {
    "0 to 2": [
        "poisson-change",
        "line",
        "hundred-coefficients",
        "meta-analysis-centred",
        "meta-analysis-non-centred",
        "varying-intercepts-non-centred",
        "local-level-built-in",
        "beta-binomial",
        "gamma-poisson",
        "logit-normal-non-centred",
        "weibull-censored",
        "unequal-modes",
    ],
    "3": ["varying-slopes-non-centred", "crossed-zero-sum", "marginal-gp-squared", "robust-location", "free-weights"],
}
GROUPS = (20, 200, 2000)


def cpu_seconds() -> float:
    """With those of the processes that have ended, in which chains may have run."""
    return sum(os.times()[:4])


def warm_seconds(run: Callable[[pm.Model], object], build: Callable[[], pm.Model]) -> float:
    """CPU seconds of a second run, on a model built afresh, after a first has filled the compile caches."""
    run(build())
    model = build()
    start = cpu_seconds()
    run(model)
    return cpu_seconds() - start


def timed(name: str) -> tuple[float, float]:
    """Seconds to solve, and to sample."""

    def build() -> pm.Model:
        return textbook.build(name) if name in textbook.WRITERS else FAMILIES[name].pose()[0]

    solving = warm_seconds(cc.solve, build)
    sampling = warm_seconds(lambda model: pm.sample(model=model, progressbar=False, random_seed=0), build)
    print(f"{name}: solve {solving:.2f} s, pm.sample {sampling:.2f} s", file=sys.stderr, flush=True)
    return solving, sampling


def hierarchy(kind: str, groups: int) -> pm.Model:
    rng = np.random.default_rng(0)
    with pm.Model() as model:
        if kind == "varying intercepts":
            g = np.repeat(np.arange(groups), 5)
            x = rng.normal(size=5 * groups)
            a = pm.Normal("a", pm.Normal("mu", 0, 5), pm.HalfNormal("tau", 2), shape=groups)
            y = rng.normal(rng.normal(1, 0.7, groups)[g] + 0.5 * x)
            pm.Normal("y", a[g] + pm.Normal("b", 0, 5) * x, pm.HalfNormal("sigma", 2), observed=y)
        elif kind == "beta-binomial":
            phi = pm.Uniform("phi")
            kappa = pm.Exponential("kappa", 0.05)
            n = rng.integers(10, 50, groups)
            p = pm.Beta("p", phi * kappa, (1 - phi) * kappa, shape=groups)
            pm.Binomial("y", n, p, observed=rng.binomial(n, rng.beta(3, 9, groups)))
        else:
            eta = pm.Normal("eta", pm.Normal("mu", 0, 2), pm.HalfNormal("tau", 1), shape=groups)
            n = rng.integers(10, 50, groups)
            pm.Binomial("y", n, logit_p=eta, observed=rng.binomial(n, rng.beta(3, 9, groups)))
    return model


def scaled(kind: str, groups: int) -> tuple[float, float]:
    """Seconds, and the peak megabytes of the process."""
    seconds = warm_seconds(cc.solve, lambda: hierarchy(kind, groups))
    return seconds, peak_megabytes()


def against_sampling(journal: Journal) -> None:
    print("| Lattice dimensions | Models | `solve` | Median of `solve` ÷ `pm.sample` | Worst |")
    print("|---|--:|--:|--:|--:|")
    for dimensions, full_size in textbook.BY_DIMENSIONS.items():
        names = [*MODELS.get(dimensions, ()), *(write.__name__ for write in full_size)]
        solving, sampling = np.transpose([journal.once(name, timed, name) for name in names])
        ratios = solving / sampling
        seconds = f"{solving.min():.1f} to {solving.max():.1f} s"
        cells = f"{seconds} | {np.median(ratios):.2f} × | {ratios.max():.2f} ×"
        print(f"| {dimensions} | {len(names)} | {cells} |", flush=True)


def scaling() -> None:
    sizes = " | ".join(f"{groups:,} groups" for groups in GROUPS)
    print(f"\n| Hierarchy | {sizes} | Worst tenfold step | Peak memory |\n|---|--:|--:|--:|--:|--:|")
    for kind in ("varying intercepts", "beta-binomial", "logit-normal"):
        # A process for each, so that its peak is its own.
        with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
            seconds, megabytes = np.array([pool.submit(scaled, kind, groups).result() for groups in GROUPS]).T
        times = " | ".join(f"{value:.1f} s" for value in seconds)
        step = max(seconds[1:] / seconds[:-1])
        print(f"| {kind} | {times} | {step:.1f} × | {megabytes.max():,.0f} MB |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["sampling", "scaling"])
    parser.add_argument("--journal", type=Path, help="a file to keep the ratios in, and to resume from")
    options = parser.parse_args()
    logging.getLogger("pymc").setLevel(logging.ERROR)
    # A child's peak memory starts from its parent's, so this goes first.
    if options.only != "sampling":
        scaling()
    if options.only != "scaling":
        against_sampling(Journal(options.journal))
