"""From a request to its cases: read the columns, bind them to the prior, and split the result."""

from dataclasses import replace
from pathlib import Path

from conjcheck.analytic.core.errors import InputError
from conjcheck.validation.cases.questions import Question
from conjcheck.validation.cases.table import TableCase
from conjcheck.validation.inputs.binding import bound
from conjcheck.validation.inputs.columns import columns_of
from conjcheck.validation.inputs.request import Request
from conjcheck.validation.inputs.splitting import groups, stages


def build_cases(request: Request) -> list[TableCase]:
    with columns_of(request) as (columns, table):
        whole = bound(request, columns, table)
    asking, by = request.asking, columns.get("by")
    question = None if asking.question is None else Question.parse(asking.question, asking.threshold, whole.prior)
    inputs = [Path(request.data)] if isinstance(request.data, str | Path) else []
    whole = replace(whole, inputs=inputs, question=question, sequential=asking.sequential or bool(asking.sizes))
    cases = [whole] if by is None else groups(whole, by, request)
    if "sd" in whole.rows.columns:
        if whole.sequential:
            raise InputError("rows of n, mean and sd do not say how the values arrived, so they cannot be sequential")
        cases = [replace(case, rows=case.rows.spread_out(), summarised=True) for case in cases]
    return [staged for case in cases for staged in (case, *stages(case, asking.sizes))] if whole.sequential else cases
