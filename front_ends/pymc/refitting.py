"""A user's model with its data as an input, so that one compiled function fits every simulated data set."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pymc as pm
import pytensor
from pytensor.compile import SharedVariable
from pytensor.graph.replace import graph_replace

from conjcheck.front_ends.pymc.targets import as_written
from conjcheck.mcmc_models.compile.program import function_of, generators_in, plain
from conjcheck.mcmc_models.model_target import ModelTarget
from conjcheck.mcmc_models.tensors import with_our_settings

type Values = Mapping[str, np.ndarray]


class _RealData(NamedTuple):
    values: np.ndarray
    # The number of axes of one observation.
    row_ndim: int


def _observing(model: pm.Model, inputs: Mapping[str, SharedVariable], keeps_data: bool) -> pm.Model:
    """A model that observes `inputs`. It shares the original's variables, which `Model.copy` would clone."""
    copy = object.__new__(pm.Model)
    vars(copy).update(vars(model))
    observed = {rv: rv.type.filter_variable(inputs[rv.name]) for rv in model.observed_RVs}
    copy.rvs_to_values = dict(model.rvs_to_values) | observed
    copy.values_to_rvs = {value: rv for rv, value in copy.rvs_to_values.items()}
    if keeps_data:
        # The likelihood of the real data is already a graph of the value variables.
        log_likelihood = model.logp(model.observed_RVs, jacobian=False)
        copy.potentials = [*model.potentials, log_likelihood.copy(name="real data")]
    return copy


class PymcRefitting:
    """It satisfies `parts.Refitting`. Its `model` has new data in place of the real ones, or as well as them."""

    @with_our_settings
    def __init__(self, model: pm.Model, *, keeps_data: bool) -> None:
        # Both are by the name of an observed variable.
        self._inputs: dict[str, SharedVariable] = {}
        self._real_data: dict[str, _RealData] = {}
        for rv in model.observed_RVs:
            data = np.asarray(plain(model.rvs_to_values[rv]).eval(mode="FAST_COMPILE"), dtype=rv.dtype)
            self._inputs[rv.name] = pytensor.shared(data, name=f"new {rv.name}", shape=data.shape)
            if keeps_data:
                self._real_data[rv.name] = _RealData(data, getattr(rv.owner.op, "ndim_supp", None) or 0)
        self.model = _observing(model, self._inputs, keeps_data)

        # Where the real data are kept, the free variables come from their posterior, and so are arguments.
        placeholders = {rv: rv.type() for rv in model.free_RVs} if keeps_data else {}
        self._given_names = [rv.name for rv in placeholders]
        self._drawn_names = [rv.name for rv in model.basic_RVs]
        variables = [placeholders.get(rv, rv) for rv in model.basic_RVs]
        outputs = [plain(output) for output in graph_replace(variables, placeholders, strict=False)]
        self._generators = generators_in(outputs)
        self._forward = function_of(list(placeholders.values()), self._generators, outputs)

    def draw(self, given: Values, rng: np.random.Generator) -> dict[str, np.ndarray]:
        """Draws every variable from the prior; or, with `keeps_data`, the data from the `given` free variables."""
        parameters = [np.asarray(given[name], dtype=self.model[name].dtype) for name in self._given_names]
        generators = rng.spawn(len(self._generators))
        with np.errstate(all="ignore"):
            values = self._forward(*parameters, *generators)
        return {name: np.asarray(value) for name, value in zip(self._drawn_names, values, strict=True)}

    def observations(self, data: Values) -> np.ndarray:
        return np.concatenate([np.ravel(data[name]) for name in self._inputs])

    def fitted_data(self, data: Values) -> dict[str, np.ndarray]:
        """All that the posterior is given: any real rows that are kept, and then the new ones."""
        fitted = dict(data)
        for name, real in self._real_data.items():
            is_one_row = real.values.ndim == real.row_ndim
            join = np.stack if is_one_row else np.concatenate
            fitted[name] = join([real.values, data[name]])
        return fitted

    @cached_property
    def _target(self) -> ModelTarget:
        return as_written(self.model)

    def target(self, data: Values) -> ModelTarget:
        """The posterior given these new data."""
        target = self._target
        new_values = {}
        for name, shared in self._inputs.items():
            new_values[shared] = np.array(data[name], dtype=shared.dtype, order="C")
        current = zip(target.program.data, target.data, strict=True)
        return replace(target, data=[new_values.get(shared, value) for shared, value in current])
