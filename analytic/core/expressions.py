"""Arithmetic on named quantities, such as 'exp(-shape * w[b])'. It is parsed by recursive descent, and never run."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import reduce
from typing import Any

import numpy as np
from scipy import special

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.errors import InputError, unknown
from conjcheck.analytic.core.variables import Variable

# A name, a number, or an operation followed by its arguments.
type Expression = str | float | tuple[Any, ...]
# Expressions by label, for a whole vector.
type Parsed = Expression | dict[str, Expression]
type Token = tuple[str, str]

_OF_ONE: dict[str, Callable[..., Any]] = {
    **{name: getattr(np, name) for name in ("exp", "expm1", "log", "log2", "log10", "log1p", "sqrt", "abs", "tanh")},
    "logit": special.logit,
    **dict.fromkeys(("invlogit", "expit", "sigmoid"), special.expit),
    "probit": special.ndtri,
    "invprobit": special.ndtr,
}
_OF_SEVERAL: dict[str, Callable[..., Any]] = {
    "sum": lambda *values: sum(values),
    "mean": lambda *values: sum(values) / len(values),
    "min": lambda *values: reduce(np.minimum, values),
    "max": lambda *values: reduce(np.maximum, values),
}
_OPERATIONS = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "^": np.power} | _OF_ONE | _OF_SEVERAL
_BINDING = {"+": 1, "-": 1, "*": 2, "/": 2, "^": 3}
_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_SYMBOLS = {"−": "-", "×": "*", "≤": "<=", "≥": ">=", "**": "^"}
# Keeps the descent well within Python's limit on recursion.
_MOST_TOKENS = 200


def evaluate(expression: Expression, values: Mapping[str, Any]) -> Array:
    if isinstance(expression, tuple):
        with np.errstate(all="ignore"):
            return _OPERATIONS[expression[0]](*(evaluate(part, values) for part in expression[1:]))
    return np.asarray(values[expression] if isinstance(expression, str) else expression, dtype=float)


def parts(expression: Expression) -> Iterator[Expression]:
    yield expression
    for part in expression[1:] if isinstance(expression, tuple) else ():
        yield from parts(part)


def names_in(expression: Expression) -> list[str]:
    return list(dict.fromkeys(part for part in parts(expression) if isinstance(part, str)))


def written(expression: Expression, least_binding: int = 0) -> str:
    """In brackets, if its last operation binds less tightly than that: 1 is a sum's, and 2 a product's."""
    if not isinstance(expression, tuple):
        return expression if isinstance(expression, str) else f"{expression:.12g}"
    operation, *arguments = expression
    if operation.isalnum():
        return f"{operation}({', '.join(map(written, arguments))})"
    binding = _BINDING[operation]
    # Only a sum or a product may stand on the right of its own kind without brackets.
    first = written(arguments[0], binding + (operation == "^"))
    second = written(arguments[1], binding + (operation in "-/"))
    text = f"-{second}" if expression[:2] == ("*", -1.0) else f"{first} {operation} {second}"
    return f"({text})" if binding < least_binding else text


class Scope:
    """The names that an expression may use: entries, whole vectors, and quantities that were defined from those."""

    def __init__(self, variables: Iterable[Variable], defined: Mapping[str, Expression] | None = None) -> None:
        self.defined, self._known = dict(defined or {}), dict[str, Parsed]()
        for variable in variables:
            self._known |= {entry: entry for entry in variable.entries}
            if variable.labels:
                self._known[variable.name] = {entry[len(variable.name) + 1 : -1]: entry for entry in variable.entries}
        self._known |= self.defined

    def is_scalar(self, name: str) -> bool:
        return not isinstance(self._known[name], dict)

    def tokens(self, text: str) -> list[Token]:
        """Each with its kind. A label may hold any character, so the known names are looked for first."""
        present = sorted((name for name in self._known if name in text), key=len, reverse=True)
        known = "|".join(map(re.escape, present)) or "(?!)"
        kinds = (
            rf"(?P<name>(?:{known})(?![\w\[(]))|(?P<number>{_NUMBER})|(?P<function>[\w.]+(?=\s*\())"
            r"|(?P<word>\w+(?:\[.*?\])?)|(?P<sign>[<>]=?|\*\*|\S)"
        )
        found = []
        for match in re.finditer(kinds, text):
            kind, word = str(match.lastgroup), match[0]
            if kind == "word":
                raise unknown("parameter", word, filter(self.is_scalar, self._known))
            if kind == "function" and word not in _OPERATIONS:
                raise unknown("function", word, _OF_ONE | _OF_SEVERAL)
            found.append((kind, _SYMBOLS.get(word, word) if kind == "sign" else word))
        return found

    def parsed(self, tokens: Sequence[Token]) -> Parsed:
        if len(tokens) > _MOST_TOKENS:
            raise InputError(f"an expression may have {_MOST_TOKENS} names, numbers and signs, not {len(tokens):,}")
        parser = _Parser(tokens, self._known)
        found = parser.total()
        parser.expect("the end")
        return found

    def scalar(self, tokens: Sequence[Token]) -> Expression:
        if isinstance(found := self.parsed(tokens), dict):
            raise InputError(f"this is a whole vector: name one entry of it, such as [{next(iter(found))}]")
        return found

    def define(self, text: str) -> None:
        """From 'rr=exp(mu)'. Without a name it is called by its text, and a vector gives a quantity for each label."""
        match = re.fullmatch(r"(?s)\s*([^\W\d][\w ]*?)\s*=(?!=)(.*)", text)
        name, body = match.groups() if match else (text.strip(), text)
        found = self.parsed(self.tokens(body))
        each = {f"{name}[{label}]": part for label, part in found.items()} if isinstance(found, dict) else {name: found}
        if not all(map(names_in, each.values())):
            raise InputError(f"{body.strip()!r} uses no parameter")
        for key, value in (each | {name: found}).items():
            if self._known.setdefault(key, value) != value:
                raise InputError(f"the name {key!r} is taken")
        self.defined |= {key: value for key, value in each.items() if key != value}


def _applied(operation: str, *arguments: Parsed) -> Parsed:
    """Label by label, where an argument is a vector."""
    vectors = [each for each in arguments if isinstance(each, dict)]
    if not vectors:
        return (operation, *arguments)
    if any(each.keys() != vectors[0].keys() for each in vectors):
        raise InputError("vectors in one expression must have the same labels")
    return {
        label: (operation, *(each[label] if isinstance(each, dict) else each for each in arguments))
        for label in vectors[0]
    }


class _Parser:
    def __init__(self, tokens: Sequence[Token], known: Mapping[str, Parsed]) -> None:
        self._left, self._known = [("sign", "the end"), *reversed(tokens)], known

    def _take(self, *signs: str) -> str | None:
        kind, text = self._left[-1]
        return self._left.pop()[1] if kind == "sign" and text in signs else None

    def expect(self, sign: str) -> None:
        if not self._take(sign):
            raise InputError(f"expected {sign}, and found {self._left[-1][1]}")

    def total(self) -> Parsed:
        found = self._product()
        while sign := self._take("+", "-"):
            found = _applied(sign, found, self._product())
        return found

    def _product(self) -> Parsed:
        found = self._power()
        while sign := self._take("*", "/"):
            found = _applied(sign, found, self._power())
        return found

    def _power(self) -> Parsed:
        if sign := self._take("+", "-"):
            return _applied("*", -1.0, self._power()) if sign == "-" else self._power()
        found = self._atom()
        return _applied("^", found, self._power()) if self._take("^") else found

    def _atom(self) -> Parsed:
        if self._take("("):
            found = self.total()
            self.expect(")")
            return found
        kind, text = self._left.pop()
        if kind == "sign":
            raise InputError(f"expected a name or a number, and found {text}")
        if kind != "function":
            return float(text) if kind == "number" else self._known[text]
        self.expect("(")
        arguments = [self.total()]
        while self._take(","):
            arguments.append(self.total())
        self.expect(")")
        if text in _OF_SEVERAL:
            only = arguments[0]
            return _applied(text, *(only.values() if isinstance(only, dict) and not arguments[1:] else arguments))
        if arguments[1:]:
            raise InputError(f"{text} takes one argument, not {len(arguments)}")
        return _applied(text, *arguments)
