"""The proposal for what the eliminators leave: a mixture with one component for each mode, fitted to weighted points.

A component is x = centre + frame · S(z), where z is multivariate t and S skews and stretches each axis as Johnson's
(1949) SU family does. Its moments are matched to the points', as in population Monte Carlo (Cappé, Douc, Guillin,
Marin and Robert, 2008).

Points are (coordinate, point). They have the continuous coordinates first, and then those of the discrete state.
"""

from typing import NamedTuple

import numpy as np
from numpy.polynomial.hermite_e import hermegauss
from scipy.special import gammaincinv, ndtri, softmax

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.solver.arithmetic import log_sum
from conjcheck.analytic.solver.density.frames import aligned_with_coordinates
from conjcheck.analytic.solver.density.student import degrees_of_freedom, log_student
from conjcheck.analytic.solver.density.warp import Warp
from conjcheck.analytic.solver.nodes.peaks import Modes

# A stretch is the reciprocal of the sds to which an axis is linear. This is that of a normal axis.
_LEAST_STRETCH = 0.15
# That of the heaviest tails.
_MOST_STRETCH = 0.7
# At a skew of 1, one tail would be bounded.
_MOST_SKEW = 0.8
# The least share of the draws that the modes get evenly, so that one whose mass was underrated can show it.
_DEFENSIVE = 0.05
# The share that new components start with, between them.
_NEW_SHARE = 0.4
# A copy that is widened to reach a point is at least so many times as wide.
_LEAST_WIDENING = 1.5
# In sds beyond the typical radius. Farther points are drawn in before their moments are taken.
_WINSORISED = 3.0
# A component is refitted only from more than so many effective points.
_LEAST_POINTS = 3
# Nanoseconds for one coordinate of one component's density.
_WORK_PER_COORDINATE = 50.0
# Numbers that are held at once.
_ROOM = 2_000_000
# A Gauss-Hermite rule, for the mean and variance of S(z).
_HERMITE_SCORES, _HERMITE_WEIGHTS = hermegauss(24)


class Component(NamedTuple):
    """One component of the mixture. All but `frame`, which is (coordinate, axis), are columns."""

    centre: Array
    frame: Array
    # By axis: S(z) = (sinh(stretch · z) + skew · (cosh(stretch · z) − 1)) / stretch.
    stretch: Array
    skew: Array
    # The values of the discrete variables, which are the same at all its points.
    state: Array
    # Long tails in other directions than the axes. It comes before S.
    warp: Warp | None = None

    @property
    def dimensions(self) -> int:
        return self.centre.size

    def skewed(self, z: Array) -> Array:
        """Returns S(z)."""
        return (np.sinh(self.stretch * z) + self.skew * (np.cosh(self.stretch * z) - 1)) / self.stretch

    def placed(self, z: Array) -> Array:
        """Returns the points for draws (axis, point) of the multivariate t."""
        warped = self.warp.forward(z)[0] if self.warp else z
        points = self.centre + self.frame @ self.skewed(warped)
        return np.vstack([points, np.repeat(self.state, z.shape[1], axis=1)])

    def whitened(self, points: Array) -> Array:
        """Returns the points' offsets from the centre in units of the frame: (axis, point)."""
        return np.linalg.inv(self.frame) @ (points[: self.dimensions] - self.centre)

    def log_density(self, points: Array) -> Array:
        # stretch · S(z) + skew = amplitude · sinh(phase), where phase = stretch · z + atanh(skew). That inverts S.
        amplitude = np.sqrt(1 - self.skew**2)
        phase = np.arcsinh((self.stretch * self.whitened(points) + self.skew) / amplitude)
        z = (phase - np.arctanh(self.skew)) / self.stretch
        log_jacobian = np.log(amplitude * np.cosh(phase)).sum(axis=0) + np.linalg.slogdet(self.frame)[1]
        if self.warp:
            z, log_warping = self.warp.inverse(z)
            log_jacobian += log_warping
        is_in_state = (points[self.dimensions :] == self.state).all(axis=0)
        return np.where(is_in_state, log_student(z) - log_jacobian, -np.inf)

    def standardised(self) -> "Component":
        """Returns the component whose mean, and root of its covariance, are about this one's centre and frame."""
        values = self.skewed(_HERMITE_SCORES)
        weights = _HERMITE_WEIGHTS / _HERMITE_WEIGHTS.sum()
        mean = values @ weights
        frame = self.frame / np.sqrt(np.square(values) @ weights - mean**2)
        return self._replace(centre=self.centre - (frame @ mean)[:, None], frame=frame)

    def refitted(self, points: Array, weights: Array) -> "Component":
        """Returns the component with the moments of these points, whose weights sum to 1.

        What the points are too few to show is kept as it was.
        """
        ess = 1 / np.square(weights).sum()
        white = self.whitened(points)
        white *= np.minimum(1, (np.sqrt(self.dimensions) + _WINSORISED) / np.linalg.norm(white, axis=0))
        mean = (white @ weights)[:, None]
        deviations = white - mean

        covariance = _shrunk((deviations * weights) @ deviations.T, ess)
        frame = aligned_with_coordinates(self.frame @ np.linalg.cholesky(covariance))
        stretch, skew = _stretch_and_skew(np.linalg.solve(frame, self.frame) @ deviations, weights, ess)
        return Component(self.centre + self.frame @ mean, frame, stretch, skew, self.state).standardised()


