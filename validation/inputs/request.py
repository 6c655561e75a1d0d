"""What the user asked for, before any of it is read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from conjcheck.analytic.updating.model import Model
from conjcheck.validation.options import Asking, Reading, take


@dataclass(frozen=True)
class Request:
    """With `data`, each role and `by` names its column or columns. Without, they are the values themselves."""

    prior: Model
    roles: Mapping[str, Any]
    data: Any = None
    reading: Reading = field(default_factory=Reading)
    asking: Asking = field(default_factory=Asking)
    alternatives: Sequence[Model] = ()
    # Stored posteriors that stand in for `prior`, by group.
    group_priors: Mapping[str, Model] = field(default_factory=dict)
    # Priors that some groups have of their own.
    own_priors: Mapping[str, Model] = field(default_factory=dict)

    @classmethod
    def of(cls, prior: Model, data: Any, options: Mapping[str, Any], **priors: Any) -> "Request":
        """What is left of `options`, after those for reading and asking, are the roles."""
        roles = dict(options)
        reading, asking = Reading(**take(roles, Reading)), Asking(**take(roles, Asking))
        return cls(prior, roles, data, reading, asking, **priors)
