"""The baseline: a gamma-Poisson check as one would write it in PyMC. Prints the seconds that the checks took."""

import sys
import time

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm


def check(y: np.ndarray, sampler: str) -> tuple[object, ...]:
    with pm.Model():
        rate = pm.Gamma("rate", alpha=2, beta=1)
        pm.Poisson("y", rate, observed=y)
        trace = pm.sample(3000, tune=400, chains=4, nuts_sampler=sampler, random_seed=0, progressbar=False)
        mode = pm.find_MAP(progressbar=False)
        predictive = pm.sample_posterior_predictive(trace, random_seed=0, progressbar=False)
    return az.summary(trace), mode, predictive


if __name__ == "__main__":
    path = sys.argv[1]
    sampler = sys.argv[2]
    groups = int(sys.argv[3])
    table = pd.read_csv(path)
    tables = [group for _, group in table.groupby("group")][:groups] if groups else [table]
    if groups:
        check(tables[0]["y"].to_numpy(), sampler)  # untimed: a long loop pays for its first imports only once
    start = time.perf_counter()
    for rows in tables:
        check(rows["y"].to_numpy(), sampler)
    print(time.perf_counter() - start)
