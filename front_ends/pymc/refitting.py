"""A user's model with its data as an input, so that one compiled function fits every simulated data set."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import pymc as pm
import pytensor
from pytensor.graph.replace import graph_replace

from conjcheck.front_ends.pymc.targets import as_written
from conjcheck.mcmc_models.compile.program import function_of, generators_in, plain
from conjcheck.mcmc_models.model_target import ModelTarget
from conjcheck.mcmc_models.tensors import with_our_settings

type Values = Mapping[str, np.ndarray]


class PymcRefitting:
    """`model` has new data in place of the old or, with `keeps_data`, as well as them."""

    @with_our_settings
    def __init__(self, model: pm.Model, *, keeps_data: bool) -> None:
        # It shares the model's variables, which `Model.copy` would clone.
        self.model, self._inputs = object.__new__(pm.Model), {}
        vars(self.model).update(vars(model))
        # By name: the real rows that are fitted too, and the dimensions of one row.
        self._kept: dict[str, tuple[np.ndarray, int]] = {}
        for rv in model.observed_RVs:
            data = np.asarray(plain(model.rvs_to_values[rv]).eval(mode="FAST_COMPILE"), dtype=rv.dtype)
            self._inputs[rv.name] = pytensor.shared(data, name=f"new {rv.name}", shape=data.shape)
            if keeps_data:
                self._kept[rv.name] = data, getattr(rv.owner.op, "ndim_supp", None) or 0
        values = {rv: rv.type.filter_variable(self._inputs[rv.name]) for rv in model.observed_RVs}
        self.model.rvs_to_values = dict(model.rvs_to_values) | values
        self.model.values_to_rvs = {value: rv for rv, value in self.model.rvs_to_values.items()}
        if keeps_data:
            # The likelihood of the real data is already a graph of the value variables.
            real = model.logp(model.observed_RVs, jacobian=False)
            self.model.potentials = [*model.potentials, real.copy(name="real data")]
        given = {rv: rv.type() for rv in model.free_RVs} if keeps_data else {}
        self._given, self._names = [rv.name for rv in given], [rv.name for rv in model.basic_RVs]
        outputs = [
            plain(each) for each in graph_replace([given.get(rv, rv) for rv in model.basic_RVs], given, strict=False)
        ]
        self._generators = generators_in(outputs)
        self._forward = function_of(list(given.values()), self._generators, outputs)

    def draw(self, given: Values, rng: np.random.Generator) -> dict[str, np.ndarray]:
        """Every variable, from the prior; or, with `keeps_data`, the data from the `given` free variables."""
        parameters = [np.asarray(given[name], dtype=self.model[name].dtype) for name in self._given]
        arguments: Sequence[object] = [*parameters, *rng.spawn(len(self._generators))]
        with np.errstate(all="ignore"):
            return dict(zip(self._names, map(np.asarray, self._forward(*arguments)), strict=True))

    def fitted_data(self, data: Values) -> dict[str, np.ndarray]:
        """All that the posterior is given: any real rows that are kept, and then the new ones."""
        fitted = dict(data)
        for name, (real, row_dimensions) in self._kept.items():
            join = np.stack if real.ndim == row_dimensions else np.concatenate
            fitted[name] = join([real, data[name]])
        return fitted

    @cached_property
    def _target(self) -> ModelTarget:
        return as_written(self.model)

    def target(self, data: Values) -> ModelTarget:
        """The posterior given these new data."""
        target = self._target
        new = {shared: np.array(data[name], dtype=shared.dtype, order="C") for name, shared in self._inputs.items()}
        return replace(target, data=[new.get(*pair) for pair in zip(target.program.data, target.data, strict=True)])
