"""The built-in cases: an example of each pair, and the hard targets."""

import numpy as np

from conjcheck.validation.cases.case import Case
from conjcheck.validation.cases.update import Update
from conjcheck.validation.catalogue.hard import HARD
from conjcheck.validation.catalogue.registry import CORE, PAIRS, Pair
from conjcheck.validation.inputs.closed_form.building import case_of
from conjcheck.validation.models.known import HardTarget
from conjcheck.validation.results.records.case import CaseRecord


def example_update(pair: Pair) -> Update:
    prior, rows = pair.model(**pair.prior).bind(pair.data.columns(np.random.default_rng(0)))
    return Update(f"{pair.model.name}: {pair.data.title}", prior, rows, source=pair.data.source)


def built_in_case(name: str) -> Case:
    """Of a hard target or a pair."""
    if name not in HARD:
        return case_of(example_update(PAIRS[name]))
    description = CaseRecord(name=name, model=name, statement=HARD[name].about, n=0, prior={})
    return Case(description, HardTarget(name), identity=[name], content=name)


def built_in_cases(*, everything: bool, hard: bool = False) -> list[Case]:
    """The core pairs, or `everything`. The `hard` targets come after all the pairs, or in place of the core ones."""
    cases = []
    if everything:
        cases += [case_of(example_update(pair)) for pair in PAIRS.values()]
    elif not hard:
        cases += [case_of(example_update(pair)) for pair in CORE]
    if hard:
        cases += [built_in_case(name) for name in HARD]
    return cases
