"""Chains of monotone functions. A marginal is tabulated on the real line, and carried to its own scale by one.

This is the change of variables: for x = g(y), F(x) = G(g⁻¹(x)) and log f(x) = log G'(y) − log |g'(y)|.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.solver.density.problem import Step


class _Link(NamedTuple):
    """Each is a function of the value and the step's two numbers. Past its range, an inverse is infinite."""

    forward: Callable[[Array, float, float], Array]
    inverse: Callable[[Array, float, float], Array]
    log_slope: Callable[[Array, float, float], Array]


def _log_sigmoid_slope(y: Array) -> Array:
    return -np.logaddexp(0, y) - np.logaddexp(0, -y)


def _log_erf_slope(y: Array, *_: float) -> Array:
    return np.log(2 / np.sqrt(np.pi)) - y**2


_LINKS = {
    "affine": _Link(
        lambda y, a, b: a + b * y, lambda x, a, b: (x - a) / b, lambda y, a, b: np.log(abs(b)) + np.zeros_like(y)
    ),
    "exp": _Link(lambda y, *_: np.exp(y), lambda x, *_: np.log(np.maximum(x, 0)), lambda y, *_: y),
    "sigmoid": _Link(
        lambda y, *_: special.expit(y),
        lambda x, *_: special.logit(np.clip(x, 0, 1)),
        lambda y, *_: _log_sigmoid_slope(y),
    ),
    "softplus": _Link(
        lambda y, *_: np.logaddexp(0, y),
        lambda x, *_: np.maximum(x, 0) + np.log(-np.expm1(-np.maximum(x, 0))),
        lambda y, *_: -np.logaddexp(0, -y),
    ),
    "tanh": _Link(
        lambda y, *_: np.tanh(y),
        lambda x, *_: np.arctanh(np.clip(x, -1, 1)),
        lambda y, *_: np.log(4) + _log_sigmoid_slope(2 * y),
    ),
    "erf": _Link(lambda y, *_: special.erf(y), lambda x, *_: special.erfinv(np.clip(x, -1, 1)), _log_erf_slope),
    "erfc": _Link(lambda y, *_: special.erfc(y), lambda x, *_: special.erfcinv(np.clip(x, 0, 2)), _log_erf_slope),
    "power": _Link(
        lambda y, p, _: np.maximum(y, 0.0) ** p,
        lambda x, p, _: np.maximum(x, 0.0) ** (1 / p),
        lambda y, p, _: np.log(abs(p)) + (p - 1) * np.log(y),
    ),
}
NAMES = frozenset(_LINKS)


def forward(steps: Sequence[Step], values: Array) -> Array:
    for name, a, b in steps:
        values = _LINKS[name].forward(values, a, b)
    return values


def log_distance(steps: Sequence[Step], values: Array, centre: float) -> Array:
    """log |forward(values) − centre|, even where that overflows."""
    logs = np.log(np.abs(values))
    for name, a, b in steps:
        overflowed = {"exp": values, "affine": logs + np.log(abs(b)), "power": a * logs}.get(name, logs)
        values = _LINKS[name].forward(values, a, b)
        logs = np.where(
            np.isinf(values) | (values == 0) & (name in ("exp", "power")), overflowed, np.log(np.abs(values))
        )
    return np.where(np.isinf(values), logs, np.log(np.abs(values - centre)))


def is_affine(steps: Sequence[Step]) -> bool:
    return all(name == "affine" for name, _, _ in steps)


def inverse(steps: Sequence[Step], values: Array) -> Array:
    for name, a, b in reversed(steps):
        values = _LINKS[name].inverse(values, a, b)
    return values


def log_slope(steps: Sequence[Step], values: Array) -> Array:
    total = np.zeros_like(values)
    for name, a, b in steps:
        total, values = total + _LINKS[name].log_slope(values, a, b), _LINKS[name].forward(values, a, b)
    return total


def rises(steps: Sequence[Step]) -> bool:
    falls = (name == "erfc" or (name == "affine" and b < 0) or (name == "power" and a < 0) for name, a, b in steps)
    return sum(falls) % 2 == 0


def onto(low: float, high: float) -> tuple[Step, ...]:
    """A chain from the real line onto an interval."""
    if np.isfinite(low) and np.isfinite(high):
        return ("sigmoid", 0.0, 0.0), ("affine", low, high - low)
    if np.isfinite(low):
        return ("exp", 0.0, 0.0), ("affine", low, 1.0)
    return (("exp", 0.0, 0.0), ("affine", high, -1.0)) if np.isfinite(high) else ()
