"""Runs a tape on many points at once, and says how its result depends on the coordinates.

It is a vectorised interpreter: each step is one NumPy call on a block of points that fits the cache (Boncz, Zukowski
and Nes, 2005, "MonetDB/X100"), and a value is freed after its last use. Values are shaped (element, variant, point).
"""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from conjcheck.mcmc_models.compile.tape import algebra
from conjcheck.mcmc_models.compile.tape.calculus import degrees, dependence
from conjcheck.mcmc_models.compile.tape.elementwise import restricted
from conjcheck.mcmc_models.compile.tape.functions import USUAL_WORK, WORK
from conjcheck.mcmc_models.compile.tape.nodes import Array, Node, topological_order
from conjcheck.mcmc_models.compile.tape.slopes import linear_part
from conjcheck.mcmc_models.timing import timed_if_slow

# The numbers in the widest step of one block: few enough to stay in the cache.
_WIDTH = 160_000
# A tape of very many steps gets wider blocks, since each step costs a call. This many numbers for each step.
_WIDTH_FOR_EACH_STEP = 300
# The fewest points in a block, memory allowing.
_FEWEST_POINTS = 4
# Variants share the work that is done for their point, so a block may hold this many times more of them.
_MORE_VARIANTS = 16
# The numbers in all the steps that are held at once, which is 240 MB.
_MOST_HELD = 30_000_000
# A dense product does about this many multiplications in the time that a sparse one does one.
_DENSE_SPEEDUP = 5
# The points at which someone else's op is timed.
_TIMED_POINTS = 8

# Once glibc has freed a block this large, it keeps smaller ones for reuse (see M_MMAP_THRESHOLD in mallopt(3)).
# Otherwise each wide step gets fresh pages from the system, which takes longer than its arithmetic.
np.empty(4_000_000)


class _Instruction(NamedTuple):
    """One step, ready to run. Other steps are named by their places on the tape."""

    function: Callable[..., Array]
    arguments: list[int]
    # The values that no later step needs.
    freed: list[int]


