"""Chains of monotone functions. A marginal is tabulated on the real line, and carried to its own scale by one.

This is the change of variables: for x = g(y), F(x) = G(g⁻¹(x)) and log f(x) = log G'(y) − log |g'(y)|.

A step of a chain is a name and two numbers. ("affine", a, b) is a + b y, and ("power", a, _) is yᵃ. The other steps
ignore their numbers.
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
        forward=lambda y, a, b: a + b * y,
        inverse=lambda x, a, b: (x - a) / b,
        log_slope=lambda y, a, b: np.log(abs(b)) + np.zeros_like(y),
    ),
    "exp": _Link(
        forward=lambda y, *_: np.exp(y),
        inverse=lambda x, *_: np.log(np.maximum(x, 0)),
        log_slope=lambda y, *_: y,
    ),
    "sigmoid": _Link(
        forward=lambda y, *_: special.expit(y),
        inverse=lambda x, *_: special.logit(np.clip(x, 0, 1)),
        log_slope=lambda y, *_: _log_sigmoid_slope(y),
    ),
    "softplus": _Link(
        forward=lambda y, *_: np.logaddexp(0, y),
        inverse=lambda x, *_: np.maximum(x, 0) + np.log(-np.expm1(-np.maximum(x, 0))),
        log_slope=lambda y, *_: -np.logaddexp(0, -y),
    ),
    "tanh": _Link(
        forward=lambda y, *_: np.tanh(y),
        inverse=lambda x, *_: np.arctanh(np.clip(x, -1, 1)),
        log_slope=lambda y, *_: np.log(4) + _log_sigmoid_slope(2 * y),
    ),
    "erf": _Link(
        forward=lambda y, *_: special.erf(y),
        inverse=lambda x, *_: special.erfinv(np.clip(x, -1, 1)),
        log_slope=_log_erf_slope,
    ),
    "erfc": _Link(
        forward=lambda y, *_: special.erfc(y),
        inverse=lambda x, *_: special.erfcinv(np.clip(x, 0, 2)),
        log_slope=_log_erf_slope,
    ),
    "power": _Link(
        forward=lambda y, power, _: np.maximum(y, 0.0) ** power,
        inverse=lambda x, power, _: np.maximum(x, 0.0) ** (1 / power),
        log_slope=lambda y, power, _: np.log(abs(power)) + (power - 1) * np.log(y),
    ),
}
NAMES = frozenset(_LINKS)


def forward(steps: Sequence[Step], values: Array) -> Array:
    """Applies the steps in turn."""
    for name, a, b in steps:
        values = _LINKS[name].forward(values, a, b)
    return values


def inverse(steps: Sequence[Step], values: Array) -> Array:
    """Undoes the steps. A value past the chain's range gives an infinite one."""
    for name, a, b in reversed(steps):
        values = _LINKS[name].inverse(values, a, b)
    return values


def log_slope(steps: Sequence[Step], values: Array) -> Array:
    """Returns the log of the absolute derivative of `forward`."""
    total = np.zeros_like(values)
    for name, a, b in steps:
        total = total + _LINKS[name].log_slope(values, a, b)
        values = _LINKS[name].forward(values, a, b)
    return total


def log_distance(steps: Sequence[Step], values: Array, centre: float) -> Array:
    """Returns log |forward(values) − centre|, even where that overflows."""
    log_sizes = np.log(np.abs(values))
    for name, a, b in steps:
        # The log size of the step's result, worked out without forming that result.
        if name == "exp":
            in_logs = values
        elif name == "affine":
            in_logs = log_sizes + np.log(abs(b))
        elif name == "power":
            in_logs = a * log_sizes
        else:
            in_logs = log_sizes

        values = _LINKS[name].forward(values, a, b)
        is_out_of_range = np.isinf(values)
        if name in ("exp", "power"):
            # These underflow too.
            is_out_of_range = is_out_of_range | (values == 0)
        log_sizes = np.where(is_out_of_range, in_logs, np.log(np.abs(values)))
    return np.where(np.isinf(values), log_sizes, np.log(np.abs(values - centre)))


def is_affine(steps: Sequence[Step]) -> bool:
    return all(name == "affine" for name, _, _ in steps)


def is_bounded(steps: Sequence[Step]) -> bool:
    """Whether the chain takes the whole real line into a finite interval."""
    return bool(np.isfinite(forward(steps, np.array([-np.inf, np.inf]))).all())


def rises(steps: Sequence[Step]) -> bool:
    """Whether the chain is an increasing function."""
    return sum(map(_falls, steps)) % 2 == 0


def _falls(step: Step) -> bool:
    name, a, b = step
    if name == "affine":
        return b < 0
    if name == "power":
        return a < 0
    return name == "erfc"


def onto(low: float, high: float) -> tuple[Step, ...]:
    """Returns a chain from the real line onto an interval, either end of which may be infinite."""
    if np.isfinite(low) and np.isfinite(high):
        return ("sigmoid", 0.0, 0.0), ("affine", low, high - low)
    if np.isfinite(low):
        return ("exp", 0.0, 0.0), ("affine", low, 1.0)
    if np.isfinite(high):
        return ("exp", 0.0, 0.0), ("affine", high, -1.0)
    return ()
