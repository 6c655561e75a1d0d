"""What the owners of twenty default fits are told first: `python -m benchmarks.fits.trial [NAME ...]`."""

import sys
import time
import warnings
from functools import partial

import numpy as np
import pandas as pd
import pymc as pm

import conjcheck as cc
from benchmarks.solved.published import SHARED
from benchmarks.weighted import books
from conjcheck.mcmc_models.engines.pymc_steps import quiet_pymc
from conjcheck.validation.catalogue.hard import banana, eight_schools, eight_schools_centred, separated_modes

BOOKS = "admissions bikes cbpp chimpanzees divorce durations heights induction islands milk ruggedness tadpoles wells"


def centred_herds():
    cbpp = pd.read_csv(SHARED / f"{books.MODELS['cbpp'][0]}.csv")
    herd, levels = pd.factorize(cbpp["herd"])
    effect = pm.Normal("herd", pm.Normal("mean", 0, 2), pm.HalfNormal("sd", 1), shape=len(levels))
    period = pm.ZeroSumNormal("period", 2, shape=4)[pd.factorize(cbpp["period"])[0]]
    pm.Binomial("y", cbpp["size"], logit_p=effect[herd] + period, observed=cbpp["incidence"])


def unordered_mixture():
    y = np.random.default_rng(0).normal(np.repeat([-2, 2], 30))
    pm.NormalMixture("y", [0.5, 0.5], pm.Normal("mu", 0, 5, shape=2), 1, observed=y)


def forgotten_normaliser():
    pm.CustomDist(
        "y",
        pm.HalfNormal("scale", 2),
        logp=lambda y, scale: -abs(y) / scale,
        random=lambda scale, rng=None, size=None: rng.laplace(0, scale, size),
        observed=np.random.default_rng(0).laplace(size=50),
    )


def built(write) -> pm.Model:
    with pm.Model() as model:
        write()
    return model


MODELS = {name: partial(books.build, name) for name in BOOKS.split()}
MODELS |= {each.__name__: partial(built, each) for each in (centred_herds, unordered_mixture, forgotten_normaliser)}
MODELS |= {
    each.__name__.rpartition(".")[2]: partial(built, each.model)
    for each in (banana, eight_schools, eight_schools_centred, separated_modes)
}

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for name in sys.argv[1:] or MODELS:
        model, began = MODELS[name](), time.process_time()
        with quiet_pymc():
            fit = pm.sample(model=model, random_seed=0, cores=1, progressbar=False)
        sampled = time.process_time()
        result = cc.check(model, draws=fit)
        seconds = f"fit {sampled - began:.1f} s, check {time.process_time() - sampled:.1f} s"
        print(f"{name} ({result.basis}; {seconds})\n{result}\n", flush=True)