def _shrunk(covariance: Array, ess: float) -> Array:
    """Shrinks a covariance, which is in units of the old frame, toward the identity.

    Correlations that may be noise are shrunk first (Ledoit and Wolf, 2004).
    """
    dimensions = len(covariance)
    diagonal = np.diag(np.diag(covariance))
    off_diagonal = covariance - diagonal
    noise = (np.trace(covariance) ** 2 - np.square(diagonal).sum()) / ess
    signal_share = max(1 - noise / max(np.square(off_diagonal).sum(), 1e-300), 0)
    trust = ess / (ess + dimensions + 4)
    return trust * (diagonal + signal_share * off_diagonal) + (1 - trust) * np.eye(dimensions)


def _stretch_and_skew(standardised: Array, weights: Array, ess: float) -> tuple[Array, Array]:
    """Matches S to the third and fourth moments of standardised points (axis, point).

    To first order the skewness is 3 skew · stretch, and the excess kurtosis 4 stretch². Each is first cut by its noise.
    """
    squares = np.square(standardised)
    skewness = ((squares * standardised) @ weights)[:, None]
    kurtosis = (np.square(squares) @ weights)[:, None]
    skew_times_stretch = skewness / 3 * np.maximum(1 - 6 / ess / skewness**2, 0)
    excess_kurtosis = kurtosis - 3 - np.sqrt(24 / ess) - 12 * skew_times_stretch**2
    stretch = np.sqrt(np.maximum(excess_kurtosis, 0) / 4)
    stretch = np.clip(np.maximum(stretch, np.abs(skew_times_stretch) / _MOST_SKEW), _LEAST_STRETCH, _MOST_STRETCH)
    return stretch, np.clip(skew_times_stretch / stretch, -_MOST_SKEW, _MOST_SKEW)


