"""Maps from a sampler's free coordinates to the named parameters. They shape the geometry, never the density.

Each is a PyMC transform: `backward` gives the parameter from the coordinates, `forward` is its inverse, and
`log_jac_det` is the log Jacobian of `backward`. Its arguments are data that a twin fits to the rows and the prior, so
that the posterior is about a standard normal. A transform of a vector has its number of coordinates in `size`, and
leaves a constant factor out of its Jacobian.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pymc.logprob.transforms import Transform

from conjcheck.mcmc_models.tensors import Tensor

# For each of a transform's data, a function from its fitted value to the one that leaves the coordinates natural.
type NeutralValues = dict[Tensor, Callable[[np.ndarray], np.ndarray]]


def _identity_like(matrix: np.ndarray) -> np.ndarray:
    return np.eye(len(matrix))


def _range_like(permutation: np.ndarray) -> np.ndarray:
    return np.arange(len(permutation), dtype=float)


def _matrix_times(matrix: Tensor, vector: Tensor) -> Tensor:
    """Multiplies without BLAS, whose bindings are slow to compile. The vector may have leading axes."""
    return (matrix * vector[..., None, :]).sum(axis=-1)


class Whitening(Transform):
    """A transform that is fitted to the data."""

    def neutral_values(self) -> NeutralValues:
        """Returns how to undo the fit, without compiling the model again."""
        raise NotImplementedError


class Shifted(Whitening):
    """A number: centre + scale × free."""

    name = "shifted"
    ndim_supp = 0

    def __init__(self, centre: Tensor, scale: Tensor) -> None:
        self.centre = centre
        self.scale = scale

    def neutral_values(self) -> NeutralValues:
        return {self.centre: np.zeros_like, self.scale: np.ones_like}

    def forward(self, value: Tensor, *inputs: Any) -> Tensor:
        return (value - self.centre) / self.scale

    def backward(self, value: Tensor, *inputs: Any) -> Tensor:
        return self.centre + self.scale * value

    def log_jac_det(self, value: Tensor, *inputs: Any) -> Tensor:
        return pt.log(self.scale) + pt.zeros_like(value)


class ScaledLog(Whitening):
    """A positive number: exp(free + log_scale)."""

    name = "scaledlog"
    ndim_supp = 0

    def __init__(self, log_scale: Tensor) -> None:
        self.log_scale = log_scale

    def neutral_values(self) -> NeutralValues:
        return {self.log_scale: np.zeros_like}

    def forward(self, value: Tensor, *inputs: Any) -> Tensor:
        return pt.log(value) - self.log_scale

    def backward(self, value: Tensor, *inputs: Any) -> Tensor:
        return pt.exp(value + self.log_scale)

    def log_jac_det(self, value: Tensor, *inputs: Any) -> Tensor:
        return value + self.log_scale


class Framed(Whitening):
    """A vector: centre + axes @ free. `inverse` is the inverse of `axes`."""

    name = "framed"
    ndim_supp = 1

    def __init__(self, centre: Tensor, axes: Tensor, inverse: Tensor) -> None:
        self.centre = centre
        self.axes = axes
        self.inverse = inverse
        self.size = centre.shape[0]

    def neutral_values(self) -> NeutralValues:
        return {self.centre: np.zeros_like, self.axes: _identity_like, self.inverse: _identity_like}

    def forward(self, value: Tensor, *inputs: Any) -> Tensor:
        return _matrix_times(self.inverse, value - self.centre)

    def backward(self, value: Tensor, *inputs: Any) -> Tensor:
        return self.centre + _matrix_times(self.axes, value)

    def log_jac_det(self, value: Tensor, *inputs: Any) -> Tensor:
        return 0 * value.sum(axis=-1)


class LogRatios(Whitening):
    """Probabilities, by their log ratios to that of one base category: ratios = free + mixing · free.

    PyMC's centred ratios tie every coordinate to the long tail of an empty cell. `order` lists the categories with the
    base last, and `ranks` gives each category's place in that list.
    """

    name = "logratios"
    ndim_supp = 1

    def __init__(self, order: Tensor, ranks: Tensor, mixing: Tensor) -> None:
        self.order = pt.cast(order, "int64")
        self.ranks = pt.cast(ranks, "int64")
        self.mixing = mixing
        self.size = mixing.shape[0]
        self._neutral_values: NeutralValues = {order: _range_like, ranks: _range_like, mixing: np.zeros_like}

    def neutral_values(self) -> NeutralValues:
        return self._neutral_values

    @staticmethod
    def arguments_for(weights: np.ndarray) -> tuple[np.ndarray, ...]:
        """Returns the transform's arguments for categories of these rough weights.

        The heaviest is the base. Its noise is common to every ratio, so each gets a share of the free values' weighted
        mean, which leaves those uncorrelated.
        """
        order = np.argsort(weights)
        other_weights = weights[order[:-1]]
        mixing = other_weights / other_weights.sum() * (np.sqrt(weights.sum() / weights.max()) - 1)
        return order, np.argsort(order), mixing

    def forward(self, value: Tensor, *inputs: Any) -> Tensor:
        logs = pt.log(value[..., self.order])
        ratios = logs[..., :-1] - logs[..., -1][..., None]
        return ratios - (self.mixing * ratios).sum(axis=-1, keepdims=True) / (1 + self.mixing.sum())

    def _log_probabilities(self, free: Tensor) -> Tensor:
        ratios = free + (self.mixing * free).sum(axis=-1, keepdims=True)
        # The base has no coordinate: it reads any ratio, which the mask then sets to zero.
        by_category = ratios[..., pt.minimum(self.ranks, self.size - 1)] * (self.ranks < self.size)
        return by_category - pt.logsumexp(by_category, axis=-1, keepdims=True)

    def backward(self, value: Tensor, *inputs: Any) -> Tensor:
        return pt.exp(self._log_probabilities(value))

    def log_jac_det(self, value: Tensor, *inputs: Any) -> Tensor:
        return self._log_probabilities(value).sum(axis=-1)


class ScaledCholesky(Whitening):
    """A positive definite matrix: (frame @ L)(frame @ L)', where L is lower triangular with a positive diagonal.

    The coordinates are the entries of L, with logs on its diagonal. `placement`, shaped (row, column, coordinate),
    marks where each sits in L. `powers` gives each diagonal entry's power in the Jacobian, and is zero for the others.
    """

    name = "scaledcholesky"
    ndim_supp = 1

    def __init__(self, frame: Tensor, inverse: Tensor, placement: Tensor, powers: Tensor) -> None:
        self.frame = frame
        self.inverse = inverse
        self.placement = placement
        self.powers = powers
        self.size = powers.shape[0]

    def neutral_values(self) -> NeutralValues:
        return {self.frame: _identity_like, self.inverse: _identity_like}

    @staticmethod
    def arguments_for(frame: np.ndarray) -> tuple[np.ndarray, ...]:
        """Returns the transform's arguments for this lower triangular frame."""
        order = len(frame)
        rows, columns = np.tril_indices(order)
        placement = np.zeros((order, order, rows.size))
        placement[rows, columns, np.arange(rows.size)] = 1
        powers = np.where(rows == columns, order + 1 - rows, 0)
        return frame, np.linalg.inv(frame), placement, powers

    def forward(self, value: Tensor, *inputs: Any) -> Tensor:
        factor = pt.linalg.cholesky(self.inverse @ value @ self.inverse.T)
        entries = (self.placement * factor[..., None]).sum(axis=(-3, -2))
        is_diagonal = self.powers > 0
        return pt.switch(is_diagonal, pt.log(pt.abs(entries)), entries)

    def backward(self, value: Tensor, *inputs: Any) -> Tensor:
        is_diagonal = self.powers > 0
        # The mask keeps the unused exponentials from overflowing.
        entries = pt.switch(is_diagonal, pt.exp(value * is_diagonal), value)
        root = self.frame @ (self.placement * entries[..., None, None, :]).sum(axis=-1)
        root.tag.lower_triangular = True  # so that PyTensor need not factor the product again
        return root @ root.mT

    def log_jac_det(self, value: Tensor, *inputs: Any) -> Tensor:
        return (self.powers * value).sum(axis=-1)
