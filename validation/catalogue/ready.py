"""The ready models, such as a meta-analysis, with their default priors.

They have no closed form, and are solved like a user's own model. The defaults are weak on the scale of the data.
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from conjcheck.analytic.core.domains import BINARY, COUNT, POSITIVE, POSITIVE_COUNT, REAL, Domain
from conjcheck.analytic.core.rows import Rows
from conjcheck.analytic.core.variables import Support

# The rate of the gamma prior on a `shape`, under which groups' rates differ by about a quarter.
_SHAPE_RATE = 0.1

# A distribution's name in PyMC, and its arguments.
type Prior = tuple[str, dict[str, Any]]


class Ready(NamedTuple):
    """A ready model. The function that builds it, in mcmc_models.ready, has its name with underscores."""

    name: str
    # The model in symbols, and what its parameters mean in words.
    statement: str
    meaning: str
    # The columns that it takes, each with the values that it may hold.
    roles: Mapping[str, Domain]
    # The parameters that take a prior.
    supports: Mapping[str, Support]
    # Weak priors for them, in the same order, on the scale of the data.
    defaults: Callable[[Rows], tuple[Prior, ...]]
    # What a methods sentence quotes.
    reported: tuple[str, ...]
    # The variable that has an entry for each group. A new group's has _new added.
    pooled: str | None = None
    # Variables that only serve a sampler.
    hidden: tuple[str, ...] = ()
    # The centre of the groups, on their own scale.
    overall: str = "mu"
    # The role that may have several columns.
    wide_role: str | None = None


def for_print(value: float) -> float:
    """Rounds to five digits: few enough for a paper, and so many that the data's unit changes no answer."""
    return float(f"{value:.5g}")


def effects_spread(rows: Rows) -> float:
    """How far apart the studies' effects may be: the sd of their estimates, or a typical error if that is more."""
    return float(max(rows.y.std(), np.median(rows["se"])))


def _effect_priors(rows: Rows) -> tuple[Prior, Prior]:
    spread = effects_spread(rows)
    size = max(np.abs(rows.y).max(), spread)
    mu = ("Normal", {"mu": 0.0, "sigma": for_print(10 * size)})
    tau = ("HalfNormal", {"sigma": for_print(2 * spread)})
    return mu, tau


def _proportion(rows: Rows) -> float:
    """The overall share of successes, with half a success and half a failure added to keep it from 0 and 1."""
    return float((rows.y.sum() + 0.5) / (rows["trials"].sum() + 1))


def _probability_priors(rows: Rows) -> tuple[Prior, Prior]:
    """The groups' logits have a variance near 1 / (kappa p (1 − p)). It gets the prior that 1 / shape has for rates."""
    proportion = _proportion(rows)
    rate = for_print(_SHAPE_RATE * proportion * (1 - proportion))
    mu = ("Beta", {"alpha": 1.0, "beta": 1.0})
    kappa = ("Gamma", {"alpha": 2.0, "beta": rate})
    return mu, kappa


def _logit_priors(rows: Rows) -> tuple[Prior, Prior]:
    centre = round(float(special.logit(_proportion(rows))), 4)
    mu = ("Normal", {"mu": centre, "sigma": 2.0})
    tau = ("HalfNormal", {"sigma": 1.0})
    return mu, tau


def _wide_lognormal(median: float) -> Prior:
    return "LogNormal", {"mu": round(float(np.log(median)), 4), "sigma": 3.0}


def _rate_priors(rows: Rows) -> tuple[Prior, Prior]:
    overall_rate = (rows.y.sum() + 0.5) / rows["exposure"].sum()
    shape = ("Gamma", {"alpha": 2.0, "beta": _SHAPE_RATE})
    return _wide_lognormal(overall_rate), shape


def _lifetime_priors(rows: Rows) -> tuple[Prior, Prior]:
    time_per_event = rows.total(rows.y) / max(rows.total(rows["event"]), 1)
    shape = ("LogNormal", {"mu": 0.0, "sigma": 1.0})
    return shape, _wide_lognormal(time_per_event)


READY = {
    model.name: model
    for model in (
        Ready(
            name="meta-analysis",
            statement="y ~ Normal(theta, se); theta ~ Normal(mu, tau)",
            meaning="mu is the mean effect and tau the sd between studies. theta is a study's own effect, "
            "mu + tau × z, and theta_new that of a new study.",
            roles={"y": REAL, "se": POSITIVE},
            supports={"mu": Support.REAL, "tau": Support.POSITIVE},
            defaults=_effect_priors,
            reported=("mu", "tau", "theta_new"),
            pooled="theta",
            hidden=("z", "z_new"),
        ),
        Ready(
            name="hierarchical-binomial",
            statement="y ~ Binomial(trials, p); p ~ Beta(mu × kappa, (1 − mu) × kappa)",
            meaning="p is a group's own probability, p_new that of a new group, and mu their mean. The larger kappa, "
            "which is a weight in trials, the more alike the groups.",
            roles={"y": COUNT, "trials": POSITIVE_COUNT},
            supports={"mu": Support.UNIT, "kappa": Support.POSITIVE},
            defaults=_probability_priors,
            reported=("mu", "kappa", "p_new"),
            pooled="p",
        ),
        Ready(
            name="hierarchical-logit",
            statement="y ~ Binomial(trials, p); logit(p) ~ Normal(mu, tau)",
            meaning="p is a group's own probability, and p_new that of a new group. mu is the mean of their logits and "
            "tau the sd; p_typical is the probability at mu.",
            roles={"y": COUNT, "trials": POSITIVE_COUNT},
            supports={"mu": Support.REAL, "tau": Support.POSITIVE},
            defaults=_logit_priors,
            reported=("mu", "tau", "p_new"),
            pooled="p",
            hidden=("z", "z_new"),
            overall="p_typical",
        ),
        Ready(
            name="hierarchical-poisson",
            statement="y ~ Poisson(rate × exposure); rate ~ Gamma(shape, shape / mu)",
            meaning="rate is a group's own rate, rate_new that of a new group, and mu their mean. The larger shape, "
            "the more alike the groups.",
            roles={"y": COUNT, "exposure": POSITIVE},
            supports={"mu": Support.POSITIVE, "shape": Support.POSITIVE},
            defaults=_rate_priors,
            reported=("mu", "shape", "rate_new"),
            pooled="rate",
        ),
        Ready(
            name="weibull",
            statement="y ~ Weibull(shape, scale), censored where event is 0",
            meaning="median is the time by which half have had the event, and survival[t] the share still free of it "
            "at time t. A shape above 1 means that the hazard rises with time.",
            roles={"y": POSITIVE, "event": BINARY},
            supports={"shape": Support.POSITIVE, "scale": Support.POSITIVE},
            defaults=_lifetime_priors,
            reported=("median", "shape", "survival"),
        ),
    )
}
