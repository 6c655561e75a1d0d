"""The few points at which a tape is tested, chosen so that it takes every branch.

Of many candidates, on which the tape is cheap to run, a greedy set cover (Chvátal, 1979) keeps those that show a side
of a switch, a wall or a discrete value that no earlier one has.
"""

import numpy as np

from conjcheck.mcmc_models.compile.tape.elementwise import apply
from conjcheck.mcmc_models.compile.tape.function import Function
from conjcheck.mcmc_models.compile.tape.functions import COMPARISONS
from conjcheck.mcmc_models.compile.tape.nodes import Array, Node, constant, join, ordered, take

# Candidates of each kind, and the nanoseconds that the tape may take on them.
_FEWEST, _MOST, _WORK = 6, 32, 2e6
# Of a vector of conditions, the elements that are followed; and the conditions, of which a loop has very many.
_ELEMENTS, _CONDITIONS = 16, 200
# A candidate is worth testing if it is new for this share of one vector.
_LEAST_GAIN = 1 / _ELEMENTS
# A discrete value may be the length of a vector.
_LARGEST_STATE = 1e6


def count(density: Function) -> int:
    return int(np.clip(_WORK / (density.work + 1), _FEWEST, _MOST))


def candidates(typical: Array, drawn: Array, is_discrete: Array, rng: np.random.Generator) -> Array:
    """Prior draws, then points at several distances from the posterior, then its neighbours in discrete values."""
    size, number = drawn.shape
    near = typical[:, rng.integers(typical.shape[1], size=number)]
    found = [drawn]
    for scale in (typical.std(axis=1, keepdims=True), 1.0):
        steps = scale * np.geomspace(1, 30, number) * rng.standard_normal((size, number))
        found.append(np.where(is_discrete[:, None], near, near + steps))
    if is_discrete.any():
        found.append(np.where(is_discrete[:, None], drawn, near))
        chosen = rng.permutation(np.flatnonzero(is_discrete))[:4]
        reach = np.arange(1, 1 + 2 * number // chosen.size)
        for k in chosen:
            found.append(np.repeat(typical[:, :1], 2 * reach.size, axis=1))
            found[-1][k] += np.r_[reach, -reach]
    pool = np.hstack(found)
    return pool[:, (np.abs(pool[is_discrete]) <= _LARGEST_STATE).all(axis=0)]


def _condition(node: Node) -> Node | None:
    if node.op in COMPARISONS:
        return node
    if node.op in ("Maximum", "Minimum"):
        return apply("LT", *node.args)
    if node.op == "Clip":
        return apply("Sub", apply("GT", node.args[0], node.args[2]), apply("LT", *node.args[:2]))
    return apply("LT", node.args[0], constant(0)) if node.op in ("Abs", "Sign") else None


def _some(number: int, most: int) -> Array:
    return np.unique(np.linspace(0, number - 1, min(number, most)).astype(int))


def covering(functions: list[Function], seen: Array, pool: Array, is_discrete: Array, most: int) -> list[int]:
    """Columns of the pool, the most telling first. The first function is the log density."""
    nodes = ordered(function.output for function in functions)
    branches = [node for node in nodes if node.op in (*COMPARISONS, "Maximum", "Minimum", "Clip", "Abs", "Sign")]
    conditions = [each for k in _some(len(branches), _CONDITIONS) if (each := _condition(branches[k]))]
    walls = [node for node in nodes if node.op == "Wall"]
    walls = [walls[k] for k in _some(len(walls), _CONDITIONS)]
    parts = [take(node, _some(node.size, _ELEMENTS)) for node in (*walls, *conditions)]
    points = np.hstack([seen, pool])
    values = Function(join([functions[0].output, *parts]), len(points))(points)
    is_possible, states = np.isfinite(values[0]), points[is_discrete][_some(is_discrete.sum(), _ELEMENTS)]
    # Each row is something that varies among the points: first whether the density is positive, zero or undefined.
    rows = np.vstack([np.where(np.isnan(values[0]), 2, is_possible), np.nan_to_num(values[1:]), states])
    sizes = [1, *(part.size for part in parts), len(states)]
    weights = np.repeat(1 / np.maximum(sizes, 1), sizes)
    is_new = np.ones(rows.shape, dtype=bool)
    # Behind a wall, no branch and no state shows in the result.
    is_new[sum(sizes[: 1 + len(walls)]) :] = is_possible
    chosen = list(range(seen.shape[1]))
    for k in range(len(chosen) + most):
        if k == len(chosen):
            gains = weights @ is_new
            if gains.max() < _LEAST_GAIN:
                break
            chosen.append(int(gains.argmax()))
        is_new &= rows != rows[:, chosen[k], None]
    return [k - seen.shape[1] for k in chosen[seen.shape[1] :]]
