"""A hash of a traced function, which changes with its code and with every number that it holds."""

import hashlib
import re
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np
from jax.extend.core import Literal

from conjcheck.front_ends.numpyro.loops import inner_jaxprs


def jaxpr_digest(closed: Any) -> str | None:
    """None if the function calls back into Python, where a change would go unseen."""
    # The addresses of objects differ from run to run.
    text = re.sub(r"0x[0-9a-f]+", "", str(closed))
    if "callback" in text:
        return None
    digest = hashlib.sha256(text.encode())
    for constant in _constants(closed):
        is_key = jax.dtypes.issubdtype(getattr(constant, "dtype", float), jax.dtypes.prng_key)
        digest.update(np.asarray(jax.random.key_data(constant) if is_key else constant).tobytes())
    return digest.hexdigest()


def _constants(closed: Any) -> Iterator[Any]:
    """The text leaves out the values of arrays."""
    yield from closed.consts
    for equation in closed.jaxpr.eqns:
        yield from (operand.val for operand in equation.invars if isinstance(operand, Literal))
        for inner in inner_jaxprs(equation):
            yield from _constants(inner)
