"""Where conjcheck reaches past the public interfaces of nutpie and Numba."""

import numba
import numpy as np
import pymc as pm
import pytensor
import pytest
from pytensor.graph import Apply, Op
from pytensor.link.numba import cache as pytensor_cache
from pytensor.sparse import structured_dot
from pytest import approx
from scipy import sparse

import conjcheck as cc
from conjcheck.mcmc_models.compile.cache import Entries, cached_callback, our_cache
from conjcheck.mcmc_models.engines import callbacks, native
from conjcheck.mcmc_models.engines.plan import SamplingPlan
from conjcheck.mcmc_models.engines.registry import ENGINES
from conjcheck.mcmc_models.user_model import model_target
from conjcheck.validation.cases.update import our_twin

FLOATS, INTEGERS = ((numba.float64,), "machine"), ((numba.int64,), "machine")
STEP = 0


def stepped(x):
    return x + STEP


def rates(careful):
    """Draws from Gamma(14, 4)."""
    target = our_twin(*cc.GammaPoisson(shape=2, rate=1).bind({"y": [3, 4, 5]}))
    return target.constrain(ENGINES["nutpie"].run(target, SamplingPlan(2, 1500, 300, 0, careful)).positions)["rate"]


def wrong_data(array, lay_out=callbacks._as_numba_array, kept=[]):  # noqa: B006
    kept.append(np.array(array * 2))
    return lay_out(kept[-1])


class Square(Op):
    """Numba cannot compile it, and calls its Python."""

    def make_node(self, x):
        return Apply(self, [x], [x.type()])

    def perform(self, node, inputs, outputs):
        outputs[0][0] = np.asarray(inputs[0] ** 2)

    def pullback(self, inputs, outputs, cotangents):
        return [2 * inputs[0] * cotangents[0]]


def bare_function():
    return cc.target(cc.LogDensity(lambda x: -(x**2).sum(), ["x"]))._inner


def python_op():
    with pm.Model() as model:
        pm.Potential("square", -Square()(pm.Flat("x")))
    return model_target(model)


def sparse_data():
    with pm.Model() as model:
        design = pytensor.shared(sparse.csr_matrix(np.ones((1, 1))))
        pm.Normal("y", structured_dot(design, pm.Normal("x", shape=(1, 1))), observed=np.zeros((1, 1)))
    return model_target(model)


@pytest.mark.parametrize("careful", [False, True])
def test_the_direct_call_passes_its_self_test(careful):
    draws = rates(careful)
    assert draws.shape == (2, 1500)
    assert (draws.mean(), draws.std()) == approx((14 / 4, 14**0.5 / 4), abs=0.12)  # four standard errors


def test_a_broken_direct_call_is_an_error(monkeypatch):
    monkeypatch.setattr(native, "_lib", None)
    with pytest.raises(AttributeError):
        rates(careful=True)


def test_a_direct_call_that_gives_other_values_is_an_error(monkeypatch):
    monkeypatch.setattr(callbacks, "_as_numba_array", wrong_data)
    with pytest.raises(RuntimeError, match="another density than the model"):
        rates(careful=False)


@pytest.mark.filterwarnings("ignore:Numba will use object mode")
@pytest.mark.parametrize(
    ("make_target", "is_direct"), [(bare_function, False), (sparse_data, False), (python_op, True)]
)
def test_a_target_that_needs_python_is_still_sampled(make_target, is_direct):
    """Each is a normal with a variance of a half."""
    target = make_target()
    assert (target.compiled is not None) == is_direct
    draws = ENGINES["nutpie"].run(target, SamplingPlan(2, 1500, 300, 0)).positions
    assert (draws.mean(), draws.std()) == approx((0, 0.5**0.5), abs=0.09)  # four standard errors


def test_a_damaged_cache_entry_is_compiled_again(monkeypatch):
    def compiled():
        function = pytensor_cache.compile_numba_function_src("def f(x): return x + 1", "f", cache_key="conjcheck-test")
        with our_cache(on_disk=True):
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
