"""What the audit finds of one variable."""

from typing import NamedTuple

# The audit tests many variables in every case, and a wrong blame is dear.
FAULT_BELOW = 1e-9


class Audited(NamedTuple):
    # How its forward draws contradict its density, as a clause.
    fault: str | None = None
    # By how much its total mass changes with its parents, as a ratio.
    mass_ratio: float | None = None
    # Its total mass, where that is the same throughout but is not 1.
    constant_mass: float | None = None
    # Whether there were forward draws to test.
    is_drawn: bool = True
