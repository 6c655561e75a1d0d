"""What the text of a Stan program says, which BridgeStan's interface does not.

Only a program that Stan has accepted is read, so patterns do where a parser would be needed for any text. Where a
pattern is in doubt, it gives the answer that assumes less.
"""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

# In the order in which they must come.
BLOCKS = (
    "functions",
    "data",
    "transformed data",
    "parameters",
    "transformed parameters",
    "model",
    "generated quantities",
)

_NAME = r"[A-Za-z]\w*"
_INCLUDE_COMMENT_OR_STRING = re.compile(
    r"""\#include\s*(?:<(?P<angled>[^>\n]+)>|"(?P<quoted>[^"\n]+)"|(?P<bare>\S+))|//[^\n]*|/\*.*?\*/|"[^"\n]*" """,
    re.DOTALL | re.VERBOSE,
)
_INNERMOST_BRACKETS = re.compile(r"\([^()\[\]]*\)|\[[^()\[\]]*]")
_RANDOM_CALL = re.compile(r"_rng\s*\(")
# `y ~ normal(...)` or `y[i] ~ normal(...)`, and `normal_lpdf(y | ...)`.
_DISTRIBUTED_AS = re.compile(rf"(?<![\w.])(?P<name>{_NAME})\s*(?:\[[^~;]*])?\s*~\s*(?P<law>[^;]+)")
_DENSITY_OF = re.compile(rf"\b(?P<family>\w+)_lu?p[dm]f\s*\(\s*(?P<name>{_NAME})\s*(?:\[[^|;]*])?\s*[|)]")
_DENSITY_OF_WHOLE = re.compile(rf"_lp[dm]f\s*\(\s*(?:to_vector\s*\(\s*)?({_NAME})\s*[|)]")
# The types whose every entry has a transform of its own.
_ELEMENTWISE_TYPES = ("real", "vector", "row_vector", "matrix")


class Declaration(NamedTuple):
    # Such as "int", "vector" or "simplex". An array has that of its elements.
    kind: str
    # The names in its sizes, bounds, offset and multiplier.
    uses: frozenset[str]

    @property
    def is_elementwise(self) -> bool:
        return self.kind in _ELEMENTWISE_TYPES


def read_text(path: Path) -> str:
    """Stan allows other characters than ASCII only in comments and strings, so their encoding does not matter."""
    return path.read_text(encoding="utf-8-sig", errors="replace")


def expanded(code: str, folders: Sequence[Path]) -> str:
    """The program without its comments, with its strings emptied, and with the text of each file that it includes."""

    def replacement(match: re.Match[str]) -> str:
        if name := match["angled"] or match["quoted"] or match["bare"]:
            # Stan has found the file already, in the same order.
            path = next(folder / name for folder in folders if (folder / name).is_file())
            return expanded(read_text(path), folders) + "\n"
        return '""' if match[0].startswith('"') else " "

    return _INCLUDE_COMMENT_OR_STRING.sub(replacement, code)


def names_in(text: str) -> frozenset[str]:
    return frozenset(re.findall(rf"\b{_NAME}", text))


def _without_brackets(text: str) -> str:
    """With all that stands in round or square brackets left out."""
    count = 1
    while count:
        text, count = _INNERMOST_BRACKETS.subn(" ", text)
    return text


def bracketed_list(text: str, start: int) -> tuple[list[str], int]:
    """The arguments of the call whose bracket opens just before `start`, and where that call ends."""
    arguments = []
    depth = 0
    for place in range(start, len(text)):
        character = text[place]
        if depth == 0 and character in ",)":
            arguments.append(text[start:place])
            start = place + 1
            if character == ")":
                break
        elif character in "([{":
            depth += 1
        elif character in ")]}":
            depth -= 1
    return arguments, start


def braced_parts(text: str) -> Iterator[tuple[str, str]]:
    """Yields what stands before each outermost pair of braces, and what stands in them."""
    depth = 0
    # Where the last pair ended, and where this one's body starts.
    last_end = 0
    start = 0
    for brace in re.finditer(r"[{}]", text):
        if brace[0] == "{":
            depth += 1
            if depth == 1:
                start = brace.end()
            continue
        depth -= 1
        if depth == 0:
            yield text[last_end : start - 1], text[start : brace.start()]
            last_end = brace.end()


def _unconditional(text: str) -> str:
    """The statements that are in no loop, branch or inner block."""
    count = 1
    while count:
        text, count = re.subn(r"\{[^{}]*;[^{}]*}", ";", text)
    return ";".join(each for each in text.split(";") if not re.search(r"\b(if|else|for|while)\b", each))


