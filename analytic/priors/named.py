"""A distribution by its name in PyMC, with its arguments."""

from typing import Any, NamedTuple

from conjcheck.analytic.core.phrases import keys_text
from conjcheck.analytic.priors.families import FAMILIES


class NamedLaw(NamedTuple):
    family: str
    arguments: dict[str, Any]

    def __str__(self) -> str:
        """With each argument named, so that a rate is not taken for a scale."""
        plain_names = FAMILIES[self.family].plain_names if self.family in FAMILIES else {}
        arguments = {plain_names.get(key, key): value for key, value in self.arguments.items()}
        return f"{self.family}({keys_text(arguments)})"
