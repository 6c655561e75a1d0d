"""Builds a closed-form model with its prior, as the command line or a case file states that.

The prior is a distribution such as 'Gamma(2, 1)', the word 'reference', or keys. The keys are the conjugate prior's own
('shape=2, rate=1'), a `mean` with `n` or `sd`, an `interval`, a `mixture`, or a `family` that is not conjugate.
"""

import tomllib
from collections.abc import Mapping
from dataclasses import MISSING, fields
from difflib import get_close_matches
from typing import Any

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
from conjcheck.analytic.priors.nonconjugate import Mixture
from conjcheck.analytic.updating.model import Model
from conjcheck.validation.catalogue.registry import PAIRS, find_pair
from conjcheck.validation.inputs.priors.notation import is_law, parse_law
from conjcheck.validation.options import Keys

# By family: the base classes of the models to which it is conjugate.
_CONJUGATE_MODELS: dict[str, Any] = {
    "Beta": BetaPrior,
    "Gamma": GammaPrior,
    "InverseGamma": (InverseGammaPrior, InverseGammaPoisson),
    "Normal": NormalNormal,
    "Pareto": ParetoUniform,
    "VonMises": VonMisesVonMises,
    "Dirichlet": DirichletPrior,
}
# These serve any model with one parameter, truncated to its support. A Cauchy is a Student t.
_NONCONJUGATE_FAMILIES = [name for name, family in FAMILIES.items() if family.law or name == "Cauchy"]
# How similar another model's name must be, from 0 to 1, for an error to suggest it.
_SUGGESTION_CUTOFF = 0.7


def build_prior(name: str, prior: Keys, constants: Mapping[str, Any]) -> Model:
    """Returns the model of this name with this prior.

    `constants` are the model's known values and options. A conjugate prior's keys may include them too.
    """
    model = find_pair(name).model
    keys = prior_keys(name, prior)
    constants = dict(constants)
    if "family" not in keys:
        for key in keys.keys() & set(model.keys("known", "option")):
            if key in constants:
                raise InputError(f"{key} is given twice")
            constants[key] = keys.pop(key)
    _require_keys(model, ("known", "option"), constants)

    if _is_reference(prior):
        return model.reference(**constants)
    if issubclass(model, ScalarConjugate) and keys.keys() in ({"mean", "n"}, {"mean", "sd"}):
        return model.from_mean(**keys, **constants)
    form = next((key for key in ("family", "mixture", "interval") if key in keys), None)
    if form is None:
        _require_keys(model, ("prior",), keys)
        return model(**keys, **constants)

    if not issubclass(model, ScalarConjugate):
        raise InputError(f"a prior given by {form} is for models with one parameter, which {name} is not")
    if form == "family":
        return model.with_prior(Density(**keys), **constants)
    allowed_keys = ("interval", "mass") if form == "interval" else ("mixture",)
    for key in keys:
        if key not in allowed_keys:
            raise InputError(f"a prior given by {form} takes no {key}")
    if form == "interval":
        return model.from_interval(**keys, **constants)
    return _build_mixture(name, keys["mixture"], constants)


def prior_keys(name: str, prior: Keys) -> dict[str, Any]:
    """Returns the keys of a prior for the model of this name, however it is written. The reference prior has none."""
    if _is_reference(prior):
        return {}
    if is_law(prior):
        return _keys_of_law(find_pair(name).model, parse_law(prior))
    return parse_keys("prior", prior)


def parse_keys(what: str, keys: Keys) -> dict[str, Any]:
    """Returns keys as a dictionary. Text is read as a TOML inline table, whose braces may be left out.

    `what` names the option in an error.
    """
    if not isinstance(keys, str):
        return dict(keys)
    table = keys.strip()
    if not table.startswith("{"):
        table = "{" + table + "}"
    try:
        return tomllib.loads(f"keys = {table}")["keys"]
    except (tomllib.TOMLDecodeError, RecursionError):
        raise InputError(
            f"{what} must be keys and values such as 'shape=2, rate=1', with text in quotes; not {keys!r}"
        ) from None


def _is_reference(prior: Keys) -> bool:
    return isinstance(prior, str) and prior.strip().casefold() == "reference"


def _require_keys(model: type[Model], kinds: tuple[str, ...], keys: Mapping[str, Any]) -> None:
    """Raises unless the keys are all fields of these kinds, and include each such field that has no default."""
    for key in keys:
        if key not in model.keys(*kinds):
            raise InputError(f"{model.name}: {unknown('key', key, model.keys(*kinds))}")
    required = [field.name for field in fields(model) if field.default is MISSING and field.metadata["kind"] in kinds]
    absent = [key for key in required if key not in keys]
    if absent:
        raise InputError(f"{model.name} needs a value for {', '.join(absent)}")


def _build_mixture(name: str, parts: Any, constants: Mapping[str, Any]) -> Model:
    """Returns a mixture of priors, each of which is stated by its keys and a weight."""
    if not isinstance(parts, list) or not all(isinstance(part, dict) and "weight" in part for part in parts):
        raise InputError("mixture must be a list of priors, each with a weight: [{weight=0.5, shape=2, rate=1}, ...]")
    components: list[Any] = []
    weights = []
    for part in parts:
        keys = dict(part)
        weights.append(keys.pop("weight"))
        components.append(build_prior(name, keys, constants))
    return Mixture(components, weights)


def _conjugate_family(model: type[Model]) -> str | None:
    """Returns the family of the model's conjugate prior, or None if that is a joint prior."""
    for family, base_classes in _CONJUGATE_MODELS.items():
        if issubclass(model, base_classes):
            return family
    return None


def _keys_of_law(model: type[Model], prior: NamedLaw) -> dict[str, Any]:
    """Returns the keys that give this model this distribution as its prior."""
    family = prior.family
    values = list(prior.arguments.values())
    if family == "Exponential":
        family = "Gamma"
        values = [1, *values]

    if family == _conjugate_family(model):
        return dict(zip(model.keys("prior"), values, strict=True))
    if issubclass(model, ScalarConjugate):
        if family == "Cauchy":
            location, scale = values
            return {"family": "student-t", "df": 1, "mu": location, "sigma": scale}
        if family in _NONCONJUGATE_FAMILIES:
            return {"family": family, **prior.arguments}
    raise _unsuitable_family(model, prior.family, family)


def _unsuitable_family(model: type[Model], stated_family: str, family: str) -> InputError:
    """Returns an error that says which priors the model takes. `family` is Gamma where Exponential was stated."""
    conjugate_family = _conjugate_family(model)
    if conjugate_family is None:
        keys = ", ".join(model.keys("prior"))
        return InputError(f"{model.name} has a joint prior, not one {stated_family}: state it by its keys ({keys})")

    message = f"{model.name} takes a {conjugate_family} prior"
    if issubclass(model, ScalarConjugate):
        message += f", or one of {', '.join(_NONCONJUGATE_FAMILIES)}"
    message += f"; not {stated_family}"
    models_of_family = [name for name, pair in PAIRS.items() if _conjugate_family(pair.model) == family]
    nearest = get_close_matches(model.name, models_of_family, n=1, cutoff=_SUGGESTION_CUTOFF)
    if nearest:
        message += f". The model {nearest[0]} takes it"
    return InputError(message)
