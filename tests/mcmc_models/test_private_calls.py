"""Where conjcheck reaches past the public interfaces of nutpie and Numba."""

import sys
import warnings

import numba
import numpy as np
import pytest
from pytensor.link.numba import cache as pytensor_cache
from pytest import approx

import conjcheck as cc
from conjcheck.mcmc_models.compile.cache import Entries, cached_callback, our_cache
from conjcheck.mcmc_models.engines import native
from conjcheck.mcmc_models.engines.deferred import deferring
from conjcheck.mcmc_models.engines.plan import Plan
from conjcheck.mcmc_models.engines.registry import ENGINES
from conjcheck.validation.cases.update import our_twin

FLOATS, INTEGERS = ((numba.float64,), "machine"), ((numba.int64,), "machine")
STEP = 0


def stepped(x):
    return x + STEP


def rates(careful):
    """Draws from Gamma(14, 4)."""
    target = our_twin(*cc.GammaPoisson(shape=2, rate=1).bind({"y": [3, 4, 5]}))
    return target.constrain(ENGINES["nutpie"].run(target, Plan(2, 1500, 300, 0, careful)).positions)["rate"]


def wrong_data(array, lay_out=native._as_numba_array, kept=[]):  # noqa: B006
    kept.append(np.array(array * 2))
    return lay_out(kept[-1])


BREAKS = {
    "import": lambda patch: patch.setitem(sys.modules, native.__name__, None),
    "call": lambda patch: patch.setattr(native, "_lib", None),
    "values": lambda patch: patch.setattr(native, "_as_numba_array", wrong_data),
}


@pytest.mark.parametrize("careful", [False, True])
def test_the_direct_call_passes_its_self_test(careful):
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "nutpie ran through Python")
        assert rates(careful).shape == (2, 1500)


@pytest.mark.parametrize(("broken", "careful"), [("import", False), ("call", True), ("values", False)])
def test_a_broken_direct_call_falls_back(monkeypatch, broken, careful):
    BREAKS[broken](monkeypatch)
    with pytest.warns(UserWarning, match="through Python"):
        draws = rates(careful)
    assert (draws.mean(), draws.std()) == approx((14 / 4, 14**0.5 / 4), abs=0.12)  # four standard errors


def test_a_damaged_cache_entry_is_compiled_again(monkeypatch):
    def compiled():
        function = pytensor_cache.compile_numba_function_src("def f(x): return x + 1", "f", cache_key="conjcheck-test")
        with our_cache(is_cleared=True):
            dispatcher = numba.njit(cache=True)(function)
        assert dispatcher(2) == 3
        return dispatcher

    entries = compiled()._cache._cache_file
    (path,) = entries._folder.glob(f"{entries._prefix}-*")
    assert pytensor_cache.config.base_compiledir in path.parents and numba.__version__ in path.parent.name
    sound = path.read_bytes()
    for damaged in (b"", sound[:-9], sound[:900] + bytes(8) + sound[908:]):
        path.write_bytes(damaged)
        assert not compiled().stats.cache_hits
        assert compiled().stats.cache_hits


def test_entries_have_no_index_to_race_for(tmp_path):
    one, other = Entries(tmp_path, "f"), Entries(tmp_path, "f")
    one.save(FLOATS, 1)
    other.save(INTEGERS, 2)
    assert len(list(tmp_path.iterdir())) == 2
    assert (other.load(FLOATS), one.load(INTEGERS), Entries(tmp_path, "g").load(FLOATS)) == (1, 2, None)


def test_a_tuple_and_star_arguments_have_their_own_entries(tmp_path):
    entries, kinds = Entries(tmp_path, "f"), (numba.types.UniTuple, numba.types.StarArgUniTuple)
    for kind in kinds:
        entries.save(((kind(numba.float64, 2),), "machine"), kind.__name__)
    assert [entries.load(((kind(numba.float64, 2),), "machine")) for kind in kinds] == ["UniTuple", "StarArgUniTuple"]


def test_callbacks_are_cached_by_their_key():
    def callback(step):
        return cached_callback(numba.float64(numba.float64), stepped, str(step), STEP=step)

    assert [callback(step).ctypes(1.0) for step in (2, 5, 2)] == [3, 6, 3] and callback(5).cache_hits


def test_a_deferred_module_loads_when_it_is_used(monkeypatch):
    monkeypatch.delitem(sys.modules, "colorsys", raising=False)
    with deferring("colorsys"):
        import colorsys
    assert "colorsys" not in sys.modules
    assert colorsys.rgb_to_hsv(1, 0, 0) == (0, 1, 1) and sys.modules["colorsys"] is not colorsys
