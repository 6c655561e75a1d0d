"""One case into several: by group, and as its rows arrive."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from conjcheck.analytic.core.errors import InputError, unknown
from conjcheck.analytic.core.variables import label_text
from conjcheck.validation.cases.table import TableCase
from conjcheck.validation.inputs.request import Request
from conjcheck.validation.inputs.tables.cells import as_labels, lookalikes
from conjcheck.validation.limits import require_within
from conjcheck.validation.options import whole_number
from conjcheck.validation.results.wording import plural

_USUAL_STAGES = (1, 10, 100, 1000, 10_000)


def groups(whole: TableCase, by: Any, request: Request) -> list[TableCase]:
    column, name = request.roles["by"], request.asking.name
    labels, rows = pd.Categorical(as_labels(pd.Series(by), "by")).remove_unused_categories(), whole.rows
    if len(labels) != len(rows) + len(rows.missing):
        raise InputError(f"by has {len(labels)} rows, but y has {len(rows) + len(rows.missing)}")
    require_within("groups", len(labels.categories))
    if not len(labels.categories):
        raise InputError(f"no row has a group in {column!r}" if request.data is not None else "by has no groups")
    kept = np.delete(labels.codes, rows.missing)
    members = pd.Series(kept).groupby(kept).indices
    left_out = pd.Series(labels.codes[rows.missing]).value_counts()
    ungrouped = int((labels.codes < 0).sum())
    prefix = f"{column} = " if isinstance(column, str) else ""
    cases: list[TableCase] = []
    notes = [*whole.table_notes, *[f"{plural(ungrouped, 'row')} with no group left out."] * bool(ungrouped)]
    notes += lookalikes("by", labels.categories)
    for code, category in enumerate(labels.categories):
        group = label_text(category)
        if request.group_priors and group not in request.group_priors:
            raise InputError(f"the stored results have {unknown('group', group, request.group_priors)}")
        cases.append(
            replace(
                whole,
                name=f"{name}: {prefix}{group}" if name else f"{prefix}{group}",
                prior=request.group_priors.get(group, whole.prior),
                rows=rows.take(members.get(code, slice(0))),
                left_out=int(left_out.get(code, 0)),
                group=group,
                table_notes=[] if cases else notes,
            )
        )
    return cases


def stages(case: TableCase, sizes: Sequence[int] | None) -> list[TableCase]:
    """The case's first rows, at the sizes at which MCMC is run besides."""
    found, usual = [], [size for size in _USUAL_STAGES if size < len(case.rows)]
    for size in sorted({whole_number("sizes", size, 1) for size in sizes}) if sizes else usual:
        if size > len(case.rows) and case.group is None:
            raise InputError(f"sizes: {size} is more than the {len(case.rows)} rows")
        rows = case.rows.take(slice(size))
        if size < len(case.rows) and (sizes or not case.prior.posterior(rows).improper_because()):
            name = f"{case.name}, first {plural(size, 'row')}"
            found.append(TableCase(name, case.prior, rows, group=case.group, stage_of=case.name))
    return found
