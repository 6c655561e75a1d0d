"""Which of a JAX function's named inputs each output depends on, and which are multiplied together.

It follows the function's jaxpr. Each output of a loop or a branch is taken to depend on all its inputs, which may name
too many but never too few.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import jax
from jax.extend.core import Literal

from conjcheck.front_ends.numpyro.loops import has_while_loop

type Names = frozenset[str]

_PRODUCTS = ("mul", "dot_general")
# The primitives that only call another jaxpr, with the key under which each holds it.
_CALLS = {"jit": "jaxpr", "closed_call": "call_jaxpr", "custom_jvp_call": "call_jaxpr"}


class Dependence(NamedTuple):
    # By output.
    inputs_of: dict[Any, Names]
    # For each product, the inputs of its two factors.
    products: list[tuple[Names, Names]]
    has_while_loop: bool


def dependence(function: Callable[[dict[str, Any]], Mapping[Any, Any]], inputs: dict[str, Any]) -> Dependence:
    """`inputs` need only shapes and types. Each output is one array."""
    closed, outputs = jax.make_jaxpr(function, return_shape=True)(inputs)
    products: list[tuple[Names, Names]] = []
    # JAX flattens a dictionary in the order of its keys.
    followed = _followed(closed.jaxpr, [frozenset([name]) for name in sorted(inputs)], products)
    return Dependence(dict(zip(sorted(outputs), followed, strict=True)), products, has_while_loop(closed))


def _followed(jaxpr: Any, arguments: Sequence[Names], products: list[tuple[Names, Names]]) -> list[Names]:
    """The names behind each of a jaxpr's results. Its products are added to `products`."""
    names_of = dict(zip(jaxpr.invars, arguments, strict=True))

    def read(atoms: Sequence[Any]) -> list[Names]:
        return [frozenset() if isinstance(atom, Literal) else names_of.get(atom, frozenset()) for atom in atoms]

    for equation in jaxpr.eqns:
        operands = read(equation.invars)
        primitive = equation.primitive.name
        if primitive in _PRODUCTS:
            products.append((operands[0], operands[1]))
        if primitive in _CALLS:
            results = _followed(equation.params[_CALLS[primitive]].jaxpr, operands, products)
        else:
            results = [frozenset[str]().union(*operands)] * len(equation.outvars)
        names_of.update(zip(equation.outvars, results, strict=True))
    return read(jaxpr.outvars)
