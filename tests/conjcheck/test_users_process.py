"""A check leaves nothing of itself in the process, and nothing of the data in the cache."""

import time

import numpy as np
import pymc as pm
import pytest
from numba.core import caching
from pytensor.link.numba.cache import NUMBA_CACHE_PATH

import conjcheck as cc
from conjcheck.mcmc_models.compile import cache
from conjcheck.mcmc_models.engines.plan import SamplingPlan
from conjcheck.mcmc_models.engines.registry import ENGINES
from conjcheck.mcmc_models.user_model import model_target

OBSERVED = np.array([1.23456789012, 2.34567890123, 0.87654321098])


@pytest.mark.parametrize("sampler", ["nutpie", "slice"])
def test_no_observed_value_reaches_a_cache_and_numba_is_not_left_patched(sampler):
    with pm.Model() as model:
        mu = pm.Normal("mu")
        pm.Normal("several", mu, observed=OBSERVED[:2])
        pm.Normal("one", mu, observed=OBSERVED[2])
    began = time.time()
    ENGINES[sampler].run(model_target(model), SamplingPlan(1, 10, 10, 0, as_given=True))
    assert caching.IndexDataCacheFile.__module__ == caching.__name__
    for path in NUMBA_CACHE_PATH.rglob("*.nbc"):
        content = path.read_bytes() if path.stat().st_mtime > began - 2 else b""
        assert not any(value.tobytes() in content for value in (*OBSERVED, *-OBSERVED))


def test_the_cache_is_private_and_that_of_earlier_releases_is_removed(tmp_path, monkeypatch):
    monkeypatch.setattr("pytensor.link.numba.cache.NUMBA_CACHE_PATH", tmp_path)
    for name in ("conjcheck-3.4.1-0.68.1", "someone-elses"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "entry.nbc").touch()
    folder = cache._folder.__wrapped__()
    cache.Entries(folder, "f").save(((), "machine"), 1)
    assert {path.name for path in tmp_path.iterdir()} == {folder.name, "someone-elses"}
    assert folder.stat().st_mode & 0o077 == 0


def test_jax_keeps_its_precision_unless_a_target_is_asked_for_it():
    jax = pytest.importorskip("jax")
    density = cc.LogDensity(lambda x: -(x**2).sum() / 2, ["x"])
    was_on = jax.config.jax_enable_x64
    jax.config.update("jax_enable_x64", False)
    try:
        target = cc.target(density)
        assert ENGINES["numpyro"].run(target._inner, SamplingPlan(1, 10, 10, 0)).positions.dtype == np.float64
        assert not jax.config.jax_enable_x64
        target.jax()
        assert jax.config.jax_enable_x64
    finally:
        jax.config.update("jax_enable_x64", was_on)
