"""A prior for each of several parameters: 'mu="Normal(0, 5)", tau="HalfCauchy(5)"'."""

import re
from collections.abc import Mapping, Sequence

from conjcheck.analytic.core.errors import InputError, unknown
from conjcheck.analytic.core.variables import BOUNDS, Support
from conjcheck.analytic.priors.families import FAMILIES
from conjcheck.analytic.priors.named import NamedLaw
from conjcheck.validation.inputs.priors.notation import parse_law
from conjcheck.validation.options import Keys

# Quotes may be left out, and ~ may stand for =.
_ITEM = re.compile(
    r"""\s*(["']?)(?P<name>[^~]+?)\1\s*[=~]\s*(["']?)(?P<law>[A-Za-z][\w. -]*\([^()]*\))\3\s*(?:[,;]\s*|$)"""
)


def _items(given: Keys) -> list[tuple[str, object]]:
    if isinstance(given, Mapping):
        return list(given.items())
    text, found = str(given).strip().removeprefix("{").removesuffix("}"), list[tuple[str, object]]()
    while match := _ITEM.match(text):
        found.append((match["name"], match["law"]))
        text = text[match.end() :]
    if text or not found:
        raise InputError(
            f"""prior must give each parameter a distribution, as in 'tau="HalfNormal(1)"'; not {given!r}"""
        )
    return found


def _suited(prior: NamedLaw, support: Support) -> NamedLaw:
    """A symmetric prior about zero, on a positive parameter, is its upper half."""
    family, arguments = prior
    if family in ("Dirichlet", "VonMises"):
        raise InputError(f"{family} is no prior for a single number")
    if family in ("Beta", "Gamma", "InverseGamma") and 0 in arguments.values():
        raise InputError(f"{prior} is improper: make both numbers positive")
    half = FAMILIES.get(f"Half{family}") if support is Support.POSITIVE else None
    # All that a half lacks is the location.
    if half and not any(value for key, value in arguments.items() if key not in half.arguments):
        return NamedLaw(f"Half{family}", {key: arguments[key] for key in half.arguments})
    (lower, upper), (least, most) = FAMILIES[family].bounds(*arguments.values()), BOUNDS[support]
    if lower < least or upper > most:
        suited = "Beta or LogitNormal" if support is Support.UNIT else "HalfNormal, LogNormal or Gamma"
        raise InputError(f"{prior} reaches outside {least:g} to {most:g}; {suited} does not")
    return prior


def _plain(name: object) -> str:
    return str(name).replace(" ", "").casefold()


class SharedPriors(dict[str, object]):
    """Priors for several models, each of which takes those for the parameters that it has."""

    def __init__(self, given: Sequence[Keys]) -> None:
        super().__init__(item for each in given for item in _items(each))
        self.offered: dict[str, str] = {}

    def require_used(self) -> None:
        for key in self:
            if _plain(key) not in self.offered:
                raise InputError(f"prior: {unknown('parameter', key, self.offered.values())}")


def rival_priors(given: Sequence[Keys]) -> list[list[Keys]]:
    """Those that name a parameter which another names too are rivals. The rest go with each of them."""
    named = [{_plain(name) for name, _ in _items(each)} for each in given]
    rivals = [i for i, own in enumerate(named) if any(own & other for other in named[:i] + named[i + 1 :])]
    if len({repr(given[i]) for i in rivals}) < len(rivals):
        raise InputError("two priors that are set side by side are the same")
    return [[each for i, each in enumerate(given) if i == own or i not in rivals] for own in rivals] or [list(given)]


def named_priors(given: Keys | Sequence[Keys], supports: Mapping[str, Support]) -> dict[str, NamedLaw]:
    names, found = {_plain(name): name for name in supports}, {}
    for each in [given] if isinstance(given, str | Mapping) else given:
        for key, text in _items(each):
            name = key if key in supports else names.get(_plain(key))
            if isinstance(each, SharedPriors):
                each.offered |= names
                if name is None:
                    continue
            if name is None:
                raise InputError(f"prior: {unknown('parameter', key, supports)}")
            if name in found:
                raise InputError(f"{name} is given two priors; to compare them, give each by itself")
            try:
                found[name] = _suited(parse_law(text), supports[name])
            except InputError as error:
                raise InputError(f"the prior of {name}: {error}") from None
    return found
