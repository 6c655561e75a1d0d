"""Normal linear models, given their variances."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy import special

LOG_2PI = np.log(2 * np.pi)


def log_normal(x: Any, mean: Any, sd: Any) -> np.ndarray:
    """Several times faster than SciPy's."""
    return -0.5 * ((x - mean) / sd) ** 2 - (np.log(sd) + LOG_2PI / 2)


def indicators(group: np.ndarray, groups: int | None = None) -> np.ndarray:
    return np.eye(groups or group.max() + 1)[group]


def linear(
    y: np.ndarray, noise: Any, blocks: Sequence[tuple[Any, Any]], show: Mapping[str, Any], known_sd: Any = 1.0
) -> tuple[np.ndarray, dict[str, Any]]:
    """The log evidence of y ~ Normal(the sum of design @ coefficients, noise × known_sd), and some marginals.

    A block is a design and the prior of its coefficients, which have mean 0: an sd (infinite for a flat prior), a
    column of sds, one for each node, or a stack of square roots of their covariance. `show` names sums of
    coefficients, by their positions over all blocks.
    """
    designs = [np.ones((len(y), 1)) * np.reshape(design, (len(np.atleast_1d(design)), -1)) for design, _ in blocks]
    nodes = max(len(np.atleast_1d(value)) for value in (noise, *(sd for _, sd in blocks)))
    known_sd = np.broadcast_to(known_sd, y.shape)
    x, y, noise = np.hstack(designs) / known_sd[:, None], y / known_sd, np.broadcast_to(noise, (nodes, 1))
    q = x.shape[1]
    root, proper, ends = np.zeros((nodes, q, q)), np.ones(q), np.cumsum([d.shape[1] for d in designs])
    for design, (_, sd), end in zip(designs, blocks, ends, strict=True):
        at = slice(end - design.shape[1], end)
        if np.ndim(sd) == 0 and np.isinf(sd):
            sd, proper[at] = 1.0, 0
        root[:, at, at] = sd if np.ndim(sd) == 3 else np.reshape(sd, (-1, 1, 1)) * np.eye(design.shape[1])
    # In standardised coefficients, which stay well conditioned as an sd goes to zero.
    precision = root.mT @ (x.T @ x) @ root / noise[..., None] ** 2 + np.diag(proper)
    precision = np.where(np.isfinite(precision).all((1, 2), keepdims=True), precision, np.eye(q)) * (
        1 + 1e-15 * np.eye(q)
    )
    sums = np.array([np.isin(np.arange(q), at) for at in show.values()], float).reshape(-1, q) @ root
    solved = np.linalg.solve(precision, np.concatenate([(x.T @ y @ root / noise**2)[:, None], sums], axis=1).mT).mT
    z = solved[:, 0]
    log = log_normal(y, np.matvec(root, z) @ x.T, noise).sum(axis=1) - np.log(known_sd).sum()
    log += ((q - proper.sum()) * LOG_2PI - z**2 @ proper - np.linalg.slogdet(precision)[1]) / 2
    means, sds = np.matvec(sums, z), np.sqrt(np.vecdot(sums, solved[:, 1:]))
    return log[:, None], {name: Normal(means[:, [i]], sds[:, [i]]) for i, name in enumerate(show)}


class Normal:
    """As much of a frozen normal as a mixture needs: SciPy takes a millisecond to freeze one."""

    def __init__(self, centre: np.ndarray, sd: np.ndarray) -> None:
        self.centre, self.sd = centre, sd

    def cdf(self, x: float) -> np.ndarray:
        return special.ndtr((x - self.centre) / self.sd)

    def mean(self) -> np.ndarray:
        return self.centre

    def var(self) -> np.ndarray:
        return self.sd**2

    def rvs(self, size: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
        return self.centre + self.sd * rng.standard_normal(size)


def log_mvnormal(y: np.ndarray, cov: np.ndarray) -> np.ndarray:
    """Of mean 0, for a stack of covariances; a column."""
    usable = np.isfinite(cov).all((1, 2)) & (cov[:, 0, 0] > 1e-200)
    cov = np.where(usable[:, None, None], cov * (1 + 1e-14 * np.eye(len(y))), np.eye(len(y)))
    log = -(np.abs(np.linalg.solve(cov, y) @ y) + np.linalg.slogdet(cov)[1] + len(y) * LOG_2PI) / 2
    return np.where(usable, log, -np.inf)[:, None]