def _statements(text: str) -> list[str]:
    """Simple statements. One in a loop or a branch without braces keeps its header."""
    return [statement.strip() for statement in re.split(r"[;{}]", text) if statement.strip()]


class StanSource:
    """`text` is a program as `expanded` returns it."""

    def __init__(self, text: str) -> None:
        self.text = text

    @cached_property
    def _blocks(self) -> dict[str, str]:
        """The body of each block that the program has."""
        return {" ".join(title.split()): body for title, body in braced_parts(self.text)}

    def block(self, title: str) -> str:
        return self._blocks.get(title, "")

    def through(self, last_title: str) -> str:
        """The program that ends with this block."""
        titles = BLOCKS[: BLOCKS.index(last_title) + 1]
        return "\n".join(f"{title} {{{self.block(title)}}}" for title in titles)

    def declarations(self, title: str) -> dict[str, Declaration]:
        """By name, for the data or the parameters, whose blocks hold nothing else."""
        declarations = {}
        for statement in self.block(title).split(";"):
            bare = re.sub(r"<[^<>]*>", " ", _without_brackets(statement))
            words = [word for word in re.findall(_NAME, bare) if word != "array"]
            for name in words[1:]:
                declarations[name] = Declaration(words[0], names_in(statement) - set(words))
        return declarations

    def draws_random_numbers(self, title: str) -> bool:
        return bool(_RANDOM_CALL.search(self.block(title)))

    @property
    def prints(self) -> bool:
        return bool(re.search(r"\bprint\s*\(", self.text))

    @cached_property
    def whole_numbers(self) -> frozenset[str]:
        """The generated quantities that are declared as `int`."""
        declared = re.findall(r"\bint\b\s*(?:<[^;]*?>)?\s*([\w\s,]+)", self.block("generated quantities"))
        return names_in(" ".join(declared))

    @cached_property
    def random_quantities(self) -> frozenset[str]:
        """The generated quantities that may depend on a random number, whether by assignment or through a branch."""
        statements = _statements(re.sub(r"=\s*\{", "= ", self.block("generated quantities")))
        random: set[str] = set()
        # A loop can carry a random number back to an earlier statement.
        for _ in statements:
            known = len(random)
            is_past_random_branch = False
            for statement in statements:
                is_random = bool(_RANDOM_CALL.search(statement)) or not random.isdisjoint(names_in(statement))
                assigned = re.findall(rf"({_NAME})\s*(?:\.?[-+*/])?=(?!=)", _without_brackets(statement))
                if is_random and not assigned and re.search(r"\b(if|while|for)\b", statement):
                    is_past_random_branch = True
                if is_random or is_past_random_branch:
                    random.update(assigned)
            if len(random) == known:
                break
        return frozenset(random)

    def _distributions(self, text: str) -> Iterator[tuple[str, str]]:
        """Yields each variable that is given a distribution in this text, with that distribution."""
        for match in _DISTRIBUTED_AS.finditer(text):
            yield match["name"], " ".join(match["law"].split())
        for match in _DENSITY_OF.finditer(text):
            yield match["name"], match["family"]

    @cached_property
    def _density_text(self) -> str:
        return self.block("transformed parameters") + self.block("model")

    @cached_property
    def outcomes(self) -> list[str]:
        """The data that `log_lik` is the likelihood of or, without it, that the model gives a distribution."""
        generated = _statements(self.block("generated quantities") + self.block("transformed parameters"))
        log_lik = ";".join(statement for statement in generated if "log_lik" in names_in(statement))
        data = self.declarations("data")
        for text in (log_lik, self._density_text):
            if names := [name for name, _ in self._distributions(text) if name in data]:
                return list(dict.fromkeys(names))
        return []

    @cached_property
    def prior_texts(self) -> dict[str, str]:
        """For each parameter that has just one statement with `~`, and no other density: what stands to its right."""
        distributions = list(self._distributions(self._density_text))
        names = [name for name, _ in distributions]
        parameters = self.declarations("parameters")
        return {
            name: law for name, law in distributions if name in parameters and names.count(name) == 1 and "(" in law
        }

    @property
    def has_every_constant(self) -> bool:
        """Whether no statement drops a constant, and no parameter is left with the flat prior that Stan implies."""
        if re.search(r"~|_lup[dm]f\b", self.text):
            return False
        # A prior for some entries, or in a branch, may leave the others flat.
        with_priors = set(_DENSITY_OF_WHOLE.findall(_unconditional(self._density_text)))
        return with_priors >= self.declarations("parameters").keys()
