"""Random PyTensor graphs. Each builder applies one op to tensors of a random shape, dtype and broadcast."""

import numpy as np
import pytensor
import pytensor.scalar as ps
import pytensor.tensor as pt
from pymc.distributions import dist_math
from pytensor import gradient, sparse as sparse_ops
from pytensor.assumptions import assume
from pytensor.compile.ops import deep_copy_op, view_op
from pytensor.raise_op import Assert, CheckAndRaise
from pytensor.scan.utils import until
from pytensor.tensor import linalg, special
from pytensor.tensor.elemwise import Elemwise
from pytensor.tensor.extra_ops import CpuContiguous, Repeat
from pytensor.tensor.shape import Shape_i
from scipy import sparse

SIZE = 6
DTYPES = ("float64", "float32", "int64", "int32", "int16", "int8", "uint8", "bool")


class Graph:
    """Later ops take their arguments from the results of earlier ones."""

    def __init__(self, rng):
        self.rng, self.input = rng, pt.tensor("x", shape=(SIZE,))
        self.results = [self.input]
        self.shape = tuple(int(each) for each in rng.integers(1, 4, rng.integers(4)))

    def pick(self, *options):
        return options[self.rng.integers(len(options))]

    def add(self, result):
        # Bounded, so that no later op overflows.
        flat = pt.arctan(pt.cast(result, "float64")).ravel()
        self.results.append(pt.concatenate([2 * flat, self.input[:1]]))

    def varying(self, shape):
        source = self.results[-1] if self.rng.random() < 0.7 else self.pick(*self.results)
        at = self.rng.integers(1000, size=shape)
        found = source[at % source.shape[0]] * self.rng.uniform(0.5, 1.5, shape) + self.rng.normal(0, 0.3, shape)
        return pt.specify_shape(found, shape)

    def real(self, shape=None):
        """By default, of a shape that broadcasts with the others; and now and then a constant."""
        if shape is None:
            shape = tuple(self.pick(1, each, each) for each in self.shape[self.rng.integers(len(self.shape) + 1) :])
        if self.rng.random() < 0.2:
            return pt.as_tensor(np.asarray(self.rng.normal(size=shape)))
        if self.rng.random() < 0.2 and shape:
            return pt.broadcast_to(self.varying((1, *shape[1:])), shape)
        return self.varying(shape)

    def typed(self, dtypes=DTYPES, shape=None):
        x, dtype = self.real(shape), self.pick(*dtypes)
        if dtype == "bool":
            return x > 0
        # Eighths are exact in single precision, which the tape does not imitate.
        x = pt.floor(8 * x) / 8 if dtype == "float32" else x
        return x.astype(dtype) if "float" in dtype else pt.floor(self.pick(2, 30) * x).astype("int64").astype(dtype)

    def number(self, shape=None):
        return self.typed(("float64", "float64", *DTYPES[:-1]), shape)

    def integer(self):
        return self.typed(DTYPES[2:])

    def positive(self):
        x = self.real()
        return self.pick(pt.exp(x / 2), pt.softplus(x) + 0.1, 1 + x**2, 2 / pt.exp(x / 3))

    def unit(self):
        x = self.real()
        return self.pick(
            pt.sigmoid(x), 1 - pt.sigmoid(x), pt.erfc(x / 2) / 2, 0.5 + 0.5 * pt.erf(x / 2), pt.exp(-1 - x**2)
        )

    def index(self, length, shape=()):
        return pt.floor(5 * self.varying(shape)).astype("int64") % length

    def tensor(self, dtypes=DTYPES):
        return self.typed(("float64",) * 6 + dtypes, (3, self.pick(1, 2), 4))

    def axes(self):
        return self.pick(None, 0, -1, (0, 2), (1,))

    def matrix(self, is_definite=False):
        """With the length of its side. It is large enough for LAPACK half of the time."""
        n = self.pick(1, 3, 7, 8)
        a = pt.tanh(self.real((*self.pick((), (), (2,)), n, n)))
        return (a @ a.mT if is_definite else a) + n * 1.5 * np.eye(n), n

    def solved(self, solve, is_definite=False, **options):
        (a, n), b_ndim = self.matrix(is_definite), self.pick(1, 2)
        return solve(
            a, self.real((*self.pick((), (2,)), n, 2)[: None if b_ndim == 2 else -1]), b_ndim=b_ndim, **options
        )

    def flag(self):
        return self.pick(True, False)


