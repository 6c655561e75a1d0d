"""Changes of sign and swaps of labels that take one copy of a posterior to the others.

The space is cut into chambers, one for each copy: a point belongs to the copy of a mode that is nearest (Dirichlet's
fundamental domain). Draws are made in one chamber, and each is then carried to a chamber g chosen with chance c(g):

    ∫ p = Σ_g ∫_chamber p(g x) dx = E[ p(g x) / (c(g) q(x)) ], for x from q within the chamber.

That holds whether or not p(g x) = p(x). So an approximate symmetry makes the weights less even, but never wrong.
Points are (coordinate, point). An *element* is one member g of a group, and an array of them has one for each point.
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
    """Some coordinates change sides of their centres together. An element is True to reflect, and False to stay."""

    # The indices of those coordinates in a point, and their centres.
    places: Array
    centres: Array
    # The chamber is the side that this vector points to.
    normal: Array
    # The log of the mirror image's mass over that of the chamber.
    log_odds: float = 0.0
    copies = 2

    def applied(self, elements: Array, points: Array) -> Array:
        """Returns each point moved by its element."""
        values = points[self.places]
        moved = points.copy()
        moved[self.places] = np.where(elements, 2 * self.centres[:, None] - values, values)
        return moved

    def toward_chamber(self, points: Array) -> Array:
        """Returns the element that carries each point into the chamber."""
        return self.normal @ (points[self.places] - self.centres[:, None]) < 0

    def drawn(self, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """Returns random elements, and their log chances."""
        elements = rng.logistic(size=count) < self.log_odds
        return elements, log_expit(np.where(elements, self.log_odds, -self.log_odds))

    @property
    def log_share(self) -> float:
        """The log of the share of the mass that is expected in the chamber."""
        return float(log_expit(-self.log_odds))


@dataclass(frozen=True, eq=False)
class Relabelling:
    """Labels change places. Elements are orders (label, point), which say whose values each label takes."""

    # (label, feature): the indices of each label's own coordinates.
    places: Array
    # The indices of each simplex's coordinates. With minus their sum they are its centred log ratios, one a label.
    simplexes: tuple[Array, ...] = ()
    # (label, feature): the chamber holds the points whose labels match these best in their own order.
    template: Array = field(default_factory=lambda: np.zeros((0, 0)))
    # Marks the features that a reflection may change, so that only their sizes say which label is which.
    unsigned: Array | bool = False
    # The log chance of each order, as `orders` lists them; None if all are equal.
    log_chances: Array | None = None

    @property
    def copies(self) -> int:
        return factorial(len(self.places))

    def orders(self) -> Array:
        """Returns every order (label, order). The first is the identity."""
        return np.array(list(permutations(range(len(self.places))))).T

    def features(self, points: Array) -> Array:
        """Returns the values (point, label, feature) by which labels are told apart."""
        values = points.T[:, self.places]
        return np.where(self.unsigned, np.abs(values), values)

    def applied(self, elements: Array, points: Array) -> Array:
        """Returns each point relabelled by its order."""
        moved = points.copy()
        moved[self.places] = np.take_along_axis(points[self.places], elements[:, None], axis=0)
        for simplex in self.simplexes:
            log_ratios = np.vstack([points[simplex], -points[simplex].sum(axis=0)])
            moved[simplex] = np.take_along_axis(log_ratios, elements, axis=0)[:-1]
        return moved

    def toward_chamber(self, points: Array) -> Array:
        """Returns the order that carries each point into the chamber: its best assignment to the template."""
        similarities = np.nan_to_num(self.template @ self.features(points).swapaxes(1, 2), posinf=0, neginf=0)
        orders = [linear_sum_assignment(matrix, maximize=True)[1] for matrix in similarities]
        return np.array(orders, dtype=int).reshape(-1, len(self.places)).T

    def drawn(self, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """Returns random orders, and their log chances."""
        if self.log_chances is None:
            orders = np.argsort(rng.random((len(self.places), count)), axis=0)
            return orders, np.full(count, self.log_share)
        chosen = rng.choice(self.copies, count, p=np.exp(self.log_chances))
        return self.orders()[:, chosen], self.log_chances[chosen]

    @property
    def log_share(self) -> float:
        """The log of the share of the mass that is expected in the chamber."""
        if self.log_chances is None:
            return float(-gammaln(len(self.places) + 1))
        return float(self.log_chances[0])


@dataclass(frozen=True)
class Symmetry:
    """All the symmetries of one density."""

    # The relabellings, and then the reflections. No two of one kind share a coordinate.
    moves: tuple[Relabelling | Reflection, ...] = ()

    @property
    def copies(self) -> int:
        return prod(move.copies for move in self.moves)

    @property
    def log_share(self) -> float:
        """The log of the share of the mass that is expected in the chamber."""
        return sum(move.log_share for move in self.moves)

    def folded(self, points: Array, like: Array | None = None) -> Array:
        """Returns the points carried into the chamber; or, with `like`, carried as those points would be."""
        if like is None:
            like = points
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
        """Returns each point carried to a random chamber, and the log chance of that chamber."""
        log_chances = np.zeros(points.shape[1])
        for move in reversed(self.moves):
            elements, element_log_chances = move.drawn(points.shape[1], rng)
            points = move.applied(elements, points)
            log_chances += element_log_chances
        return points, log_chances
