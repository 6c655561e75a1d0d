"""Ready models, which have no closed form and are solved like anyone's."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from conjcheck.analytic.core.domains import BINARY, COUNT, POSITIVE, POSITIVE_COUNT, REAL, Domain
from conjcheck.analytic.core.rows import Rows
from conjcheck.analytic.core.variables import Support

# Of the gamma prior on a `shape`, under which groups' rates differ by about a quarter.
_SHAPE_RATE = 0.1

# A distribution's name in PyMC, and its arguments.
type Prior = tuple[str, dict[str, Any]]


class Ready(NamedTuple):
    """Its function, in mcmc_models.ready, has its name with underscores."""

    name: str
    statement: str
    meaning: str
    roles: Mapping[str, Domain]
    # The parameters that take a prior; and weak priors for them, on the scale of the data.
    supports: Mapping[str, Support]
    defaults: Callable[[Rows], tuple[Prior, ...]]
    # What a methods sentence quotes.
    reported: tuple[str, ...]
    # The variable that has an entry for each group. A new group's has _new added.
    pooled: str | None = None
    hidden: tuple[str, ...] = ()
    # The centre of the groups, on their own scale.
    overall: str = "mu"
    wide_role: str | None = None


def for_print(value: float) -> float:
    """Five digits: few enough for a paper, and so many that the unit of the data does not change the answer."""
    return float(f"{value:.5g}")


def effects_spread(rows: Rows) -> float:
    return float(max(rows.y.std(), np.median(rows["se"])))


def _for_effects(rows: Rows) -> tuple[Prior, Prior]:
    spread = effects_spread(rows)
    size = max(np.abs(rows.y).max(), spread)
    return ("Normal", {"mu": 0.0, "sigma": for_print(10 * size)}), ("HalfNormal", {"sigma": for_print(2 * spread)})


def _proportion(rows: Rows) -> float:
    return float((rows.y.sum() + 0.5) / (rows["trials"].sum() + 1))


def _for_probabilities(rows: Rows) -> tuple[Prior, Prior]:
    """The groups' logits have a variance near 1 / (kappa p (1 − p)). It gets the prior that 1 / shape has for rates."""
    proportion = _proportion(rows)
    rate = for_print(_SHAPE_RATE * proportion * (1 - proportion))
    return ("Beta", {"alpha": 1.0, "beta": 1.0}), ("Gamma", {"alpha": 2.0, "beta": rate})


def _for_logits(rows: Rows) -> tuple[Prior, Prior]:
    centre = round(float(special.logit(_proportion(rows))), 4)
    return ("Normal", {"mu": centre, "sigma": 2.0}), ("HalfNormal", {"sigma": 1.0})


def _about(size: float) -> Prior:
    return "LogNormal", {"mu": round(float(np.log(size)), 4), "sigma": 3.0}


def _for_rates(rows: Rows) -> tuple[Prior, Prior]:
    return _about((rows.y.sum() + 0.5) / rows["exposure"].sum()), ("Gamma", {"alpha": 2.0, "beta": _SHAPE_RATE})


def _for_lifetimes(rows: Rows) -> tuple[Prior, Prior]:
    return ("LogNormal", {"mu": 0.0, "sigma": 1.0}), _about(rows.total(rows.y) / max(rows.total(rows["event"]), 1))


READY = {
    model.name: model
    for model in (
        Ready(
            "meta-analysis",
            "y ~ Normal(theta, se); theta ~ Normal(mu, tau)",
            "mu is the mean effect and tau the sd between studies. theta is a study's own effect, mu + tau × z, and "
            "theta_new that of a new study.",
            {"y": REAL, "se": POSITIVE},
            {"mu": Support.REAL, "tau": Support.POSITIVE},
            _for_effects,
            ("mu", "tau", "theta_new"),
            "theta",
            ("z", "z_new"),
        ),
        Ready(
            "hierarchical-binomial",
            "y ~ Binomial(trials, p); p ~ Beta(mu × kappa, (1 − mu) × kappa)",
            "p is a group's own probability, p_new that of a new group, and mu their mean. The larger kappa, which is "
            "a weight in trials, the more alike the groups.",
            {"y": COUNT, "trials": POSITIVE_COUNT},
            {"mu": Support.UNIT, "kappa": Support.POSITIVE},
            _for_probabilities,
            ("mu", "kappa", "p_new"),
            "p",
        ),
        Ready(
            "hierarchical-logit",
            "y ~ Binomial(trials, p); logit(p) ~ Normal(mu, tau)",
            "p is a group's own probability, and p_new that of a new group. mu is the mean of their logits and tau the "
            "sd; p_typical is the probability at mu.",
            {"y": COUNT, "trials": POSITIVE_COUNT},
            {"mu": Support.REAL, "tau": Support.POSITIVE},
            _for_logits,
            ("mu", "tau", "p_new"),
            "p",
            ("z", "z_new"),
            "p_typical",
        ),
        Ready(
            "hierarchical-poisson",
            "y ~ Poisson(rate × exposure); rate ~ Gamma(shape, shape / mu)",
            "rate is a group's own rate, rate_new that of a new group, and mu their mean. The larger shape, the more "
            "alike the groups.",
            {"y": COUNT, "exposure": POSITIVE},
            {"mu": Support.POSITIVE, "shape": Support.POSITIVE},
            _for_rates,
            ("mu", "shape", "rate_new"),
            "rate",
        ),
        Ready(
            "weibull",
            "y ~ Weibull(shape, scale), censored where event is 0",
            "median is the time by which half have had the event, and survival[t] the share still free of it at time "
            "t. A shape above 1 means that the hazard rises with time.",
            {"y": POSITIVE, "event": BINARY},
            {"shape": Support.POSITIVE, "scale": Support.POSITIVE},
            _for_lifetimes,
            ("median", "shape", "survival"),
        ),
    )
}
