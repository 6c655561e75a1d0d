"""The result of auditing one variable, and the level at which a fault is declared."""

from typing import NamedTuple

# The p-value below which a variable is blamed. It is tiny because the audit tests many variables in every case, and
# blaming a right model is costly.
FAULT_BELOW = 1e-9


class VariableAudit(NamedTuple):
    """The defaults describe a variable whose forward draws match its density."""

    # How its forward draws contradict its density, as a clause.
    fault: str | None = None
    # By how much its total mass changes with its parents, as a ratio.
    mass_ratio: float | None = None
    # Its total mass, where that is the same throughout but is not 1.
    constant_mass: float | None = None
    # Whether there were forward draws to test.
    is_drawn: bool = True
