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


def study_predictor(moderators: Sequence[str], centre: Array, new: NewRows) -> Predictor:
    """Predicts the effect in a new study, at each row's moderators. `centre` holds the old studies' means of those."""
    x = np.reshape([new.numbers(name) for name in moderators], (-1, len(new))).T - centre
    return Predictor(new.inputs, ["mu", "tau", "slope"], partial(_draw_effects, x))


def _draw_effects(x: Array, draws: Params, rng: np.random.Generator) -> tuple[Array, Array]:
    """The mean effect and a new study's own, both shaped (draw, row). `x` is shaped (row, moderator)."""
    mu = np.asarray(draws["mu"])[:, None]
    tau = np.asarray(draws["tau"])[:, None]
    shift = draws["slope"] @ x.T if x.size else np.zeros(len(x))
    mean = mu + shift
    return mean, mean + tau * rng.standard_normal(mean.shape)


def group_predictor(ready: Ready, labels: Sequence[str], roles: Mapping[str, Any], new: NewRows) -> Predictor:
    """Predicts a count at each row: in the group that it names, or in a new one if that is not among `labels`."""
    group_column = _column_name(roles, "by")
    has_groups = "by" in roles or group_column in new
    row_labels = new.labels(group_column) if has_groups else [None] * len(new)
    # A new group comes after all the known ones.
    new_group = len(labels)
    index_by_label = {label: i for i, label in enumerate(labels)}
    groups = np.array([index_by_label.get(label or "", new_group) for label in row_labels])

    size_role = "trials" if "trials" in ready.roles else "exposure"
    size_column = _column_name(roles, size_role)
    has_sizes = size_role in roles or size_column in new
    sizes = new.numbers(size_column, ready.roles[size_role]) if has_sizes else np.ones(len(new))

    noun = "group" if group_column == "by" else group_column
    new_groups = {int(row): [noun] for row in np.flatnonzero(groups == new_group)}
    variable = str(ready.pooled)
    draw = partial(_draw_counts, variable, groups, sizes)
    return Predictor(new.inputs, [variable, f"{variable}_new"], draw, new_groups)


def _column_name(roles: Mapping[str, Any], role: str) -> str:
    """The name that a column had in the data or, where those were arrays, its role's."""
    return roles[role] if isinstance(roles.get(role), str) else role


def _draw_counts(
    variable: str, groups: Array, sizes: Array, draws: Params, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Each row's probability or expected count, and a new count. Both are shaped (draw, row)."""
    parameter = np.column_stack([draws[variable], draws[f"{variable}_new"]])[:, groups]
    if variable == "p":
        return parameter, rng.binomial(sizes.astype(np.int64), parameter)
    expected_counts = parameter * sizes
    return expected_counts, rng.poisson(expected_counts)
