"""Chooses the few points at which a tape is tested, so that it takes every branch.

Of many candidates, on which the tape is cheap to run, a greedy set cover (Chvátal, 1979) keeps those that show a side
of a switch, a wall (a check that makes the density zero) or a discrete value that no earlier one has. Points are
shaped (coordinate, point).
"""

import numpy as np

from conjcheck.mcmc_models.compile.tape.elementwise import apply
from conjcheck.mcmc_models.compile.tape.function import TapeFunction
from conjcheck.mcmc_models.compile.tape.functions import COMPARISONS
from conjcheck.mcmc_models.compile.tape.nodes import Array, Node, constant, join, take, topological_order

# The nanoseconds that the tape may take on the candidates of each kind, and the bounds on their number.
_WORK = 2e6
_FEWEST_CANDIDATES = 6
_MOST_CANDIDATES = 32
# The discrete coordinates that are moved one at a time.
_DISCRETE_MOVED = 4
# A discrete value may be the length of a vector, so a larger one is not tried.
_LARGEST_STATE = 1e6
# The most conditions that are followed, of which a loop has very many.
_MOST_CONDITIONS = 200
# The most elements that are followed in one vector of conditions.
_MOST_ELEMENTS = 16
# A candidate is worth testing if it is new for this share of one vector.
_LEAST_GAIN = 1 / _MOST_ELEMENTS

_BRANCHING_OPS = COMPARISONS | {"Maximum", "Minimum", "Clip", "Abs", "Sign"}


def candidate_count(log_density: TapeFunction) -> int:
    """Returns how many candidates of each kind are affordable."""
    return int(np.clip(_WORK / (log_density.work + 1), _FEWEST_CANDIDATES, _MOST_CANDIDATES))


def candidates(typical: Array, prior_draws: Array, is_discrete: Array, rng: np.random.Generator) -> Array:
    """Returns the prior draws, then points at several distances from `typical` ones, then other discrete states."""
    size, count = prior_draws.shape
    near = typical[:, rng.integers(typical.shape[1], size=count)]
    blocks = [prior_draws]
    for scale in (typical.std(axis=1, keepdims=True), 1.0):
        steps = scale * np.geomspace(1, 30, count) * rng.standard_normal((size, count))
        blocks.append(np.where(is_discrete[:, None], near, near + steps))
    if is_discrete.any():
        blocks.append(np.where(is_discrete[:, None], prior_draws, near))
        moved = rng.permutation(np.flatnonzero(is_discrete))[:_DISCRETE_MOVED]
        distances = np.arange(1, 1 + 2 * count // moved.size)
        for coordinate in moved:
            neighbours = np.repeat(typical[:, :1], 2 * distances.size, axis=1)
            neighbours[coordinate] += np.r_[distances, -distances]
            blocks.append(neighbours)
    pool = np.hstack(blocks)
    return pool[:, (np.abs(pool[is_discrete]) <= _LARGEST_STATE).all(axis=0)]


def covering(tapes: list[TapeFunction], tested: Array, pool: Array, is_discrete: Array, most: int) -> list[int]:
    """Returns at most `most` columns of the pool that show what the `tested` points do not, the most telling first.

    The first tape is the log density's.
    """
    features, weights, is_new = _features(tapes, np.hstack([tested, pool]), is_discrete)
    tested_count = tested.shape[1]
    for point in range(tested_count):
        is_new &= features != features[:, point, None]
    chosen = []
    for _ in range(most):
        gains = weights @ is_new
        if gains.max() < _LEAST_GAIN:
            break
        best = int(gains.argmax())
        chosen.append(best - tested_count)
        is_new &= features != features[:, best, None]
    return chosen


def _features(tapes: list[TapeFunction], points: Array, is_discrete: Array) -> tuple[Array, Array, Array]:
    """Returns what varies among the points, shaped (feature, point), each feature's weight, and where it shows.

    The features are whether the density is positive, zero or undefined; the walls; the branches; and the discrete
    values. The elements of one vector share a weight of 1.
    """
    nodes = topological_order(tape.output for tape in tapes)
    walls = _some_of([node for node in nodes if node.op == "Wall"])
    conditions = [_branch_taken(node) for node in _some_of([node for node in nodes if node.op in _BRANCHING_OPS])]
    vectors = [take(node, _evenly_spaced(node.size, _MOST_ELEMENTS)) for node in (*walls, *conditions)]
    values = TapeFunction(join([tapes[0].output, *vectors]), len(points))(points)

    log_densities = values[0]
    is_possible = np.isfinite(log_densities)
    kind_of_density = np.where(np.isnan(log_densities), 2, is_possible)
    states = points[is_discrete][_evenly_spaced(is_discrete.sum(), _MOST_ELEMENTS)]
    features = np.vstack([kind_of_density, np.nan_to_num(values[1:]), states])

    sizes = [1, *(vector.size for vector in vectors), len(states)]
    weights = np.repeat(1 / np.maximum(sizes, 1), sizes)
    # Behind a wall, no branch and no state shows in the result.
    is_visible = np.ones(features.shape, dtype=bool)
    first_branch = sum(sizes[: 1 + len(walls)])
    is_visible[first_branch:] = is_possible
    return features, weights, is_visible


def _branch_taken(node: Node) -> Node:
    """Returns a step whose value tells which branch one of the `_BRANCHING_OPS` takes."""
    match node.op:
        case "Maximum" | "Minimum":
            return apply("LT", *node.args)
        case "Clip":
            x, low, high = node.args
            return apply("Sub", apply("GT", x, high), apply("LT", x, low))
        case "Abs" | "Sign":
            return apply("LT", node.args[0], constant(0))
    return node


def _evenly_spaced(count: int, most: int) -> Array:
    """Returns at most `most` indices below `count`."""
    return np.unique(np.linspace(0, count - 1, min(count, most)).astype(int))


def _some_of(nodes: list[Node]) -> list[Node]:
    return [nodes[k] for k in _evenly_spaced(len(nodes), _MOST_CONDITIONS)]
