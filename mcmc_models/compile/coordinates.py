"""Coordinates on the real line in which a variable's density is easy to integrate. Mostly they are PyMC's own."""

from typing import Any

import numpy as np
import pytensor.tensor as pt
from pymc.distributions import transforms
from pymc.logprob.transforms import CircularTransform, IntervalTransform
from pytensor.xtensor.type import XTensorVariable

from conjcheck.mcmc_models.compile.tape.tracing import Tracer
from conjcheck.mcmc_models.compile.tape.views import View

type Tensor = Any


def constrained(rv: Tensor, transform: Any, free: Tensor, trace: Tracer) -> tuple[Tensor, Tensor, bool]:
    """The variable's value, the log Jacobian, and whether `free` means what PyMC's own value variable does."""
    nothing, shape = pt.zeros(()), trace(free).shape
    if transform is None:
        return free, nothing, True
    if isinstance(free, XTensorVariable):
        # `pymc.dims` has transforms of its own.
        if transform.name == "circular":
            return *_between(-np.pi, np.pi, free.values), False
        if transform.name == "zerosum":
            return *_zero_sum(free.values, shape, tuple(map(free.dims.index, transform.dims))), False
    if isinstance(transform, CircularTransform):
        return *_between(-np.pi, np.pi, free), False
    if isinstance(transform, transforms.ZeroSumTransform):
        return *_zero_sum(free, shape, transform.zerosum_axes), False
    if isinstance(transform, transforms.CholeskyCovPacked) and len(shape) == 1:
        return *_packed_cholesky(free, shape[0]), False
    if isinstance(transform, IntervalTransform):
        ends = [pt.as_tensor(end) for end in transform.get_a_and_b(rv.owner.inputs)[:2]]
        if all(isinstance(found := trace(end), View) or np.isfinite(found).all() for end in ends):
            return *_between(ends[0], ends[1], free), True
    return transform.backward(free, *rv.owner.inputs), transform.log_jac_det(free, *rv.owner.inputs), True


def _between(low: Any, high: Any, free: Tensor) -> tuple[Tensor, Tensor]:
    width = pt.cast(high, "float64") - low
    return low + width * pt.sigmoid(free), pt.log(width) - pt.softplus(free) - pt.softplus(-free)


def _zero_sum(free: Tensor, shape: tuple[int, ...], axes: tuple[int, ...]) -> tuple[Tensor, Tensor]:
    """Differences of neighbours. In PyMC's coordinates each effect depends on all, and no sparsity would be left."""
    log_volume, size = 0.0, int(np.prod(shape))
    for axis in axes:
        edge = pt.zeros_like(free.sum(axis, keepdims=True))
        free = pt.diff(pt.concatenate([edge, free, edge], axis=axis), axis=axis)
        log_volume += 0.5 * np.log(shape[axis] + 1) * size / max(shape[axis], 1)
    return free, pt.as_tensor(np.float64(log_volume))


def _packed_cholesky(free: Tensor, size: int) -> tuple[Tensor, Tensor]:
    """Log sds and atanh partial correlations. In PyMC's coordinates the posterior is a funnel."""
    entries, log_jacobian = [], pt.zeros(())
    for i in range(int(np.sqrt(2 * size))):
        first = i * (i + 1) // 2
        log_left = free[first + i]
        for j in range(i):
            angle = free[first + j]
            log_sech = np.log(2) - angle - pt.softplus(-2 * angle)
            entries.append(pt.exp(log_left) * pt.tanh(angle))
            log_jacobian += log_left + log_sech
            log_left += log_sech
        entries.append(pt.exp(log_left))
        log_jacobian += free[first + i]
    return pt.stack(entries), log_jacobian
