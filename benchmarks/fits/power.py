"""What is caught with no reference, and at what cost: `python -m benchmarks.fits.power [power|size]`."""

import resource
import sys
import time

import numpy as np
import pymc as pm

import conjcheck as cc
from conjcheck.front_ends.pymc.targets import as_written
from conjcheck.mcmc_models.engines.plan import SamplingPlan
from conjcheck.mcmc_models.engines.pymc_steps import quiet_pymc
from conjcheck.mcmc_models.engines.registry import ENGINES
from conjcheck.validation.catalogue.hard import eight_schools, eight_schools_centred
from tests.claims.manual import POWER
from tests.claims.scorecard import Scorecard
from tests.models.faults.fits import built

FIRST_SEED = 100


def logistic():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(500, 100))
    pm.Bernoulli("y", logit_p=x @ pm.Normal("b", shape=100), observed=rng.logistic(x @ rng.normal(0, 0.2, 100)) > 0)


def many_groups():
    rng = np.random.default_rng(0)
    group = np.arange(5000) % 998
    effects = pm.Normal("mean") + pm.HalfNormal("sd") * pm.Normal("z", shape=998)
    pm.Bernoulli("y", logit_p=effects[group], observed=rng.logistic(rng.normal(size=998)[group]) > 0)


def fits(model: pm.Model, count: int) -> list[dict]:
    target = as_written(model)
    plans = (SamplingPlan(4, 1000, 1000, FIRST_SEED + k, as_given=True) for k in range(count))
    return [target.constrain(ENGINES["nutpie"].run(target, plan).positions) for plan in plans]


def spoilt(fit: dict, shift: float = 0, stretch: float = 0) -> dict:
    """The first coefficient is off, and the others follow it as the posterior's covariance has them do."""
    b = fit["b"]
    first = (b[..., :1] - b[..., 0].mean()) / b[..., 0].std()
    return {"b": b + (shift + stretch * first) * (first * b).mean(axis=(0, 1))}


def power() -> None:
    scorecard = Scorecard(POWER)

    def row(title: str, claim: str, model: pm.Model, runs: list[dict]) -> None:
        caught = sum(cc.check(model, draws=run, reference=False).verdict == "disagree" for run in runs)
        print(f"| {title} | {len(runs)} | {caught} |", flush=True)
        scorecard.add(claim, caught, len(runs))

    print("| Draws | Runs | `disagree` |\n|---|--:|--:|")
    model = built(eight_schools_centred.model)
    row("Centred eight schools", "centred", model, fits(model, 20))
    model = built(eight_schools.model)
    row("Non-centred eight schools", "sound", model, fits(model, 20))
    model = built(logistic)
    runs = fits(model, 4)
    row("Logistic, 100 coefficients", "sound", model, runs)
    row("The same, one shifted by 0.15 sd", "spoilt", model, [spoilt(run, shift=0.15) for run in runs])
    row("The same, one sd 10% too large", "spoilt", model, [spoilt(run, stretch=0.1) for run in runs])
    scorecard.finish()


def size() -> None:
    model = built(many_groups)
    began = time.process_time()
    with quiet_pymc():
        fit = pm.sample(model=model, chains=4, cores=1, random_seed=0, progressbar=False)
    sampled = time.process_time()
    result = cc.check(model, draws=fit, reference=False)
    ratio = (time.process_time() - sampled) / (sampled - began)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    print(
        f"1,000 parameters: the check takes {ratio:.2f} of the fit's {sampled - began:.0f} s; {peak / 1e6:.2f} GB",
        result,
        sep="\n",
    )


if __name__ == "__main__":
    {"power": power, "size": size}[sys.argv[1] if sys.argv[1:] else "power"]()
