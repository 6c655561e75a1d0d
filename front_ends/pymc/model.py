"""A PyMC model behind the interface."""

import copy
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
import pandas as pd
import pymc as pm

from conjcheck.analytic.arviz_export import Observed
from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.variables import Support, Variable
from conjcheck.front_ends.density import ModelDensity
from conjcheck.front_ends.interface import Interpretation, ModelDescription, ProbabilisticModel, amount_of
from conjcheck.front_ends.new_rows import NewRows
from conjcheck.front_ends.parts import Untraceable
from conjcheck.front_ends.pymc.by_row import ByRow
from conjcheck.front_ends.pymc.describing import describe_model, graph_digest, observations
from conjcheck.front_ends.pymc.predictions import from_containers, from_function
from conjcheck.front_ends.pymc.priors import PymcPriors
from conjcheck.front_ends.pymc.simulator import PymcSimulator
from conjcheck.front_ends.pymc.snapshot import DataSnapshot, with_own_lists
from conjcheck.front_ends.pymc.targets import as_written
from conjcheck.front_ends.rows import Predictor
from conjcheck.mcmc_models.compile.quantities import axes_of, dims_of
from conjcheck.mcmc_models.compile.traced import TracedModel
from conjcheck.mcmc_models.model_target import ModelTarget


class PymcModel(ProbabilisticModel):
    """The graph is read when it is first needed, and only once."""

    noun = "PyMC model"
    is_plain_pymc = True
    # Set by `made_from`. It may hold what cannot be sent to another process, so it stays in this one.
    _predict_by_rebuilding: Callable[[NewRows], Predictor] | None = None
    # Set by `confirmed`, where what was read from the graph is not what PyMC computes.
    _mismatch: Untraceable | None = None
    # Set by `for_simulation`.
    _allows_atoms = False

    def __init__(self, model: pm.Model, interpretation: Interpretation | None = None) -> None:
        self.model = with_own_lists(model)
        self._data = DataSnapshot(model)
        self.interpretation = interpretation or Interpretation()

    @property
    def name(self) -> str:
        return self.model.name or "model"

    def describe(self) -> ModelDescription:
        priors, likelihoods, data = describe_model(self.model)
        statement = "; ".join(f"{name} ~ {law}" for name, law in (likelihoods | priors).items())
        rows = sum(len(values) for values in data.values())
        return ModelDescription(self.name, "PyMC", statement, priors, rows, amount=amount_of(data), data=data)

    def digest(self) -> str | None:
        try:
            return graph_digest(self.model)
        except Exception:  # PyMC fails in many ways on a graph without a density, and solving will say why
            return None

    def as_opened(self) -> AbstractContextManager[None]:
        return self._data.restored()

    # The density.

    @cached_property
    def _reading(self) -> TracedModel | Untraceable:
        try:
            with self.as_opened():
                return self._mismatch or TracedModel(self.model, allows_atoms=self._allows_atoms)
        except Untraceable as error:
            return error

    def traced(self) -> TracedModel:
        """The graph as NumPy functions. Raises `Untraceable` if it cannot be read."""
        if isinstance(self._reading, Untraceable):
            raise self._reading
        return self._reading

    @cached_property
    def density(self) -> ModelDensity | None:
        if isinstance(self._reading, Untraceable):
            return None
        return ModelDensity(self._reading)

    @property
    def why_unreadable(self) -> str:
        return str(self._reading) if isinstance(self._reading, Untraceable) else ""

    @cached_property
    def for_simulation(self) -> ProbabilisticModel:
        """A censored outcome without its data is a free variable with a point mass, and so is a spike in a prior."""
        if self.density or self._allows_atoms:
            return self
        lenient = copy.copy(self)  # a copy keeps nothing that was read
        lenient._allows_atoms = True
        return lenient

    def confirmed(self) -> Self:
        if self.density is None:
            return self
        traced = self.traced()
        try:
            traced.confirm(traced.start[:, None] + np.zeros(2))
        except Untraceable as error:
            unreadable = copy.copy(self)  # a copy keeps nothing that was read
            unreadable._mismatch = error
            return unreadable
        return self

    # The variables.

    @cached_property
    def variables(self) -> Sequence[Variable]:
        if self.density:
            return self.density.variables
        shapes = self.model.eval_rv_shapes()
        return [self._variable(name, shapes[name]) for name in self.free_names]

    def _variable(self, name: str, shape: Sequence[int]) -> Variable:
        axes = axes_of(self.model, name, shape)
        first_axis = axes[0] if axes else ()
        return Variable(name, Support.BY_ENTRY, first_axis, axes[1:], dims_of(self.model, name))

    @cached_property
    def free_names(self) -> Sequence[str]:
        return [rv.name for rv in self.model.free_RVs]

    @property
    def derived_names(self) -> Sequence[str]:
        return [deterministic.name for deterministic in self.model.deterministics]

    # For samplers.

    def target(self) -> ModelTarget:
        return as_written(self.model)

    def may_lack_gradient(self, positions: Array) -> bool:
        """The tape's gradient is our own, and fails less often than PyTensor's."""
        return self.traced().may_lack_gradient(positions)

    # The optional parts.

    @cached_property
    def _by_row(self) -> ByRow:
        return ByRow(self.model, self.traced)

    @cached_property
    def priors(self) -> PymcPriors:
        return PymcPriors(self._by_row)

    @cached_property
    def simulator(self) -> PymcSimulator | None:
        return PymcSimulator(self.traced()) if self.density else None

    def observed_values(self) -> Mapping[str, Array]:
        """The data, by the name of the variable or the Potential that they enter."""
        return observations(self.model)

    @cached_property
    def observed(self) -> Observed:
        values = self.observed_values()
        log_likelihood = partial(self._by_row.log_likelihood, values)
        return Observed(values, log_likelihood, self.model.named_vars_to_dims, self.model.coords)

    @property
    def has_discrete_data(self) -> bool | None:
        kinds = {"int" in rv.dtype for rv in self.model.observed_RVs}
        return kinds.pop() if len(kinds) == 1 else None

    def predictor(self, new_rows: NewRows) -> Predictor:
        if self._predict_by_rebuilding:
            return self._predict_by_rebuilding(new_rows)
        return from_containers(self.model, new_rows)

    def made_from(self, table: pd.DataFrame, make: Callable[[pd.DataFrame], Any]) -> Self:
        informed = copy.copy(self)
        informed._predict_by_rebuilding = partial(from_function, self.model, table, make)
        return informed

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        state.pop("_predict_by_rebuilding", None)
        return state
