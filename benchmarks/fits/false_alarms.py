"""How often correct draws are called `disagree` with no reference: `python -m benchmarks.fits.false_alarms [RUNS]`.

Each run is a stationary AR(1) series of standard normals, put through a map to the model's exact distribution; or a
random-walk Metropolis chain that starts from an exact draw.
"""

import sys
from collections import Counter

import numpy as np
import pymc as pm
from scipy import signal, special, stats

from conjcheck.front_ends.registry import open_model
from conjcheck.validation.cases.draws.drawn import Drawn
from conjcheck.validation.checks.invariance.against_density import ALONE, check_against_density
from conjcheck.validation.checks.invariance.diagnose import diagnose
from conjcheck.validation.checks.invariance.probe import probe_density
from conjcheck.validation.decision.decide import decide
from conjcheck.validation.decision.terms import Policy
from tests.claims.manual import FALSE_ALARMS
from tests.claims.scorecard import Scorecard

SHAPE = (4, 1000)
KINDS = (0.0, 0.45, 0.8, 0.9, 0.97, -0.9, "Metropolis")
FACTOR = np.linalg.cholesky(0.8 ** np.abs(np.subtract.outer(range(40), range(40))))


def funnel():
    pm.Normal("x", 0, pm.LogNormal("tau", 0, 1), shape=2)


def two_modes(z):
    grid = np.linspace(-9, 9, 20_001)
    return {"x": np.interp(special.ndtr(z[0]), 0.7 * special.ndtr(grid + 2) + 0.3 * special.ndtr(grid - 2), grid)}


# The model; its normals; their map; and its share of the runs.
MODELS = {
    "normal": (lambda: pm.Normal("x", 3, 2), 1, lambda z: {"x": 3 + 2 * z[0]}, 0.3),
    "exponential": (lambda: pm.Exponential("x", 1), 1, lambda z: {"x": -special.log_ndtr(z[0])}, 0.2),
    "Student t, 2 degrees": (
        lambda: pm.StudentT("x", 2),
        1,
        lambda z: {"x": special.stdtrit(2, special.ndtr(z[0]))},
        0.15,
    ),
    "two modes": (lambda: pm.NormalMixture("x", [0.7, 0.3], [-2, 2], 1), 1, two_modes, 0.1),
    "Poisson": (
        lambda: pm.Poisson("x", 2),
        1,
        lambda z: {"x": 1.0 * np.searchsorted(stats.poisson.cdf(range(40), 2), special.ndtr(z[0]))},
        0.15,
    ),
    "centred funnel": (
        funnel,
        3,
        lambda z: {"tau": np.exp(z[0]), "x": np.moveaxis(np.exp(z[0]) * z[1:], 0, -1)},
        0.095,
    ),
    "40 correlated": (
        lambda: pm.MvNormal("x", np.zeros(40), chol=FACTOR),
        40,
        lambda z: {"x": np.moveaxis(z, 0, -1) @ FACTOR.T},
        0.005,
    ),
}
# The claim that a model counts toward, unless it is that of the models with one parameter.
CLAIM_OF = {"centred funnel": "funnel", "40 correlated": "wide"}


def normals(kind, size: int, rng: np.random.Generator) -> np.ndarray:
    noise = rng.standard_normal((size, *SHAPE))
    if kind != "Metropolis":
        noise[..., 1:] *= np.sqrt(1 - kind**2)
        return signal.lfilter([1], [1, -kind], noise)
    limits = 2 * rng.exponential(size=noise.shape)
    for t in range(1, SHAPE[1]):
        here = noise[..., t - 1]
        there = noise[..., t - 1] + 2 * noise[..., t]
        noise[..., t] = np.where(there**2 - here**2 < limits[..., t], there, here)
    return noise


def main(runs: int) -> None:
    scorecard = Scorecard(FALSE_ALARMS)
    print("| Model | Runs | `disagree` | Nothing suspect |\n|---|--:|--:|--:|")
    for seed, (name, (write, size, mapped, share)) in enumerate(MODELS.items()):
        with pm.Model() as model:
            write()
        own = open_model(model).confirmed()
        counts = Counter()
        for run in range(count := max(1, round(share * runs))):
            rng = np.random.default_rng([seed, run])
            kind = KINDS[run % len(KINDS)]
            drawn = Drawn(mapped(normals(kind, size, rng)))
            diagnosed = diagnose(own, drawn)
            probe = probe_density(own, drawn, diagnosed.parameters, ALONE.most_draws, rng)
            checks = [*diagnosed.checks, *check_against_density(probe, ALONE).checks]
            decision = decide(checks, Policy(basis="invariance"))
            counts[decision.verdict] += 1
            counts["clean"] += decision.is_clean
            if decision.verdict == "disagree":
                print(f"{name}, {kind}, run {run}: {decision.reason}", file=sys.stderr, flush=True)
        print(f"| {name} | {count:,} | {counts['disagree']} | {counts['clean'] / count:.0%} |", flush=True)
        scorecard.add(CLAIM_OF.get(name, "scalar"), counts["disagree"], count)
        scorecard.add("all", counts["disagree"], count)
    scorecard.finish()


if __name__ == "__main__":
    with np.errstate(all="ignore"):
        main(int(sys.argv[1]) if sys.argv[1:] else 10_000)
