"""`calibrate` against simuk on the same models and runs, in CPU time: `python -m benchmarks.fits.calibration`."""

import time
import warnings

import numpy as np
import pymc as pm
import simuk

import conjcheck as cc
from conjcheck.mcmc_models.engines.pymc_steps import quiet_pymc
from tests.models.faults.fits import built

SIMULATIONS = 1000
TIMED = 5
RUN = {"draws": 400, "tune": 400, "chains": 2, "cores": 1, "progressbar": False}


def regression():
    x = np.random.default_rng(0).normal(size=(50, 3))
    pm.Normal("y", pm.Normal("a") + x @ pm.Normal("b", shape=3), pm.LogNormal("sigma", 0, 0.5), observed=np.zeros(50))


def hierarchy():
    effects = pm.Normal("mu", 0, 5) + pm.HalfNormal("tau", 5) * pm.Normal("z", shape=8)
    pm.Normal("y", effects, np.array([15.0, 10, 16, 11, 9, 11, 10, 18]), observed=np.zeros(8))


def simuk_seconds(model: pm.Model, sampler: str) -> float:
    """For one simulation, after one that fills the caches."""
    settings = RUN | {"nuts_sampler": sampler}
    with quiet_pymc():
        simuk.SBC(model, num_simulations=1, sample_kwargs=settings, seed=1).run_simulations()
        began = time.process_time()
        simuk.SBC(model, num_simulations=TIMED, sample_kwargs=settings, seed=0).run_simulations()
    return (time.process_time() - began) / TIMED


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print("| Model | `calibrate` | simuk, scaled up | Times as fast |\n|---|--:|--:|--:|")
    for write in (regression, hierarchy):
        began = time.process_time()
        result = cc.calibrate(built(write), simulations=SIMULATIONS)
        ours = time.process_time() - began
        theirs = SIMULATIONS * min(simuk_seconds(built(write), sampler) for sampler in ("nutpie", "pymc"))
        print(
            f"| {write.__name__} | {ours:.0f} s, {result.verdict} | {theirs:,.0f} s | {theirs / ours:.0f} |", flush=True
        )
