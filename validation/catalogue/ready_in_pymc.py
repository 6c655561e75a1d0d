"""A ready model, built in PyMC on its rows, behind the interface of every model."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import pymc as pm

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.errors import InputError
from conjcheck.analytic.core.rows import Rows
from conjcheck.analytic.priors.named import NamedLaw
from conjcheck.front_ends.interface import Interpretation, ModelDescription
from conjcheck.front_ends.new_rows import NewRows
from conjcheck.front_ends.pymc.model import PymcModel
from conjcheck.front_ends.pymc.targets import as_written
from conjcheck.front_ends.rows import Predictor
from conjcheck.mcmc_models import ready as solved_forms, ready_sampled as sampled_forms
from conjcheck.mcmc_models.model_target import ModelTarget
from conjcheck.mcmc_models.tensors import with_our_settings
from conjcheck.validation.catalogue.ready import Ready


@dataclass(frozen=True)
class ReadyInputs:
    """All that a ready model is built from."""

    ready: Ready
    priors: Mapping[str, NamedLaw]
    rows: Rows
    # The labels along each named axis.
    coords: Mapping[str, Sequence[str]]
    # Further arguments of its function, such as the times at which survival is given.
    constants: Mapping[str, Any] = field(default_factory=dict)

    @property
    def function_name(self) -> str:
        return self.ready.name.replace("-", "_")

    @property
    def columns(self) -> dict[str, Array]:
        """A pooled model's rows are totals, so they have no count."""
        roles = list(self.ready.roles) if self.ready.pooled else [*self.ready.roles, "count"]
        return {role: self.rows[role] for role in roles}


class ReadyModel(PymcModel):
    """It is solved in the form that suits the solver, and sampled in another that suits samplers."""

    is_reparameterised = True

    def __init__(
        self,
        inputs: ReadyInputs,
        interpretation: Interpretation | None = None,
        predict: Callable[[NewRows], Predictor] | None = None,
    ) -> None:
        """`interpretation` gives the likelihood, and any ratios or survival. The rest of that is the catalogue's."""
        ready = inputs.ready
        interpretation = replace(
            interpretation or Interpretation(),
            hidden=ready.hidden,
            unscalable=ready.hidden,
            optional=[f"{ready.pooled}_new"],
        )
        super().__init__(_as_solved(inputs), interpretation)
        self._inputs = inputs
        self._predict = predict

    def describe(self) -> ModelDescription:
        inputs = self._inputs
        ready = inputs.ready
        priors = {name: str(prior) for name, prior in inputs.priors.items()}
        return ModelDescription(
            name=ready.name,
            kind=ready.name,
            statement="; ".join([ready.statement, *(f"{name} ~ {prior}" for name, prior in priors.items())]),
            priors=priors,
            rows=round(inputs.rows.n),
            data=inputs.columns,
            labels=inputs.coords.get("group"),
            reported=ready.reported,
            notes=[ready.meaning],
        )

    def target(self) -> ModelTarget:
        return as_written(_as_sampled(self._inputs))

    def observed_values(self) -> Mapping[str, Array]:
        """Lifetimes, some of which may be censored, enter by a Potential."""
        if self.interpretation.survival:
            return {"y": self._inputs.rows.y}
        return super().observed_values()

    def predictor(self, new_rows: NewRows) -> Predictor:
        if self._predict:
            return self._predict(new_rows)
        ready = self._inputs.ready
        hint = "" if ready.pooled else ": for survival at other times, give times"
        raise InputError(f"predict: the {ready.name} model has no inputs that new rows could set{hint}")


def _as_solved(inputs: ReadyInputs) -> pm.Model:
    with pm.Model(coords=inputs.coords, model=None) as model:
        variables = {}
        for name, (family, arguments) in inputs.priors.items():
            dims = "moderator" if name == "slope" else None
            variables[name] = getattr(pm, family)(name, **arguments, dims=dims)
        getattr(solved_forms, inputs.function_name)(**variables, **inputs.columns, **inputs.constants)
    return model


@with_our_settings
def _as_sampled(inputs: ReadyInputs) -> pm.Model:
    with pm.Model(coords=inputs.coords, model=None) as model:
        getattr(sampled_forms, inputs.function_name)(inputs.priors, **inputs.columns, **inputs.constants)
    return model
