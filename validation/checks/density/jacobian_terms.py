"""What another library's transforms, or a non-centred form, can add to a model's log density.

Each such log Jacobian is a sum of a few known terms, such as the log of a scale, with a whole or half coefficient. A
prior that differs is seldom such a sum. The coefficients are fitted by least squares and rounded one at a time, the
best known first, which is integer bootstrapping (Teunissen, 1998).

A term has one value for each draw.
"""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.variables import Variable
from conjcheck.front_ends.black_boxes import has_bounds
from conjcheck.front_ends.density import ModelDensity

# So far out, a coordinate has taken its entry to any bound.
_FAR = 800.0
# A vector with more entries has one term for them all.
_MOST_APART = 8
# A transform, or its absence, or a variance in place of an sd, gives a log one of these coefficients.
_OF_TRANSFORMS = np.arange(-4, 5) / 2
_MOST_VECTORS = 5
# Upper bounds that people declare for a scale, as multiples of a power of ten.
_ROUND_BOUNDS = np.outer(10.0 ** np.arange(7), [1, 2, 5]).ravel()


class Term(NamedTuple):
    values: Array
    coefficients: Array


class JacobianTerms:
    """Those of one model, at positions shaped (coordinate, draw)."""

    def __init__(self, density: ModelDensity, positions: Array) -> None:
        self._density = density
        self._positions = positions
        unknowns = [unknown for unknown in density.problem.unknowns if unknown.coordinates.size]
        lengths = sorted({unknown.coordinates.size for unknown in unknowns} - {1})[-_MOST_VECTORS:]
        repeated = [sum(each.coordinates.size == length for each in unknowns) for length in lengths]
        multiples = [
            np.arange(-2 * count, 2 * count + 1) / 2 * length for length, count in zip(lengths, repeated, strict=True)
        ]
        self._of_vectors = np.unique([sum(choice) for choice in product(*multiples)])
        self._of_logs = np.unique(np.add.outer(self._of_vectors, _OF_TRANSFORMS))
        self.terms: list[Term] = []
        # For each variable that has only a lower bound, its distances from that, shaped (entry, draw).
        self._heights: list[Array] = []
        # Whether some variable has a transform, as that of a correlation matrix, for which the terms may not suffice.
        self.has_unknown_transform = False
        variables = {variable.name: variable for variable in density.variables}
        for unknown in unknowns:
            self._add_variable(variables[unknown.name], unknown.coordinates)

    def _entries(self, name: str, positions: Array) -> Array:
        return self._density.values(positions, [name])[name].reshape(positions.shape[1], -1).T

    def _add_logs(self, distances: Array) -> None:
        logs = np.log(distances)
        rows = logs if len(logs) <= _MOST_APART else [logs.sum(axis=0)]
        self.terms += [Term(row, self._of_logs) for row in rows]

    def _add_variable(self, variable: Variable, coordinates: Array) -> None:
        entries = self._entries(variable.name, self._positions)
        quantity = next(each for each in self._density.problem.quantities if each.name == variable.name)
        if not has_bounds(quantity.value, coordinates, self._positions[:, 0]):
            # It may be the log of a scale.
            if len(entries) == 1 and self._of_vectors.size > 1:
                self.terms.append(Term(entries[0], self._of_vectors))
            return
        arrays = entries.T.reshape(-1, *variable.shape)
        if self._is_elementwise(variable.name, coordinates, entries):
            self._add_bounds(variable.name, coordinates, entries)
        elif (entries > 0).all() and np.allclose(arrays.sum(axis=-1), 1):
            self.terms.append(Term(np.log(entries).sum(axis=0), self._of_logs))
        elif (steps := np.diff(arrays, axis=-1)).size and (steps > 0).all():
            self.terms.append(Term(np.log(steps).reshape(len(steps), -1).sum(axis=1), _OF_TRANSFORMS))
            self.has_unknown_transform |= self._bound(variable.name, coordinates[:1], -1)[0, 0] > -np.inf
        else:
            self.has_unknown_transform = True

    def _is_elementwise(self, name: str, coordinates: Array, entries: Array) -> bool:
        """The first coordinate of a Cholesky factor moves one entry too, so the last is tried as well."""
        moved = np.repeat(self._positions[:, :1], 2, axis=1)
        moved[coordinates[[0, -1]], [0, 1]] += 1
        changed = (self._entries(name, moved) != entries[:, :1]).sum(axis=0)
        return len(entries) == coordinates.size and bool((changed == 1).all())

    def _bound(self, name: str, coordinates: Array, direction: int) -> Array:
        """Each entry's limit as its coordinate runs one way, which is infinite where it has none."""
        ends = []
        for distance in (_FAR, 2 * _FAR):
            moved = self._positions.copy()
            moved[coordinates] = direction * distance
            ends.append(self._entries(name, moved))
        return np.where(np.isclose(ends[0], ends[1]), ends[1], direction * np.inf)

    def _add_bounds(self, name: str, coordinates: Array, entries: Array) -> None:
        sides = [self._bound(name, coordinates, direction) for direction in (-1, 1)]
        distances = [np.abs(entries - bound) for bound in sides if np.isfinite(bound).all()]
        for each in distances:
            self._add_logs(each)
        if len(distances) == 1:
            self._heights.append(distances[0])
        elif not distances:
            self.has_unknown_transform = True
        elif np.ptp(width := np.log(sum(distances)).sum(axis=0)) > 1e-9:  # the bounds follow other variables
            self.terms.append(Term(width, _OF_TRANSFORMS))

    def rarer_terms(self) -> Iterator[Array]:
        """Of a softplus, or of a round upper bound, on one positive variable or on all. First comes none at all."""
        yield np.zeros(self._positions.shape[1])
        groups = [*self._heights, np.vstack(self._heights)] if len(self._heights) > 1 else self._heights
        for heights in groups:
            softplus = np.log(-np.expm1(-heights) / heights).sum(axis=0)
            yield softplus
            yield -softplus
            for bound in _ROUND_BOUNDS[heights.max() < _ROUND_BOUNDS]:
                yield np.log1p(-heights / bound).sum(axis=0)


def without_terms(gaps: Array, terms: Sequence[Term], noise: Array) -> Array:
    """What is left of the gaps, about their centre, after the sum of terms that best explains them."""
    weights = 1 / noise
    open_terms = [term for term in terms if np.ptp(term.values) > 0]
    while open_terms:
        design = np.column_stack([np.ones_like(gaps), *(term.values - term.values.mean() for term in open_terms)])
        inverse = np.linalg.pinv(design * weights[:, None])
        fitted = (inverse @ (gaps * weights))[1:]
        best = int((inverse**2).sum(axis=1)[1:].argmin())
        term = open_terms.pop(best)
        gaps = gaps - term.coefficients[np.abs(term.coefficients - fitted[best]).argmin()] * term.values
    return gaps - np.median(gaps)
