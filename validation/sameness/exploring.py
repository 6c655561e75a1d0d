"""Points across a posterior, at a few hundredths of the cost of a fit.

A batch of chains takes short paths of Hamiltonian Monte Carlo (Neal, 2011). Their metric is the one that best matches
the scatter of their positions to that of their gradients (Seyboldt et al., 2024, in nutpie), which is right for a
normal posterior even before the chains have reached it.
"""

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.validation.sameness.side import Side

CHAINS = 16

# The metric is fitted again after each round of so many paths.
_PATHS_PER_ROUND = 10
_FEWEST_ROUNDS = 4
_MOST_ROUNDS = 30
# The leapfrog steps in a path, while the chains are tuned and afterwards.
_TUNING_STEPS = 6
_SAMPLING_STEPS = 12
_TARGET_ACCEPTANCE = 0.8
# The most coordinates for which a round has enough points to fit a whole matrix.
_MOST_DENSE = 60
# The single discrete coordinates that are tried after each path.
_DISCRETE_MOVES = 6
# A chain has been left behind if its log density is further below the median than this, plus so many typical sds.
_STRAGGLING = 10.0
_STRAGGLING_SDS = 4.0


class Explorer:
    """It tunes its chains when it is made. A model whose posterior is known is drawn from instead."""

    def __init__(self, side: Side, rng: np.random.Generator, starts: Array | None = None) -> None:
        self._side = side
        self._rng = rng
        self._known = side.model.known_posterior
        if not self._known:
            self.start_from(self._starts() if starts is None else starts)

    def start_from(self, positions: Array) -> None:
        """Tunes the chains afresh, from one position each."""
        self._positions = positions
        self._log_densities, self._gradients = self._evaluate(self._positions)
        self._step_sizes = np.full(CHAINS, 0.1)
        # A factor of the inverse metric: its diagonal, or the whole matrix.
        self._factor = 1 / np.sqrt(1 + np.median(np.abs(self._gradients), axis=1))
        self._tune()

    def draws(self, length: int) -> Array:
        """The next positions of every chain, shaped (coordinate, chain, draw)."""
        if self._known:
            values = self._known.sample(CHAINS * length, self._rng)
            return self._side.problem.positions(values).reshape(-1, CHAINS, length)
        kept = []
        for _ in range(length):
            self._move(_SAMPLING_STEPS)
            kept.append(self._positions)
        return np.stack(kept, axis=-1)

    def _starts(self) -> Array:
        """Around the model's own start, and nearer to it wherever there is no density."""
        side = self._side
        centre = side.problem.start[:, None]
        starts = np.repeat(centre, CHAINS, axis=1).astype(float)
        is_placed = np.zeros(CHAINS, dtype=bool)
        for radius in np.geomspace(1, 1e-6, 25):
            tried = centre + radius * self._rng.uniform(-1, 1, starts.shape) * ~side.is_discrete[:, None]
            is_new = np.isfinite(side.log_density(tried)) & ~is_placed
            starts[:, is_new] = tried[:, is_new]
            is_placed |= is_new
            if is_placed.all():
                break
        return starts

    def _evaluate(self, positions: Array) -> tuple[Array, Array]:
        """Any force leaves the sampler valid. So a gradient that fails counts as 0, and does not hide its region."""
        is_finite = np.isfinite(positions).all(axis=0)
        log_densities, gradients = self._side.value_and_gradient(np.where(is_finite, positions, 0))
        has_density = is_finite & np.isfinite(log_densities)
        return np.where(has_density, log_densities, -np.inf), np.where(np.isfinite(gradients), gradients, 0)

    def _tune(self) -> None:
        """Until the log density has stopped rising."""
        typical_sd = self._side.typical_sd
        level = -np.inf
        for number in range(1, _MOST_ROUNDS + 1):
            positions = []
            gradients = []
            for _ in range(_PATHS_PER_ROUND):
                self._adapt_steps(self._move(_TUNING_STEPS), rate=2.0)
                positions.append(self._positions[self._side.continuous])
                gradients.append(self._gradients)
            earlier_level = level
            level = np.median(self._log_densities)
            self._replace_stragglers(level - _STRAGGLING - _STRAGGLING_SDS * typical_sd)
            self._fit_metric(np.hstack(positions), np.hstack(gradients))
            if number >= _FEWEST_ROUNDS and not level > earlier_level + typical_sd / 2:
                break
        for _ in range(_PATHS_PER_ROUND):
            self._adapt_steps(self._move(_TUNING_STEPS), rate=1.0)
        self._step_sizes[:] = np.median(self._step_sizes)

    def _adapt_steps(self, acceptance: Array, rate: float) -> None:
        self._step_sizes *= np.exp(rate * (acceptance - _TARGET_ACCEPTANCE))

    def _replace_stragglers(self, floor: float) -> None:
        is_ahead = self._log_densities >= floor
        sources = np.where(is_ahead, np.arange(CHAINS), self._rng.choice(np.flatnonzero(is_ahead), CHAINS))
        self._positions = self._positions[:, sources]
        self._log_densities = self._log_densities[sources]
        self._gradients = self._gradients[:, sources]
        self._step_sizes = self._step_sizes[sources]

    def _fit_metric(self, positions: Array, gradients: Array) -> None:
        """The inverse metric is the geometric mean of the positions' covariance and the inverse of the gradients'."""
        size = len(positions)
        scales = np.sqrt(positions.std(axis=1) / gradients.std(axis=1))
        # Along a flat density the gradient says nothing.
        scales = np.where(np.isfinite(scales), scales, positions.std(axis=1))
        if not (np.isfinite(scales) & (scales > 0)).all():
            return
        self._factor = scales
        if 1 < size <= _MOST_DENSE:
            of_positions = _regularised(np.cov(positions / scales[:, None]))
            of_gradients = _regularised(np.cov(gradients * scales[:, None]))
            root = _matrix_power(of_gradients, 0.5)
            inverse_root = _matrix_power(of_gradients, -0.5)
            mean = inverse_root @ _matrix_power(root @ of_positions @ root, 0.5) @ inverse_root
            self._factor = scales[:, None] * _matrix_power(mean, 0.5)
        self._step_sizes[:] = 0.5 * max(size, 1) ** -0.25

    def _move(self, steps: int) -> Array:
        """One path of every chain. Returns the probabilities with which they were accepted."""
        rng = self._rng
        continuous = self._side.continuous
        step_sizes = self._step_sizes * rng.uniform(0.2, 1.2, CHAINS)
        first_momenta = rng.standard_normal(self._gradients.shape)
        momenta = first_momenta
        positions = self._positions.copy()
        gradients = self._gradients
        for _ in range(steps):
            momenta = momenta + step_sizes / 2 * _times(self._factor.T, gradients)
            positions[continuous] += step_sizes * _times(self._factor, momenta)
            log_densities, gradients = self._evaluate(positions)
            momenta = momenta + step_sizes / 2 * _times(self._factor.T, gradients)
        kinetic_gain = np.sum(momenta**2 - first_momenta**2, axis=0) / 2
        acceptance = self._accept(positions, log_densities, gradients, -kinetic_gain)
        if self._side.is_discrete.any():
            self._move_discrete()
        return acceptance

    def _move_discrete(self) -> None:
        discrete = np.flatnonzero(self._side.is_discrete)
        for _ in range(_DISCRETE_MOVES):
            positions = self._positions.copy()
            jumps = self._rng.choice([-1, 1], CHAINS) * self._rng.geometric(0.6, CHAINS)
            positions[self._rng.choice(discrete, CHAINS), np.arange(CHAINS)] += jumps
            self._accept(positions, *self._evaluate(positions), 0.0)

    def _accept(self, positions: Array, log_densities: Array, gradients: Array, correction: Array | float) -> Array:
        """Metropolis's rule. Returns its probabilities."""
        log_ratios = np.nan_to_num(log_densities - self._log_densities + correction, nan=-np.inf)
        acceptance = np.exp(np.minimum(log_ratios, 0))
        is_accepted = self._rng.random(CHAINS) < acceptance
        self._positions = np.where(is_accepted, positions, self._positions)
        self._log_densities = np.where(is_accepted, log_densities, self._log_densities)
        self._gradients = np.where(is_accepted, gradients, self._gradients)
        return acceptance


def _times(factor: Array, vectors: Array) -> Array:
    return factor @ vectors if factor.ndim == 2 else factor[:, None] * vectors


def _regularised(covariance: Array) -> Array:
    return covariance + 1e-8 * max(np.diag(covariance).mean(), 1e-8) * np.eye(len(covariance))


def _matrix_power(matrix: Array, power: float) -> Array:
    """Of a symmetric matrix that is positive definite, but for rounding."""
    values, vectors = np.linalg.eigh(matrix)
    return vectors * np.maximum(values, 1e-16 * values.max()) ** power @ vectors.T