class Cube(ps.UnaryScalarOp):
    """A user's own scalar op."""

    def impl(self, x):
        return x**3

    def resolve_dtypes(self, input_dtypes):
        return ("float64",), ("float64",)

    def pullback(self, inputs, outputs, cotangents):
        return [3 * inputs[0] ** 2 * cotangents[0]]


def elementwise(names, *domains):
    def builder(function):
        return lambda g: function(*(domain(g) for domain in domains))

    return {name: builder(getattr(pt, name, None) or getattr(dist_math, name)) for name in names.split()}


def bitwise(function):
    return lambda g: function(*(g.typed(dtypes) for dtypes in [g.pick(DTYPES[2:-1], DTYPES[-1:])] * 2))


def reduction(name):
    return lambda g: getattr(pt, name)(g.tensor(DTYPES[2:] if name != "prod" else ("bool",)), axis=g.axes())


def updated(g):
    x = g.tensor(("int64", "int8"))
    where = g.pick(np.s_[1:], np.s_[0, :, ::2], np.s_[[0, 2]], np.s_[[2, 0], :, [1, 3]], np.s_[g.index(3)])
    return g.pick(pt.set_subtensor, pt.inc_subtensor)(x[where], g.typed((x.dtype,), ()))


def scanned(g):
    def step(a, before, last, total, c):
        return pt.tanh(a + c * before - last), total + last, last * a

    starts = [{"initial": g.varying((2, 3)), "taps": [-2, -1]}, g.varying((3,)), None]
    return sum(pytensor.scan(step, g.real((4,)), starts, g.real(()), return_updates=False))


def repeated_until(g):
    def step(x):
        return 1.5 * x, until(x > 4)

    return pytensor.scan(step, outputs_info=1 + g.varying(()) ** 2, n_steps=9, return_updates=False)[-1]


def ragged(g):
    x, k = g.varying((5,)), g.index(5)
    found = g.pick(
        x[:k], x[k:] * g.real(()), x[x > 0], x[pt.arange(k)], pt.ones(k) * x[0], pt.repeat(x, k), x[x > x[0]]
    )
    return g.pick(pt.sum, lambda v: pt.exp(v).sum(), pt.prod, lambda v: (v - 1).sum() / (1 + v.shape[0]))(found)


def times_sparse(g):
    a = sparse_ops.as_sparse_variable(sparse.csr_matrix(g.rng.normal(size=(3, 3)) * (g.rng.random((3, 3)) < 0.6)))
    x = g.varying((3, 2))
    return g.pick(sparse_ops.dot(a, x[:, 0]), sparse_ops.dot(x.T, a), sparse_ops.dot(x[:, 0], a))


def ordered_logit(g):
    cumulative = pt.concatenate([[0], pt.sigmoid(pt.exp(g.varying((3,)) / 2).cumsum() - g.real(())), [1]])
    return pt.log(pt.diff(cumulative))


