"""The tape's values and gradients, against PyTensor's on random graphs of every op that the tape translates."""

import numpy as np
import pytensor
import pytensor.tensor as pt
import pytest
from pytensor.compile.mode import Mode
from pytensor.graph.op import Op
from pytensor.graph.traversal import toposort

from conjcheck.mcmc_models.compile.tape.function import TapeFunction
from conjcheck.mcmc_models.compile.tape.functions import OF_PYTENSOR
from conjcheck.mcmc_models.compile.tape.gradient import gradient
from conjcheck.mcmc_models.compile.tape.interpreter import Interpreter
from conjcheck.mcmc_models.compile.tape.nodes import Node, Untraceable, linear
from conjcheck.mcmc_models.compile.tape.tracing import read
from conjcheck.mcmc_models.compile.tape.translations import TRANSLATIONS
from conjcheck.mcmc_models.compile.tape.views import view, whole
from tests.mcmc_models.random_graphs import BUILDERS, SIZE, random_graph

AS_WRITTEN = Mode(linker="py", optimizer=None)
STEP = 1e-6


@pytest.fixture(autouse=True)
def no_compiler():
    with pytensor.config.change_flags(cxx="", mode=AS_WRITTEN):
        yield


def by_pytensor(x, output):
    return pytensor.function([x], output, mode=AS_WRITTEN, on_unused_input="ignore")


def traced(x, output):
    node = Node("input", SIZE, (), slice(0, SIZE), finite=True)
    return node, view(read({x: whole(node, (SIZE,))}, output)).flat


def pytensors_gradient(x, total, point):
    try:
        return by_pytensor(x, pytensor.grad(total, x))(point)
    except Exception:
        return np.nan


def compare(name, seed, others):
    x, output = random_graph(name, seed, others)
    points = np.random.default_rng(seed).normal(size=(SIZE, 3))
    function, (node, values) = by_pytensor(x, output), traced(x, output)
    expected = np.transpose([function(point) for point in points.T])
    # Division of short integers is in single precision.
    np.testing.assert_allclose(TapeFunction(values, SIZE)(points), expected, rtol=1e-6, atol=1e-9)
    np.testing.assert_allclose(Interpreter([x], [output]).values([points[:, 0]])[0], expected[:, 0], atol=1e-9)

    weights, point = np.random.default_rng(seed).normal(size=values.size), points[:, 0]
    with np.errstate(all="ignore"):
        found = TapeFunction(gradient(linear(weights[None], values), [node]), SIZE)(points)[:, 0]
    if not np.allclose(found, pytensors_gradient(x, output @ weights, point), rtol=1e-6, atol=1e-8):
        # PyTensor has no rule for some ops, gives NaN behind a switch, and takes one triangle for a whole matrix.
        slopes = [weights @ (function(point + move) - function(point - move)) for move in STEP * np.eye(SIZE)]
        np.testing.assert_allclose(found, np.divide(slopes, 2 * STEP), rtol=1e-5, atol=1e-6)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", BUILDERS)
def test_value_and_gradient(name):
    compare(name, seed=0, others=1)


def names_in(outputs):
    for node in toposort(outputs):
        op = getattr(node.op, "core_op", node.op)
        yield from (type(op).__name__, type(getattr(op, "scalar_op", op)).__name__)
        yield from names_in(getattr(op, "inner_outputs", []))


def test_every_translated_op_is_generated():
    generated = {each for name in BUILDERS for each in names_in([random_graph(name, 0, 1)[1]])}
    assert not {*TRANSLATIONS, *OF_PYTENSOR, "Cast", "Second", "Identity"} - generated


class Det(Op):
    """A user's op, which shares a name with one that is translated."""

    itypes, otypes = [pt.TensorType("float64", (SIZE,))], [pt.dscalar]

    def perform(self, node, inputs, outputs):
        outputs[0][0] = np.asarray(inputs[0].sum())


class Broken(Det):
    def perform(self, node, inputs, outputs):
        raise KeyError("lost")


def test_an_op_with_no_translation_is_evaluated_or_named():
    x, points = pt.tensor(shape=(SIZE,)), np.ones((SIZE, 1))
    assert TapeFunction(traced(x, Det()(x))[1], SIZE)(points) == SIZE
    with pytest.raises(Untraceable, match=r"Broken could not be evaluated \('lost'\)"):
        TapeFunction(traced(x, Broken()(x))[1], SIZE)(points)


def test_a_real_result_of_complex_numbers():
    x = pt.tensor(shape=(SIZE,))
    modulus = traced(x, pt.abs(pt.complex(x[0], x[1])))[1]
    assert TapeFunction(modulus, SIZE)(np.arange(3.0, 3 + SIZE)[:, None]) == 5
