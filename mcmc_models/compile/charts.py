"""Coordinates on the real line in which a variable's density is easy to integrate.

A chart maps a variable's free coordinates to its value. Mostly it is PyMC's own transform. It is another where PyMC's
coordinates would repeat for ever, tie all entries together, or give the posterior heavy tails or a funnel.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pytensor.tensor as pt
from pymc.distributions import transforms
from pymc.logprob.transforms import CircularTransform, IntervalTransform
from pytensor.xtensor.type import XTensorVariable

from conjcheck.mcmc_models.compile.tape.tracing import Tracer
from conjcheck.mcmc_models.compile.tape.views import View
from conjcheck.mcmc_models.tensors import Tensor


class CoordinateChart(NamedTuple):
    """A variable's value as a graph of its coordinates, and the way back."""

    value: Tensor
    log_jacobian: Tensor
    # From the graph of a value to the graph of its coordinates.
    inverse: Callable[[Tensor], Tensor]
    # Whether the coordinates mean what PyMC's own value variable does.
    matches_pymc: bool = False


def chart_of(rv: Tensor, transform: Any, free: Tensor, trace: Tracer) -> CoordinateChart:
    """Returns the chart of a random variable that has this PyMC transform. `free` stands for its coordinates."""
    shape = trace(free).shape
    parameters = rv.owner.inputs
    if transform is None:
        return CoordinateChart(free, pt.zeros(()), lambda value: value, matches_pymc=True)
    if isinstance(free, XTensorVariable):
        # `pymc.dims` has transforms of its own.
        if transform.name == "circular":
            return _circular(free.values)
        if transform.name == "zerosum":
            return _zero_sum(free.values, shape, tuple(map(free.dims.index, transform.dims)))
    if isinstance(transform, CircularTransform):
        return _circular(free)
    if isinstance(transform, transforms.ZeroSumTransform):
        return _zero_sum(free, shape, transform.zerosum_axes)
    if isinstance(transform, transforms.CholeskyCovPacked) and len(shape) == 1:
        return _packed_cholesky(free, shape[0])
    if isinstance(transform, transforms.CholeskyCorrTransform):
        return _correlation_factor(free, shape)
    if isinstance(transform, IntervalTransform):
        low, high = map(pt.as_tensor, transform.get_a_and_b(parameters)[:2])
        if _is_real_bound(trace(low)) and _is_real_bound(trace(high)):
            return _interval(low, high, free)
    return CoordinateChart(
        transform.backward(free, *parameters),
        transform.log_jac_det(free, *parameters),
        lambda value: transform.forward(value, *parameters),
        matches_pymc=True,
    )


def _is_real_bound(traced: Any) -> bool:
    """Whether a bound is a finite constant, or depends on other variables."""
    return isinstance(traced, View) or bool(np.isfinite(traced).all())


def _without_names(value: Tensor) -> Tensor:
    return value.values if isinstance(value, XTensorVariable) else value


def _log_sech(x: Tensor) -> Tensor:
    """Returns log(1 / cosh x), which is half the log of 1 − tanh² x."""
    return np.log(2) - x - pt.softplus(-2 * x)


def _interval(low: Any, high: Any, free: Tensor) -> CoordinateChart:
    """The log odds of the value's place between its bounds."""
    width = pt.cast(high, "float64") - low
    return CoordinateChart(
        low + width * pt.sigmoid(free),
        pt.log(width) - pt.softplus(free) - pt.softplus(-free),
        lambda value: pt.log(value - low) - pt.log(high - value),
        matches_pymc=True,
    )


def _circular(free: Tensor) -> CoordinateChart:
    """One turn of an angle, from −π to π, as an interval."""
    interval = _interval(-np.pi, np.pi, free)

    def inverse(angle: Tensor) -> Tensor:
        return interval.inverse((_without_names(angle) + np.pi) % (2 * np.pi) - np.pi)

    return CoordinateChart(interval.value, interval.log_jacobian, inverse)


