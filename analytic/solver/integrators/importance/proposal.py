"""The proposal for what the eliminators leave: a mixture with one component for each mode, fitted to weighted points.

A component is x = centre + frame · S(z), where z is multivariate t and S skews and stretches each axis as Johnson's
(1949) SU family does. Its moments are matched to the points', as in population Monte Carlo (Cappé, Douc, Guillin,
Marin and Robert, 2008).
"""

from typing import NamedTuple

import numpy as np
from numpy.polynomial.hermite_e import hermegauss
from scipy.special import gammaincinv, ndtri, softmax

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.solver.arithmetic import log_sum
from conjcheck.analytic.solver.density.student import degrees_of_freedom, log_student
from conjcheck.analytic.solver.density.warp import Warp
from conjcheck.analytic.solver.nodes.peaks import Modes

# The reciprocal of the sds to which an axis is linear: for a normal one, and for the heaviest tails.
_LEAST_STRETCH, _MOST_STRETCH = 0.15, 0.7
# At 1, one tail would be bounded.
_MOST_SKEW = 0.8
# The least share of the draws that the modes get evenly, so that one whose mass was underrated can show it.
_DEFENSIVE = 0.05
# The share that new components start with.
_NEW_SHARE = 0.4
# In sds beyond the typical radius. Farther points are drawn in before their moments are taken.
_WINSORISED = 3.0
_WORK_PER_COORDINATE = 50.0
_SCORES, _WEIGHTS = hermegauss(24)


class Component(NamedTuple):
    centre: Array
    frame: Array
    # By axis, as columns: S(z) = (sinh(stretch · z) + skew · (cosh(stretch · z) − 1)) / stretch.
    stretch: Array
    skew: Array
    state: Array
    # Long tails in other directions than the axes. It comes before S.
    warp: Warp | None = None

    def bent(self, z: Array) -> Array:
        return (np.sinh(self.stretch * z) + self.skew * (np.cosh(self.stretch * z) - 1)) / self.stretch

    def placed(self, z: Array) -> Array:
        warped = self.warp.forward(z)[0] if self.warp else z
        points = self.centre + self.frame @ self.bent(warped)
        return np.vstack([points, np.repeat(self.state, z.shape[1], axis=1)])

    def whitened(self, points: Array) -> Array:
        return np.linalg.solve(self.frame, points[: self.centre.size] - self.centre)

    def log_density(self, points: Array) -> Array:
        root = np.sqrt(1 - self.skew**2)
        turned = np.arcsinh((self.stretch * self.whitened(points) + self.skew) / root)
        z = (turned - np.arctanh(self.skew)) / self.stretch
        log_jacobian = np.log(root * np.cosh(turned)).sum(axis=0) + np.linalg.slogdet(self.frame)[1]
        if self.warp:
            z, log_warping = self.warp.inverse(z)
            log_jacobian += log_warping
        return np.where((points[self.centre.size :] == self.state).all(axis=0), log_student(z) - log_jacobian, -np.inf)

    def standardised(self) -> "Component":
        """For a component whose centre and frame are the mean and a root of the covariance that are wanted."""
        values, weights = self.bent(_SCORES), _WEIGHTS / _WEIGHTS.sum()
        mean = values @ weights
        frame = self.frame / np.sqrt(np.square(values) @ weights - mean**2)
        return self._replace(centre=self.centre - (frame @ mean)[:, None], frame=frame)

    def refitted(self, points: Array, weights: Array) -> "Component":
        """The weights sum to 1. What they are too few to show is kept as it was."""
        d, size = self.centre.size, 1 / np.square(weights).sum()
        white = self.whitened(points)
        white *= np.minimum(1, (np.sqrt(d) + _WINSORISED) / np.linalg.norm(white, axis=0))
        mean = (white @ weights)[:, None]
        # Correlations that may be noise are shrunk toward the old frame's (Ledoit and Wolf, 2004).
        spread = ((white - mean) * weights) @ (white - mean).T
        own, trust = np.diag(np.diag(spread)), size / (size + d + 4)
        noise = (np.trace(spread) ** 2 - np.square(own).sum()) / size
        kept = max(1 - noise / max(np.square(spread - own).sum(), 1e-300), 0)
        spread = trust * (own + kept * (spread - own)) + (1 - trust) * np.eye(d)
        # Each axis stays as near as it can to one coordinate, since it is coordinates such as log sds that are skewed.
        root = self.frame @ np.linalg.cholesky(spread)
        sds = np.linalg.norm(root, axis=1, keepdims=True)
        left, values, _ = np.linalg.svd(root / sds)
        frame = sds * (left * values) @ left.T
        standard = np.linalg.solve(frame, self.frame @ (white - mean))
        third, fourth = ((standard**power @ weights)[:, None] for power in (3, 4))
        # To first order the skewness is 3 skew · stretch, and the excess kurtosis 4 stretch². Each has its noise.
        lean = third / 3 * np.maximum(1 - 6 / size / third**2, 0)
        stretch = np.sqrt(np.maximum(fourth - 3 - np.sqrt(24 / size) - 12 * lean**2, 0) / 4)
        stretch = np.clip(np.maximum(stretch, np.abs(lean) / _MOST_SKEW), _LEAST_STRETCH, _MOST_STRETCH)
        skew = np.clip(lean / stretch, -_MOST_SKEW, _MOST_SKEW)
        return Component(self.centre + self.frame @ mean, frame, stretch, skew, self.state).standardised()


