"""A Stan program as the solver sees it.

Its parameters are the free variables. Its transformed parameters are derived from them, and so are those generated
quantities that draw no random number.
"""

import json
from collections.abc import Mapping
from functools import cached_property, partial

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.errors import InputError
from conjcheck.analytic.core.variables import UNNAMED_AXIS
from conjcheck.analytic.solver.density.black_box import BlackBox, BlackBoxQuantity, BlackBoxUnknown
from conjcheck.analytic.solver.density.opaque import SomeOutputs
from conjcheck.analytic.solver.density.problem import Function
from conjcheck.front_ends.black_boxes import has_bounds, usable_start, with_known_steps, work_of
from conjcheck.front_ends.stan.cancellation import is_lost
from conjcheck.front_ends.stan.columns import Columns, by_variable
from conjcheck.front_ends.stan.definition import StanModel
from conjcheck.front_ends.stan.surfaces import Surface
from conjcheck.front_ends.stan.variants import GENERATED, PARAMETERS, TRANSFORMED, Variants

# brms's names for the sum of the log priors, and for each row's log likelihood. They serve the advice.
LOG_PRIOR = "lprior"
LOG_LIKELIHOOD = "log_lik"

# Nanoseconds for a call; for each coordinate, column or entry of a vector of data; and for each entry of a matrix.
_CALL_WORK = 1_000
_ENTRY_WORK = 6
_MATRIX_ENTRY_WORK = 1.5

# The random positions at which a program shows which of its values are random, and which have a fixed sum.
_EXAMPLES = 16


