"""The built-in cases: an example of each pair, and the hard targets."""

from dataclasses import replace
from functools import cache, partial
from typing import TYPE_CHECKING

import numpy as np

from conjcheck.analytic.reference import Reference
from conjcheck.validation.cases.case import Case
from conjcheck.validation.cases.parts import TargetRecipe
from conjcheck.validation.cases.update import Update
from conjcheck.validation.catalogue.hard import HARD
from conjcheck.validation.catalogue.registry import CORE, PAIRS, Pair
from conjcheck.validation.inputs.closed_form.building import case_of
from conjcheck.validation.results.records.case import CaseRecord

if TYPE_CHECKING:
    from conjcheck.mcmc_models.target import Geometry, Target

# Finer than a user's model gets, since a sampler's author may ask for a fine resolution.
_TOLERANCE = 1e-5


def example_update(pair: Pair) -> Update:
    prior, rows = pair.model(**pair.prior).bind(pair.data.columns(np.random.default_rng(0)))
    return Update(f"{pair.model.name}: {pair.data.title}", prior, rows, source=pair.data.source)


@cache
def _hard_reference(name: str) -> Reference:
    from conjcheck.analytic.solver.plan import Request
    from conjcheck.analytic.solver.solution import ModelContext
    from conjcheck.analytic.solver.solve import solve
    from conjcheck.mcmc_models.compile.traced import TracedModel

    return HARD[name].closed_form or solve(TracedModel(HARD[name].model), Request(_TOLERANCE), ModelContext(name))


def _with_hard_reference(name: str, case: Case) -> Case:
    return replace(case, reference=_hard_reference(name))


def _hard_target(name: str, geometry: "Geometry | None") -> "Target":
    from conjcheck.mcmc_models.target import DISPERSED
    from conjcheck.validation.inputs.solved.own.targets import as_written

    target = as_written(HARD[name].model)
    target.spread = HARD[name].spread or DISPERSED
    return target


def hard_case(name: str) -> Case:
    """It holds only the target's name, and each process builds the rest."""
    return Case(
        CaseRecord(name=name, model=name, statement=HARD[name].about, n=0, prior={}),
        [name],
        target=TargetRecipe(partial(_hard_target, name), is_hard=True),
        has_methods=False,
        prepare=partial(_with_hard_reference, name),
        content=partial(str, name),
    )


def built_in_case(name: str) -> Case:
    return hard_case(name) if name in HARD else case_of(example_update(PAIRS[name]))


def built_in_cases(*, everything: bool, hard: bool = False) -> list[Case]:
    pairs = PAIRS.values() if everything else () if hard else CORE
    return [*(case_of(example_update(pair)) for pair in pairs), *(hard_case(name) for name in HARD if hard)]