class Proposal(NamedTuple):
    shares: Array
    components: list[Component]

    @classmethod
    def around(cls, modes: Modes) -> "Proposal":
        d = modes.frames.shape[1]
        stretch, skew = np.full((d, 1), 2 * _LEAST_STRETCH), np.zeros((d, 1))
        pairs = zip(modes.points[..., None], modes.frames, strict=True)
        return cls(_defended(softmax(modes.log_masses)), [Component(p[:d], f, stretch, skew, p[d:]) for p, f in pairs])

    @property
    def uniforms(self) -> int:
        """How many one point takes."""
        return self.components[0].centre.size + 1 + (len(self.components) > 1)

    @property
    def work(self) -> float:
        """Roughly the nanoseconds of its density at one point."""
        return _WORK_PER_COORDINATE * sum(each.centre.size for each in self.components)

    def placed(self, u: Array) -> Array:
        """Points (coordinate, point) from (uniform, point)."""
        first, u = self.components[0], np.clip(u, 1e-16, 1 - 1e-16)
        d, df = first.centre.size, degrees_of_freedom(first.centre.size)
        owner = np.minimum(np.searchsorted(np.cumsum(self.shares), u[0]), self.shares.size - 1)
        z = ndtri(u[-d - 1 : -1]) * np.sqrt(df / 2 / gammaincinv(df / 2, u[-1]))
        points = np.empty((d + first.state.size, u.shape[1]))
        for k in np.unique(owner):
            points[:, owner == k] = self.components[k].placed(z[:, owner == k])
        return points

    def _log_parts(self, points: Array) -> Array:
        return np.log(self.shares)[:, None] + [each.log_density(points) for each in self.components]

    def log_density(self, points: Array) -> Array:
        step = max(2_000_000 // self.shares.size, 1)
        return np.concatenate(
            [log_sum(self._log_parts(points[:, k : k + step])) for k in range(0, points.shape[1], step)]
        )

    def covering(self, points: Array) -> "Proposal":
        """With two more components for each point: one around it, and a copy of the nearest that is wide enough."""
        added = []
        for point in points.T[..., None]:
            radii = [np.linalg.norm(each.whitened(point)) for each in self.components]
            nearest, d = self.components[int(np.argmin(radii))], self.components[0].centre.size
            fresh = nearest._replace(skew=0 * nearest.skew, state=point[d:])
            added.append(fresh._replace(centre=point[:d]))
            added += [fresh._replace(frame=fresh.frame * max(min(radii) / np.sqrt(d), 1.5))] if d else []
        shares = np.r_[(1 - _NEW_SHARE) * self.shares, np.full(len(added), _NEW_SHARE / max(len(added), 1))]
        return Proposal(shares / shares.sum(), [*self.components, *added])

    def widened(self, factor: float) -> "Proposal":
        """With heavier tails too."""
        wider = [
            each._replace(frame=factor * each.frame, stretch=np.minimum(factor**3 * each.stretch, _MOST_STRETCH))
            for each in self.components
        ]
        return self._replace(components=wider)

    def refitted(self, points: Array, weights: Array) -> "Proposal":
        owned = np.nan_to_num(softmax(self._log_parts(points), axis=0)) * weights
        totals, components = owned.sum(axis=1), []
        for each, own, total in zip(self.components, owned, totals, strict=True):
            is_seen = each.centre.size and total**2 > 3 * np.square(own).sum() > 0
            components.append(each.refitted(points[:, own > 0], own[own > 0] / total) if is_seen else each)
        return Proposal(_defended(totals / totals.sum()), components)


def _defended(shares: Array) -> Array:
    return (1 - _DEFENSIVE) * shares + _DEFENSIVE / shares.size
