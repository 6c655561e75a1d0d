"""A NumPyro model behind the interface."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import jax
import numpy as np

from conjcheck.analytic.arviz_export import Observed
from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.phrases import listed
from conjcheck.analytic.core.variables import Params
from conjcheck.front_ends.constrained_target import ConstrainedTarget
from conjcheck.front_ends.density import ModelDensity
from conjcheck.front_ends.interface import Interpretation, ModelDescription, PartName, ProbabilisticModel, amount_of
from conjcheck.front_ends.numpyro.compiling import in_64_bits
from conjcheck.front_ends.numpyro.definition import NumPyroModel
from conjcheck.front_ends.numpyro.digest import jaxpr_digest
from conjcheck.front_ends.numpyro.functions import ModelFunctions
from conjcheck.front_ends.numpyro.priors import NumPyroPriors
from conjcheck.front_ends.numpyro.problem import NumPyroProblem
from conjcheck.front_ends.numpyro.refitting import Targets
from conjcheck.front_ends.numpyro.running import Runner
from conjcheck.front_ends.numpyro.simulator import NumPyroSimulator
from conjcheck.front_ends.numpyro.sites import Site


def _distribution_text(site: Site) -> str:
    """Such as "Normal(loc=0, scale=5)", or "Normal given mu and tau"."""
    text = "factor" if site.family == "Unit" else site.family
    if site.constants:
        text += f"({', '.join(f'{name}={value:g}' for name, value in site.constants)})"
    if site.parents:
        text += f" given {listed(sorted(site.parents))}"
    return text


class NumPyroFrontEnd(ProbabilisticModel):
    """Nothing is compiled until it is needed."""

    noun = "NumPyro model"
    # JAX derives the same gradient here as it did for NumPyro's sampler.
    has_authors_gradient = True

    def __init__(self, model: NumPyroModel) -> None:
        self._name = model.name
        self._runner = Runner.copy_of(model)

    @cached_property
    def _functions(self) -> ModelFunctions:
        return ModelFunctions(self._runner)

    @property
    def name(self) -> str:
        return self._name

    @cached_property
    def interpretation(self) -> Interpretation:  # type: ignore[override]
        """A fit's draws of a padded site wander without bound. Its deterministic site has the imputed values."""
        padded = list(self._functions.sites.padded)
        return Interpretation(hidden=padded, optional=padded)

    def describe(self) -> ModelDescription:
        sites = self._functions.sites
        priors = {site.name: _distribution_text(site) for site in sites.having("free", "summed")}
        likelihoods = {site.name: _distribution_text(site) for site in sites.having("observed", "term")}
        statement = "; ".join(f"{name} ~ {law}" for name, law in (likelihoods | priors).items())
        data = {name: np.atleast_1d(values).astype(float) for name, values in self._data.items()}
        rows = sum(len(values) for values in data.values())
        return ModelDescription(self.name, "NumPyro", statement, priors, rows, amount=amount_of(data), data=data)

    def digest(self) -> str | None:
        functions = self._functions
        with in_64_bits():
            trace = jax.make_jaxpr(lambda position: (functions.log_density(position), functions.values(position)))
            digest = jaxpr_digest(trace(np.zeros(functions.size)))
        return digest and repr([list(functions.sites.by_name), digest])

    # The density.

    @cached_property
    def _problem(self) -> NumPyroProblem:
        return NumPyroProblem(self._functions)

    @cached_property
    def density(self) -> ModelDensity:
        return ModelDensity(self._problem)

    @property
    def free_names(self) -> Sequence[str]:
        return [site.name for site in self._functions.free]

    @property
    def derived_names(self) -> Sequence[str]:
        return [site.name for site in self._functions.sites.having("derived", "summed") if site.size]

    @cached_property
    def _targets(self) -> Targets:
        return Targets(self.density, self._own_log_density)

    def _own_log_density(self, position: Any, no_data: Any) -> Any:
        return self._functions.log_density(position)

    def target(self) -> ConstrainedTarget:
        return self._targets.given(np.zeros(0))

    @property
    def has_inner_solver(self) -> bool:
        return self._functions.step_limit is not None

    # The optional parts.

    @cached_property
    def simulator(self) -> NumPyroSimulator:
        return NumPyroSimulator(self._problem)

    @cached_property
    def priors(self) -> NumPyroPriors:
        return NumPyroPriors(self.simulator)

    @cached_property
    def _data(self) -> dict[str, Array]:
        """Of a masked site, only the entries that count."""
        data = {}
        for site in self._functions.observed:
            values, is_kept = self._functions.sites.observations[site.name]
            data[site.name] = values[is_kept] if site.is_masked else values
        return data

    @cached_property
    def observed(self) -> Observed:
        sites = self._functions.sites.by_name.values()
        plates = {site.name: site.plates for site in sites if site.role == "free" or not site.is_masked}
        return Observed(self._data, self._log_likelihood, plates)

    def _log_likelihood(self, draws: Params) -> dict[str, Array]:
        if "observed" in self.missing_parts:
            return {}
        positions = self._problem.positions(draws)
        by_site = {}
        for variable in self.simulator.observed:
            site = variable.site
            shape = (-1,) if site.is_masked else site.batch_shape
            terms = self.simulator.density([variable], [])(positions)
            by_site[site.name] = terms.T.reshape(positions.shape[1], *shape)
        return by_site

    @property
    def has_discrete_data(self) -> bool | None:
        kinds = {site.is_integer for site in self._functions.observed}
        return kinds.pop() if len(kinds) == 1 else None

    @property
    def missing_parts(self) -> Mapping[PartName, str]:
        functions = self._functions
        if any(not functions.has_own_prior(site) for site in functions.observed):
            return {
                "observed": "its rows are summed over discrete sites together. A Mixture distribution has each row's"
            }
        if altered := [site.name for site in functions.sites.having("term") if site.family != "Unit"]:
            return {"observed": f"the data of {listed(altered)} are scaled, repeated or computed from the parameters"}
        return {}
