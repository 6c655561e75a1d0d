"""Reads draws that were made elsewhere, for the variables of a case. This is done before anything is solved."""

import os
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from conjcheck.analytic.core.errors import InputError
from conjcheck.analytic.core.phrases import listed
from conjcheck.analytic.core.variables import Variable
from conjcheck.front_ends.interface import ProbabilisticModel
from conjcheck.validation.cases.case import Case
from conjcheck.validation.cases.draws.drawn import Drawn
from conjcheck.validation.cases.draws.gathering import Names
from conjcheck.validation.cases.draws.outside import collect
from conjcheck.validation.cases.posterior import reported_first
from conjcheck.validation.inputs.draw_files.reading import DrawsInFiles
from conjcheck.validation.isolation import isolated
from conjcheck.validation.options import DrawFiles, Drawing
from conjcheck.validation.results.wording import MOST_NAMED

# From some form of draws, the variables to read, and the names of those that may be missing, to the draws.
type Reader[Source] = Callable[[Source, Sequence[Variable], Collection[str]], Drawn]


def sole_case(cases: Sequence[Case]) -> Case:
    """The one case that draws can be of."""
    case = cases[0]
    if case.description.rival is not None:
        raise InputError("draws are of one posterior, so they cannot go with several models or priors")
    if len(cases) > 1 or (case.group is not None and case.model.front_end is None):
        raise InputError("draws are of one posterior, so they cannot be split by group (by) or by row (sequential)")
    return case


def files_of(draws: Any) -> list[Path]:
    """Empty, unless the fit is given as a path, or as a list of its chains' paths."""
    parts = draws if isinstance(draws, list | tuple) else [draws]
    if all(isinstance(part, str | os.PathLike) for part in parts):
        return [Path(part) for part in parts]
    return []


def read_fit(case: Case, draws: Any, names: Names, drawing: Drawing) -> Drawn:
    def read(draws: Any, variables: Sequence[Variable], optional: Collection[str]) -> Drawn:
        return read_given(draws, variables, names, drawing, optional)

    return read_for_case(case, draws, read)


def read_given(
    draws: Any, variables: Sequence[Variable], names: Names, drawing: Drawing, optional: Collection[str] = ()
) -> Drawn:
    """`draws` are a fit as its library returned it, or arrays, or a table, or the paths of its files."""
    paths = files_of(draws)
    if not paths:
        return collect(variables, draws, names, drawing, optional)
    if not all(isinstance(name, str) for name in (*names.values(), *drawing.weighting.values())):
        raise InputError("beside draws in files, names and weights must be given as the names of columns")
    files = DrawFiles(list(map(str, paths)), [f"{ours}={theirs}" for ours, theirs in names.items()])
    return DrawsInFiles(files, drawing, Path()).read(variables, optional)


def read_for_case[Source](case: Case, draws: Source, read: Reader[Source]) -> Drawn:
    """A closed form needs all its variables. A user's model is judged on whichever of them the draws have.

    A long derived variable is read only if a free one is missing, for which it may stand in.
    """
    model = case.model.front_end
    if model is None:
        return read(draws, case.model.variables, ())
    with isolated():  # naming the variables reads the model
        if not model.free_names:
            raise InputError("the model has no free variable")
        usual = reported_first(model.judged_variables, case.description.reported)
    interpretation = model.interpretation
    usual_names = {variable.name for variable in usual}
    passed_over = {*usual_names, *interpretation.hidden}
    long_derived = [variable for variable in model.variables if variable.name not in passed_over]
    if long_derived:
        needed = set(model.free_names) - {*interpretation.hidden, *interpretation.optional}
        with suppress(InputError):  # if it is not for want of the long ones, it is raised again below
            drawn = read(draws, usual, usual_names)
            if needed <= drawn.values.keys():
                return drawn
    every = [*usual, *long_derived]
    drawn = read(draws, every, {variable.name for variable in every})
    _require_same_program(model, drawn)
    return drawn


def _require_same_program(model: ProbabilisticModel, drawn: Drawn) -> None:
    """Draws may have been cut down to some variables. But those that lack a parameter and have others are not its."""
    if model.library_with_whole_fits is None or drawn.origin.library != model.library_with_whole_fits:
        return
    lacking = [name for name in model.free_names if name not in drawn.values]
    foreign = [name for name in drawn.unmatched if name not in model.derived_names and not name.endswith("__")]
    if lacking and foreign:
        raise InputError(
            f"the draws seem to be of another {model.noun}: they lack {listed(lacking, MOST_NAMED)}, and have "
            f"{listed(foreign, MOST_NAMED)}, which this one does not. If only the names differ, map them with names= "
            "or --var"
        )
