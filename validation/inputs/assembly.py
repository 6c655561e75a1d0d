"""From a prior and data, as columns of a table or as arrays, to cases."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from conjcheck.analytic.core import domains
from conjcheck.analytic.core.errors import InputError, RowError, unknown
from conjcheck.analytic.core.rows import Rows
from conjcheck.analytic.updating.labelled import label_text
from conjcheck.analytic.updating.model import Model
from conjcheck.validation.cases.case import Case, whole_number
from conjcheck.validation.cases.questions import DEFAULT_THRESHOLD, Question
from conjcheck.validation.limits import require_within
from conjcheck.validation.tables.cells import as_labels, parse_numbers
from conjcheck.validation.tables.files import Table, from_columns, from_frame, read_table
from conjcheck.validation.wording import plural
from conjcheck.validation.workflows.sequential import default_stages


@dataclass(frozen=True)
class Request:
    """With `data`, each role and `by` names its column or columns. Without, they are the values themselves."""

    prior: Model
    roles: Mapping[str, Any]
    data: Any = None
    name: str | None = None
    by: Any = None
    success: Any = None
    decimal: str | None = None
    sheet: str | None = None
    encoding: str | None = None
    alternatives: Sequence[Model] = ()
    question: str | None = None
    threshold: float = DEFAULT_THRESHOLD
    sequential: bool = False
    sizes: Sequence[int] | None = None
    # Stored posteriors that stand in for `prior`, by group.
    group_priors: Mapping[str, Model] = field(default_factory=dict)


def _column_names(request: Request) -> dict[str, list[str]]:
    names = {}
    for role, given in {**request.roles, "by": request.by}.items():
        if given is None:
            continue
        names[role] = [given] if isinstance(given, str) else list(given) if isinstance(given, list | tuple) else []
        if not names[role] or not all(isinstance(name, str) for name in names[role]):
            raise InputError(f"beside data, {role} must name a column")
        if len(set(names[role])) < len(names[role]):
            raise InputError(f"{role} names a column twice")
        if len(names[role]) > 1 and role != request.prior.wide_role:
            raise InputError(f"{request.prior.name} takes one column for {role}")
    if "y" not in names:
        raise InputError("y must name the column that holds the data")
    return names


def _is_text(request: Request, role: str) -> bool:
    return role == "by" or request.prior.roles.get(role) in (domains.LABEL, domains.BINARY)


def _open(request: Request, names: Mapping[str, list[str]]) -> Table:
    wanted = list(dict.fromkeys(name for columns in names.values() for name in columns))
    if isinstance(request.data, pd.DataFrame):
        return from_frame(request.data, wanted)
    if isinstance(request.data, Mapping):
        return from_columns(request.data, wanted)
    if not isinstance(request.data, str | Path):
        raise InputError("data must be a path, a DataFrame or a mapping of columns")
    text = {name for role, columns in names.items() if _is_text(request, role) for name in columns}
    numeric = [] if request.decimal == "," else [name for name in wanted if name not in text]
    return read_table(request.data, wanted, numeric, sheet=request.sheet, encoding=request.encoding)


def _values(request: Request, table: Table, role: str, columns: list[str]) -> Any:
    if _is_text(request, role):
        return as_labels(table.columns[columns[0]])
    parsed = {
        name: parse_numbers(role, i, table.columns[name], request.decimal, semicolons=table.semicolons)
        for i, name in enumerate(columns)
    }
    return pd.DataFrame(parsed) if role == request.prior.wide_role else parsed[columns[0]]


def _successes(y: Any, success: Any) -> np.ndarray:
    labels = pd.Categorical(as_labels(pd.Series(y)))
    seen, wanted = [label_text(label).casefold() for label in labels.categories], label_text(success).strip().casefold()
    # A column of one other label is all failures, unless that label looks like a slip of the pen.
    if wanted not in seen and (len(seen) > 1 or get_close_matches(wanted, seen, cutoff=0.75)):
        raise InputError(f"success: {unknown('label', success, map(label_text, labels.categories))}")
    return np.array([*(label == wanted for label in seen), np.nan])[labels.codes]


def _bind(request: Request, data: dict[str, Any]) -> tuple[Model, Rows, list[Model]]:
    if request.success is not None:
        if request.prior.roles["y"] is not domains.BINARY:
            raise InputError(f"success is for yes-or-no data, which {request.prior.name} does not take")
        data["y"] = _successes(data.get("y", []), request.success)
    prior, rows = request.prior.bind(data)
    alternatives = []
    for other in request.alternatives:
        if not isinstance(other, Model) or other.name != prior.name:
            raise InputError(f"an alternative prior must be for the {prior.name} model too")
        if getattr(prior, "labels", None) and not getattr(other, "labels", None):
            other = other.labelled(prior.labels)  # type: ignore[attr-defined]
        other = other.bind(data)[0]
        if other.variables != prior.variables or other.reference_prior() != prior.reference_prior():
            raise InputError("an alternative prior must have the same known values, labels and basis")
        alternatives.append(other)
    return prior, rows, alternatives


def build_cases(request: Request) -> list[Case]:
    name = request.name or request.prior.name
    if request.data is None:
        if isinstance(request.by, str) or any(isinstance(value, str) for value in request.roles.values()):
            raise InputError("a column's name needs the table too: pass it as data")
        by, (prior, rows, alternatives) = request.by, _bind(request, dict(request.roles))
    else:
        names = _column_names(request)
        table = _open(request, names)
        try:
            data = {role: _values(request, table, role, columns) for role, columns in names.items()}
            by = data.pop("by", None)
            prior, rows, alternatives = _bind(request, data)
        except RowError as error:
            raise InputError(f"{table.place(error.row, names[error.role][error.column])}: {error.problem}") from None
        except InputError as error:
            raise InputError(f"{table.name}: {error}") from None
        if not len(rows):
            raise InputError(f"{table.name}: no row has a value in every one of: {', '.join(table.columns)}")
    question = None if request.question is None else Question.parse(request.question, request.threshold, prior)
    sequential = request.sequential or bool(request.sizes)
    whole = Case(
        name, prior, rows, len(rows.missing), alternatives=alternatives, question=question, sequential=sequential
    )
    cases = [whole] if by is None else _groups(whole, by, request)
    return [staged for case in cases for staged in (case, *_stages(case, request.sizes))] if sequential else cases


def _groups(whole: Case, by: Any, request: Request) -> list[Case]:
    labels, rows = pd.Categorical(as_labels(pd.Series(by))).remove_unused_categories(), whole.rows
    if len(labels) != len(rows) + len(rows.missing):
        raise InputError(f"by has {len(labels)} rows, but y has {len(rows) + len(rows.missing)}")
    require_within("groups", len(labels.categories))
    if not len(labels.categories):
        raise InputError(f"no row has a group in {request.by!r}" if request.data is not None else "by has no groups")
    kept = np.delete(labels.codes, rows.missing)
    members = pd.Series(kept).groupby(kept).indices
    left_out = pd.Series(labels.codes[rows.missing]).value_counts()
    ungrouped = int((labels.codes < 0).sum())
    prefix = f"{request.by} = " if isinstance(request.by, str) else ""
    cases = []
    for code, category in enumerate(labels.categories):
        group = label_text(category)
        if request.group_priors and group not in request.group_priors:
            raise InputError(f"the stored results have {unknown('group', group, request.group_priors)}")
        cases.append(
            replace(
                whole,
                name=f"{request.name}: {prefix}{group}" if request.name else f"{prefix}{group}",
                prior=request.group_priors.get(group, whole.prior),
                rows=rows.take(members.get(code, slice(0))),
                left_out=int(left_out.get(code, 0)),
                group=group,
                # Said once, since these rows belong to no case.
                notes=[f"{plural(ungrouped, 'row')} with no group left out."] if ungrouped and not code else [],
            )
        )
    return cases


def _stages(case: Case, sizes: Sequence[int] | None) -> list[Case]:
    stages = []
    for size in sorted({whole_number("sizes", size, 1) for size in sizes}) if sizes else default_stages(len(case.rows)):
        if size > len(case.rows) and case.group is None:
            raise InputError(f"sizes: {size} is more than the {len(case.rows)} rows")
        rows = case.rows.take(slice(size))
        if size < len(case.rows) and (sizes or not case.prior.posterior(rows).improper_because()):
            name = f"{case.name}, first {plural(size, 'row')}"
            stages.append(Case(name, case.prior, rows, group=case.group, stage_of=case.name))
    return stages
