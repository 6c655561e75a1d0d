"""Real models with the fits that their users would make, and with long runs that stand for the truth."""

import pickle
from collections.abc import Callable
from pathlib import Path

import arviz as az
import pandas as pd
import pymc as pm

from conjcheck.mcmc_models.engines.pymc_steps import quiet_pymc
from tests.models import books
from tests.models.published import SHARED

NAMES = (*books.MODELS, "sleep")
LONG_DRAWS = 6000
# Far from the seeds of the default fits.
_LONG_SEEDS = range(1000, 1005)


def sleep(folder: Path) -> pm.Model:
    """Reaction times under lack of sleep, with a correlated intercept and slope for each person."""
    table = pd.read_csv(folder / "sleep.csv")
    reaction, days, subject = (table[column] for column in table.columns[:3])
    person, people = pd.factorize(subject)
    with pm.Model() as model:
        chol, _, _ = pm.LKJCholeskyCov("chol", n=2, eta=2, sd_dist=pm.HalfNormal.dist(50))
        line = pm.Normal("mean", [250, 0], [100, 20]) + (chol @ pm.Normal("z", shape=(2, len(people)))).T
        mean = line[person, 0] + line[person, 1] * days.to_numpy()
        pm.Normal("y", mean, pm.HalfNormal("sigma", 50), observed=reaction)
    return model


def build(name: str, folder: Path = SHARED) -> pm.Model:
    return sleep(folder) if name == "sleep" else books.build(name, folder)


def default_fit(name: str, seed: int, folder: Path = SHARED, kept_in: Path | None = None):
    return _kept(kept_in, f"{name}-{seed}", lambda: _sample(build(name, folder), seed))


def long_fit(name: str, folder: Path = SHARED, kept_in: Path | None = None):
    """The first long run whose own chains have mixed. One with a stuck chain is no truth."""

    def sample():
        for seed in _LONG_SEEDS:
            fit = _sample(build(name, folder), seed, draws=LONG_DRAWS, target_accept=0.95)
            if az.summary(fit, kind="diagnostics", round_to="none")["r_hat"].astype(float).max() < 1.01:
                return fit
        raise RuntimeError(f"no long run of {name} has mixed")

    return _kept(kept_in, f"{name}-long", sample)


def _sample(model: pm.Model, seed: int, **settings):
    with quiet_pymc():
        return pm.sample(model=model, random_seed=seed, chains=4, cores=1, progressbar=False, **settings)


def _kept(folder: Path | None, key: str, sample: Callable):
    """A fit is made once, if there is a folder to keep it in."""
    if folder is None:
        return sample()
    path = folder / f"{key}.pkl"
    if not path.exists():
        path.write_bytes(pickle.dumps(sample()))
    return pickle.loads(path.read_bytes())
