"""Memory is counted as time is, from the sizes of the arrays, so that a refusal comes before 2 GB."""

from conjcheck.analytic.solver.density.collapsed import Collapsed

# Bytes for all that grows with the nodes. The libraries, the model and the batches take the rest.
_ROOM = 1.1e9
# For each node, with its share of the last pass: its weights, and its coordinates in each dimension.
_BYTES, _BYTES_PER_DIMENSION = 150, 36
# For the lines through it that one marginal takes: of a function of the nodes, and of six conditional quantiles.
_LINE_BYTES, _QUANTILE_LINE_BYTES = 250, 900
# For each value of an eliminator's grid, in the working arrays of one marginal.
_GRID_BYTES = 80


def most_nodes(density: Collapsed, has_lines: bool) -> int:
    order = max((each.order for each in density.eliminators), default=0)
    is_mixed = any(not each.discrete for each in density.eliminators)
    lines = has_lines * (_QUANTILE_LINE_BYTES if is_mixed else _LINE_BYTES)
    return int(_ROOM / (_BYTES + _BYTES_PER_DIMENSION * density.at.size + max(lines, _GRID_BYTES * order)))
