"""Rubin's (1981) eight schools, centred. As tau nears zero the effects form a funnel, whose neck samplers miss."""

import pymc as pm

from conjcheck.validation.catalogue.hard.eight_schools import EFFECTS, ERRORS


def model() -> None:
    mu = pm.Normal("mu", 0, 5)
    tau = pm.HalfCauchy("tau", 5)
    pm.Normal("y", pm.Normal("theta", mu, tau, shape=8), ERRORS, observed=EFFECTS)
