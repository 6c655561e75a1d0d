"""What the owners of twenty default fits are told first: `python -m benchmarks.fits.trial [NAME ...]`."""

import sys
import time
import warnings
from functools import partial

import pandas as pd
import pymc as pm

import conjcheck as cc
from conjcheck.mcmc_models.engines.pymc_steps import quiet_pymc
from conjcheck.validation.catalogue.hard import banana, eight_schools, eight_schools_centred, separated_modes
from tests.models import books
from tests.models.faults.fits import built, forgotten_normaliser, unordered_mixture
from tests.models.published import SHARED

BOOKS = "admissions bikes cbpp chimpanzees divorce durations heights induction islands milk ruggedness tadpoles wells"


def centred_herds():
    cbpp = pd.read_csv(SHARED / f"{books.MODELS['cbpp'][0]}.csv")
    herd, levels = pd.factorize(cbpp["herd"])
    effect = pm.Normal("herd", pm.Normal("mean", 0, 2), pm.HalfNormal("sd", 1), shape=len(levels))
    period = pm.ZeroSumNormal("period", 2, shape=4)[pd.factorize(cbpp["period"])[0]]
    pm.Binomial("y", cbpp["size"], logit_p=effect[herd] + period, observed=cbpp["incidence"])


MODELS = {name: partial(books.build, name) for name in BOOKS.split()}
MODELS |= {each.__name__: partial(built, each) for each in (centred_herds, unordered_mixture, forgotten_normaliser)}
MODELS |= {
    each.__name__.rpartition(".")[2]: partial(built, each.model)
    for each in (banana, eight_schools, eight_schools_centred, separated_modes)
}

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for name in sys.argv[1:] or MODELS:
        model = MODELS[name]()
        began = time.process_time()
        with quiet_pymc():
            fit = pm.sample(model=model, random_seed=0, cores=1, progressbar=False)
        sampled = time.process_time()
        result = cc.check(model, draws=fit)
        seconds = f"fit {sampled - began:.1f} s, check {time.process_time() - sampled:.1f} s"
        print(f"{name} ({result.basis}; {seconds})\n{result}\n", flush=True)
