"""Priors from text, from case files and from stored results."""

import tomllib
from collections.abc import Mapping
from dataclasses import MISSING, fields
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import numpy as np

from conjcheck.analytic.conjugate.beta import BetaPrior
from conjcheck.analytic.conjugate.dirichlet import DirichletPrior
from conjcheck.analytic.conjugate.gamma import GammaPrior, InverseGammaPrior
from conjcheck.analytic.conjugate.normal import NormalNormal
from conjcheck.analytic.conjugate.poisson import InverseGammaPoisson
from conjcheck.analytic.conjugate.scalar import ScalarConjugate
from conjcheck.analytic.conjugate.uniform import ParetoUniform
from conjcheck.analytic.conjugate.von_mises import VonMisesVonMises
from conjcheck.analytic.core.errors import InputError, unknown
from conjcheck.analytic.priors.densities import Density
from conjcheck.analytic.priors.families import FAMILIES
from conjcheck.analytic.priors.named import NamedLaw
from conjcheck.analytic.priors.nonconjugate import Mixture, NonConjugate
from conjcheck.analytic.updating.model import Model
from conjcheck.validation.catalogue.registry import PAIRS, find_pair
from conjcheck.validation.inputs.priors.notation import is_law, parse_law
from conjcheck.validation.options import Keys
from conjcheck.validation.results.records.case import CaseRecord
from conjcheck.validation.results.storage import load_results

_CONJUGATE: dict[str, Any] = {
    "Beta": BetaPrior,
    "Gamma": GammaPrior,
    "InverseGamma": (InverseGammaPrior, InverseGammaPoisson),
    "Normal": NormalNormal,
    "Pareto": ParetoUniform,
    "VonMises": VonMisesVonMises,
    "Dirichlet": DirichletPrior,
}
# These serve any model with one parameter. A Cauchy is a Student t.
_TRUNCATED = [name for name, family in FAMILIES.items() if family.law or name == "Cauchy"]


def parse_keys(what: str, keys: Keys) -> dict[str, Any]:
    """The body of a TOML inline table."""
    if not isinstance(keys, str):
        return dict(keys)
    body = keys.strip()
    try:
        return tomllib.loads(f"keys = {body if body.startswith('{') else f'{{{body}}}'}")["keys"]
    except (tomllib.TOMLDecodeError, RecursionError):
        raise InputError(
            f"{what} must be keys and values such as 'shape=2, rate=1', with text in quotes; not {keys!r}"
        ) from None


def _require(model: type[Model], kinds: tuple[str, ...], keys: Mapping[str, Any]) -> None:
    for key in keys:
        if key not in model.keys(*kinds):
            raise InputError(f"{model.name}: {unknown('key', key, model.keys(*kinds))}")
    needed = (key.name for key in fields(model) if key.default is MISSING and key.metadata["kind"] in kinds)
    if absent := [key for key in needed if key not in keys]:
        raise InputError(f"{model.name} needs a value for {', '.join(absent)}")


def _conjugate_family(model: type[Model]) -> str | None:
    return next((family for family, models in _CONJUGATE.items() if issubclass(model, models)), None)


def _keys_of_law(model: type[Model], prior: NamedLaw) -> dict[str, Any]:
    family, values = prior.family, list(prior.arguments.values())
    family, values = ("Gamma", [1, *values]) if family == "Exponential" else (family, values)
    own = _conjugate_family(model)
    if family == own:
        return dict(zip(model.keys("prior"), values, strict=True))
    if issubclass(model, ScalarConjugate):
        if family == "Cauchy":
            return {"family": "student-t", "df": 1, "mu": values[0], "sigma": values[1]}
        if family in _TRUNCATED:
            return {"family": family, **prior.arguments}
    if own is None:
        keys = ", ".join(model.keys("prior"))
        raise InputError(f"{model.name} has a joint prior, not one {prior.family}: state it by its keys ({keys})")
    others = f", or one of {', '.join(_TRUNCATED)}" if issubclass(model, ScalarConjugate) else ""
    suited = [name for name, pair in PAIRS.items() if _conjugate_family(pair.model) == family]
    nearest = get_close_matches(model.name, suited, n=1, cutoff=0.7)
    hint = f". The model {nearest[0]} takes it" if nearest else ""
    raise InputError(f"{model.name} takes a {own} prior{others}; not {prior.family}{hint}")


