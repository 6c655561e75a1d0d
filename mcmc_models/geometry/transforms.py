"""Maps from a sampler's free coordinates to the named parameters. They shape the geometry, never the density."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pymc.logprob.transforms import Transform

from conjcheck.mcmc_models.tensors import Tensor

# For each of a transform's data, a function from its fitted value to the one that leaves the coordinates natural.
type Neutral = dict[Tensor, Callable[[np.ndarray], np.ndarray]]


def _identity(matrix: np.ndarray) -> np.ndarray:
    return np.eye(len(matrix))


def _in_order(positions: np.ndarray) -> np.ndarray:
    return np.arange(len(positions), dtype=float)


def _times(matrix: Tensor, vector: Tensor) -> Tensor:
    return (matrix * vector[..., None, :]).sum(axis=-1)


class Whitening(Transform):
    """A transform that is fitted to the data."""

    def unfitted(self) -> Neutral:
        raise NotImplementedError


class Shifted(Whitening):
    name = "shifted"
    ndim_supp = 0

    def __init__(self, centre: Tensor, scale: Tensor) -> None:
        self.centre, self.scale = centre, scale

    def unfitted(self) -> Neutral:
        return {self.centre: np.zeros_like, self.scale: np.ones_like}

    def forward(self, value: Tensor, *inputs: Any) -> Tensor:
        return (value - self.centre) / self.scale

    def backward(self, value: Tensor, *inputs: Any) -> Tensor:
        return self.centre + self.scale * value

    def log_jac_det(self, value: Tensor, *inputs: Any) -> Tensor:
        return pt.log(self.scale) + pt.zeros_like(value)


class ScaledLog(Whitening):
    name = "scaledlog"
    ndim_supp = 0

    def __init__(self, log_scale: Tensor) -> None:
        self.log_scale = log_scale

    def unfitted(self) -> Neutral:
        return {self.log_scale: np.zeros_like}

    def forward(self, value: Tensor, *inputs: Any) -> Tensor:
        return pt.log(value) - self.log_scale

    def backward(self, value: Tensor, *inputs: Any) -> Tensor:
        return pt.exp(value + self.log_scale)

    def log_jac_det(self, value: Tensor, *inputs: Any) -> Tensor:
        return value + self.log_scale


class Framed(Whitening):
    """centre + axes @ free. Here and below, a constant factor of the Jacobian is left out."""

    name = "framed"
    ndim_supp = 1

    def __init__(self, centre: Tensor, axes: Tensor, inverse: Tensor) -> None:
        self.centre, self.axes, self.inverse = centre, axes, inverse
        self.size = centre.shape[0]

    def unfitted(self) -> Neutral:
        return {self.centre: np.zeros_like, self.axes: _identity, self.inverse: _identity}

    def forward(self, value: Tensor, *inputs: Any) -> Tensor:
        return _times(self.inverse, value - self.centre)

    def backward(self, value: Tensor, *inputs: Any) -> Tensor:
        return self.centre + _times(self.axes, value)

    def log_jac_det(self, value: Tensor, *inputs: Any) -> Tensor:
        return 0 * value.sum(axis=-1)


class LogRatios(Whitening):
    """Log ratios to one category. PyMC's centred ratios tie every coordinate to the long tail of an empty cell."""

    name = "logratios"
    ndim_supp = 1

    def __init__(self, order: Tensor, positions: Tensor, shared: Tensor) -> None:
        self.order, self.positions, self.shared = pt.cast(order, "int64"), pt.cast(positions, "int64"), shared
        self.size = shared.shape[0]
        self._unfitted: Neutral = {order: _in_order, positions: _in_order, shared: np.zeros_like}

    def unfitted(self) -> Neutral:
        return self._unfitted

    @staticmethod
    def layout(weights: np.ndarray) -> tuple[np.ndarray, ...]:
        """The arguments for categories of these rough weights.

        The heaviest is the base, and comes last in the order. Its noise is common to every ratio, so each gets a
        share of the free values' weighted mean, which leaves those uncorrelated.
        """
        order = np.argsort(weights)
        others = weights[order[:-1]]
        return order, np.argsort(order), others / others.sum() * (np.sqrt(weights.sum() / weights.max()) - 1)

    def forward(self, value: Tensor, *inputs: Any) -> Tensor:
        logs = pt.log(value[..., self.order])
        ratios = logs[..., :-1] - logs[..., -1][..., None]
        return ratios - (self.shared * ratios).sum(axis=-1, keepdims=True) / (1 + self.shared.sum())

    def _log_shares(self, value: Tensor) -> Tensor:
        ratios = value + (self.shared * value).sum(axis=-1, keepdims=True)
        logs = ratios[..., pt.minimum(self.positions, self.size - 1)] * (self.positions < self.size)
        return logs - pt.logsumexp(logs, axis=-1, keepdims=True)

    def backward(self, value: Tensor, *inputs: Any) -> Tensor:
        return pt.exp(self._log_shares(value))

    def log_jac_det(self, value: Tensor, *inputs: Any) -> Tensor:
        return self._log_shares(value).sum(axis=-1)


class ScaledCholesky(Whitening):
    """(frame @ L)(frame @ L)', where L is lower triangular with a positive diagonal."""

    name = "scaledcholesky"
    ndim_supp = 1

    def __init__(self, frame: Tensor, inverse: Tensor, placement: Tensor, powers: Tensor) -> None:
        self.frame, self.inverse, self.placement, self.powers = frame, inverse, placement, powers
        self.size = powers.shape[0]

    def unfitted(self) -> Neutral:
        return {self.frame: _identity, self.inverse: _identity}

    @staticmethod
    def layout(frame: np.ndarray) -> tuple[np.ndarray, ...]:
        """The arguments for this frame: where each free value sits in L, and its power in the Jacobian."""
        d = len(frame)
        rows, columns = np.tril_indices(d)
        placement = np.eye(d * d)[rows * d + columns].T.reshape(d, d, -1)
        return frame, np.linalg.inv(frame), placement, np.where(rows == columns, d + 1 - rows, 0)

    def forward(self, value: Tensor, *inputs: Any) -> Tensor:
        factor = pt.linalg.cholesky(self.inverse @ value @ self.inverse.T)
        entries = (self.placement * factor[..., None]).sum(axis=(-3, -2))
        return pt.switch(self.powers > 0, pt.log(pt.abs(entries)), entries)

    def backward(self, value: Tensor, *inputs: Any) -> Tensor:
        entries = pt.switch(self.powers > 0, pt.exp(value * (self.powers > 0)), value)
        root = self.frame @ (self.placement * entries[..., None, None, :]).sum(axis=-1)
        root.tag.lower_triangular = True  # so that PyTensor need not factor the product again
        return root @ root.mT

    def log_jac_det(self, value: Tensor, *inputs: Any) -> Tensor:
        return (self.powers * value).sum(axis=-1)
