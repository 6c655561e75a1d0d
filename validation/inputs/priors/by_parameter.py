"""Reads a prior for each of several parameters, as in 'mu="Normal(0, 5)", tau="HalfCauchy(5)"'.

One such text, or one mapping from parameter to distribution, is called a statement here. A user may give several.
"""

import re
from collections.abc import Mapping, Sequence

from conjcheck.analytic.core.errors import InputError, unknown
from conjcheck.analytic.core.variables import BOUNDS, Support
from conjcheck.analytic.priors.families import FAMILIES
from conjcheck.analytic.priors.named import NamedLaw
from conjcheck.validation.inputs.priors.notation import parse_law
from conjcheck.validation.options import Keys

# One parameter and its distribution. Quotes may be left out, and ~ may stand for =.
_ASSIGNMENT = re.compile(
    r"""\s*(["']?)(?P<name>[^~]+?)\1\s*[=~]\s*(["']?)(?P<law>[A-Za-z][\w. -]*\([^()]*\))\3\s*(?:[,;]\s*|$)"""
)


class SharedPriors(dict[str, object]):
    """Priors for several models, each of which takes those for the parameters that it has."""

    def __init__(self, statements: Sequence[Keys]) -> None:
        super().__init__()
        for statement in statements:
            self.update(_assignments(statement))
        # The parameters of the models that have taken their priors so far, by folded name.
        self.seen_parameters: dict[str, str] = {}

    def require_used(self) -> None:
        """Raises if a prior is for a parameter that none of the models has."""
        for name in self:
            if _folded(name) not in self.seen_parameters:
                raise InputError(f"prior: {unknown('parameter', name, self.seen_parameters.values())}")


def named_priors(given: Keys | Sequence[Keys], supports: Mapping[str, Support]) -> dict[str, NamedLaw]:
    """Returns the priors of one or more statements, by parameter. `supports` has every parameter of the model."""
    statements = [given] if isinstance(given, str | Mapping) else given
    parameter_by_folded_name = {_folded(name): name for name in supports}
    priors = {}
    for statement in statements:
        if isinstance(statement, SharedPriors):
            statement.seen_parameters |= parameter_by_folded_name
        for name, law_text in _assignments(statement):
            parameter = name if name in supports else parameter_by_folded_name.get(_folded(name))
            if parameter is None:
                if isinstance(statement, SharedPriors):  # it may be another model's
                    continue
                raise InputError(f"prior: {unknown('parameter', name, supports)}")
            if parameter in priors:
                raise InputError(f"{parameter} is given two priors; to compare them, give each by itself")
            try:
                priors[parameter] = _fitted_to_support(parse_law(law_text), supports[parameter])
            except InputError as error:
                raise InputError(f"the prior of {parameter}: {error}") from None
    return priors


def rival_priors(given: Sequence[Keys]) -> list[list[Keys]]:
    """Sorts statements into the alternatives that are to be compared, each a list of statements.

    Statements that name a parameter which another names too are rivals. The rest go with each of them.
    """
    parameters = [_parameters_of(statement) for statement in given]
    rivals = []
    for index, names in enumerate(parameters):
        others = parameters[:index] + parameters[index + 1 :]
        if any(names & other_names for other_names in others):
            rivals.append(index)
    if not rivals:
        return [list(given)]
    if len({repr(given[index]) for index in rivals}) < len(rivals):
        raise InputError("two priors that are set side by side are the same")

    alternatives = []
    for rival in rivals:
        alternatives.append([statement for i, statement in enumerate(given) if i == rival or i not in rivals])
    return alternatives


def stated_text(statement: Keys) -> str:
    """Returns a statement in one spelling, such as "tau ~ HalfNormal(1)"."""
    return ", ".join(f"{name} ~ {law}" for name, law in _assignments(statement))


def _folded(name: object) -> str:
    """Returns a parameter's name in the form in which names are compared: without spaces or letter case."""
    return str(name).replace(" ", "").casefold()


def _parameters_of(statement: Keys) -> set[str]:
    return {_folded(name) for name, _ in _assignments(statement)}


def _assignments(statement: Keys) -> list[tuple[str, object]]:
    """Returns each parameter's name with its distribution, which is not yet parsed."""
    if isinstance(statement, Mapping):
        return list(statement.items())
    remaining = str(statement).strip().removeprefix("{").removesuffix("}")
    assignments: list[tuple[str, object]] = []
    while match := _ASSIGNMENT.match(remaining):
        assignments.append((match["name"], match["law"]))
        remaining = remaining[match.end() :]
    if remaining or not assignments:
        raise InputError(
            f"""prior must give each parameter a distribution, as in 'tau="HalfNormal(1)"'; not {statement!r}"""
        )
    return assignments


def _fitted_to_support(prior: NamedLaw, support: Support) -> NamedLaw:
    """Returns the prior if it is proper and lies within the support, and otherwise raises.

    A prior that is symmetric about zero, on a positive parameter, is taken to mean its upper half.
    """
    family, arguments = prior
    if family in ("Dirichlet", "VonMises"):
        raise InputError(f"{family} is no prior for a single number")
    if family in ("Beta", "Gamma", "InverseGamma") and 0 in arguments.values():
        raise InputError(f"{prior} is improper: make both numbers positive")

    half_family = f"Half{family}"
    if support is Support.POSITIVE and half_family in FAMILIES:
        half_arguments = FAMILIES[half_family].arguments
        # The only argument that a half lacks is the location.
        is_centred = all(value == 0 for key, value in arguments.items() if key not in half_arguments)
        if is_centred:
            return NamedLaw(half_family, {key: arguments[key] for key in half_arguments})

    prior_lower, prior_upper = FAMILIES[family].bounds(*arguments.values())
    lower, upper = BOUNDS[support]
    if prior_lower < lower or prior_upper > upper:
        suitable = "Beta or LogitNormal" if support is Support.UNIT else "HalfNormal, LogNormal or Gamma"
        raise InputError(f"{prior} reaches outside {lower:g} to {upper:g}; {suitable} does not")
    return prior
