"""A `LogDensity` as a model."""

from functools import cached_property

import numpy as np

from conjcheck.analytic.core.errors import InputError
from conjcheck.analytic.log_density import LogDensity
from conjcheck.front_ends.density import ModelDensity
from conjcheck.front_ends.function.problem import FunctionProblem
from conjcheck.front_ends.interface import ModelDescription, ProbabilisticModel
from conjcheck.mcmc_models.function_target import FunctionTarget

# The number of positions whose values make the digest.
_PROBES = 16


class FunctionModel(ProbabilisticModel):
    noun = "LogDensity"
    has_authors_gradient = True

    def __init__(self, log_density: LogDensity) -> None:
        self._log_density = log_density

    def describe(self) -> ModelDescription:
        names = ", ".join(variable.name for variable in self._log_density.variables)
        return ModelDescription("model", "log density", f"a function of {names}")

    @cached_property
    def density(self) -> ModelDensity:
        return ModelDensity(FunctionProblem(self._log_density))

    def target(self) -> FunctionTarget:
        log_density = self._log_density
        shapes = {variable.name: variable.shape for variable in log_density.variables}
        gradient = log_density.lenient_gradient if log_density.gradient else None
        return FunctionTarget(shapes, log_density.lenient, gradient, log_density.function)

    def digest(self) -> str | None:
        """Its values at some fixed positions, which show a change even in data that it reads for itself."""
        probes = np.random.default_rng(0).normal(size=(_PROBES, self._log_density.dim))
        try:
            values = np.array([self._log_density.lenient(position) for position in probes])
        except InputError:  # solving will say what is wrong with it
            return None
        if not np.isfinite(values).any():
            return None
        return repr([self._log_density.names, values.tolist()])
