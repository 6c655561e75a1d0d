"""Point masses in the prior of a continuous variable, to which an integral of its density would give no weight.

By Lebesgue's decomposition, they are mass that the density does not account for. It shows in two ways, neither of
which depends on how the prior was written: forward draws repeat a value more often than the density there allows, or
the log density singles out one value, at which it gives a probability instead.
"""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from pymc.distributions.custom import CustomDistRV
from pytensor.tensor.random.op import RandomVariable

from conjcheck.mcmc_models.compile.ancestral import AncestralSampler
from conjcheck.mcmc_models.compile.coordinates import Coordinates, Variable
from conjcheck.mcmc_models.compile.tape.function import Function
from conjcheck.mcmc_models.compile.tape.nodes import Array, Node, Untraceable, constant, ordered, spread
from conjcheck.mcmc_models.compile.tape.tracing import read
from conjcheck.mcmc_models.compile.tape.views import View, view, whole

# Half have the parents at the start, and half at draws of their own. An atom of 2% is then all but sure to show.
_DRAWS, _LEAST_REPEATS = 1_000, 4
# Draws that are made on a coarse grid also repeat, but not this many times more often than the density says.
_EXCESS = 10
# A density that gives one floating-point number this log probability has its draws rounded to it.
_LOG_MASS_OF_ROUNDING = -20
# The least jump in the log density that is not rounding.
_JUMP = 1e-12
_ENTRIES_TRIED = 4
# A root is bracketed between two of these, and the bracket halved to the last digit.
_TRIALS, _BISECTIONS = np.r_[-(2.0 ** np.arange(100, -101, -1)), 2.0 ** np.arange(-100, 101)], 53
# A test that only guards a limit, such as 0 log 0, changes the log density by less than this.
_FORCED_JUMP = 1e-6


