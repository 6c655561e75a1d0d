"""How many quadrature nodes fit in memory.

Memory is counted as time is, from the sizes of the arrays, so that a model is refused before it needs 2 GB.
"""

from conjcheck.analytic.solver.density.collapsed import Collapsed

# Bytes for all that grows with the number of nodes. The libraries, the model and the batches take the rest.
_ROOM = 1.1e9

# The rest are bytes for each node, with its share of the pass before.
# For its weights:
_WEIGHT_BYTES = 150
# For each of its coordinates:
_COORDINATE_BYTES = 36
# For the lines through it that one marginal takes, where that is of a function of the nodes:
_LINE_BYTES = 250
# The same, where the lines follow six quantiles of an eliminated variable's conditional distribution:
_QUANTILE_LINE_BYTES = 900
# For each value of an eliminator's grid, in the working arrays of one marginal:
_GRID_BYTES = 80


def most_nodes(density: Collapsed, has_lines: bool) -> int:
    """Returns the most nodes that one pass may have. `has_lines` if marginals are integrated along lines of nodes."""
    if not has_lines:
        line_bytes = 0
    elif any(not eliminator.discrete for eliminator in density.eliminators):
        line_bytes = _QUANTILE_LINE_BYTES
    else:
        line_bytes = _LINE_BYTES
    grid_size = max((eliminator.order for eliminator in density.eliminators), default=0)
    marginal_bytes = max(line_bytes, _GRID_BYTES * grid_size)
    return int(_ROOM / (_WEIGHT_BYTES + _COORDINATE_BYTES * density.at.size + marginal_bytes))
