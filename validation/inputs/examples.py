"""The built-in suite."""

import numpy as np

from conjcheck.validation.cases.case import Case
from conjcheck.validation.cases.hard import HardCase
from conjcheck.validation.cases.table import TableCase
from conjcheck.validation.catalogue.hard import HARD
from conjcheck.validation.catalogue.registry import CORE, PAIRS, Pair


def example_case(pair: Pair) -> TableCase:
    prior, rows = pair.model(**pair.prior).bind(pair.data.columns(np.random.default_rng(0)))
    return TableCase(f"{pair.model.name}: {pair.data.title}", prior, rows, source=pair.data.source)


def built_in_cases(*, everything: bool, hard: bool = False) -> list[Case]:
    pairs = PAIRS.values() if everything else () if hard else CORE
    return [*map(example_case, pairs), *(HardCase(name, name) for name in HARD if hard)]
