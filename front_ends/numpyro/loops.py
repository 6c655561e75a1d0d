"""Stops a JAX function's while loops, such as that of `odeint`, after so many steps. `step_limit.py` says why.

The function's jaxpr is rewritten, so nothing of JAX or of the user's own traces is changed.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend.core import jaxpr_as_fun


def _is_jaxpr(value: Any) -> bool:
    return hasattr(value, "jaxpr") and hasattr(value, "consts")


def inner_jaxprs(equation: Any) -> list[Any]:
    values = [value if isinstance(value, tuple) else (value,) for value in equation.params.values()]
    return [each for group in values for each in group if _is_jaxpr(each)]


def has_while_loop(closed: Any) -> bool:
    return any(
        equation.primitive.name == "while" or any(map(has_while_loop, inner_jaxprs(equation)))
        for equation in closed.jaxpr.eqns
    )


def with_step_limit(function: Callable[[Any], Any], steps: int) -> Callable[[Any], Any]:
    """For a function from one array to one. Every float that a stopped loop returns is NaN."""

    def limited(point: Any) -> Any:
        (result,) = jaxpr_as_fun(_limited(jax.make_jaxpr(function)(point), steps))(point)
        return result

    return limited


def _limited(value: Any, steps: int) -> Any:
    """A jaxpr, or a tuple of them, with its loops limited. Any other parameter of an equation is left as it is."""
    if type(value) is tuple:
        return tuple(_limited(each, steps) for each in value)
    if not _is_jaxpr(value) or not has_while_loop(value):
        return value
    equations = []
    for equation in value.jaxpr.eqns:
        equation = equation.replace(params={name: _limited(each, steps) for name, each in equation.params.items()})
        equations.append(_counted_loop(equation, steps) if equation.primitive.name == "while" else equation)
    return value.replace(jaxpr=value.jaxpr.replace(eqns=equations))


def _counted_loop(equation: Any, steps: int) -> Any:
    """An equation with the same operands and results, which calls the loop with a counter."""
    params = equation.params
    test_end = params["cond_nconsts"]
    body_end = test_end + params["body_nconsts"]

    def counted(*operands: Any) -> list[Any]:
        def goes_on(state: tuple[Any, list[Any]]) -> Any:
            count, carried = state
            (is_unfinished,) = jaxpr_as_fun(params["cond_jaxpr"])(*operands[:test_end], *carried)
            return jnp.any(is_unfinished) & (count < steps)

        def step(state: tuple[Any, list[Any]]) -> tuple[Any, list[Any]]:
            count, carried = state
            (is_unfinished,) = jaxpr_as_fun(params["cond_jaxpr"])(*operands[:test_end], *carried)
            advanced = jaxpr_as_fun(params["body_jaxpr"])(*operands[test_end:body_end], *carried)
            if is_unfinished.ndim:
                # The model has batched the loop, and its members end at different steps.
                advanced = [_where_leading(is_unfinished, *pair) for pair in zip(advanced, carried, strict=True)]
            return count + 1, list(advanced)

        count, carried = jax.lax.while_loop(goes_on, step, (0, list(operands[body_end:])))
        return [jnp.where(count < steps, each, jnp.nan) if each.dtype == float else each for each in carried]

    (call,) = jax.make_jaxpr(jax.jit(counted))(*(operand.aval for operand in equation.invars)).jaxpr.eqns
    return equation.replace(primitive=call.primitive, params=call.params)


def _where_leading(condition: Any, chosen: Any, otherwise: Any) -> Any:
    """The condition's axes are the leading ones of the arrays."""
    return jnp.where(condition.reshape(condition.shape + (1,) * (chosen.ndim - condition.ndim)), chosen, otherwise)
