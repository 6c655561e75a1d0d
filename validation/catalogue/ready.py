"""Ready models, which have no closed form and are solved like anyone's."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from conjcheck.analytic.core.domains import BINARY, COUNT, POSITIVE, POSITIVE_COUNT, REAL, Domain
from conjcheck.analytic.core.rows import Rows
from conjcheck.analytic.core.variables import Support


class Ready(NamedTuple):
    """Its function, in mcmc_models.ready, has its name with underscores."""

    name: str
    statement: str
    meaning: str
    roles: Mapping[str, Domain]
    # The parameters that take a prior; and weak priors for them, on the scale of the data.
    supports: Mapping[str, Support]
    defaults: Callable[[Rows], tuple[str, ...]]
    # What a methods sentence quotes.
    reported: tuple[str, ...]
    # The variable that has an entry for each group. A new group's has _new added.
    pooled: str | None = None
    hidden: tuple[str, ...] = ()
    # The centre of the groups, on their own scale.
    overall: str = "mu"
    wide_role: str | None = None


def _for_effects(rows: Rows) -> tuple[str, str]:
    spread = max(rows.y.std(), np.median(rows["se"]))
    return f"Normal(0, {10 * max(np.abs(rows.y).max(), spread):.1g})", f"HalfNormal({2 * spread:.1g})"


def _about(size: float) -> str:
    return f"LogNormal({np.log(size):.0f}, 3)"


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
            lambda rows: ("Beta(1, 1)", "Gamma(2, 0.02)"),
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
            lambda rows: ("Normal(0, 2)", "HalfNormal(1)"),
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
            lambda rows: (_about((rows.y.sum() + 0.5) / rows["exposure"].sum()), "Gamma(2, 0.1)"),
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
            lambda rows: ("LogNormal(0, 1)", _about(rows.total(rows.y) / max(rows.total(rows["event"]), 1))),
            ("median", "shape", "survival"),
        ),
    )
}
