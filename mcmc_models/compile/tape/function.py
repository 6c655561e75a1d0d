"""Runs a tape on many points at once, and says how its result depends on the coordinates.

It is a vectorised interpreter: each step is one NumPy call on a block of points that fits the cache (Boncz, Zukowski
and Nes, 2005, "MonetDB/X100"), and a value is freed after its last use.
"""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy import sparse

from conjcheck.mcmc_models.compile.tape import algebra
from conjcheck.mcmc_models.compile.tape.calculus import degrees, dependence
from conjcheck.mcmc_models.compile.tape.elementwise import is_elementwise, restricted
from conjcheck.mcmc_models.compile.tape.functions import USUAL_WORK, WORK
from conjcheck.mcmc_models.compile.tape.nodes import Array, Node, ordered
from conjcheck.mcmc_models.compile.tape.slopes import linear_part

# Numbers in the widest step of one run: few enough to stay in the cache, unless there are very many steps.
_WIDTH, _WIDTH_FOR_EACH_STEP = 160_000, 300
# Numbers in all the steps that are held at once, which is 240 MB.
_MOST_HELD = 30_000_000
# Once glibc has freed a block this large, it keeps smaller ones for reuse (see M_MMAP_THRESHOLD in mallopt(3)).
# Otherwise each wide step gets fresh pages from the system, which takes longer than its arithmetic.
np.empty(4_000_000)