class Proposal(NamedTuple):
    """A mixture of components, whose `shares` sum to 1."""

    shares: Array
    components: list[Component]

    @classmethod
    def around(cls, modes: Modes) -> "Proposal":
        """Returns a first proposal, with a symmetric component at each mode."""
        dimensions = modes.frames.shape[1]
        stretch = np.full((dimensions, 1), 2 * _LEAST_STRETCH)
        skew = np.zeros((dimensions, 1))
        components = [
            Component(point[:dimensions], frame, stretch, skew, state=point[dimensions:])
            for point, frame in zip(modes.points[..., None], modes.frames, strict=True)
        ]
        return cls(_defended(softmax(modes.log_masses)), components)

    @property
    def dimensions(self) -> int:
        return self.components[0].dimensions

    @property
    def uniforms(self) -> int:
        """How many uniforms one point takes: one to choose among components, one for each axis, one for the radius."""
        if len(self.components) > 1:
            return self.dimensions + 2
        return self.dimensions + 1

    @property
    def work(self) -> float:
        """Roughly the nanoseconds of its density at one point."""
        return _WORK_PER_COORDINATE * sum(component.dimensions for component in self.components)

    def placed(self, uniforms: Array) -> Array:
        """Returns points (coordinate, point) from (uniform, point)."""
        uniforms = np.clip(uniforms, 1e-16, 1 - 1e-16)
        dimensions = self.dimensions
        chosen = np.minimum(np.searchsorted(np.cumsum(self.shares), uniforms[0]), self.shares.size - 1)
        # A multivariate t is a normal over the root of a gamma.
        df = degrees_of_freedom(dimensions)
        z = ndtri(uniforms[-dimensions - 1 : -1]) * np.sqrt(df / 2 / gammaincinv(df / 2, uniforms[-1]))
        points = np.empty((dimensions + self.components[0].state.size, uniforms.shape[1]))
        for k in np.unique(chosen):
            points[:, chosen == k] = self.components[k].placed(z[:, chosen == k])
        return points

    def _log_terms(self, points: Array) -> Array:
        """Returns the log of each component's share times its density: (component, point)."""
        return np.log(self.shares)[:, None] + [component.log_density(points) for component in self.components]

    def log_density(self, points: Array) -> Array:
        batch_size = max(_ROOM // self.shares.size, 1)
        batches = (points[:, start : start + batch_size] for start in range(0, points.shape[1], batch_size))
        return np.concatenate([log_sum(self._log_terms(batch)) for batch in batches])

    def covering(self, points: Array) -> "Proposal":
        """Adds two components for each point: one around it, and a copy of the nearest that is wide enough."""
        dimensions = self.dimensions
        added = []
        for point in points.T[..., None]:
            radii = [np.linalg.norm(component.whitened(point)) for component in self.components]
            nearest = self.components[int(np.argmin(radii))]
            template = nearest._replace(skew=0 * nearest.skew, state=point[dimensions:])
            added.append(template._replace(centre=point[:dimensions]))
            if dimensions:
                widening = max(min(radii) / np.sqrt(dimensions), _LEAST_WIDENING)
                added.append(template._replace(frame=template.frame * widening))
        shares = np.r_[(1 - _NEW_SHARE) * self.shares, np.full(len(added), _NEW_SHARE / max(len(added), 1))]
        return Proposal(shares / shares.sum(), [*self.components, *added])

    def widened(self, factor: float) -> "Proposal":
        """Returns the proposal with each component wider by this factor, and with heavier tails too."""
        components = []
        for component in self.components:
            stretch = np.minimum(factor**3 * component.stretch, _MOST_STRETCH)
            components.append(component._replace(frame=factor * component.frame, stretch=stretch))
        return self._replace(components=components)

    def refitted(self, points: Array, weights: Array) -> "Proposal":
        """Makes one step of expectation-maximisation on these weighted points."""
        responsibilities = np.nan_to_num(softmax(self._log_terms(points), axis=0))
        weights_by_component = responsibilities * weights
        totals = weights_by_component.sum(axis=1)
        components = []
        for component, its_weights, total in zip(self.components, weights_by_component, totals, strict=True):
            has_enough_points = total**2 > _LEAST_POINTS * np.square(its_weights).sum() > 0
            if component.dimensions and has_enough_points:
                is_weighted = its_weights > 0
                components.append(component.refitted(points[:, is_weighted], its_weights[is_weighted] / total))
            else:
                components.append(component)
        return Proposal(_defended(totals / totals.sum()), components)


def _defended(shares: Array) -> Array:
    """Returns the shares with a little of the whole spread evenly, so that no component starves."""
    return (1 - _DEFENSIVE) * shares + _DEFENSIVE / shares.size
