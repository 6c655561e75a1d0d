"""Finds point masses in the prior of a continuous variable, to which an integral of its density would give no weight.

By Lebesgue's decomposition, they are mass that the density does not account for. It shows in two ways, neither of
which depends on how the prior was written: forward draws repeat a value more often than the density there allows, or
the log density singles out one value, at which it gives a probability instead.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from pymc.distributions.custom import CustomDistRV
from pytensor.tensor.random.op import RandomVariable

from conjcheck.mcmc_models.compile.ancestral import AncestralSampler
from conjcheck.mcmc_models.compile.coordinates import Coordinates, FreeVariable
from conjcheck.mcmc_models.compile.tape.function import TapeFunction
from conjcheck.mcmc_models.compile.tape.nodes import (
    Array,
    Node,
    Untraceable,
    broadcast,
    constant,
    input_node,
    topological_order,
)
from conjcheck.mcmc_models.compile.tape.ops import is_from_pytensor_or_pymc
from conjcheck.mcmc_models.compile.tape.tracing import read
from conjcheck.mcmc_models.compile.tape.views import View, view, whole

# Forward draws. Half have the parents at the start, and half at draws of their own.
_DRAWS = 1_000
# A value is a tie if it is drawn this often. An atom of 2% is then all but sure to show.
_LEAST_REPEATS = 4
# Draws that are made on a coarse grid also repeat, but not this many times more often than the density says.
_EXCESS = 10
# A density that gives one floating-point number this log probability has its draws rounded to it.
_LOG_MASS_OF_ROUNDING = -20
# The least jump in the log density that is not rounding.
_JUMP = 1e-12
# A test that only guards a limit, such as 0 log 0, changes the log density by less than this.
_FORCED_JUMP = 1e-6
# The entries of a vector that are examined one at a time.
_ENTRIES_TRIED = 4
# A root is bracketed between two neighbours among these.
_BRACKET_ENDS = np.r_[-(2.0 ** np.arange(100, -101, -1)), 2.0 ** np.arange(-100, 101)]
# Halving a bracket this often reaches the last digit.
_BISECTIONS = 53


def has_atom(
    coordinates: Coordinates, sampler: AncestralSampler, variable: FreeVariable, density: Any, values: Mapping[Any, Any]
) -> bool:
    """Whether a variable's prior has a point mass.

    `density` is the graph of its log density. `values` maps each free variable to what stands for it in that graph.
    """
    if variable.is_discrete or not variable.node.size or _has_standard_distribution(variable):
        return False
    prior = _PriorDensity(coordinates, variable, density, values)
    if any(prior.jumps_at(value, is_tested) for value, is_tested in prior.tested_values()):
        return True
    if any(prior.jumps_at_root(test) for test in prior.tests_of_functions()):
        return True
    if sampler.has_loop(variable):
        return False
    return _draws_repeat_too_often(coordinates, sampler, variable, prior)


def _has_standard_distribution(variable: FreeVariable) -> bool:
    op = getattr(variable.rv.owner.op, "core_op", variable.rv.owner.op)
    return isinstance(op, RandomVariable) and is_from_pytensor_or_pymc(op) and not isinstance(op, CustomDistRV)


def _draws_repeat_too_often(
    coordinates: Coordinates, sampler: AncestralSampler, variable: FreeVariable, prior: "_PriorDensity"
) -> bool:
    rng = np.random.default_rng(0)
    half = _DRAWS // 2
    positions = np.repeat(coordinates.start[:, None], _DRAWS, axis=1)
    if prior.has_parents:
        positions[:, half:], _ = sampler.joint(half, rng, loops=False)
    try:
        draws = sampler.values(variable, positions, rng)
        has_term_for_each_entry = prior.density.size == len(draws)
        if has_term_for_each_entry:
            return any(prior.is_tie_excessive(positions, draws, entry, value) for entry, value in _ties(draws))
        # Entries may be fixed by the others, as in a correlation matrix, but coordinates are not.
        return bool(_ties(sampler.placed(variable, draws, positions)[:, :half]))
    except Untraceable:
        return False


def _ties(draws: Array) -> list[tuple[int, float]]:
    """Returns the entries that repeat most among draws shaped (entry, draw), each with its commonest value."""
    ascending = np.sort(np.where(np.isfinite(draws), draws, np.nan), axis=1)
    lag = _LEAST_REPEATS - 1
    is_repeat = ascending[:, lag:] == ascending[:, :-lag]
    ties = []
    for entry in np.argsort(-is_repeat.sum(axis=1))[:_ENTRIES_TRIED]:
        if is_repeat[entry].any():
            values, counts = np.unique(ascending[entry, lag:][is_repeat[entry]], return_counts=True)
            ties.append((entry, values[counts.argmax()]))
    return ties


def _with_outcome(output: Node, test: Node, is_equal: Array) -> Node:
    """Returns a copy of a tape in which one test for equality or inequality is told whether its sides are equal."""
    copies = {test: constant(is_equal if test.op == "EQ" else ~is_equal)}
    for node in topological_order([output]):
        if any(arg in copies for arg in node.args):
            copies[node] = replace(node, args=tuple(copies.get(arg, arg) for arg in node.args))
    return copies.get(output, output)


class _PriorDensity:
    """A variable's log prior, with no transform. Its input is the model's coordinates, then the variable's entries."""

    def __init__(
        self, coordinates: Coordinates, variable: FreeVariable, density: Any, values: Mapping[Any, Any]
    ) -> None:
        traced_value = view(coordinates.trace(variable.rv))
        self._start = coordinates.start
        self._value_at_start = TapeFunction(traced_value.flat, coordinates.size)(self._start[:, None])[:, 0]
        self._entries = input_node(coordinates.size, traced_value.at.size, finite=True)
        self._input_size = coordinates.size + self._entries.size

        known = {rv: coordinates.trace(rv) for rv in coordinates.model.basic_RVs}
        known[variable.rv] = whole(self._entries, traced_value.shape)
        known |= {value: known[rv] for rv, value in values.items()}
        terms = read(known, density)
        if not isinstance(terms, View):
            terms = read(known, density.sum())
        self.density = TapeFunction(view(terms).flat, self._input_size)
        self.has_parents = any(node.op == "input" and node is not self._entries for node in self.density.nodes)
        self._equality_tests = [node for node in self.density.nodes if node.op in ("EQ", "NEQ")]

    def _terms_at(self, position: Array, *values: Array) -> Array:
        """Returns the log density's terms, shaped (value, term), for several values of the variable at one position."""
        return self.density(np.column_stack([np.r_[position, value] for value in values])).T

    def _inputs_at_start(self, values: Array) -> Array:
        """Returns the tape's input for values shaped (entry, point), with the other variables at the start."""
        return np.vstack([np.repeat(self._start[:, None], values.shape[1], axis=1), values])

    # Tests of the form `x == c`.

    def tested_values(self) -> Iterator[tuple[Array, Array]]:
        """Yields values of the variable that meet a test for equality, each with a mask of the entries tested."""
        for test in self._equality_tests:
            for side, other_side in (test.args, test.args[::-1]):
                if side is self._entries:
                    yield from self._values_that_meet(np.arange(side.size), other_side, test.size)
                elif side.op == "take" and side.args[0] is self._entries:
                    yield from self._values_that_meet(side.data, other_side, test.size)

    def _values_that_meet(self, entries: Array, other_side: Node, size: int) -> Iterator[tuple[Array, Array]]:
        """Sets the `entries` to the other side of a test with `size` elements: all at once, and then a few singly."""
        entries = np.broadcast_to(entries, size)
        start = self._inputs_at_start(self._value_at_start[:, None])
        targets = TapeFunction(broadcast(other_side, size), self._input_size)(start)[:, 0]
        single_elements = [np.array([element]) for element in range(min(size, _ENTRIES_TRIED))]
        for elements in (np.arange(size), *single_elements):
            elements = elements[np.isfinite(targets[elements])]
            value = self._value_at_start.copy()
            value[entries[elements]] = targets[elements]
            yield value, np.isin(np.arange(value.size), entries[elements])

    def jumps_at(self, value: Array, is_tested: Array) -> bool:
        """Whether the log density at this value differs from that a few units of the last place to either side."""
        step = is_tested * np.maximum(4 * np.spacing(np.abs(value)), 1e-300)
        here, below, above = self._terms_at(self._start, value, value - step, value + step)
        return bool((np.isfinite(here) & ~np.isclose((below + above) / 2, here, _JUMP, _JUMP)).any())

    # Tests of the form `f(x) == c`.

    def tests_of_functions(self) -> list[Node]:
        """Returns the tests for equality of some function of the variable, entry by entry."""
        tests = []
        for test in self._equality_tests:
            is_by_entry = test.size == self._entries.size
            if is_by_entry and self._entries not in test.args and self._entries in topological_order([test]):
                tests.append(test)
        return tests

    def jumps_at_root(self, test: Node) -> bool:
        """Whether the density has another value where the test is met. No double need meet it, so it is forced."""
        has_root, brackets = self._bracket_roots(test)
        inputs = self._inputs_at_start(np.where(has_root[:, None], brackets, self._value_at_start[:, None]))
        met = TapeFunction(_with_outcome(self.density.output, test, has_root), self._input_size)(inputs)
        unmet = TapeFunction(_with_outcome(self.density.output, test, np.zeros_like(has_root)), self._input_size)(
            inputs
        )
        return bool((np.isfinite(met) & ~np.isnan(unmet) & ~np.isclose(met, unmet, _FORCED_JUMP, _FORCED_JUMP)).any())

    def _bracket_roots(self, test: Node) -> tuple[Array, Array]:
        """Returns whether the test's sides cross for each entry, and the doubles around the root, shaped (entry, 2)."""
        left, right = (TapeFunction(broadcast(side, test.size), self._input_size) for side in test.args)

        def sign_of_gap(values: Array) -> Array:
            inputs = self._inputs_at_start(values)
            return np.sign(left(inputs) - right(inputs))

        signs = sign_of_gap(np.tile(_BRACKET_ENDS, (test.size, 1)))
        crosses = (signs[:, 1:] != signs[:, :-1]) & np.isfinite(signs[:, 1:] + signs[:, :-1])
        first_crossing = crosses.argmax(axis=1)
        low = _BRACKET_ENDS[first_crossing, None]
        high = _BRACKET_ENDS[first_crossing + 1, None]
        sign_at_low = signs[np.arange(test.size), first_crossing, None]
        for _ in range(_BISECTIONS):
            middle = (low + high) / 2
            is_below_root = sign_of_gap(middle) == sign_at_low
            low = np.where(is_below_root, middle, low)
            high = np.where(is_below_root, high, middle)
        return crosses.any(axis=1), np.hstack([low, high])

    # Ties among draws.

    def is_tie_excessive(self, positions: Array, draws: Array, entry: int, value: float) -> bool:
        """Whether one entry of the draws has this value more often than the density, or rounding, can explain."""
        is_tied = draws[entry] == value
        first_tied = is_tied.argmax()
        last_place = np.spacing(abs(value))
        # The distance to the nearest other draw, which is the spacing of any grid that they are made on.
        gap = np.nanmin(np.abs(draws[entry, ~is_tied] - value), initial=np.inf)
        if not np.isfinite(gap):
            gap = last_place
        moves = np.outer([0, -last_place, last_place, gap / 4], np.arange(len(draws)) == entry)
        nearby_values = draws[:, first_tied] + moves
        here, below, above, further = self._terms_at(positions[:, first_tied], *nearby_values)[:, entry]
        if np.fmax(below, above) + np.log(last_place) > _LOG_MASS_OF_ROUNDING:
            return False
        # A variable that was rounded to whole numbers has its probabilities as the steps of a staircase.
        is_smooth = np.isclose([below, above], here).all() and further != here
        return not is_smooth or is_tied.mean() > _EXCESS * gap * np.exp(here)
