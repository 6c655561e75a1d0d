"""Reads draws that were made elsewhere, for the variables of a case. This is done before anything is solved."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import Any, NamedTuple, Protocol

from conjcheck.analytic.core.errors import InputError
from conjcheck.analytic.core.variables import Variable
from conjcheck.front_ends.interface import ProbabilisticModel
from conjcheck.validation.cases.case import Case
from conjcheck.validation.cases.draws.drawn import Drawn
from conjcheck.validation.cases.draws.gathering import Names
from conjcheck.validation.cases.draws.outside import collect
from conjcheck.validation.cases.posterior import reported_first
from conjcheck.validation.isolation import isolated
from conjcheck.validation.options import Drawing


class DrawSource(Protocol):
    def read(self, variables: Sequence[Variable], optional: Collection[str]) -> Drawn:
        """The draws of these variables. Those that are named in `optional` may be missing."""


class DrawsInMemory(NamedTuple):
    """A fit as its library returned it, or arrays, or a table."""

    fit: Any
    names: Names
    drawing: Drawing

    def read(self, variables: Sequence[Variable], optional: Collection[str]) -> Drawn:
        return collect(variables, self.fit, self.names, self.drawing, optional)


def sole_case(cases: Sequence[Case]) -> Case:
    """The one case that draws can be of."""
    case = cases[0]
    if case.description.rival is not None:
        raise InputError("draws are of one posterior, so they cannot go with several models or priors")
    if len(cases) > 1 or (case.group is not None and case.model.front_end is None):
        raise InputError("draws are of one posterior, so they cannot be split by group (by) or by row (sequential)")
    return case


def read_given_draws(case: Case, source: DrawSource) -> Drawn:
    model = case.model.front_end
    if model is None:
        return source.read(case.model.variables, ())
    with isolated():
        return _read_what_is_there(model, case.description.reported, source)


def _read_what_is_there(model: ProbabilisticModel, reported: Sequence[str], source: DrawSource) -> Drawn:
    """A user's model is judged on whichever of its variables the draws have.

    A long derived variable is read only if a free one is missing, for which it may stand in.
    """
    interpretation = model.interpretation
    usual = reported_first(model.judged_variables, reported)
    usual_names = {variable.name for variable in usual}
    passed_over = {*usual_names, *interpretation.hidden}
    long_derived = [variable for variable in model.variables if variable.name not in passed_over]
    if long_derived:
        needed = set(model.free_names) - {*interpretation.hidden, *interpretation.optional}
        with suppress(InputError):  # if it is not for want of the long ones, it is raised again below
            drawn = source.read(usual, usual_names)
            if needed <= drawn.values.keys():
                return drawn
    every = [*usual, *long_derived]
    return source.read(every, {variable.name for variable in every})
