"""A pooled model at new rows: counts in a known group or a new one, or the effect in a new study."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.variables import Params
from conjcheck.front_ends.new_rows import NewRows
from conjcheck.front_ends.rows import Predictor
from conjcheck.validation.catalogue.ready import Ready


def _study(x: Array, draws: Params, rng: np.random.Generator) -> tuple[Array, Array]:
    mu, tau = (np.asarray(draws[name])[:, None] for name in ("mu", "tau"))
    mean = mu + (draws["slope"] @ x.T if x.size else np.zeros(len(x)))
    return mean, mean + tau * rng.standard_normal(mean.shape)


def study_predictor(moderators: Sequence[str], centre: Array, new: NewRows) -> Predictor:
    x = np.reshape([new.numbers(name) for name in moderators], (-1, len(new))).T - centre
    return Predictor(new.inputs, ["mu", "tau", "slope"], partial(_study, x))


def _counts(variable: str, groups: Array, sizes: Array, draws: Params, rng: np.random.Generator) -> tuple[Array, Array]:
    own = np.column_stack([draws[variable], draws[f"{variable}_new"]])[:, groups]
    return (
        (own, rng.binomial(sizes.astype(np.int64), own)) if variable == "p" else (own * sizes, rng.poisson(own * sizes))
    )


def group_predictor(ready: Ready, labels: Sequence[str], roles: Mapping[str, Any], new: NewRows) -> Predictor:
    """A column has the name that it had in the data or, where those were arrays, its role's."""
    size = "trials" if "trials" in ready.roles else "exposure"
    by, column = (roles[role] if isinstance(roles.get(role), str) else role for role in ("by", size))
    places = {label: i for i, label in enumerate(labels)}
    named = new.labels(by) if "by" in roles or by in new else [None] * len(new)
    groups = np.array([places.get(label or "", len(labels)) for label in named])
    sizes = new.numbers(column, ready.roles[size]) if size in roles or column in new else np.ones(len(new))
    fresh = {int(row): ["group" if by == "by" else by] for row in np.flatnonzero(groups == len(labels))}
    needs = [str(ready.pooled), f"{ready.pooled}_new"]
    return Predictor(new.inputs, needs, partial(_counts, needs[0], groups, sizes), fresh)
