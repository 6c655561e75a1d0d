"""A Bambi model behind the interface: its PyMC model, with what is known of it as a regression."""

from collections.abc import Callable, Mapping
from typing import Any, Self

import numpy as np
import pandas as pd

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.errors import InputError
from conjcheck.analytic.core.phrases import sentence
from conjcheck.analytic.priors.named import NamedLaw
from conjcheck.front_ends.bambi.coefficients import (
    amount_in,
    baselines_of,
    correlation_choices,
    events_in,
    meanings_of,
    ratios_of,
)
from conjcheck.front_ends.bambi.conversion import CENTRED, Converted, converted
from conjcheck.front_ends.bambi.predictions import formula_predictor
from conjcheck.front_ends.bambi.replicates import likelihood_of
from conjcheck.front_ends.bambi.survival import survival_by_arm
from conjcheck.front_ends.interface import Interpretation, ModelDescription
from conjcheck.front_ends.new_rows import NewRows
from conjcheck.front_ends.pymc.model import PymcModel
from conjcheck.front_ends.rows import Predictor


class BambiModel(PymcModel):
    noun = "Bambi model"
    is_plain_pymc = False

    def __init__(self, spec: Any, correlated: bool = False) -> None:
        """`spec` is the `bambi.Model`. With `correlated`, a group's varying effects are correlated, as in lme4."""
        choices = correlation_choices(spec, correlated)
        conversion = converted(spec, correlated)
        centred = {name for name in conversion.priors if name.endswith(CENTRED)}
        interpretation = Interpretation(
            hidden=conversion.hidden,
            # The centred intercept is hidden, but it is where the intercept's prior lies.
            unscalable=conversion.hidden - centred,
            ratios=ratios_of(spec),
            baselines=baselines_of(spec),
            likelihood=likelihood_of(spec),
            survival=survival_by_arm(spec),
        )
        super().__init__(conversion.model, interpretation)
        self._spec = spec
        self._description = _description(spec, conversion, choices, correlated)

    def describe(self) -> ModelDescription:
        return self._description

    def predictor(self, new_rows: NewRows) -> Predictor:
        if self._spec is None:
            raise InputError("a Bambi model cannot be pickled, so a pickled solution of one cannot predict")
        return formula_predictor(self._spec, new_rows)

    def made_from(self, table: pd.DataFrame, make: Callable[[pd.DataFrame], Any]) -> Self:
        """A formula predicts without being built again."""
        return self

    def __getstate__(self) -> dict[str, Any]:
        """A `bambi.Model` cannot be pickled. Only `predictor` needs it, and that is called before any work is sent."""
        state = super().__getstate__()
        state["_spec"] = None
        return state


def _description(spec: Any, conversion: Converted, choices: list[str], correlated: bool) -> ModelDescription:
    priors = {name: _law_text(family, arguments) for name, (family, arguments) in conversion.priors.items()}
    formulas = ", ".join([spec.formula.main, *spec.formula.additionals])
    link = spec.family.link[spec.family.likelihood.parent].name
    clauses = [f"{formulas}, {link} link", *(f"{name} ~ {law}" for name, law in priors.items())]

    notes = meanings_of(spec)
    for name in priors:
        if name.endswith(CENTRED):
            notes.append(f"{name} is the intercept at the predictors' means, which is where Bambi puts its prior.")
    hint = "" if correlated else " lme4 would correlate them, as the option correlated does."
    notes += [sentence(choice) + hint for choice in choices]

    return ModelDescription(
        name=f"{spec.family.name} regression",
        kind=f"{spec.family.name} regression",
        statement="; ".join(clauses),
        priors=priors,
        rows=len(spec.response_term.data),
        events=events_in(spec),
        amount=amount_in(spec),
        data=_data_of(spec),
        reported=_reported(spec, conversion),
        choices=choices,
        notes=notes,
    )


def _law_text(family: str, arguments: Mapping[str, Any]) -> str:
    return str(NamedLaw(family, {key: _for_print(value) for key, value in arguments.items()}))


def _for_print(argument: Any) -> Any:
    """A prior's argument to five digits, and only once where all its entries are equal."""
    if np.asarray(argument).dtype.kind not in "iuf":
        return str(argument)
    values = [float(f"{value:.5g}") for value in np.ravel(argument)]
    return values[0] if len(set(values)) == 1 else values


def _data_of(spec: Any) -> dict[str, Array]:
    """The response, and the columns of every term."""
    data = {"response": spec.response_term.data}
    for component in spec.conditional_parameters.values():
        for term in component.common_terms.values():
            data[term.name] = term.data
    for component in spec.conditional_parameters.values():
        for name, term in component.offset_terms.items():
            data[name] = term.data
        for name, term in component.group_specific_terms.items():
            data[name] = np.c_[term.group_index, term.predictor]
    return {name: np.asarray(values, dtype=float) for name, values in data.items()}


def _reported(spec: Any, conversion: Converted) -> list[str]:
    """The coefficients or, without any, the intercept; and then the correlations between varying effects."""
    reported = list(conversion.coefficients)
    if not reported:
        reported.append("threshold" if spec.family.name == "cumulative" else "Intercept")
    for deterministic in conversion.model.deterministics:
        if f"{deterministic.name}_partial" in conversion.hidden:
            reported.append(deterministic.name)
    return reported
