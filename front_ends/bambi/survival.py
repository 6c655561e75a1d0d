"""A regression of lifetimes, divided into arms for a figure that compares its survival curves with the data."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.errors import InputError
from conjcheck.analytic.core.variables import Params, label_text
from conjcheck.front_ends.bambi.predictions import RegressionAtRows, grouping_columns, input_columns, regression_at
from conjcheck.front_ends.bambi.replicates import obstacle
from conjcheck.front_ends.bambi.terms import as_columns, mean_component
from conjcheck.front_ends.new_rows import NewRows
from conjcheck.front_ends.rows import Lifetimes, SurvivalModel

# The most curves that one figure shows.
_MOST_ARMS = 5


def survival_by_arm(spec: Any) -> SurvivalModel | None:
    """The model with one arm for each combination of the categories. None if it has no such figure.

    An arm's curve is that of a row in a new group, with the other inputs at their means.
    """
    if spec.family.name not in ("weibull", "exponential") or obstacle(spec):
        return None
    data = spec.data.reset_index(drop=True)
    categories = [name for name, has_levels in input_columns(spec).items() if has_levels or data[name].nunique() == 2]
    # Without categories, all the rows are one arm.
    grouping = categories or np.zeros(len(data))
    rows_by_arm = list(data.groupby(grouping, observed=True).indices.values())
    if len(rows_by_arm) > _MOST_ARMS:
        return None

    typical_rows = _typical_rows(spec, data, categories, rows_by_arm)
    try:
        regression = regression_at(spec, NewRows(typical_rows))
    except InputError:  # the means are no row that the formula can take
        return None

    response = as_columns(spec.response_term.data)
    times = response[:, 0]
    is_censored = response.shape[1] > 1
    events = response[:, 1] == 0 if is_censored else np.ones(len(data))
    arms: dict[str | None, Lifetimes] = {}
    for (_, typical_row), rows in zip(typical_rows.iterrows(), rows_by_arm, strict=True):
        label = ", ".join(f"{name} = {label_text(typical_row[name])}" for name in categories)
        arms[label or "all"] = Lifetimes(times[rows], events[rows], np.ones(len(rows)))
    return SurvivalModel(arms, partial(_survival_function, regression))


def _typical_rows(spec: Any, data: pd.DataFrame, categories: list[str], rows_by_arm: Sequence[Array]) -> pd.DataFrame:
    """One row for each arm: its categories, the other inputs' means, and a new group for each factor."""
    first_rows = [rows[0] for rows in rows_by_arm]
    typical = data.loc[first_rows, categories].astype(object)
    means = {name: data[name].mean() for name in input_columns(spec) if name not in categories}
    typical = typical.assign(**means)

    group_columns = set()
    for term in mean_component(spec).group_specific_terms.values():
        group_columns.update(grouping_columns(spec, term))
    group_columns -= set(typical)
    if not group_columns:
        # The table needs a column, even if the formula has no input.
        group_columns = {"new row"}
    return typical.assign(**dict.fromkeys(group_columns, "a new group")).reset_index(drop=True)


def _survival_function(
    regression: RegressionAtRows, draws: Params, rng: np.random.Generator
) -> Callable[[float], Array]:
    _, law = regression.mean_and_law(draws, rng)
    return law.sf
