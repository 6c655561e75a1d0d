"""The baseline for calibration. Prints the seconds that the simulations took."""

import sys
import time

import numpy as np
import pymc as pm
import simuk

if __name__ == "__main__":
    sampler = sys.argv[1]
    simulations = int(sys.argv[2])
    with pm.Model() as model:
        pm.Poisson("y", pm.Gamma("rate", alpha=2, beta=1), observed=np.ones(20, dtype=int))
    settings = {"draws": 400, "tune": 150, "chains": 2, "nuts_sampler": sampler, "progressbar": False}
    simuk.SBC(model, num_simulations=1, sample_kwargs=settings, seed=1).run_simulations()  # untimed, as a warm-up
    start = time.perf_counter()
    simuk.SBC(model, num_simulations=simulations, sample_kwargs=settings, seed=0).run_simulations()
    print(time.perf_counter() - start)
