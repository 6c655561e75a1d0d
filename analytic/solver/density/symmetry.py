"""Changes of sign and swaps of labels that take one copy of a posterior to the others.

The space is cut into chambers, one for each copy: a point belongs to the copy of a mode that is nearest (Dirichlet's
fundamental domain). Draws are made in one chamber, and each is then carried to a chamber g chosen with chance c(g):

    ∫ p = Σ_g ∫_chamber p(g x) dx = E[ p(g x) / (c(g) q(x)) ], for x from q within the chamber.

That holds whether or not p(g x) = p(x). So an approximate symmetry makes the weights less even, but never wrong.
Points are (coordinate, point).
"""

from dataclasses import dataclass, field
from itertools import permutations
from math import factorial, prod

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.special import gammaln, log_expit

from conjcheck.analytic.core.domains import Array


@dataclass(frozen=True, eq=False)
class Reflection:
    """Some coordinates change sides of their centres together. An element of its group is True or False."""

    places: Array
    centres: Array
    # The chamber is the side that this vector points to.
    normal: Array
    # Of the mirror image's mass, against that of the chamber.
    log_odds: float = 0.0
    copies = 2

    def applied(self, elements: Array, points: Array) -> Array:
        moved = points.copy()
        moved[self.places] = np.where(elements, 2 * self.centres[:, None] - points[self.places], points[self.places])
        return moved

    def toward_chamber(self, points: Array) -> Array:
        return self.normal @ (points[self.places] - self.centres[:, None]) < 0

    def drawn(self, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """Elements, and their log chances."""
        elements = rng.logistic(size=count) < self.log_odds
        return elements, log_expit(np.where(elements, self.log_odds, -self.log_odds))

    @property
    def log_share(self) -> float:
        """Of the mass that is expected in the chamber."""
        return float(log_expit(-self.log_odds))


@dataclass(frozen=True, eq=False)
class Relabelling:
    """Labels change places. An element of its group is an order (label, point): whose values each label takes."""

    # (label, feature): each label's own coordinates.
    places: Array
    # Each simplex's coordinates. With minus their sum they are its centred log ratios, one for each label.
    simplexes: tuple[Array, ...] = ()
    # (label, feature): the chamber holds the points whose labels match these best in their own order.
    template: Array = field(default_factory=lambda: np.zeros((0, 0)))
    # The features that a reflection may change, so that only their sizes say which label is which.
    unsigned: Array | bool = False
    # For each order, as `orders` lists them; None if all are equal.
    log_chances: Array | None = None

    @property
    def copies(self) -> int:
        return factorial(len(self.places))

    def orders(self) -> Array:
        """The first is the identity."""
        return np.array(list(permutations(range(len(self.places))))).T

    def features(self, points: Array) -> Array:
        """(point, label, feature)."""
        values = points.T[:, self.places]
        return np.where(self.unsigned, np.abs(values), values)

    def applied(self, elements: Array, points: Array) -> Array:
        moved = points.copy()
        moved[self.places] = np.take_along_axis(points[self.places], elements[:, None], axis=0)
        for simplex in self.simplexes:
            ratios = np.vstack([points[simplex], -points[simplex].sum(axis=0)])
            moved[simplex] = np.take_along_axis(ratios, elements, axis=0)[:-1]
        return moved

    def toward_chamber(self, points: Array) -> Array:
        likenesses = np.nan_to_num(self.template @ self.features(points).swapaxes(1, 2), posinf=0, neginf=0)
        orders = [linear_sum_assignment(each, maximize=True)[1] for each in likenesses]
        return np.array(orders, dtype=int).reshape(-1, len(self.places)).T

    def drawn(self, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
        if self.log_chances is None:
            return np.argsort(rng.random((len(self.places), count)), axis=0), np.full(count, self.log_share)
        chosen = rng.choice(self.copies, count, p=np.exp(self.log_chances))
        return self.orders()[:, chosen], self.log_chances[chosen]

    @property
    def log_share(self) -> float:
        return float(-gammaln(len(self.places) + 1) if self.log_chances is None else self.log_chances[0])


@dataclass(frozen=True)
class Symmetry:
    """The relabellings, and then the reflections. No two of one kind share a coordinate."""

    moves: tuple[Relabelling | Reflection, ...] = ()

    @property
    def copies(self) -> int:
        return prod(move.copies for move in self.moves)

    @property
    def log_share(self) -> float:
        return sum(move.log_share for move in self.moves)

    def folded(self, points: Array, like: Array | None = None) -> Array:
        """Carried into the chamber; or, with `like`, carried as those points would be."""
        like = points if like is None else like
        for move in self.moves:
            elements = move.toward_chamber(like)
            like = move.applied(elements, like)
            points = move.applied(elements, points)
        return points

    def is_in_chamber(self, points: Array) -> Array:
        if not self.moves:
            return np.ones(points.shape[1], dtype=bool)
        # A simplex that is relabelled in its own order keeps its bits, so no rounding enters here.
        return np.asarray((self.folded(points) == points).all(axis=0))

    def spread(self, points: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        """Each point carried to a random chamber, and the log chance of that chamber."""
        log_chances = np.zeros(points.shape[1])
        for move in reversed(self.moves):
            elements, logs = move.drawn(points.shape[1], rng)
            points = move.applied(elements, points)
            log_chances += logs
        return points, log_chances
