"""One update into several: by group, and as its rows arrive."""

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

_USUAL_STAGES = (1, 10, 100, 1000, 10_000)


class OtherPriors(NamedTuple):
    alternatives: Sequence[Model] = ()
    # By group: stored posteriors that stand in for the prior, and priors that some groups have of their own.
    stored: Mapping[str, Model] = {}
    own: Mapping[str, Model] = {}


def labelled_like(other: Model, prior: Model) -> Model:
    """Another prior takes the first one's labels, unless it has its own."""
    if isinstance(other, Labelled) and isinstance(prior, Labelled) and prior.labels and not other.labels:
        return other.labelled(prior.labels)
    return other


def split(whole: Update, by: Any, column: Any, asking: Asking, others: OtherPriors) -> list[Update]:
    """`by` holds each row's group, if there are groups, and `column` is its name in the table."""
    updates = [whole] if by is None else _groups(whole, by, column, asking.name, others.stored)
    places = {update.group: i for i, update in enumerate(updates) if update.group is not None}
    for group, own in others.own.items():
        if group not in places:
            raise InputError(f"group-prior: {unknown('group', group, places)}")
        prior = labelled_like(own, whole.prior)
        if prior.name != whole.prior.name or prior.variables != whole.prior.variables:
            raise InputError(f"the prior for {group!r} must be for the {whole.prior.name} model too, with its labels")
        updates[places[group]] = replace(updates[places[group]], prior=prior)
    if "sd" in whole.rows.columns:
        if whole.sequential:
            raise InputError("rows of n, mean and sd do not say how the values arrived, so they cannot be sequential")
        return [replace(update, rows=update.rows.spread_out(), summarised=True) for update in updates]
    if not whole.sequential:
        return updates
    return [staged for update in updates for staged in (update, *_stages(update, asking.sizes))]


def _groups(whole: Update, by: Any, column: Any, name: str | None, stored: Mapping[str, Model]) -> list[Update]:
    labels, rows = pd.Categorical(as_labels(pd.Series(by), "by")).remove_unused_categories(), whole.rows
    if len(labels) != len(rows) + len(rows.missing):
        raise InputError(f"by has {len(labels)} rows, but y has {len(rows) + len(rows.missing)}")
    require_within("groups", len(labels.categories))
    if not len(labels.categories):
        raise InputError(f"no row has a group in {column!r}" if column is not None else "by has no groups")
    kept = np.delete(labels.codes, rows.missing)
    members = pd.Series(kept).groupby(kept).indices
    left_out = pd.Series(labels.codes[rows.missing]).value_counts()
    ungrouped = int((labels.codes < 0).sum())
    prefix = f"{column} = " if isinstance(column, str) else ""
    updates: list[Update] = []
    notes = [*whole.table_notes, *[f"{plural(ungrouped, 'row')} with no group left out."] * bool(ungrouped)]
    notes += lookalikes("by", labels.categories)
    for code, category in enumerate(labels.categories):
        group = label_text(category)
        if stored and group not in stored:
            raise InputError(f"the stored results have {unknown('group', group, stored)}")
        updates.append(
            replace(
                whole,
                name=f"{name}: {prefix}{group}" if name else f"{prefix}{group}",
                prior=stored.get(group, whole.prior),
                rows=rows.take(members.get(code, slice(0))),
                left_out=int(left_out.get(code, 0)),
                group=group,
                table_notes=[] if updates else notes,
            )
        )
    return updates


def _stages(update: Update, sizes: Sequence[int] | None) -> list[Update]:
    """The update's first rows, at the sizes at which MCMC is run besides."""
    found, usual = [], [size for size in _USUAL_STAGES if size < len(update.rows)]
    for size in sorted({whole_number("sizes", size, 1) for size in sizes}) if sizes else usual:
        if size > len(update.rows) and update.group is None:
            raise InputError(f"sizes: {size} is more than the {len(update.rows)} rows")
        rows = update.rows.take(slice(size))
        if size < len(update.rows) and (sizes or not update.prior.posterior(rows).improper_because()):
            name = f"{update.name}, first {plural(size, 'row')}"
            found.append(Update(name, update.prior, rows, group=update.group, stage_of=update.name))
    return found
