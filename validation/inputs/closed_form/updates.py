"""From a request to its cases: read the columns, bind them to the prior, and split the result."""

from dataclasses import replace
from pathlib import Path

from conjcheck.analytic.core.errors import InputError, unknown
from conjcheck.analytic.updating.labelled import Labelled
from conjcheck.analytic.updating.model import Model
from conjcheck.validation.cases.table import TableCase
from conjcheck.validation.inputs.closed_form.binding import bound
from conjcheck.validation.inputs.closed_form.splitting import groups, stages
from conjcheck.validation.inputs.closed_form.versus import questions
from conjcheck.validation.inputs.columns import columns_of
from conjcheck.validation.inputs.request import Request


def _under(prior: Model, case: TableCase) -> TableCase:
    if isinstance(prior, Labelled) and isinstance(case.prior, Labelled) and not prior.labels:
        prior = prior.labelled(case.prior.labels)
    if prior.name != case.prior.name or prior.variables != case.prior.variables:
        raise InputError(f"the prior for {case.group!r} must be for the {case.prior.name} model too, with its labels")
    return replace(case, prior=prior)


def build_cases(request: Request) -> list[TableCase]:
    with columns_of(request) as (columns, table):
        whole = bound(request, columns, table)
    asking, by = request.asking, columns.get("by")
    question, _ = questions(asking, whole.prior)
    inputs = [Path(request.data)] if isinstance(request.data, str | Path) else []
    whole = replace(whole, inputs=inputs, question=question, sequential=asking.sequential or bool(asking.sizes))
    cases = [whole] if by is None else groups(whole, by, request)
    for group in request.own_priors.keys() - {case.group for case in cases}:
        raise InputError(f"group-prior: {unknown('group', group, (case.group for case in cases if case.group))}")
    cases = [_under(own, case) if (own := request.own_priors.get(case.group or "")) else case for case in cases]
    if "sd" in whole.rows.columns:
        if whole.sequential:
            raise InputError("rows of n, mean and sd do not say how the values arrived, so they cannot be sequential")
        cases = [replace(case, rows=case.rows.spread_out(), summarised=True) for case in cases]
    return [staged for case in cases for staged in (case, *stages(case, asking.sizes))] if whole.sequential else cases
