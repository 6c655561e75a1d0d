"""Finds the priors of a PyMC model that are no belief to vary: flat ones, and those of standardised effects."""

from collections.abc import Iterator, Mapping, Sequence

import pymc as pm
from pytensor.graph.basic import Apply
from pytensor.graph.op import HasInnerGraph
from pytensor.graph.traversal import toposort
from pytensor.scan.op import Scan
from pytensor.tensor.shape import Shape, Shape_i

from conjcheck.mcmc_models.tensors import Tensor

# The class names of the Ops that multiply.
_PRODUCTS = ("Mul", "Dot")
_FLAT_FAMILIES = ("flat", "half_flat", "uniform", "discrete_uniform")

# The free variables on which a tensor depends directly.
type Parameters = frozenset[Tensor]


def unscalable_priors(model: pm.Model) -> set[str]:
    flat = {rv.name for rv in model.free_RVs if getattr(rv.owner.op, "name", None) in _FLAT_FAMILIES}
    return flat | _standardised_effects(model)


def _standardised_effects(model: pm.Model) -> set[str]:
    """Vectors on the whole line that are multiplied by another parameter, as z is in mu + tau * z."""
    given = {rv: frozenset([rv]) for rv in model.free_RVs}
    names = set()
    for factors in _products([*model.basic_RVs, *model.potentials], given):
        for parameters in factors:
            has_other_parameter = any(others and others != parameters for others in factors)
            if len(parameters) != 1 or not has_other_parameter:
                continue
            (rv,) = parameters
            is_on_whole_line = getattr(model.rvs_to_transforms[rv], "name", "zerosum") == "zerosum"
            if rv.ndim and is_on_whole_line:
                names.add(rv.name)
    return names


def _products(outputs: Sequence[Tensor], given: Mapping[Tensor, Parameters]) -> Iterator[list[Parameters]]:
    """Yields the parameters in each factor of every product in a graph, and in those inside it, such as a loop's."""
    parameters_of = dict(given)
    for node in toposort(outputs):
        by_input = [parameters_of.get(tensor, frozenset()) for tensor in node.inputs]
        if _is_product(node):
            yield by_input
        if isinstance(node.op, HasInnerGraph):
            inner = {tensor: parameters_of.get(outer, frozenset()) for tensor, outer in _inner_inputs(node).items()}
            yield from _products(node.op.inner_outputs, inner)
        parameters = _passed_on(node, parameters_of) or frozenset().union(*by_input)
        if _is_shape(node):
            parameters = frozenset()
        for output in node.outputs:
            parameters_of.setdefault(output, parameters)


def _is_product(node: Apply) -> bool:
    op = getattr(node.op, "scalar_op", getattr(node.op, "core_op", node.op))
    return type(op).__name__ in _PRODUCTS


def _is_shape(node: Apply) -> bool:
    """A loop's length is read from the shapes of its sequences, which is no dependence on their values."""
    return isinstance(node.op, Shape | Shape_i)


def _inner_inputs(node: Apply) -> dict[Tensor, Tensor]:
    """From the inputs of an op's inner graph to the tensors that they stand for. A loop's past values are left out."""
    op = node.op
    if not isinstance(op, Scan):
        return dict(zip(op.inner_inputs, node.inputs, strict=False))
    inner = [*op.inner_seqs(op.inner_inputs), *op.inner_non_seqs(op.inner_inputs)]
    return dict(zip(inner, [*op.outer_seqs(node.inputs), *op.outer_non_seqs(node.inputs)], strict=True))


def _passed_on(node: Apply, parameters_of: Mapping[Tensor, Parameters]) -> Parameters:
    """The parameters that a loop runs over. It only filters them, so they may yet be scaled after it."""
    if not isinstance(node.op, Scan):
        return frozenset()
    return frozenset().union(*(parameters_of.get(tensor, frozenset()) for tensor in node.op.outer_seqs(node.inputs)))
