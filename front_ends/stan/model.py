"""A Stan program behind the interface."""

import hashlib
import json
import re
import textwrap
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import NoReturn

import numpy as np

from conjcheck.analytic.arviz_export import Observed
from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.variables import Params
from conjcheck.analytic.solver.density.problem import Function
from conjcheck.front_ends.constrained_target import ConstrainedTarget
from conjcheck.front_ends.density import ModelDensity
from conjcheck.front_ends.interface import ModelDescription, PartName, ProbabilisticModel
from conjcheck.front_ends.stan.bridge import Bridge
from conjcheck.front_ends.stan.definition import StanModel
from conjcheck.front_ends.stan.likelihood import WithoutLikelihood, without_likelihood
from conjcheck.front_ends.stan.problem import LOG_LIKELIHOOD, LOG_PRIOR, StanProblem
from conjcheck.mcmc_models.errors import Unsupported

# The most characters of the model block that a report quotes.
_LONGEST_STATEMENT = 600
_SOLVER_CALL = re.compile(r"\b(ode_|integrate_|dae|solve_newton|solve_powell|algebra_solver|laplace_marginal)\w*\s*\(")


def _not_in_jax() -> NoReturn:
    raise Unsupported("JAX cannot trace a Stan program. Use a sampler that does not need JAX, such as nutpie")


class StanFrontEnd(ProbabilisticModel):
    """Nothing of the program is evaluated until its density is asked for, which is where its case runs."""

    noun = "Stan program"
    may_crash = True
    library_with_whole_fits = "stan"

    def __init__(self, model: StanModel) -> None:
        self._model = model
        self._source = model._source

    @property
    def name(self) -> str:
        return self._model.name

    def describe(self) -> ModelDescription:
        statement = "a compiled Stan program"
        priors = {}
        if self._source:
            statement = textwrap.shorten(self._source.block("model"), _LONGEST_STATEMENT, placeholder=" …")
            priors = self._source.prior_texts
        rows = sum(values.size for values in self._outcomes.values())
        return ModelDescription(self.name, "Stan", statement or "a Stan program", priors, rows, data=self._data)

    def digest(self) -> str:
        model = self._model
        digest = hashlib.sha256(model._data.encode())
        if model._library:
            path, seed = model._library
            digest.update(Path(path).read_bytes() + str(seed).encode())
        if self._source:
            digest.update(self._source.text.encode())
        return digest.hexdigest()

    @cached_property
    def _data(self) -> dict[str, Array]:
        """Those that are arrays of numbers. A compiled model may also have tuples."""
        data = json.loads(self._model._data or "{}")
        return {
            name: np.atleast_1d(np.array(values, dtype=float))
            for name, values in data.items()
            if "{" not in json.dumps(values)
        }

    @cached_property
    def _outcomes(self) -> dict[str, Array]:
        names = self._source.outcomes if self._source else []
        return {name: self._data[name] for name in names if name in self._data}

    # The density.

    @cached_property
    def _problem(self) -> StanProblem:
        return StanProblem(self._model)

    @cached_property
    def density(self) -> ModelDensity:
        return ModelDensity(self._problem)

    @property
    def derived_names(self) -> Sequence[str]:
        return [name for name in self._problem.columns if name not in self.free_names]

    def target(self) -> ConstrainedTarget:
        return ConstrainedTarget(self.density, self._model._bridge.value_and_gradient, _not_in_jax)

    @property
    def has_inner_solver(self) -> bool:
        return self._source is not None and _SOLVER_CALL.search(self._source.text) is not None

    # The optional parts.

    def _has(self, name: str) -> bool:
        return name in self._problem.columns and name not in self._problem.random_names

    @cached_property
    def log_prior(self) -> Function | None:
        if not self._has(LOG_PRIOR):
            return None
        # It may be a vector, with an entry for each prior.
        terms = self._problem.function_of(LOG_PRIOR)
        return self._problem.scalar_function(lambda points: terms(points).sum(axis=0), terms.work)

    @cached_property
    def observed(self) -> Observed:
        # ArviZ is told that the entries count from 1.
        coords = {}
        for name, numbers in self._model._columns.values():
            for axis, length in enumerate(numbers.shape):
                coords[f"{name}_dim_{axis}"] = tuple(range(1, length + 1))
        return Observed(self._outcomes, self._log_likelihood, coords=coords)

    def _log_likelihood(self, draws: Params) -> dict[str, Array]:
        if not self._has(LOG_LIKELIHOOD):
            return {}
        by_entry = self._problem.function_of(LOG_LIKELIHOOD)(self._problem.positions(draws))
        return {LOG_LIKELIHOOD: by_entry.T.reshape(-1, *self._problem.columns[LOG_LIKELIHOOD].numbers.shape)}

    @cached_property
    def _without_likelihood(self) -> WithoutLikelihood | None:
        return without_likelihood(self._source) if self._source else None

    @cached_property
    def _priors_alone(self) -> Bridge | None:
        if self._without_likelihood is None:
            return None
        try:
            return self._model._bridge_for(self._without_likelihood.code, has_step_limit=False)
        except (RuntimeError, ValueError):  # the statements were not told apart rightly
            return None

    def log_likelihood(self, positions: Array) -> Array | None:
        """From the model block, since `log_lik` need not be what that uses."""
        if self._priors_alone is None:
            return None
        return self._problem.log_densities(positions) - self._priors_alone.log_densities(positions)

    @property
    def has_other_terms(self) -> bool:
        return self._without_likelihood is None or self._without_likelihood.has_other_terms

    @property
    def has_discrete_data(self) -> bool | None:
        declarations = self._source.declarations("data") if self._source else {}
        kinds = {declarations[name].kind == "int" for name in self._outcomes}
        return kinds.pop() if len(kinds) == 1 else None

    @property
    def missing_parts(self) -> Mapping[PartName, str]:
        missing: dict[PartName, str] = {
            "simulator": "a Stan program cannot be run forwards, as the same model in PyMC or NumPyro could"
        }
        if LOG_PRIOR not in self._model._columns:
            missing["log_prior"] = f"the program would need a variable {LOG_PRIOR}, with the sum of its log priors"
        if LOG_LIKELIHOOD not in self._model._columns:
            missing["observed"] = (
                f"the program would need a variable {LOG_LIKELIHOOD}, with the log likelihood of each row"
            )
        return missing