G = Graph
BUILDERS = {
    **elementwise("add mul maximum minimum lt le gt ge eq neq", G.typed, G.typed),
    **elementwise("sub", G.number, G.number),
    **elementwise("neg abs sign sqr trunc floor ceil isnan isinf", G.number),
    **elementwise("round_half_to_even round_half_away_from_zero", G.real),
    **{name: bitwise(getattr(pt, name)) for name in ("and_", "or_", "xor")},
    **elementwise("invert", G.integer),
    **elementwise("switch", G.typed, G.typed, G.typed),
    **elementwise("clip", G.number, G.number, G.number),
    **elementwise("second", G.real, G.typed),
    **elementwise("true_div int_div mod", G.number, G.positive),
    **elementwise("pow", G.positive, G.real),
    **elementwise("exp exp2 expm1 sin cos arctan sinh cosh tanh arcsinh sigmoid softplus", G.real),
    **elementwise("erf erfc erfcx i0 i1 i0e i1e j0 j1", G.real),
    **elementwise("arctan2 owens_t logaddexp", G.real, G.real),
    **elementwise("reciprocal sqrt log log2 log10 log1p gamma gammaln psi tri_gamma", G.positive),
    **elementwise("tan arcsin arccos arctanh erfinv erfcinv", G.unit),
    **elementwise("gammainc gammaincc ive kve jv", G.positive, G.positive),
    **elementwise("gammaincinv gammainccinv", G.positive, G.unit),
    **elementwise("betainc betaincinv", G.positive, G.positive, G.unit),
    **{name: reduction(name) for name in ("sum", "prod", "max", "min", "all", "any", "mean", "argmax")},
    "divide integers": lambda g: g.pick(pt.int_div, pt.mod)(g.typed(DTYPES[2:-1]), np.int64(g.pick(-3, 2, 7))),
    "whole power": lambda g: g.pick(g.real(), g.typed(("int64",))) ** g.pick(0, 1, 2, 3),
    "least": lambda g: pt.math.Min(axis=(0,))(g.real((3, 2))),
    "stated shape": lambda g: pt.specify_shape(g.input[: g.input.sum().astype("int64") * 0 + 2], 2),
    "arccosh": lambda g: pt.arccosh(1 + g.positive()),
    "log1mexp": lambda g: pt.log1mexp(g.pick(-g.positive(), pt.log1mexp(-g.positive()), pt.log(g.unit()))),
    "ndtri_exp": lambda g: Elemwise(ps.math.ndtri_exp)(-g.positive()),
    "polygamma": lambda g: pt.polygamma(g.index(3), g.positive()),
    "hyp2f1": lambda g: pt.hyp2f1(g.unit(), g.unit(), 1 + g.positive(), g.unit() / 4),
    "log of a probability": lambda g: g.pick(pt.log, lambda p: pt.log(1 - p), lambda p: pt.log1p(-p))(g.unit()),
    "log of a product": lambda g: pt.log(g.pick(pt.mul, pt.true_div, pt.pow)(g.positive(), g.positive())),
    "ordered logit": ordered_logit,
    "untaken branch": lambda g: pt.switch((x := g.varying(g.shape)) > 0, pt.sqrt(x), pt.log(-x)),
    "cast": lambda g: g.typed(DTYPES[2:]).astype(g.pick(*DTYPES)),
    "identity": lambda g: pt.identity(g.typed()),
    "own scalar op": lambda g: Elemwise(Cube())(g.varying(g.shape)),
    "softmax": lambda g: g.pick(special.softmax, special.log_softmax, pt.logsumexp)(g.real((3, 4)), axis=g.pick(0, 1)),
    "transpose": lambda g: g.tensor().dimshuffle(2, "x", 0, 1),
    "reshape": lambda g: g.tensor().reshape((2, -1)),
    "join dims": lambda g: pt.split_dims(pt.join_dims(g.real((3, 2, 4)), 0, 2), (2, 3), 0),
    "slice": lambda g: g.tensor()[g.pick(np.s_[::-1], np.s_[1, :, 1:3], np.s_[..., -1], np.s_[:0])],
    "gather": lambda g: g.tensor()[g.pick(np.s_[[2, 2, 0]], np.s_[[0, 1], :, [-1, 2]], np.array([True, False, True]))],
    "choose": lambda g: g.tensor()[
        g.pick(g.index(3), g.index(6, (2,)) - 3, np.s_[:, 0, g.index(4, (2,))], np.s_[g.index(3), :, g.index(4)])
    ],
    "diagonal": lambda g: pt.diagonal(g.tensor(), g.pick(-1, 0, 1), 0, 2),
    "repeat": lambda g: Repeat(axis=0)(g.tensor(), np.array([2, 0, 1])),
    "split": lambda g: pt.split(g.tensor(), [1, 2], n_splits=2)[g.pick(0, 1)],
    "shape": lambda g: (x := g.tensor()).shape.sum() + Shape_i(0)(x),
    "alloc": lambda g: pt.alloc(g.typed(shape=(2,)), 3, 2),
    "stack": lambda g: pt.stack([g.typed(shape=()) for _ in range(3)]),
    "join": lambda g: pt.concatenate([g.typed(shape=(2, 3)), g.typed(shape=(2, 3))], axis=g.pick(0, 1, -1)),
    "update": updated,
    "add repeatedly": lambda g: g.varying((4,))[[1, 1, 3]].inc(g.real((3,))),
    "cumsum": lambda g: pt.cumsum(g.tensor(DTYPES[2:]), axis=g.pick(None, 0, -1)),
    "cumprod": lambda g: pt.cumprod(g.real((3, 4)), axis=g.pick(None, 0, -1)),
    "sort": lambda g: pt.sort(g.real((3, 4)), axis=g.pick(0, -1)),
    "argsort": lambda g: pt.argsort(g.varying((5,))),
    "median": lambda g: pt.median(g.real((3, 4)), axis=g.pick(None, 0, 1)),
    "ifelse": lambda g: pytensor.ifelse(g.typed(shape=()) > 0, g.real((2,)), g.real((2,))),
    "ifelse of two shapes": lambda g: pytensor.ifelse(g.index(2), g.input[: g.input.shape[0] // 2], g.input[1:]).sum(),
    "check": lambda g: dist_math.check_parameters(g.real(), g.positive() > 0, g.unit() <= 1),
    "assert": lambda g: g.pick(Assert(), CheckAndRaise(ValueError))(g.varying(()), g.varying(()) < 1e3),
    "assert and check": lambda g: Assert()(CheckAndRaise(ValueError)(g.real(()), np.True_), g.varying(()) < 1e3),
    "hints": lambda g: CpuContiguous()(deep_copy_op(view_op(assume(g.varying((1, 1)), diagonal=True)))),
    "scalar": lambda g: pt.tensor_from_scalar(pt.scalar_from_tensor(g.varying(()))),
    "gradient hints": lambda g: gradient.zero_grad(
        gradient.disconnected_grad(gradient.grad_clip(gradient.grad_scale(g.varying(()), 2), -1, 1))
    ),
    "dot": lambda g: g.real((*g.pick((), (2,), (2, 3)), k := g.pick(2, 8))) @ g.real((k, *g.pick((), (3,)))),
    "dot of integers": lambda g: pt.dot(g.typed(DTYPES[2:-1], (2, 3)), g.typed(DTYPES[2:-1], (3,))),
    "batched dot": lambda g: g.real((2, 3, 2)) @ g.real((g.pick(1, 2), 2, 3)),
    "einsum": lambda g: pt.einsum("ij,kj->ik", g.real((2, 3)), g.real((4, 3))),
    "sparse dot": times_sparse,
    "structured dot": lambda g: sparse_ops.structured_dot(sparse.csc_matrix(np.tri(3)), g.varying((3, 2))),
    "cholesky": lambda g: linalg.cholesky(g.matrix(True)[0], lower=g.flag()),
    "solve triangular": lambda g: g.solved(linalg.solve_triangular, lower=g.flag(), unit_diagonal=g.flag()),
    "cho_solve": lambda g: g.solved(lambda a, b, b_ndim: linalg.cho_solve((a, g.flag()), b, b_ndim=b_ndim)),
    "solve": lambda g: g.solved(linalg.solve, assume_a=g.pick("gen", "sym", "pos"), lower=g.flag()),
    "inverse": lambda g: linalg.inv(g.matrix()[0]),
    "determinant": lambda g: g.pick(linalg.det, lambda a: linalg.slogdet(a)[1])(g.matrix()[0] / 4),
    "eigenvalues": lambda g: linalg.eigh((a := g.varying((3, 3))) + a.T)[0],
    "expm": lambda g: linalg.expm(g.varying((2, 2))),
    "pseudoinverse": lambda g: linalg.pinv(g.varying((2, 3)) + 3 * np.eye(2, 3)),
    "kron": lambda g: linalg.kron(g.real((2, 2)), g.real((1, 3))),
    "interpolate": lambda g: pt.interp(g.varying((3,)), np.linspace(-9, 9, 7), g.real((7,))),
    "unique": lambda g: pt.unique(g.index(3, (4,))).sum() * g.real(()),
    "scan": scanned,
    "scan until": repeated_until,
    "ragged": ragged,
}


def random_graph(name, seed, others=2):
    """The input, and a vector that holds the named op's result and those of some others before or after it."""
    rng = np.random.default_rng([seed, *name.encode()])
    g = Graph(rng)
    for each in rng.permutation([name, *rng.choice(list(BUILDERS), others)]):
        g.add(BUILDERS[each](g))
    return g.input, pt.concatenate(g.results[1:])
