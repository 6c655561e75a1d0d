"""A model with its data: the thing that is evaluated, optimised and sampled."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pymc as pm
from pytensor.compile import SharedVariable
from pytensor.graph.replace import graph_replace, vectorize_graph
from pytensor.graph.traversal import ancestors
from pytensor.tensor import TensorType

from conjcheck.mcmc_models.compile.program import Forward, Program
from conjcheck.mcmc_models.twins.twin import Given, Numbers, Tensor, Twin, TwinModel

type Draws = Mapping[str, np.ndarray]
# (parameter draws, the new row, a generator) -> one y for each draw
type Predict = Callable[[Draws, Mapping[str, Any], np.random.Generator], np.ndarray]


@dataclass
class Target:
    program: Program
    data: Sequence[np.ndarray]
    normalised: bool
    predict: Predict | None

    @cached_property
    def size(self) -> int:
        return int(self.program.size(*self.data)[0])

    @property
    def free_names(self) -> list[str]:
        return [rv.name for rv in self.program.model.free_RVs]

    def density(self, *, jacobian: bool) -> Callable[[np.ndarray], tuple[float, np.ndarray]]:
        compiled, rest = self.program.log_density, (np.array(float(jacobian)), *self.data)

        def evaluate(position: np.ndarray) -> tuple[float, np.ndarray]:
            try:
                logp, gradient = compiled(position, *rest)
            except np.linalg.LinAlgError:  # a matrix so extreme that it has rounded to singular
                return -np.inf, np.zeros_like(position)
            return float(logp), gradient

        return evaluate

    def constrain(self, positions: np.ndarray) -> dict[str, np.ndarray]:
        names, function = self.program.constrain
        leading, flat = positions.shape[:-1], positions.reshape(-1, self.size)
        # In blocks, since a matrix transform's intermediate values are far larger than its result.
        blocks = np.array_split(flat, 1 + len(flat) * self.size**2 // 20_000_000)
        with np.errstate(all="ignore"):
            values = zip(*(function(block, *self.data) for block in blocks), strict=True)
        joined = (np.concatenate([np.atleast_1d(part) for part in parts]) for parts in values)
        return {
            name: value.reshape(*leading, *value.shape[1:])
            for name, value in zip(names, joined, strict=True)
            if len(value) == len(flat)
        }

    def unconstrain(self, point: Draws) -> np.ndarray:
        free = self.program.model.free_RVs
        values = [np.reshape(point[rv.name], np.shape(point[rv.name]) or (1,) * rv.ndim) for rv in free]
        with np.errstate(all="ignore"):
            return np.array(self.program.unconstrain(*values, *self.data)[0], dtype=float)

    def parts(self, position: np.ndarray) -> tuple[float, float]:
        with np.errstate(all="ignore"):
            prior, likelihood = self.program.parts(position, *self.data)
        return float(prior), float(likelihood)


def fold(columns: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Equal rows as one, with their counts added: the cost of a gradient is the number of distinct rows."""
    kept = np.flatnonzero(columns["count"])
    table = np.column_stack([values[kept] for role, values in columns.items() if role != "count"])
    order = np.lexsort(table.T[::-1])
    starts = np.flatnonzero(np.diff(table[order], axis=0, prepend=np.nan).any(axis=1))
    counts = np.add.reduceat(columns["count"][kept[order]], starts)
    return {role: values[kept[order[starts]]] for role, values in columns.items()} | {"count": counts}


class _Built:
    """One form of one twin."""

    def __init__(self, twin: Twin, numbers: Numbers) -> None:
        self.twin, self.given = twin, Given(numbers)
        self._forward: tuple[Given, Forward] | None = None
        with TwinModel(check_bounds=False, model=None) as model:
            twin.prior(self.given)
            params = {rv.name: rv for rv in model.free_RVs}
            row_logp = twin.row_logp(self.given, twin.likelihood(self.given, **params), **params)
            pm.Potential("likelihood", (self.given["count"] * row_logp).sum())
        shapes = [(model.rvs_to_transforms[rv].size,) if rv.ndim else () for rv in model.free_RVs]
        self.program = Program(model, self.given.data, shapes)

    def predict(self, prior: Numbers, draws: Draws, new: Mapping[str, Any], rng: np.random.Generator) -> np.ndarray:
        free = self.program.model.free_RVs
        values = [draws[rv.name] for rv in free]
        numbers = {**prior, **{role: np.repeat([value], len(values[0]), axis=0) for role, value in new.items()}}
        if self._forward is None:
            given, inputs = Given(numbers), {rv.name: TensorType("float64", (None,) * (rv.ndim + 1))() for rv in free}
            with pm.Model(model=None):
                output = self.twin.likelihood(given, **inputs)
            self._forward = given, Forward(list(inputs.values()), given.data, output)
        given, forward = self._forward
        return forward([*values, *given.values(numbers)], rng)


_built: dict[Twin, list[_Built]] = {}


def twin_target(twin: Twin, prior: Numbers, columns: Mapping[str, np.ndarray]) -> Target:
    """The twin for this prior and these rows, compiled only if no earlier case had the same form."""
    numbers, forms = {**prior, **fold(columns)}, _built.setdefault(twin, [])
    built = next((form for form in forms if form.given.fits(numbers)), None)
    if built is None:
        forms.append(built := _Built(twin, numbers))
    return Target(
        built.program, built.given.values(numbers), built.given.normalised, lambda *a: built.predict(prior, *a)
    )


def _holds(observations: Tensor, y: np.ndarray) -> bool:
    values = observations.eval(mode="FAST_COMPILE")
    return values.shape == y.shape and np.allclose(values, y, rtol=1e-12, atol=0)


def model_target(model: pm.Model, y: np.ndarray | None) -> Target:
    """Anyone's model. It predicts its own first row, if its one observed variable holds `y`."""
    graph = ancestors([*model.basic_RVs, *model.deterministics, *model.potentials, *model.rvs_to_values.values()])
    data = [node for node in graph if isinstance(node, SharedVariable) and isinstance(node.type, TensorType)]
    values = [shared.get_value() for shared in data]
    start = model.initial_point(random_seed=0)
    program = Program(model, data, [start[value.name].shape for value in model.value_vars])
    observed = model.observed_RVs
    if len(observed) != 1 or y is None or not _holds(model.rvs_to_values[observed[0]], y):
        return Target(program, values, True, None)

    def predict(draws: Draws, new: Mapping[str, Any], rng: np.random.Generator) -> np.ndarray:
        single = {rv: rv.type() for rv in model.free_RVs}
        batched = {value: TensorType(value.dtype, (None, *value.type.shape))() for value in single.values()}
        first_row = vectorize_graph(graph_replace(observed[0], single, strict=False), batched)[:, 0]
        forward = Forward(list(batched.values()), data, first_row)
        columns = [draws[rv.name] for rv in single]
        blocks = np.array_split(np.arange(len(columns[0])), 1 + len(columns[0]) * len(y) // 10_000_000)
        return np.concatenate([forward([*(column[block] for column in columns), *values], rng) for block in blocks])

    return Target(program, values, True, predict)
