"""What is found by trial where a library gives only functions: a start, their cost, and each transform's form.

Most entries are a + b x, a + b exp(x) or a + b expit(x) of one coordinate x. Where that is known, a marginal is
tabulated on the coordinate and carried over exactly, and the library need not be called for the entry's values.
"""

import numpy as np
from scipy.special import expit

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.solver.density.black_box import BlackBoxQuantity
from conjcheck.analytic.solver.density.opaque import Batched, OpaqueFunction, SomeCoordinates
from conjcheck.analytic.solver.density.problem import Function, Step
from conjcheck.mcmc_models.timing import timed_if_slow

# After the origin, random starts are tried within these distances of it. Stan and NumPyro try a hundred within 2.
_REACHES = np.repeat([2.0, 0.2, 10.0, 100.0], 100)
# A point is timed if it takes more than so many nanoseconds, and this many times what was counted for it.
_SLOW = 30_000
_MOST_UNDERCOUNT = 5
# So far out, exp has overflowed or vanished, and expit has reached its limit.
_FAR = 800.0
# Two values that differ by a smaller share of their size differ by rounding alone.
_ROUNDING = 1e-12
# The random points at which a form that has been read is held to the library's values.
_TRIALS = 4
# Nanoseconds for one entry.
_ENTRY_WORK = 10


def usable_start(values_and_gradients: Batched, size: int) -> Array | None:
    """The origin or a random point, with a gradient if any near one has that. None if no point has a density."""
    rng = np.random.default_rng(0)
    without_gradient = None
    for reach in (0.0, *_REACHES):
        if reach > _REACHES[0] and without_gradient is not None:
            break
        point = rng.uniform(-reach, reach, size)
        is_finite = np.isfinite(values_and_gradients(point[:, None]))
        if is_finite.all():
            return point
        if is_finite[0, 0] and without_gradient is None:
            without_gradient = point
    return without_gradient


def work_of(batched: Batched, start: Array, counted: float, points: int = 2) -> float:
    """The nanoseconds for one point: those `counted` from the model's size or, if it is far slower, its time."""
    near_start = start[:, None] + np.random.default_rng(0).uniform(-0.1, 0.1, (start.size, points))
    return timed_if_slow(lambda: batched(near_start), counted, points, max(_SLOW, _MOST_UNDERCOUNT * counted))


def has_bounds(value: Function, coordinates: Array, start: Array) -> bool:
    """Whether a variable is other than affine in its own coordinates, as it is under any bound or ordering."""
    move = np.random.default_rng(0).uniform(0.5, 1, coordinates.size)
    below, centre, above = _at(value, coordinates, start, start[coordinates, None] + np.outer(move, [-1, 0, 1])).T
    return not _are_close(below + above, 2 * centre, np.abs(above) + np.abs(below))


def with_known_steps(quantity: BlackBoxQuantity, coordinates: Array, start: Array) -> BlackBoxQuantity:
    """The same free variable, as steps from its coordinates if it has one of the three forms; or else unchanged.

    Its transform must be known not to depend on any other variable.
    """
    count = coordinates.size
    if quantity.value.size != count:
        return quantity
    with np.errstate(all="ignore"):
        probes = np.tile([-_FAR, 0.0, 1.0, _FAR], (count, 1))
        form = _Form(*_at(quantity.value, coordinates, start, probes).T)
        # Coordinates may stand in another order than entries. Each is given its own number, to see where it goes.
        numbers = np.arange(count)[:, None] / count
        places = np.round(count * form.inverse(_at(quantity.value, coordinates, start, numbers))[:, 0])
        if not np.array_equal(np.sort(places), np.arange(count)):
            return quantity
        order = places.astype(int)
        trials = np.random.default_rng(0).uniform(-3, 3, (count, _TRIALS))
        expected = _at(quantity.value, coordinates, start, trials)
        if not _are_close(form.forward(trials[order]), expected, np.abs(expected) + np.abs(form.shift)):
            return quantity

    inner = SomeCoordinates(coordinates[order], start.size)
    value = OpaqueFunction(
        lambda points: form.forward(inner(points)), count, lambda: inner.pattern, _ENTRY_WORK * count
    )
    return quantity._replace(value=value, inner=inner, steps=form.steps())


def _at(value: Function, coordinates: Array, start: Array, values: Array) -> Array:
    """The entries (entry, point), with the variable's coordinates at these values and all others at the start."""
    return value(start[:, None], coordinates, values[..., None])[..., 0]


def _are_close(first: Array, second: Array, size: Array) -> bool:
    return bool((np.abs(first - second) <= _ROUNDING * size).all())


class _Form:
    """Each entry as shift + scale · link(x). Values are shaped (entry, point)."""

    def __init__(self, far_below: Array, at_zero: Array, at_one: Array, far_above: Array) -> None:
        self._is_exp = np.isinf(far_above)
        # A line goes _FAR times as far as its first step, and expit only about twice as far.
        self._is_expit = np.abs(far_above - at_zero) < 3 * np.abs(at_one - at_zero)
        # A library may keep a value a hair's breadth inside its bound.
        lower = np.where(np.abs(far_below) < 1e-300, 0, far_below)
        self.shift = np.where(self._is_exp | self._is_expit, lower, at_zero)[:, None]
        scales = [at_zero - lower, 2 * (at_zero - lower)]
        self.scale = np.select([self._is_exp, self._is_expit], scales, (far_above - at_zero) / _FAR)[:, None]

    def forward(self, coordinates: Array) -> Array:
        linked = coordinates.copy()
        with np.errstate(over="ignore"):
            linked[self._is_exp] = np.exp(coordinates[self._is_exp])
        linked[self._is_expit] = expit(coordinates[self._is_expit])
        return self.shift + self.scale * linked

    def inverse(self, values: Array) -> Array:
        linked = (values - self.shift) / self.scale
        coordinates = np.where(self._is_exp[:, None] | self._is_expit[:, None], np.log(linked), linked)
        return np.where(self._is_expit[:, None], coordinates - np.log1p(-linked), coordinates)

    def steps(self) -> list[tuple[Step, ...]]:
        chains = []
        for entry, (shift, scale) in enumerate(np.hstack([self.shift, self.scale]).tolist()):
            chain: list[Step] = []
            if self._is_exp[entry]:
                chain.append(("exp", 0.0, 0.0))
            elif self._is_expit[entry]:
                chain.append(("sigmoid", 0.0, 0.0))
            if (shift, scale) != (0, 1):
                chain.append(("affine", shift, scale))
            chains.append(tuple(chain))
        return chains
