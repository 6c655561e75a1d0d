"""An exact posterior beside a PyMC model, and the translation between their parameters."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pymc

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.errors import InputError
from conjcheck.analytic.core.rows import Rows
from conjcheck.analytic.core.variables import Params
from conjcheck.analytic.updating.model import Model
from conjcheck.mcmc_models.target import Target, model_target, twin_target
from conjcheck.validation.cases.case import Case
from conjcheck.validation.catalogue.registry import find_pair
from conjcheck.validation.draws.gathering import Names, gather, in_their_names


@dataclass
class Pairing:
    """An exact posterior and the PyMC model that should have it."""

    prior: Model
    rows: Rows
    posterior: Model
    target: Target
    names: Names
    is_ours: bool

    def draws(self, positions: Array) -> dict[str, Array]:
        return gather(self.posterior, self.target.constrain(positions), self.names)

    def points(self, positions: Array) -> dict[str, Array]:
        return {name: values[0] for name, values in self.draws(positions[None]).items()}

    def positions(self, points: Params) -> Array:
        theirs = in_their_names(self.posterior, points, self.names)
        count = len(next(iter(theirs.values())))
        return np.array([self.target.unconstrain({name: v[i] for name, v in theirs.items()}) for i in range(count)])

    @cached_property
    def other_parameters(self) -> str | None:
        """Why the two densities cannot be compared, if they cannot."""
        ours = in_their_names(self.posterior, self.posterior.sample(1, 0), self.names)
        if set(ours) == set(self.target.free_names):
            return None
        variables = ", ".join(variable.name for variable in self.posterior.variables)
        return f"the model is in other parameters ({', '.join(self.target.free_names)}) than {variables}"


def our_twin(prior: Model, rows: Rows) -> Target:
    return twin_target(find_pair(prior.name).twin(), prior.numbers(), rows.columns)


def our_pairing(case: Case) -> Pairing:
    return Pairing(case.prior, case.rows, case.posterior, our_twin(case.prior, case.rows), {}, is_ours=True)


def their_pairing(case: Case, model: object, names: Names) -> Pairing:
    """Pairs the case with a user's model, or says why the two cannot be compared."""
    if not isinstance(model, pymc.Model) or not model.free_RVs:
        raise InputError(f"expected a PyMC model with free variables, not {model!r}")
    if model.discrete_value_vars:
        raise InputError(f"the model's parameters must be continuous, and {model.discrete_value_vars[0]} is not")
    # Forward draws of a censored lifetime would be censored too, which the exact predictive is not.
    can_predict = len(case.rows) and np.all(case.rows.columns.get("event", 1))
    target = model_target(model, case.rows.y if can_predict else None)
    pairing = Pairing(case.prior, case.rows, case.posterior, target, names, is_ours=False)
    pairing.points(np.zeros((2, target.size)))
    return pairing