def _zero_sum(free: Tensor, shape: tuple[int, ...], axes: tuple[int, ...]) -> CoordinateChart:
    """Effects that are differences of neighbouring coordinates, whose `shape` is one shorter along each of the axes.

    In PyMC's coordinates each effect depends on all, and no sparsity would be left.
    """
    size = int(np.prod(shape))
    effects = free
    log_volume = 0.0
    for axis in axes:
        edge = pt.zeros_like(effects.sum(axis, keepdims=True))
        effects = pt.diff(pt.concatenate([edge, effects, edge], axis=axis), axis=axis)
        log_volume += 0.5 * np.log(shape[axis] + 1) * size / max(shape[axis], 1)

    def inverse(value: Tensor) -> Tensor:
        sums = _without_names(value)
        for axis in axes:
            sums = sums.cumsum(axis)
        return sums[tuple(slice(length) for length in shape)]

    return CoordinateChart(effects, pt.as_tensor(np.float64(log_volume)), inverse)


def _correlation_factor(free: Tensor, shape: tuple[int, ...]) -> CoordinateChart:
    """The Cholesky factor of a correlation matrix, from atanh partial correlations.

    See Lewandowski, Kurowicka and Joe (2009). Each entry of a row takes the share tanh(coordinate) of the length that
    the earlier entries leave, and the diagonal takes the rest. In PyMC's coordinates the tails are heavy.
    """
    order = int(np.sqrt(2 * shape[-1])) + 1
    rows, columns = np.tril_indices(order, -1)
    log_sech = _log_sech(free)
    is_earlier_in_row = (rows[:, None] == rows) & (columns[:, None] < columns)
    log_length_left = log_sech @ is_earlier_in_row.astype(float)
    diagonal = pt.exp(log_sech @ (rows[:, None] == np.arange(order)).astype(float))
    below_diagonal = pt.exp(log_length_left) * pt.tanh(free)
    entries = pt.concatenate([pt.zeros((*shape[:-1], 1)), below_diagonal, diagonal], axis=-1)
    # Where each element of the matrix is among the entries. Those above the diagonal are the leading zero.
    layout = np.zeros((order, order), dtype=int)
    layout[rows, columns] = 1 + np.arange(rows.size)
    layout[np.diag_indices(order)] = 1 + rows.size + np.arange(order)

    def inverse(factor: Tensor) -> Tensor:
        length_after = pt.sqrt(factor**2 @ np.tri(order, k=-1))
        return pt.arcsinh(factor[..., rows, columns] / length_after[..., rows, columns])

    return CoordinateChart(entries[..., layout], log_length_left + 2 * log_sech, inverse)


def _packed_cholesky(free: Tensor, size: int) -> CoordinateChart:
    """The rows of a covariance's Cholesky factor, end to end, from log sds and atanh partial correlations.

    The coordinate in a diagonal entry's place is the log sd. In PyMC's coordinates the posterior is a funnel.
    """
    order = int(np.sqrt(2 * size))
    entries = []
    log_jacobian = pt.zeros(())
    for row in range(order):
        first = row * (row + 1) // 2
        log_length_left = free[first + row]
        for column in range(row):
            coordinate = free[first + column]
            log_sech = _log_sech(coordinate)
            entries.append(pt.exp(log_length_left) * pt.tanh(coordinate))
            log_jacobian += log_length_left + log_sech
            log_length_left += log_sech
        entries.append(pt.exp(log_length_left))
        log_jacobian += free[first + row]

    def inverse(packed: Tensor) -> Tensor:
        rows, columns = np.tril_indices(order)
        is_diagonal = rows == columns
        # The length of the rest of each entry's row; for a diagonal entry, of all of it.
        is_counted = (rows[:, None] == rows) & ((columns[:, None] < columns) | is_diagonal[:, None])
        length = pt.sqrt(pt.dot(is_counted.astype(float), packed**2))
        return pt.switch(is_diagonal, pt.log(length), pt.arcsinh(packed / length))

    return CoordinateChart(pt.stack(entries), log_jacobian, inverse)
