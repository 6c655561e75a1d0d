"""Rewrites or refuses the forms that stanli 0.24 is known to evaluate wrongly, and without an error.

- In `y ~ normal(mu, 1) T[0, ]`, with a container on the left and only scalars on the right, Stan's compiler multiplies
  the log normaliser by the container's length, and marks the product as an integer. C++ ignores the mark, but stanli
  rounds. A loop over the container means the same, and has no such product.
- In a branch that depends on a parameter, `v[2:3] = v[1:2]` overwrites what it has yet to read. It is given a copy.
- In such a branch, a recursive function's vector comes back empty. That is refused.

The text must have no comments, and only empty strings.
"""

import re
from collections import defaultdict
from collections.abc import Callable

from conjcheck.front_ends.stan.source import StanSource, braced_parts, bracketed_list

_DISTRIBUTED_AS = re.compile(r"~\s*\w+\s*\(")
_TRUNCATION = re.compile(r"\s*T\s*\[[^;]*;")
_INDEXED_ASSIGNMENT = re.compile(r"\b(?P<name>\w+)\s*\[[^;=]*]\s*=(?!=)(?P<value>[^;]+);")
# What changes only the view of a variable: indices, conversions, brackets and transposes.
_VIEWING = re.compile(r"\[.*]|\bto_\w+|[()'\s]", re.DOTALL)
_FUNCTION = re.compile(r"(?P<returned>[^{}();]*?)\b(?P<name>\w+)\s*\([^{};]*\)\s*\{")
_SCALAR_TYPES = ("real", "int", "void")


class BeyondInterpreter(Exception):
    """The program has a form that may be evaluated wrongly, and that cannot be rewritten."""


def mended(text: str, compiles: Callable[[str], bool]) -> str:
    """Only Stan's compiler knows the types, so a rewriting that depends on them is tried on it, by `compiles`."""
    _refuse_recursive_containers(StanSource(text).block("functions"))
    return _with_truncation_in_loops(_INDEXED_ASSIGNMENT.sub(_from_a_copy, text), compiles)


def _from_a_copy(assignment: re.Match[str]) -> str:
    value = assignment["value"]
    if _VIEWING.sub("", value) != assignment["name"]:
        return assignment[0]
    left_side = assignment[0].removesuffix(f"{value};")
    return f"{left_side} {{{value}}}[1];"


def _refuse_recursive_containers(functions: str) -> None:
    """`functions` is the body of that block."""
    returning_containers = []
    calls: dict[str, set[str]] = defaultdict(set)
    for header, body in braced_parts(functions):
        if declared := _FUNCTION.search(header + "{"):
            calls[declared["name"]].update(re.findall(r"(\w+)\s*\(", body))
            if declared["returned"].strip() not in _SCALAR_TYPES:
                returning_containers.append(declared["name"])
    for name in returning_containers:
        reached = set(calls[name])
        for _ in calls:
            reached.update(*(calls.get(called, ()) for called in list(reached)))
        if name in reached:
            raise BeyondInterpreter(f"{name} may call itself and returns a container, which it can get wrong")


def _with_truncation_in_loops(text: str, compiles: Callable[[str], bool]) -> str:
    # From the last, so that the places of the earlier statements stay as they were.
    for tilde in reversed(list(_DISTRIBUTED_AS.finditer(text))):
        arguments, end = bracketed_list(text, tilde.end())
        if truncation := _TRUNCATION.match(text, end):
            text = _rewritten(text, slice(tilde.start(), truncation.end()), arguments, compiles)
    return text


def _rewritten(text: str, right_side: slice, arguments: list[str], compiles: Callable[[str], bool]) -> str:
    """The program with one statement as a loop, if it has the faulty form."""
    after = text[right_side.stop :]
    scalars = [f"real scalar_{k}_ = {argument};" for k, argument in enumerate(arguments) if argument.strip()]
    for start in _possible_starts(text, right_side.start):
        before = text[:start]
        left_side = text[start : right_side.start]
        if not compiles(f"{before} {{ print({left_side}); }} {after}"):
            continue
        loop = f"for (truncated_entry_ in {left_side}) truncated_entry_ {text[right_side]}"
        if compiles(f"{before} {{ {' '.join(scalars)} {loop} }} {after}"):
            return f"{before} {{ {loop} }} {after}"
        return text
    raise BeyondInterpreter(f"it may get the truncation in {text[right_side]} wrong")


def _possible_starts(text: str, tilde: int) -> list[int]:
    """Of the statement with this `~`: each place after a brace or a bracket since the last statement, or an `else`."""
    previous_end = text.rfind(";", 0, tilde) + 1
    marks = re.finditer(r"[{})]|\belse\b", text[previous_end:tilde])
    return [previous_end, *(previous_end + mark.end() for mark in marks)]
