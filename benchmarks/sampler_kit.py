"""How often `assert_samples` fails a correct sampler, and how soon a slightly wrong one. Prints a Markdown table."""

import argparse
import resource
import time

import conjcheck as cc
from tests.claims.manual import SAMPLER_KIT
from tests.claims.scorecard import Scorecard
from tests.models.draws.kit_samplers import STANDARD, autoregressive, failures, langevin, through


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--share", type=float, default=1, help="of the 5,000 correct runs")
    share = parser.parse_args().share
    normal = cc.target(STANDARD[0], **STANDARD[1])
    gamma = cc.target("gamma-poisson")
    banana = cc.target("banana")
    skewed = through(gamma.posterior.marginal("rate"), "rate", autoregressive(0.45))
    # A row has a title, a target, a sampler, a number of tests, and the options of `assert_samples`.
    biased = [
        ("mean off by 0.004 sd, `resolution=0.004`", normal, autoregressive(0, 0.004), 5, {"resolution": 0.004}),
        (
            "unadjusted Langevin, sd 3% too large, `sd_resolution=0.03`",
            normal,
            langevin(normal, 0.115),
            5,
            {"sd_resolution": 0.03},
        ),
    ]
    correct = [
        ("correct, autocorrelation 0.45", normal, autoregressive(0.45), 2500, {}),
        ("correct, autocorrelation 0.9", normal, autoregressive(0.9), 500, {}),
        ("correct, autocorrelation −0.9", normal, autoregressive(-0.9), 500, {}),
        ("correct, `resolution=0.05`", normal, autoregressive(0.45), 500, {"resolution": 0.05}),
        ("correct, `gamma-poisson`", gamma, skewed, 800, {}),
        ("correct, `banana`", banana, lambda draws, seed: banana.posterior.sample((4, draws), seed), 200, {}),
    ]
    scorecard = Scorecard(SAMPLER_KIT)
    print("| Sampler | Tests | Failed | CPU seconds each |\n|---|---|---|---|")
    for number, (title, target, run, runs, options) in enumerate(biased + correct):
        count = max(5, round(runs * share))
        start = time.process_time()
        failed = failures(target, run, count, 10_000 * number, **options)
        seconds = (time.process_time() - start) / count
        print(f"| {title} | {count:,} | {len(failed)} | {seconds:.2g} |", flush=True)
        scorecard.add("biased" if number < len(biased) else "correct", len(failed), count)
        for message in failed:
            print("<!--", message.splitlines()[0], "-->")
    print(f"\nPeak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3:,.0f} MB")
    scorecard.finish()


if __name__ == "__main__":
    main()