def has_atom(
    coordinates: Coordinates, sampler: AncestralSampler, variable: Variable, density: Any, values: Mapping[Any, Any]
) -> bool:
    """`density` is the graph of the variable's log density, in which `values` stand for the free variables."""
    op = getattr(variable.rv.owner.op, "core_op", variable.rv.owner.op)
    is_plain = isinstance(op, RandomVariable) and type(op).__module__.startswith(("pymc.", "pytensor."))
    if variable.is_discrete or not variable.node.size or (is_plain and not isinstance(op, CustomDistRV)):
        return False
    prior = _Prior(coordinates, variable, density, values)
    if any(prior.jumps(*each) for each in prior.singled_out()) or any(map(prior.jumps_at_a_root, prior.equalities())):
        return True
    if sampler.has_loop(variable):
        return False
    rng = np.random.default_rng(0)
    positions = np.repeat(coordinates.start[:, None], _DRAWS, axis=1)
    if prior.has_parents:
        positions[:, _DRAWS // 2 :] = sampler.joint(_DRAWS // 2, rng, loops=False)[0]
    with suppress(Untraceable):
        draws = sampler.values(variable, positions, rng)
        if prior.density.size == len(draws):
            return any(prior.is_excessive(positions, draws, *tie) for tie in _ties(draws))
        # Entries may be fixed by the others, as in a correlation matrix, but coordinates are not.
        return any(_ties(sampler.placed(variable, draws, positions)[:, : _DRAWS // 2]))
    return False


def _replaced(output: Node, test: Node, is_equal: Array) -> Node:
    """The same steps, with the outcome of one test for equality given."""
    new = {test: constant(is_equal == (test.op == "EQ"))}
    for node in ordered([output]):
        if any(arg in new for arg in node.args):
            new[node] = replace(node, args=tuple(new.get(arg, arg) for arg in node.args))
    return new.get(output, output)


def _ties(draws: Array) -> Iterator[tuple[int, float]]:
    """The entries that repeat most, each with its commonest value."""
    rising, lag = np.sort(np.where(np.isfinite(draws), draws, np.nan), axis=1), _LEAST_REPEATS - 1
    repeats = rising[:, lag:] == rising[:, :-lag]
    for entry in np.argsort(-repeats.sum(axis=1))[:_ENTRIES_TRIED]:
        if repeats[entry].any():
            values, counts = np.unique(rising[entry, lag:][repeats[entry]], return_counts=True)
            yield entry, values[counts.argmax()]


class _Prior:
    """A variable's log density at its own value, which follows the model's coordinates, with no transform."""

    def __init__(self, coordinates: Coordinates, variable: Variable, density: Any, values: Mapping[Any, Any]) -> None:
        own, self._start = view(coordinates.trace(variable.rv)), coordinates.start
        self._size = coordinates.size + own.at.size
        self._entries = Node("input", own.at.size, (), slice(coordinates.size, self._size), finite=True)
        known = {rv: coordinates.trace(rv) for rv in coordinates.model.basic_RVs}
        known[variable.rv] = whole(self._entries, own.shape)
        known |= {value: known[rv] for rv, value in values.items()}
        found = read(known, density)
        self.density = Function(view(found if isinstance(found, View) else read(known, density.sum())).flat, self._size)
        self.has_parents = any(node.op == "input" and node is not self._entries for node in self.density.nodes)
        self._usual = Function(own.flat, coordinates.size)(self._start[:, None])[:, 0]

    def _at(self, position: Array, *values: Array) -> Array:
        return self.density(np.column_stack([np.r_[position, value] for value in values])).T

    def singled_out(self) -> Iterator[tuple[Array, Array]]:
        """The values with which the density tests the variable for equality, and the entries that it tests."""
        for node in self.density.nodes:
            for entries, other in (node.args, node.args[::-1]) if node.op in ("EQ", "NEQ") else ():
                is_taken = entries.op == "take" and entries.args[0] is self._entries
                if is_taken or entries is self._entries:
                    at = np.broadcast_to(entries.data if is_taken else np.arange(entries.size), node.size)
                    found = Function(spread(other, node.size), self._size)(np.r_[self._start, self._usual][:, None])
                    for rows in (np.arange(node.size), *np.arange(node.size)[:_ENTRIES_TRIED, None]):
                        value, rows = self._usual.copy(), rows[np.isfinite(found[rows, 0])]
                        value[at[rows]] = found[rows, 0]
                        yield value, np.isin(np.arange(value.size), at[rows])

    def jumps(self, value: Array, is_moved: Array) -> bool:
        step = is_moved * np.maximum(4 * np.spacing(np.abs(value)), 1e-300)
        here, below, above = self._at(self._start, value, value - step, value + step)
        return bool((np.isfinite(here) & ~np.isclose((below + above) / 2, here, _JUMP, _JUMP)).any())

    def equalities(self) -> list[Node]:
        """The tests for equality of some function of the variable, entry by entry."""
        tests = [node for node in self.density.nodes if node.op in ("EQ", "NEQ") and node.size == self._entries.size]
        return [node for node in tests if self._entries in ordered([node]) and self._entries not in node.args]

    def jumps_at_a_root(self, test: Node) -> bool:
        """Whether the density has another value where the test is met. No double need meet it, so it is forced."""
        sides = [Function(spread(side, test.size), self._size) for side in test.args]

        def points(values: Array) -> Array:
            return np.vstack([np.repeat(self._start[:, None], values.shape[1], axis=1), values])

        def signs(values: Array) -> Array:
            return np.sign(sides[0](points(values)) - sides[1](points(values)))

        trials = np.tile(_TRIALS, (test.size, 1))
        found = signs(trials)
        crosses = (found[:, 1:] != found[:, :-1]) & np.isfinite(found[:, 1:] + found[:, :-1])
        at = crosses.argmax(axis=1)
        low, high, was = _TRIALS[at, None], _TRIALS[at + 1, None], found[np.arange(test.size), at, None]
        for _ in range(_BISECTIONS):
            is_low = signs(middle := (low + high) / 2) == was
            low, high = np.where(is_low, middle, low), np.where(is_low, high, middle)
        near = points(np.where(crosses.any(axis=1)[:, None], np.hstack([low, high]), self._usual[:, None]))
        met, unmet = (
            Function(_replaced(self.density.output, test, crosses.any(axis=1) * is_met), self._size)(near)
            for is_met in (True, False)
        )
        return bool((np.isfinite(met) & ~np.isnan(unmet) & ~np.isclose(met, unmet, _FORCED_JUMP, _FORCED_JUMP)).any())

    def is_excessive(self, positions: Array, draws: Array, entry: int, value: float) -> bool:
        is_tied = draws[entry] == value
        position, drawn = positions[:, is_tied.argmax()], draws[:, is_tied.argmax()]
        distances = np.abs(draws[entry, ~is_tied] - value)
        gap, unit = np.nanmin(distances, initial=np.inf), np.spacing(abs(value))
        gap = gap if np.isfinite(gap) else unit
        moves = np.outer([0, -unit, unit, gap / 4], np.arange(len(draws)) == entry)
        here, below, above, further = self._at(position, *(drawn + moves))[:, entry]
        if np.fmax(below, above) + np.log(unit) > _LOG_MASS_OF_ROUNDING:
            return False
        # A variable that was rounded to whole numbers has its probabilities as the steps of a staircase.
        is_smooth = np.isclose([below, above], here).all() and further != here
        return not is_smooth or is_tied.mean() > _EXCESS * gap * np.exp(here)