class StanProblem(BlackBox):
    def __init__(self, model: StanModel) -> None:
        self._model = model
        self._source = model._source
        bridge = model._bridge
        self._variants = Variants(model)
        # The coordinates whose offsets or multipliers depend on other parameters.
        self._shifted = np.arange(0)
        self._make_room(np.zeros((bridge.size, 1)))
        start = usable_start(self.values_and_gradients, bridge.size)
        if start is None:
            reason = bridge.complaint(np.full(bridge.size, 0.1)) or "its log density is not finite"
            raise InputError(f"{model._label} has no density at any starting point: {reason:.300}")
        self.start = start
        self.size = start.size
        self._examples = start[:, None] + np.random.default_rng(0).uniform(-1, 1, (self.size, _EXAMPLES))

        self._parameters = by_variable(bridge.model.param_names())
        # By variable, the block that it is declared in.
        self._blocks = dict.fromkeys((variable.name for variable in self._parameters), PARAMETERS)
        for variable in by_variable(bridge.model.param_names(include_tp=True)):
            self._blocks.setdefault(variable.name, TRANSFORMED)
        self.columns = model._columns
        # By block, the nanoseconds for writing one point's columns.
        self._writing_work: dict[str, float] = {}

        unknowns, quantities = self._free_variables()
        counted = _CALL_WORK + _ENTRY_WORK * self.size + _data_work(model._data)
        work = work_of(self.values_and_gradients, start, counted)
        super().__init__(unknowns, quantities, start, value_work=work, gradient_work=work)
        self.has_evidence = self._source is not None and self._source.has_every_constant
        self.random_names = self._random_names()
        passed_over = {*self._coordinates, *self.random_names, LOG_PRIOR, LOG_LIKELIHOOD}
        self.add_derived([self._quantity(name) for name in self.columns if name not in passed_over])

    def log_densities(self, points: Array) -> Array:
        return self._unless_lost(points, self._variants.whole.log_densities(points))

    def values_and_gradients(self, points: Array) -> Array:
        return self._unless_lost(points, self._variants.whole.values_and_gradients(points))

    def _unless_lost(self, points: Array, results: Array) -> Array:
        if self._shifted.size:
            results[..., is_lost(points, self._shifted, self._round_trip)] = np.nan
        return results

    def _round_trip(self, points: Array) -> Array:
        parameters = self._variants.write(PARAMETERS, points, np.arange(self._variants.width(PARAMETERS)))
        return self._variants.through(PARAMETERS).positions(parameters)

    # Its variables.

    def function_of(self, name: str, among: Array | None = None) -> Function:
        """A variable's entries, which depend on the coordinates `among` some, or on all."""
        block = self._blocks.get(name, GENERATED)
        write = partial(self._variants.write, block)
        if block not in self._writing_work:
            counted = _CALL_WORK + _ENTRY_WORK * self._variants.width(block)
            self._writing_work[block] = work_of(partial(write, columns=np.arange(0)), self.start, counted)
        return SomeOutputs(write, self.columns[name].numbers.ravel(), self.size, among, self._writing_work[block])

    def _quantity(self, name: str, among: Array | None = None) -> BlackBoxQuantity:
        axes = self.columns[name].axes
        is_whole = self._source is not None and name not in self._blocks and name in self._source.whole_numbers
        quantity = BlackBoxQuantity.of(name, axes, self.function_of(name, among))
        return quantity._replace(discrete=is_whole, dims=(UNNAMED_AXIS,) * len(axes))

    def _free_variables(self) -> tuple[list[BlackBoxUnknown], list[BlackBoxQuantity]]:
        unconstrained = by_variable(self._model._bridge.model.param_unc_names())
        coordinates_by_name = {variable.name: np.sort(variable.numbers.ravel()) for variable in unconstrained}
        declarations = self._source.declarations(PARAMETERS) if self._source else {}
        unknowns = []
        quantities = []
        for name in (variable.name for variable in self._parameters):
            # A simplex of one entry has no coordinate.
            coordinates = coordinates_by_name.get(name, np.arange(0))
            declaration = declarations.get(name)
            stands_alone = declaration is not None and declaration.uses.isdisjoint(declarations)
            quantity = self._quantity(name, coordinates if stands_alone else None)
            is_bounded = has_bounds(quantity.value, coordinates, self.start)
            if not is_bounded and not stands_alone and self._moves_with_others(quantity.value, coordinates):
                self._shifted = np.r_[self._shifted, coordinates]
            if declaration and stands_alone and declaration.is_elementwise:
                quantity = with_known_steps(quantity, coordinates, self.start)
            unknowns.append(BlackBoxUnknown(name, coordinates, is_bounded=is_bounded))
            quantities.append(quantity)
        return unknowns, quantities

    def _moves_with_others(self, value: Function, coordinates: Array) -> bool:
        points = self._examples.copy()
        points[coordinates] = 1
        return bool((np.diff(value(points), axis=1) > 0).any())

    def _random_names(self) -> list[str]:
        """The generated quantities that the source shows to be random, or that change with the seed."""
        generated = [variable for variable in self.columns.values() if variable.name not in self._blocks]
        if not generated or (self._source and not self._source.draws_random_numbers(GENERATED)):
            return []
        every_column = np.arange(self._variants.width(GENERATED))
        first = self._variants.write(GENERATED, self._examples, every_column, seed=1)
        second = self._variants.write(GENERATED, self._examples, every_column, seed=2)
        names = []
        for name, numbers in generated:
            values = first[numbers.ravel()]
            has_changed = not np.array_equal(values, second[numbers.ravel()], equal_nan=True)
            # Without the source, whole numbers may be draws of an event that is all but certain.
            may_hide = name in self._source.random_quantities if self._source else not (values % 1 > 0).any()
            if has_changed or may_hide:
                names.append(name)
        return names

    # From values to positions.

    @cached_property
    def _surfaces(self) -> dict[str, Surface]:
        surfaces = {}
        for name, numbers in self._parameters:
            surfaces[name] = Surface(self.function_of(name)(self._examples).T.reshape(-1, *numbers.shape))
        return surfaces

    def positions(self, values: Mapping[str, Array]) -> Array:
        count = len(values[self._parameters[0].name])
        parameters = np.empty((sum(variable.numbers.size for variable in self._parameters), count))
        for name, numbers in self._parameters:
            on_surface = self._surfaces[name].nearest(np.reshape(values[name], (count, *numbers.shape)))
            parameters[numbers.ravel()] = on_surface.reshape(count, numbers.size).T
        positions = self._variants.through(PARAMETERS).positions(parameters)
        for variable in self._parameters:
            self._restore_lengths(variable, positions)
        self._make_room(positions)
        return positions

    def _make_room(self, positions: Array) -> None:
        if self._variants.step_limit:
            self._variants.step_limit.make_room(self.log_densities, positions)

    def allow_more_steps(self) -> bool:
        return self._variants.step_limit is not None and self._variants.step_limit.relax()

    def _restore_lengths(self, variable: Columns, positions: Array) -> None:
        """A unit vector's coordinates have a length that its draws do not keep. It follows a chi distribution."""
        coordinates = self._coordinates[variable.name]
        if not self._surfaces[variable.name].has_unit_rows or coordinates.size != variable.numbers.size:
            return
        entries = variable.numbers.shape[-1]
        squares = np.random.default_rng(0).chisquare(entries, (coordinates.size // entries, positions.shape[1]))
        positions[coordinates] *= np.repeat(np.sqrt(squares), entries, axis=0)


def _data_work(data: str) -> float:
    """The nanoseconds that reading each datum once would take."""
    work = 0.0
    for values in json.loads(data or "{}").values():
        if isinstance(values, list):
            array = np.array(values, dtype=object)
            work += array.size * (_ENTRY_WORK if array.ndim == 1 else _MATRIX_ENTRY_WORK)
    return work
