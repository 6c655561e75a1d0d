"""Enters the groups of one table in a ranking, which is made once all of them have been solved."""

from collections.abc import Sequence
from dataclasses import replace

from conjcheck.analytic.core.errors import InputError
from conjcheck.validation.cases.case import Case
from conjcheck.validation.results.digests import digest_of


def ranked(cases: Sequence[Case], parameter: str | None) -> list[Case]:
    """The same cases, with each whole group among them marked to be ranked by that parameter."""
    names = [case.name for case in cases if case.group is not None and not case.description.stage_of]
    if len(names) < 2:
        raise InputError("best compares groups, so it needs by, and a column that holds two groups or more")
    ranking = digest_of({}, [names, cases[0].identity])[:12]
    entering = set(names)
    return [
        replace(case, ranked_by=parameter).described(ranked_with=ranking) if case.name in entering else case
        for case in cases
    ]
