"""Splits one update into several: one for each group, and one for each stage as the rows arrive."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from conjcheck.analytic.core.errors import InputError, unknown
from conjcheck.analytic.core.variables import label_text
from conjcheck.analytic.updating.labelled import Labelled
from conjcheck.analytic.updating.model import Model
from conjcheck.validation.cases.update import Update
from conjcheck.validation.inputs.tables.cells import as_labels, lookalikes
from conjcheck.validation.limits import require_within
from conjcheck.validation.options import Asking, whole_number
from conjcheck.validation.results.wording import plural

# The numbers of rows after which a sequential update is also sampled, unless the user gives others.
_USUAL_STAGES = (1, 10, 100, 1000, 10_000)


class OtherPriors(NamedTuple):
    """The priors that were given beside the main one."""

    # Those that the answer is compared under.
    alternatives: Sequence[Model] = ()
    # Stored posteriors that stand in for the prior, by group.
    stored: Mapping[str, Model] = {}
    # Priors that some groups have of their own, by group.
    own: Mapping[str, Model] = {}


def labelled_like(other: Model, prior: Model) -> Model:
    """The other prior with the main one's labels, unless it has its own."""
    if isinstance(other, Labelled) and isinstance(prior, Labelled) and prior.labels and not other.labels:
        return other.labelled(prior.labels)
    return other


def split(whole: Update, by: Any, column: Any, asking: Asking, others: OtherPriors) -> list[Update]:
    """One update for each group, each followed by its stages if it is sequential.

    `by` holds each row's group, if there are groups, and `column` is its name in the table.
    """
    updates = [whole] if by is None else _by_group(whole, by, column, asking.name, others.stored)
    updates = _with_group_priors(updates, whole.prior, others.own)
    if "sd" in whole.rows.columns:
        if whole.sequential:
            raise InputError("rows of n, mean and sd do not say how the values arrived, so they cannot be sequential")
        return [replace(update, rows=update.rows.expand_summaries(), summarised=True) for update in updates]
    if not whole.sequential:
        return updates
    with_stages = []
    for update in updates:
        with_stages.append(update)
        with_stages += _stages(update, asking.sizes)
    return with_stages


def _by_group(whole: Update, by: Any, column: Any, name: str | None, stored: Mapping[str, Model]) -> list[Update]:
    rows = whole.rows
    labels = _group_labels(by, column, len(rows) + len(rows.missing))
    # A row's code is the number of its group, or -1 if it has none. `rows` lacks those with a missing value.
    codes = np.delete(labels.codes, rows.missing)
    rows_by_code = pd.Series(codes).groupby(codes).indices
    left_out_by_code = pd.Series(labels.codes[rows.missing]).value_counts()

    table_notes = list(whole.table_notes)
    ungrouped = int((labels.codes < 0).sum())
    if ungrouped:
        table_notes.append(f"{plural(ungrouped, 'row')} with no group left out.")
    table_notes += lookalikes("by", labels.categories)

    updates = []
    for code, category in enumerate(labels.categories):
        group = label_text(category)
        if stored and group not in stored:
            raise InputError(f"the stored results have {unknown('group', group, stored)}")
        title = f"{column} = {group}" if isinstance(column, str) else group
        update = replace(
            whole,
            name=f"{name}: {title}" if name else title,
            prior=stored.get(group, whole.prior),
            rows=rows.take(rows_by_code.get(code, slice(0))),
            left_out=int(left_out_by_code.get(code, 0)),
            group=group,
            table_notes=table_notes if code == 0 else [],
        )
        updates.append(update)
    return updates


def _group_labels(by: Any, column: Any, row_count: int) -> pd.Categorical:
    labels = pd.Categorical(as_labels(pd.Series(by), "by")).remove_unused_categories()
    if len(labels) != row_count:
        raise InputError(f"by has {len(labels)} rows, but y has {row_count}")
    require_within("groups", len(labels.categories))
    if not len(labels.categories):
        raise InputError("by has no groups" if column is None else f"no row has a group in {column!r}")
    return labels


def _with_group_priors(updates: list[Update], main_prior: Model, group_priors: Mapping[str, Model]) -> list[Update]:
    """The updates, with a group's own prior in place of the main one."""
    updates = list(updates)
    index_by_group = {update.group: i for i, update in enumerate(updates) if update.group is not None}
    for group, stated in group_priors.items():
        if group not in index_by_group:
            raise InputError(f"group-prior: {unknown('group', group, index_by_group)}")
        prior = labelled_like(stated, main_prior)
        if prior.name != main_prior.name or prior.variables != main_prior.variables:
            raise InputError(f"the prior for {group!r} must be for the {main_prior.name} model too, with its labels")
        index = index_by_group[group]
        updates[index] = replace(updates[index], prior=prior)
    return updates


def _stages(update: Update, stated_sizes: Sequence[int] | None) -> list[Update]:
    """Updates by the first rows alone, at the sizes at which MCMC is run besides."""
    row_count = len(update.rows)
    if stated_sizes:
        sizes = sorted({whole_number("sizes", size, 1) for size in stated_sizes})
    else:
        sizes = [size for size in _USUAL_STAGES if size < row_count]

    stages = []
    for size in sizes:
        if size > row_count and update.group is None:
            raise InputError(f"sizes: {size} is more than the {row_count} rows")
        if size >= row_count:
            continue
        rows = update.rows.take(slice(size))
        # A size that nobody asked for is passed over while the posterior is improper.
        if not stated_sizes and update.prior.posterior(rows).improper_because():
            continue
        name = f"{update.name}, first {plural(size, 'row')}"
        stages.append(Update(name, update.prior, rows, group=update.group, stage_of=update.name))
    return stages