def prior_keys(name: str, prior: Keys) -> dict[str, Any]:
    """The keys of a prior however it is written. The reference prior has none."""
    if _is_reference(prior):
        return {}
    return _keys_of_law(find_pair(name).model, parse_law(prior)) if is_law(prior) else parse_keys("prior", prior)


def _is_reference(prior: Keys) -> bool:
    return isinstance(prior, str) and prior.strip().casefold() == "reference"


def build_prior(name: str, prior: Keys, constants: Mapping[str, Any]) -> Model:
    """`constants` are the known values and options. A conjugate prior's keys may include them too."""
    model, constants = find_pair(name).model, dict(constants)
    keys = prior_keys(name, prior)
    if "family" not in keys:
        for key in keys.keys() & set(model.keys("known", "option")):
            if key in constants:
                raise InputError(f"{key} is given twice")
            constants[key] = keys.pop(key)
    _require(model, ("known", "option"), constants)
    if _is_reference(prior):
        return model.reference(**constants)
    form = next((key for key in ("family", "mixture", "interval") if key in keys), None)
    if issubclass(model, ScalarConjugate) and keys.keys() in ({"mean", "n"}, {"mean", "sd"}):
        return model.from_mean(**keys, **constants)
    if form is None:
        _require(model, ("prior",), keys)
        return model(**keys, **constants)
    if not issubclass(model, ScalarConjugate):
        raise InputError(f"a prior given by {form} is for models with one parameter, which {name} is not")
    if form == "family":
        return model.with_prior(Density(**keys), **constants)
    for key in keys.keys() - {form, "mass" if form == "interval" else form}:
        raise InputError(f"a prior given by {form} takes no {key}")
    if form == "interval":
        return model.from_interval(**keys, **constants)
    parts = keys["mixture"]
    if not isinstance(parts, list) or not all(isinstance(part, dict) and "weight" in part for part in parts):
        raise InputError("mixture must be a list of priors, each with a weight: [{weight=0.5, shape=2, rate=1}, ...]")
    components: list[Any] = [
        build_prior(name, {k: v for k, v in part.items() if k != "weight"}, constants) for part in parts
    ]
    return Mixture(components, [part["weight"] for part in parts])


def _from_state(state: Mapping[str, Any]) -> Model:
    if "density" in state:
        conjugate: Any = _from_state(state["conjugate"])
        return NonConjugate(density=Density(**state["density"]), conjugate=conjugate)
    if "components" in state:
        components: list[Any] = [_from_state(part) for part in state["components"]]
        return Mixture(components).changed(log_weights=np.array(state["log_weights"], dtype=float))
    model = find_pair(state["model"]).model
    values = {}
    for key in fields(model):
        value = state[key.name]
        if key.name == "labels":
            value = value and tuple(value)
        elif isinstance(value, list):
            value = np.array(value, dtype=float)
        elif "domain" in key.metadata and value is not None:
            value = float(value)
        values[key.name] = value
    restored = object.__new__(model)
    restored._set(**values)
    return restored


def stored_posterior(record: CaseRecord) -> Model:
    if record.exact is None or record.contrast:
        raise InputError(f"the case {record.name!r} has no posterior")
    if "solution" in record.exact.state:
        raise InputError(f"the case {record.name!r} is a solved model, whose posterior cannot be a prior")
    try:
        model = _from_state(record.exact.state)
        _ = model.marginals
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise InputError(f"the stored posterior of {record.name!r} is damaged: {error}") from None
    return model


def load_records(path: Path, case: str | None = None) -> dict[str | None, CaseRecord]:
    """By group; under None where the file holds one ungrouped result, or `case` names one."""
    records = load_results(path).cases
    if case is not None:
        named = {record.name: record for record in records}
        if case not in named:
            raise InputError(f"{path}: {unknown('case', case, named)}")
        return {None: named[case]}
    records = [record for record in records if record.stage_of is None and record.contrast is None]
    if len({record.group for record in records}) < len(records) or not records:
        raise InputError(f"{path}: choose one case with --prior-case: {', '.join(each.name for each in records[:30])}")
    return {record.group: record for record in records}
