"""Rewrites a program's calls of Stan's ODE solvers, so that each stops after so many steps.

The tolerances stay as they are, so the values do too, wherever the limit is not reached. The defaults are those of the
Stan Functions Reference.
"""

import re

from conjcheck.front_ends.stan.source import bracketed_list

_CALL = re.compile(r"\b(?P<old>integrate_)?ode_(?P<method>rk45|ckrk|bdf|adams)(?P<controlled>_tol)?\s*\(")
# Both the relative and the absolute one.
_DEFAULT_TOLERANCES = {"rk45": "1e-6", "ckrk": "1e-6", "bdf": "1e-10", "adams": "1e-10"}
# The arguments that come before the two tolerances and the limit: in the present interface, and in the old one.
_LEADING = 4
_OLD_LEADING = 7


def solves_odes(text: str) -> bool:
    return bool(_CALL.search(text))


def with_step_limit(text: str, steps: int) -> str:
    """`text` must have no comments, and only empty strings."""
    # From the last, so that the places of the earlier calls stay as they were.
    for call in reversed(list(_CALL.finditer(text))):
        arguments, end = bracketed_list(text, call.end())
        leading = _OLD_LEADING if call["old"] else _LEADING
        has_controls = len(arguments) > leading if call["old"] else bool(call["controlled"])
        if has_controls:
            least = "fmin" if call["old"] else "min"
            arguments[leading + 2] = f"{least}({arguments[leading + 2]}, {steps})"
        else:
            tolerance = _DEFAULT_TOLERANCES[call["method"]]
            arguments[leading:leading] = [tolerance, tolerance, str(steps)]
        name = f"integrate_ode_{call['method']}" if call["old"] else f"ode_{call['method']}_tol"
        text = f"{text[: call.start()]}{name}({', '.join(arguments)}){text[end:]}"
    return text