class Function:
    """A vector function of `coordinates` numbers."""

    def __init__(self, output: Node, coordinates: int) -> None:
        self.output, self.coordinates, self.size = output, coordinates, output.size
        self.nodes = ordered([output])
        self.length = len(self.nodes)

    @cached_property
    def _steps(self) -> list[tuple[Callable[..., Array], list[int], list[int]]]:
        """Each step's function, its arguments, and the values that are not needed after it."""
        place = {node: k for k, node in enumerate(self.nodes)}
        last = {arg: node for node in self.nodes for arg in node.args}
        return [
            (_runner(node), [place[a] for a in node.args], [place[a] for a in node.args if last[a] is node])
            for node in self.nodes
        ]

    @cached_property
    def _room(self) -> tuple[int, int]:
        """The points in one run: as many as is quickest, and as many as memory allows."""
        sizes = [node.size for node in self.nodes]
        widest, held, peak = max(*sizes, 1), 0, 1
        for node, (_, _, spent) in zip(self.nodes, self._steps, strict=True):
            held += 0 if node.is_constant else node.size
            peak = max(peak, held)
            held -= sum(sizes[j] for j in set(spent) if not self.nodes[j].is_constant)
        room = max(max(_WIDTH, _WIDTH_FOR_EACH_STEP * len(sizes)) // widest, 40 * sum(sizes) // widest**2, 4)
        return min(room, _MOST_HELD // peak), _MOST_HELD // peak

    @cached_property
    def pattern(self) -> Any:
        """A sparse matrix that marks the coordinates on which each element may depend."""
        return dependence(self.nodes, self.coordinates)

    def degrees(self, chosen: Array) -> Array:
        """Each element's degree as a polynomial in the marked coordinates; 3 stands for all that is not quadratic."""
        return degrees(self.nodes, chosen)[self.output]

    def is_additive(self, chosen: Array, others: Array) -> bool:
        """Whether `others` enter some step that is affine in the `chosen` coordinates, and leave all such affine."""
        own, theirs, both = (degrees(self.nodes, marks) for marks in (chosen, others, chosen | others))
        shared = np.concatenate([both[node][(own[node] == 1) & (theirs[node] > 0)] for node in self.nodes])
        return shared.size > 0 and bool((shared == 1).all())

    def work_in(self, chosen: Array) -> float:
        """The part of `work` that is done again for each variant of the marked coordinates."""
        return float(sum(_work(node) for node, degree in degrees(self.nodes, chosen).items() if degree.any()))

    def linear_part(self, chosen: Array) -> "Function":
        """For a function that is affine in the marked coordinates: one with the same slopes, which may be cheaper."""
        return min(self, Function(linear_part(self.output, chosen), self.coordinates), key=lambda each: each.work)

    def rows(self, index: Array) -> "Function":
        return Function(restricted(self.output, index), self.coordinates)

    @cached_property
    def work(self) -> float:
        """Roughly the nanoseconds for one point."""
        return float(sum(_work(node) for node in self.nodes))

    def __call__(self, points: Array, inner: Array | None = None, values: Array | None = None) -> Array:
        """(coordinate, point) -> (element, point).

        Given `values` (inner coordinate, variant, point) for the coordinates `inner`, the result has that middle axis
        too, and all that does not depend on them is computed once for each point.
        """
        count, variants = points.shape[1], 1 if values is None else values.shape[1]
        place = np.full(self.coordinates, -1)
        if inner is not None:
            place[inner] = np.arange(len(inner))
        room, most = self._room
        across = max(min(variants, 16 * room, most), 1)
        step = max(room // across, 1)
        found = np.empty((self.size, variants, count))
        with np.errstate(all="ignore"):
            for low in range(0, count, step):
                at = slice(low, low + step)
                for first in range(0, variants, across):
                    some = slice(first, first + across)
                    given = None if values is None else values[:, some, at if values.shape[2] > 1 else slice(None)]
                    found[:, some, at] = self._run(points[:, None, at], place, given)
        return found[:, 0] if values is None else found

    def overflows(self, point: Array) -> int:
        """How many steps overflow at one point."""
        seen: list[str] = []
        with np.errstate(all="ignore", over="call", call=lambda kind, _: seen.append(kind)):
            self._run(point[:, None, None], np.full(self.coordinates, -1), None)
        return len(seen)

    def _run(self, points: Array, place: Array, inner: Array | None) -> Array:
        held: list[Any] = [None] * len(self.nodes)
        for k, (function, arguments, spent) in enumerate(self._steps):
            if function is _read:
                held[k] = _read(self.nodes[k].data, points, place, inner)
                continue
            value = function(*[held[j] for j in arguments])
            held[k] = value if value.dtype == float else value.astype(float)
            for j in spent:
                held[j] = None
        return held[-1]


def _read(span: slice, points: Array, place: Array, inner: Array | None) -> Array:
    rows = place[span]
    if inner is None or (rows < 0).all():
        return np.ascontiguousarray(points[span])
    if (rows >= 0).all():
        return inner[rows]
    return np.where((rows >= 0)[:, None, None], inner[rows], points[span])


def _join(*parts: Array) -> Array:
    points = np.broadcast_shapes(*{part.shape[1:] for part in parts})
    return np.concatenate([p if p.shape[1:] == points else np.broadcast_to(p, (len(p), *points)) for p in parts])


def _is_dense(matrix: Any) -> bool:
    return 5 * matrix.nnz > matrix.shape[0] * matrix.shape[1]


def _linear(matrix: Any) -> Callable[[Array], Array]:
    if not _is_dense(matrix):
        return lambda x: (matrix @ x.reshape(len(x), -1)).reshape(-1, *x.shape[1:])
    dense, has_zeros = matrix.toarray(), matrix.nnz < np.prod(matrix.shape)

    def run(x: Array) -> Array:
        columns = x.reshape(len(x), -1)
        found = dense @ columns
        # Zero times infinity must stay zero.
        return (matrix @ columns if has_zeros and np.isnan(found).any() else found).reshape(-1, *x.shape[1:])

    return run


def _runner(node: Node) -> Callable[..., Array]:
    if is_elementwise(node):
        return node.data
    runners: dict[str, Callable[[], Callable[..., Array]]] = {
        "input": lambda: _read,
        "constant": lambda: lambda: node.data[:, None, None],
        "take": lambda: lambda x: x.take(node.data, axis=0),
        "join": lambda: _join,
        "linear": lambda: _linear(sparse.csr_array(node.data)),
        "product": lambda: partial(algebra.run_product, node.data),
        "solve": lambda: partial(algebra.run_solve, node.data),
        "opaque": lambda: node.data.run,
    }
    return runners[node.op]()


def _work(node: Node) -> float:
    if node.op == "linear":
        return node.size + node.data.nnz / (5 if _is_dense(node.data) else 1)
    if node.op in ("product", "solve"):
        return node.args[0].size + node.size * node.data[1 if node.op == "product" else 0] / 5 + 2000
    if node.op == "opaque":
        return 5 * node.size + node.data.work
    return 0 if node.is_constant else node.size * WORK.get(node.op, USUAL_WORK)
