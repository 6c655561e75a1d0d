"""Builds a Bambi model from a formula and a clean table, with the priors that were given and defaults for the rest."""

import warnings
from collections.abc import Callable, Mapping
from types import SimpleNamespace
from typing import Any, NamedTuple

import bambi
import numpy as np
import pandas as pd
from pymc.distributions.transforms import ordered

from conjcheck.analytic.core.errors import InputError
from conjcheck.analytic.core.variables import Support
from conjcheck.analytic.priors.named import NamedLaw
from conjcheck.front_ends.bambi.conversion import CENTRED, small_indicators
from conjcheck.front_ends.bambi.default_priors import set_default_priors
from conjcheck.front_ends.bambi.formula_syntax import MATHS
from conjcheck.front_ends.bambi.model import BambiModel

# From the parameters that take a prior, with their supports, to the priors that the user gave.
type ReadPriors = Callable[[Mapping[str, Support]], Mapping[str, NamedLaw]]


class Formula(NamedTuple):
    text: str
    family: str
    link: str | None = None
    # The column that is 1 for an observed lifetime, and 0 for a censored one.
    event: str | None = None
    # Whether a group's varying effects are correlated.
    correlated: bool = False


class BuiltFormula(NamedTuple):
    model: BambiModel
    # The variables that got a default prior.
    defaulted: list[str]


def build_model(formula: Formula, frame: pd.DataFrame, read_priors: ReadPriors) -> BuiltFormula:
    """`frame` has no missing value, and its index holds each row's place in the user's table."""
    # The names of the terms must be known before their priors can be read.
    spec = _bambi_model(formula, frame, None)
    priors = _bambi_priors(spec, read_priors(_supports(spec)))
    if priors:
        del spec  # its design may be large
        spec = _bambi_model(formula, frame, priors)
    set_default_priors(spec, given=priors)
    model = BambiModel(spec, formula.correlated)

    # The prior that is given for a varying term is that of its sd.
    given = {f"{name}_sigma" if "|" in name else name for name in priors}
    defaulted = [name for name in model.describe().priors if name.removesuffix(CENTRED) not in given]
    return BuiltFormula(model, defaulted)


def _bambi_model(formula: Formula, frame: pd.DataFrame, priors: Mapping[str, Any] | None) -> Any:
    text = formula.text
    if formula.event:
        # Bambi wants words in place of 1 and 0. The column keeps its name, which the report shows.
        frame = frame.assign(**{formula.event: np.where(frame[formula.event] == 1, "none", "right")})
        status = formula.event if formula.event.isidentifier() else f"`{formula.event}`"
        response, predictors = (side.strip() for side in text.split("~"))
        text = f"censored({response}, {status}) ~ {predictors}"
    link = formula.link
    if link is None and formula.family == "gamma":
        link = "log"  # Bambi's default is the inverse, under which a mean may be negative
    namespace = MATHS | {"np": SimpleNamespace(**MATHS)}
    try:
        with warnings.catch_warnings(action="ignore"), small_indicators(len(frame)):
            spec = bambi.Model(
                text,
                frame.reset_index(drop=True),
                formula.family,
                priors,
                link=link,
                auto_scale=False,
                extra_namespace=namespace,
            )
    except Exception as error:
        raise InputError(f"Bambi cannot use the formula {text!r}: {error or type(error).__name__}") from None
    _require_usable(spec, frame)
    return spec


def _require_usable(spec: Any, frame: pd.DataFrame) -> None:
    """Every term must be finite, and every predictor must vary."""
    component = spec.parameters[spec.family.likelihood.parent]
    terms = component.common_terms | component.offset_terms | {"the response": spec.response_term}
    for name, term in terms.items():
        values = np.reshape(term.data, (len(frame), -1))
        is_finite = np.isfinite(values.astype(float)).all(axis=1)
        if not is_finite.all():
            raise InputError(f"formula: {name} is not a finite number in row {frame.index[is_finite.argmin()] + 1}")
        if name in component.common_terms and not (values.size and np.ptp(values, axis=0).all()):
            raise InputError(f"formula: {name} has a column that never varies, so the data say nothing of it")


def _supports(spec: Any) -> dict[str, Support]:
    """All that a prior may be given for. "common" and "group_specific" stand for every term of their kind."""
    component = spec.parameters[spec.family.likelihood.parent]
    supports = {}
    if component.intercept_term:
        supports["Intercept"] = Support.REAL
    for name in (*component.common_terms, "common"):
        supports[name] = Support.REAL
    for name in component.group_specific_terms:
        supports[name] = Support.POSITIVE
        supports[f"{name}_sigma"] = Support.POSITIVE
    if component.group_specific_terms:
        supports["group_specific"] = Support.POSITIVE
    for name in spec.marginal_parameters:
        supports[name] = Support.POSITIVE
    if spec.family.name == "cumulative":
        supports["threshold"] = Support.REAL
    return supports


def _bambi_priors(spec: Any, stated: Mapping[str, NamedLaw]) -> dict[str, Any]:
    """By term, as Bambi takes them. A term's own prior outranks that of its kind."""
    component = spec.parameters[spec.family.likelihood.parent]
    terms_by_kind = {"common": component.common_terms, "group_specific": component.group_specific_terms}
    laws: dict[str, NamedLaw] = {}
    for kind, terms in terms_by_kind.items():
        if kind in stated:
            laws |= dict.fromkeys(terms, stated[kind])
    laws |= {name: law for name, law in stated.items() if name not in terms_by_kind}

    priors = {}
    for name, (family, arguments) in laws.items():
        if name == "threshold" and spec.family.name == "cumulative":
            start = arguments.get("mu", 0) + np.linspace(-1, 1, len(spec.response_term.levels) - 1)
            arguments = arguments | {"transform": ordered, "initval": start}
        prior = bambi.Prior(family, **arguments)
        term = name.removesuffix("_sigma")
        if term in component.group_specific_terms:
            priors[term] = bambi.Prior("Normal", mu=0, sigma=prior)
        else:
            priors[name] = prior
    return priors
