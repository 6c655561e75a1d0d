"""Rewrites the truncated statements that stanli's interpreter gets wrong.

For `y ~ normal(mu, 1) T[0, ]` with a container on the left and only scalars on the right, Stan's compiler multiplies
the log normaliser by the container's length, and marks that product as an integer. C++ ignores the mark, but stanli
0.24 rounds the product. A loop over the container means the same, and has no such product.

The compiler itself tells the types: each rewriting is tried on it. The text must have no comments, and only empty
strings.
"""

import re
from collections.abc import Callable

from conjcheck.front_ends.stan.source import bracketed_list

_DISTRIBUTED_AS = re.compile(r"~\s*\w+\s*\(")
_TRUNCATION = re.compile(r"\s*T\s*\[[^;]*;")


class UnreadableTruncation(Exception):
    """A truncated statement whose left side could not be found."""


def with_truncation_in_loops(text: str, compiles: Callable[[str], bool]) -> str:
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
    raise UnreadableTruncation(" ".join(text[right_side].split()))


def _possible_starts(text: str, tilde: int) -> list[int]:
    """Of the statement with this `~`: each place after a brace or a bracket since the last statement, or an `else`."""
    previous_end = text.rfind(";", 0, tilde) + 1
    marks = re.finditer(r"[{})]|\belse\b", text[previous_end:tilde])
    return [previous_end, *(previous_end + mark.end() for mark in marks)]