class TapeFunction:
    """The result of the step `output`, as a vector function of `coordinates` numbers."""

    def __init__(self, output: Node, coordinates: int) -> None:
        self.output = output
        self.coordinates = coordinates
        self.size = output.size
        self.nodes = topological_order([output])
        self.length = sum(node.data.calls if node.op == "opaque" else 1 for node in self.nodes)

    # Its structure. `chosen` and `others` are Boolean masks of the coordinates.

    @cached_property
    def pattern(self) -> Any:
        """A sparse matrix that marks the coordinates on which each element may depend."""
        return dependence(self.nodes, self.coordinates)

    def degrees(self, chosen: Array) -> Array:
        """Returns each element's degree as a polynomial in the chosen coordinates, or 3 if it is not quadratic."""
        return degrees(self.nodes, chosen)[self.output]

    def is_additive(self, chosen: Array, others: Array) -> bool:
        """Whether `others` enter some step that is affine in the `chosen` coordinates, and leave all such affine."""
        in_chosen = degrees(self.nodes, chosen)
        in_others = degrees(self.nodes, others)
        in_both = degrees(self.nodes, chosen | others)
        shared = np.concatenate([in_both[node][(in_chosen[node] == 1) & (in_others[node] > 0)] for node in self.nodes])
        return shared.size > 0 and bool((shared == 1).all())

    @cached_property
    def work(self) -> float:
        """Roughly the nanoseconds for one point."""
        return self._counted_work + self._foreign_work

    @cached_property
    def _counted_work(self) -> float:
        return float(sum(_work(node) for node in self.nodes))

    @cached_property
    def _foreign_work(self) -> float:
        """What slow ops of someone else's take beyond their count."""
        if not any(map(_is_foreign, self.nodes)):
            return 0.0
        # A few points share the cost of calling each step. They differ, as a solver's steps do with its parameters.
        points = np.random.default_rng(0).uniform(-1, 1, (self.coordinates, _TIMED_POINTS))
        return timed_if_slow(lambda: self(points), self._counted_work, _TIMED_POINTS) - self._counted_work

    @property
    def has_foreign_step(self) -> bool:
        """Whether some step runs code that is not the tape's own."""
        return any(_is_foreign(node) or node.op == "foreign" for node in self.nodes)

    def work_in(self, chosen: Array) -> float:
        """Returns the part of `work` that is done again for each variant of the chosen coordinates."""
        varying = [node for node, degree in degrees(self.nodes, chosen).items() if degree.any()]
        work = float(sum(map(_work, varying)))
        if any(map(_is_foreign, varying)):
            work += self._foreign_work
        return work

    def linear_part(self, chosen: Array) -> "TapeFunction":
        """Returns a function with the same slopes, which may be cheaper. This one must be affine in `chosen`."""
        multiplied_out = TapeFunction(linear_part(self.output, chosen), self.coordinates)
        return multiplied_out if multiplied_out.work < self.work else self

    def rows(self, index: Array) -> "TapeFunction":
        """Returns the function that computes only these elements."""
        return TapeFunction(restricted(self.output, index), self.coordinates)

    # Its values.

    def __call__(self, points: Array, inner: Array | None = None, values: Array | None = None) -> Array:
        """Maps points shaped (coordinate, point) to results shaped (element, point).

        Given `values` (inner coordinate, variant, point) for the coordinates `inner`, the result has that middle axis
        too, and all that does not depend on them is computed once for each point.
        """
        point_count = points.shape[1]
        variant_count = 1 if values is None else values.shape[1]
        row_in_values = np.full(self.coordinates, -1)
        if inner is not None:
            row_in_values[inner] = np.arange(len(inner))
        quickest, most = self._block_sizes
        variants_in_block = max(min(variant_count, _MORE_VARIANTS * quickest, most), 1)
        points_in_block = max(quickest // variants_in_block, 1)
        results = np.empty((self.size, variant_count, point_count))
        with np.errstate(all="ignore"):
            for first_point in range(0, point_count, points_in_block):
                block = slice(first_point, first_point + points_in_block)
                for first_variant in range(0, variant_count, variants_in_block):
                    variants = slice(first_variant, first_variant + variants_in_block)
                    block_values = _block_of(values, variants, block)
                    results[:, variants, block] = self._run(points[:, None, block], row_in_values, block_values)
        return results[:, 0] if values is None else results

    def overflows(self, point: Array) -> int:
        """Returns how many steps overflow at one point."""
        errors: list[str] = []
        with np.errstate(all="ignore", over="call", call=lambda kind, _: errors.append(kind)):
            self._run(point[:, None, None], np.full(self.coordinates, -1), None)
        return len(errors)

    def _run(self, points: Array, row_in_values: Array, values: Array | None) -> Array:
        held: list[Any] = [None] * len(self.nodes)
        for place, (function, arguments, freed) in enumerate(self._instructions):
            if function is _read_input:
                held[place] = _read_input(self.nodes[place].data, points, row_in_values, values)
                continue
            result = function(*[held[argument] for argument in arguments])
            held[place] = result if result.dtype == float else result.astype(float)
            for argument in freed:
                held[argument] = None
        return held[-1]

    @cached_property
    def _instructions(self) -> list[_Instruction]:
        places = {node: place for place, node in enumerate(self.nodes)}
        last_user = {arg: node for node in self.nodes for arg in node.args}
        instructions = []
        for node in self.nodes:
            arguments = [places[arg] for arg in node.args]
            freed = [places[arg] for arg in node.args if last_user[arg] is node]
            instructions.append(_Instruction(_numpy_function(node), arguments, freed))
        return instructions

    @cached_property
    def _block_sizes(self) -> tuple[int, int]:
        """The points in one block: as many as is quickest, and as many as memory allows."""
        sizes = [node.size for node in self.nodes]
        widest = max(*sizes, 1)
        width = max(_WIDTH, _WIDTH_FOR_EACH_STEP * len(sizes))
        quickest = max(width // widest, 40 * sum(sizes) // widest**2, _FEWEST_POINTS)
        most = _MOST_HELD // self._most_held_for_a_point()
        return min(quickest, most), most

    def _most_held_for_a_point(self) -> int:
        sizes = [0 if node.is_constant else node.size for node in self.nodes]
        held = 0
        peak = 1
        for size, instruction in zip(sizes, self._instructions, strict=True):
            held += size
            peak = max(peak, held)
            held -= sum(sizes[place] for place in set(instruction.freed))
        return peak


def _block_of(values: Array | None, variants: slice, points: slice) -> Array | None:
    if values is None:
        return None
    is_shared_by_points = values.shape[2] <= 1
    return values[:, variants] if is_shared_by_points else values[:, variants, points]


def _read_input(span: slice, points: Array, row_in_values: Array, values: Array | None) -> Array:
    """Returns these coordinates: from `values` if they have a row there, and otherwise from `points`."""
    rows = row_in_values[span]
    if values is None or (rows < 0).all():
        return np.ascontiguousarray(points[span])
    if (rows >= 0).all():
        return values[rows]
    return np.where((rows >= 0)[:, None, None], values[rows], points[span])


def _concatenate(*parts: Array) -> Array:
    shape = np.broadcast_shapes(*{part.shape[1:] for part in parts})
    full = [part if part.shape[1:] == shape else np.broadcast_to(part, (len(part), *shape)) for part in parts]
    return np.concatenate(full)


def _is_dense(matrix: Any) -> bool:
    return _DENSE_SPEEDUP * matrix.nnz > matrix.shape[0] * matrix.shape[1]


def _multiplier(matrix: Any) -> Callable[[Array], Array]:
    """Returns the function that multiplies a value by this sparse matrix, in the quicker of its two forms."""
    if not _is_dense(matrix):
        return lambda x: (matrix @ x.reshape(len(x), -1)).reshape(-1, *x.shape[1:])
    dense = matrix.toarray()
    has_zeros = matrix.nnz < np.prod(matrix.shape)

    def multiply(x: Array) -> Array:
        columns = x.reshape(len(x), -1)
        result = dense @ columns
        if has_zeros and np.isnan(result).any():
            # Zero times infinity must stay zero.
            result = matrix @ columns
        return result.reshape(-1, *x.shape[1:])

    return multiply


def _numpy_function(node: Node) -> Callable[..., Array]:
    """Returns the function that computes a step from the values of its arguments."""
    match node.op:
        case "input":
            return _read_input
        case "constant":
            return lambda: node.data[:, None, None]
        case "take":
            return lambda x: x.take(node.data, axis=0)
        case "join":
            return _concatenate
        case "linear":
            return _multiplier(sparse.csr_array(node.data))
        case "product":
            return partial(algebra.run_product, node.data)
        case "solve":
            return partial(algebra.run_solve, node.data)
        case "opaque":
            return node.data.run
    return node.data


def _is_foreign(node: Node) -> bool:
    return node.op == "opaque" and node.data.is_foreign


def _work(node: Node) -> float:
    """Returns roughly the nanoseconds that a step takes for one point."""
    match node.op:
        case "constant":
            return 0
        case "linear":
            return node.size + node.data.nnz / (_DENSE_SPEEDUP if _is_dense(node.data) else 1)
        case "product" | "solve":
            inner = node.data[1] if node.op == "product" else node.data[0]
            return node.args[0].size + node.size * inner / _DENSE_SPEEDUP + 2000
        case "opaque":
            return 5 * node.size + node.data.work
    return node.size * WORK.get(node.op, USUAL_WORK)
