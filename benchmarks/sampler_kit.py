"""How often `assert_samples` fails a correct sampler, and how soon a slightly wrong one. Prints a Markdown table."""

import argparse
import resource
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import signal, stats

import conjcheck as cc

type Run = Callable[[int, int], Any]

# A normal posterior whose mean is 0 and whose sd is 1.
STANDARD = cc.NormalNormal(mean=0, sd=np.sqrt(2), noise_sd=np.sqrt(2)), {"y": [0.0]}


def autoregressive(lag: float, shift: float = 0) -> Run:
    """Chains that start at, and keep to, a standard normal."""

    def run(draws: int, seed: int) -> np.ndarray:
        noise = np.random.default_rng(seed).normal(size=(4, draws, 1))
        noise[:, 1:] *= np.sqrt(1 - lag**2)
        return signal.lfilter([1], [1, -lag], noise, axis=1) + shift

    return run


def langevin(target: Any, step: float) -> Run:
    """Unadjusted, so on a standard normal its sd is 1 / √(1 − step / 2)."""

    def run(draws: int, seed: int) -> np.ndarray:
        rng = np.random.default_rng(seed)
        chains = rng.normal(0, np.sqrt(2 * step), (4, 200 + draws, target.dim))
        for chain, here in zip(chains, target.initial(4, rng), strict=True):
            for row in chain:
                row += here + step * target.value_and_grad(here)[1]
                here = row
        return chains[:, 200:]

    return run


def through(marginal: Any, name: str, run: Run) -> Run:
    return lambda draws, seed: {name: marginal.ppf(stats.norm.cdf(run(draws, seed)[..., 0]))}


def failures(target: Any, run: Run, runs: int, first_seed: int = 0, **options: Any) -> list[str]:
    found = []
    for seed in range(first_seed, first_seed + runs):
        try:
            cc.testing.assert_samples(target, run, seed=seed, **options)
        except AssertionError as error:
            found.append(str(error))
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--share", type=float, default=1, help="of the 5,000 correct runs")
    share = parser.parse_args().share
    normal, gamma, banana = cc.target(STANDARD[0], **STANDARD[1]), cc.target("gamma-poisson"), cc.target("banana")
    skewed = through(gamma.posterior.marginal("rate"), "rate", autoregressive(0.45))
    rows = [
        ("mean off by 0.004 sd, `resolution=0.004`", normal, autoregressive(0, 0.004), 5, {"resolution": 0.004}),
        (
            "unadjusted Langevin, sd 3% too large, `sd_resolution=0.03`",
            normal,
            langevin(normal, 0.115),
            5,
            {"sd_resolution": 0.03},
        ),
        ("correct, autocorrelation 0.45", normal, autoregressive(0.45), 2500, {}),
        ("correct, autocorrelation 0.9", normal, autoregressive(0.9), 500, {}),
        ("correct, autocorrelation −0.9", normal, autoregressive(-0.9), 500, {}),
        ("correct, `resolution=0.05`", normal, autoregressive(0.45), 500, {"resolution": 0.05}),
        ("correct, `gamma-poisson`", gamma, skewed, 800, {}),
        ("correct, `banana`", banana, lambda draws, seed: banana.posterior.sample((4, draws), seed), 200, {}),
    ]
    print("| Sampler | Tests | Failed | CPU seconds each |\n|---|---|---|---|")
    for number, (title, target, run, runs, options) in enumerate(rows):
        count, start = max(5, round(runs * share)), time.process_time()
        failed = failures(target, run, count, 10_000 * number, **options)
        seconds = (time.process_time() - start) / count
        print(f"| {title} | {count:,} | {len(failed)} | {seconds:.2g} |", flush=True)
        for message in failed:
            print("<!--", message.splitlines()[0], "-->")
    print(f"\nPeak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3:,.0f} MB")


if __name__ == "__main__":
    main()
