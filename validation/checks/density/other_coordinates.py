"""Whether a fit may have been sampled in other variables than the model's, so that its log density is of those.

A variable that only the fit has may be one that its sampler moved. So may the stand-in for a free variable that the
fit lacks. That does no harm where it is only a shifted and scaled copy of one that both have, or its log.
"""

import re

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.front_ends.interface import ProbabilisticModel
from conjcheck.validation.cases.draws.drawn import Drawn

# The sampler's own columns, and the usual names of what is computed after each draw.
_NO_PARAMETER = re.compile(r".*__|lp|lprior|log_?lik\w*|\w+?_?(rep|pred|ppc|sim)")
# A fit explains a variable if it leaves less than this share of its sd.
_EXPLAINED = 2e-3
_MOST_SCALARS = 12
# A longer derived variable is no stand-in for a parameter, unless the model has as many coordinates.
_LONGEST = 1000


def possible_parameters(model: ProbabilisticModel, drawn: Drawn, chosen: Array, positions: Array) -> list[str]:
    """`chosen` are the numbers of some draws, and `positions` are theirs."""
    density = model.density
    assert density
    longest = max(_LONGEST, density.problem.size)
    names = [variable.name for variable in density.variables if len(variable.entries) <= longest]
    values = {name: array.reshape(len(array), -1) for name, array in density.values(positions, names).items()}
    # The last entry stands for each variable. The first of a vector is often simpler than the rest.
    last_entries = {name: array[:, -1] for name, array in values.items() if array.size}
    scalars = [last_entries[name] for name in model.free_names if values[name].shape[1] == 1][:_MOST_SCALARS]

    known = {*model.derived_names, *(variable.name for variable in density.variables)}
    unshared = {name: array.ravel()[chosen] for name, array in drawn.unmatched.items() if name not in known}
    unshared = {name: array for name, array in unshared.items() if not _NO_PARAMETER.fullmatch(name) and np.ptp(array)}
    unshared |= {
        name: last_entries[name] for name in model.free_names if name not in drawn.values and name in last_entries
    }
    shared = [entries for name, entries in last_entries.items() if name in drawn.values]
    return [
        name for name, entries in unshared.items() if not any(_is_copy(entries, other, scalars) for other in shared)
    ]


def _is_copy(first: Array, second: Array, scalars: list[Array]) -> bool:
    for standard, effect in ((first, second), (second, first)):
        # A scalar would explain itself.
        others = [each for each in scalars if each is not effect]
        if _is_linear(effect, [standard, *others, *(standard * each for each in others)]):
            return True
        if not (effect > 0).all():
            continue
        if _is_linear(np.log(effect), [standard]):
            return True
        if (standard > 0).all() and _is_linear(np.log(effect), [np.log(standard)]):
            return True
    return False


def _is_linear(target: Array, columns: list[Array]) -> bool:
    design = np.column_stack([np.ones_like(target), *(column - column.mean() for column in columns)])
    if not np.isfinite(design).all() or not np.isfinite(target).all():
        return False
    left = target - design @ np.linalg.lstsq(design, target)[0]
    return bool(left.std() < _EXPLAINED * target.std())
