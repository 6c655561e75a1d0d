"""Arithmetic on named quantities, such as 'exp(-shape * w[b])'.

Text is split into tokens and parsed by recursive descent into nested tuples, so it is never run as Python.
'exp(a + 1)' becomes ("exp", ("+", "a", 1.0)), and '-a' becomes ("*", -1.0, "a").
"""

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
# One expression or, for a whole vector, an expression for each label.
type Parsed = Expression | dict[str, Expression]
# A kind ("name", "number", "function" or "sign") and the text.
type Token = tuple[str, str]

_UNARY_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "exp": np.exp,
    "expm1": np.expm1,
    "log": np.log,
    "log2": np.log2,
    "log10": np.log10,
    "log1p": np.log1p,
    "sqrt": np.sqrt,
    "abs": np.abs,
    "tanh": np.tanh,
    "logit": special.logit,
    "invlogit": special.expit,
    "expit": special.expit,
    "sigmoid": special.expit,
    "probit": special.ndtri,
    "invprobit": special.ndtr,
}
_REDUCTIONS: dict[str, Callable[..., Any]] = {
    "sum": lambda *values: sum(values),
    "mean": lambda *values: sum(values) / len(values),
    "min": lambda *values: reduce(np.minimum, values),
    "max": lambda *values: reduce(np.maximum, values),
}
_FUNCTIONS = _UNARY_FUNCTIONS | _REDUCTIONS
_OPERATIONS = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "^": np.power} | _FUNCTIONS
_PRECEDENCE = {"+": 1, "-": 1, "*": 2, "/": 2, "^": 3}
_SIGN_SPELLINGS = {"−": "-", "×": "*", "≤": "<=", "≥": ">=", "**": "^"}
_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
# 'name = body', but not 'name == body'.
_DEFINITION = re.compile(r"(?s)\s*([^\W\d][\w ]*?)\s*=(?!=)(.*)")
# The sign that follows the last token. It is worded to read well in an error message.
_END = "the end"
# Keeps the descent well within Python's limit on recursion.
_MOST_TOKENS = 200


def evaluate(expression: Expression, values: Mapping[str, Any]) -> Array:
    """Return the expression's value, given a number or an array for each of its names."""
    if isinstance(expression, tuple):
        operation, *arguments = expression
        with np.errstate(all="ignore"):
            return _OPERATIONS[operation](*(evaluate(argument, values) for argument in arguments))
    if isinstance(expression, str):
        return np.asarray(values[expression], dtype=float)
    return np.asarray(expression, dtype=float)


def subexpressions(expression: Expression) -> Iterator[Expression]:
    """Yield the expression and everything inside it, depth first."""
    yield expression
    if isinstance(expression, tuple):
        for argument in expression[1:]:
            yield from subexpressions(argument)


def names_in(expression: Expression) -> list[str]:
    """Return the distinct names that an expression uses, in order of appearance."""
    return list(dict.fromkeys(part for part in subexpressions(expression) if isinstance(part, str)))


def written(expression: Expression, least_binding: int = 0) -> str:
    """Return the expression as text.

    It is put in brackets if its outermost operation has a precedence below `least_binding`, where a sum's is 1 and a
    product's is 2.
    """
    if isinstance(expression, str):
        return expression
    if not isinstance(expression, tuple):
        return f"{expression:.12g}"
    operation, *arguments = expression
    if operation in _FUNCTIONS:
        return f"{operation}({', '.join(map(written, arguments))})"
    precedence = _PRECEDENCE[operation]
    # (a ^ b) ^ c, a - (b - c) and a / (b / c) all need their brackets.
    left = written(arguments[0], precedence + 1 if operation == "^" else precedence)
    right = written(arguments[1], precedence + 1 if operation in ("-", "/") else precedence)
    is_negation = expression[:2] == ("*", -1.0)
    text = f"-{right}" if is_negation else f"{left} {operation} {right}"
    return f"({text})" if precedence < least_binding else text


class Scope:
    """The names that an expression may use: entries, whole vectors, and quantities that were defined from those."""

    def __init__(self, variables: Iterable[Variable], defined: Mapping[str, Expression] | None = None) -> None:
        self.defined = dict(defined or {})
        self._meanings: dict[str, Parsed] = {}
        for variable in variables:
            self._meanings |= {entry: entry for entry in variable.entries}
            if variable.labels:
                prefix = f"{variable.name}["
                self._meanings[variable.name] = {entry[len(prefix) : -1]: entry for entry in variable.entries}
        self._meanings |= self.defined

    def is_scalar(self, name: str) -> bool:
        return not isinstance(self._meanings[name], dict)

    def tokens(self, text: str) -> list[Token]:
        """Split text into tokens, and refuse any name or function that is not known."""
        tokens = []
        for match in re.finditer(self._token_pattern(text), text):
            kind = str(match.lastgroup)
            word = match[0]
            if kind == "unknown":
                raise unknown("parameter", word, filter(self.is_scalar, self._meanings))
            if kind == "function" and word not in _FUNCTIONS:
                raise unknown("function", word, _FUNCTIONS)
            if kind == "sign":
                word = _SIGN_SPELLINGS.get(word, word)
            tokens.append((kind, word))
        return tokens

    def _token_pattern(self, text: str) -> str:
        """Return a regular expression for one token of `text`, with a named group for each kind."""
        # A label may hold any character, so the known names are looked for first, and the longest of them first.
        names = sorted((name for name in self._meanings if name in text), key=len, reverse=True)
        any_name = "|".join(map(re.escape, names)) if names else "(?!)"  # which never matches
        alternatives = [
            rf"(?P<name>(?:{any_name})(?![\w\[(]))",
            rf"(?P<number>{_NUMBER})",
            r"(?P<function>[\w.]+(?=\s*\())",
            r"(?P<unknown>\w+(?:\[.*?\])?)",
            r"(?P<sign>[<>]=?|\*\*|\S)",
        ]
        return "|".join(alternatives)

    def parsed(self, tokens: Sequence[Token]) -> Parsed:
        """Parse tokens that stand for one number or for a whole vector."""
        if len(tokens) > _MOST_TOKENS:
            raise InputError(f"an expression may have {_MOST_TOKENS} names, numbers and signs, not {len(tokens):,}")
        parser = _ExpressionParser(tokens, self._meanings)
        parsed = parser.sum()
        parser.expect(_END)
        return parsed

    def scalar(self, tokens: Sequence[Token]) -> Expression:
        """Parse tokens that must stand for one number."""
        parsed = self.parsed(tokens)
        if isinstance(parsed, dict):
            first_label = next(iter(parsed))
            raise InputError(f"this is a whole vector: name one entry of it, such as [{first_label}]")
        return parsed

    def define(self, text: str) -> None:
        """Add a quantity such as 'rr=exp(mu)'.

        One without a name is called by its text. A vector gives a quantity for each label.
        """
        match = _DEFINITION.fullmatch(text)
        name = match[1] if match else text.strip()
        body = match[2] if match else text
        parsed = self.parsed(self.tokens(body))
        if isinstance(parsed, dict):
            scalars = {f"{name}[{label}]": expression for label, expression in parsed.items()}
        else:
            scalars = {name: parsed}
        if not all(names_in(expression) for expression in scalars.values()):
            raise InputError(f"{body.strip()!r} uses no parameter")
        for new_name, meaning in (scalars | {name: parsed}).items():
            if self._meanings.setdefault(new_name, meaning) != meaning:
                raise InputError(f"the name {new_name!r} is taken")
        for new_name, expression in scalars.items():
            # A parameter under its own name is nothing new.
            if new_name != expression:
                self.defined[new_name] = expression


def _apply(operation: str, *arguments: Parsed) -> Parsed:
    """Return the operation applied to its arguments, label by label if any of them is a vector."""
    vectors = [argument for argument in arguments if isinstance(argument, dict)]
    if not vectors:
        return (operation, *arguments)
    labels = vectors[0].keys()
    if any(vector.keys() != labels for vector in vectors):
        raise InputError("vectors in one expression must have the same labels")
    by_label: dict[str, Expression] = {}
    for label in labels:
        scalars = [argument[label] if isinstance(argument, dict) else argument for argument in arguments]
        by_label[label] = (operation, *scalars)
    return by_label


class _ExpressionParser:
    """A recursive descent parser, with a method for each rule of this grammar:

    sum     = product {("+" | "-") product}
    product = power {("*" | "/") power}
    power   = ("+" | "-") power | atom ["^" power]
    atom    = "(" sum ")" | number | name | call
    call    = function "(" sum {"," sum} ")"
    """

    def __init__(self, tokens: Sequence[Token], meanings: Mapping[str, Parsed]) -> None:
        # The next token is the last of the stack.
        self._stack = [("sign", _END), *reversed(tokens)]
        self._meanings = meanings

    def _accept(self, *signs: str) -> str | None:
        """Consume and return the next token if it is one of these signs."""
        kind, text = self._stack[-1]
        if kind != "sign" or text not in signs:
            return None
        self._stack.pop()
        return text

    def expect(self, sign: str) -> None:
        if not self._accept(sign):
            _, text = self._stack[-1]
            raise InputError(f"expected {sign}, and found {text}")

    def sum(self) -> Parsed:
        total = self._product()
        while sign := self._accept("+", "-"):
            total = _apply(sign, total, self._product())
        return total

    def _product(self) -> Parsed:
        product = self._power()
        while sign := self._accept("*", "/"):
            product = _apply(sign, product, self._power())
        return product

    def _power(self) -> Parsed:
        if self._accept("+"):
            return self._power()
        if self._accept("-"):
            return _apply("*", -1.0, self._power())
        base = self._atom()
        if self._accept("^"):
            return _apply("^", base, self._power())
        return base

    def _atom(self) -> Parsed:
        if self._accept("("):
            inner = self.sum()
            self.expect(")")
            return inner
        kind, text = self._stack.pop()
        if kind == "sign":
            raise InputError(f"expected a name or a number, and found {text}")
        if kind == "number":
            return float(text)
        if kind == "function":
            return self._call(text)
        return self._meanings[text]

    def _call(self, function: str) -> Parsed:
        self.expect("(")
        arguments = [self.sum()]
        while self._accept(","):
            arguments.append(self.sum())
        self.expect(")")
        if function in _UNARY_FUNCTIONS and len(arguments) > 1:
            raise InputError(f"{function} takes one argument, not {len(arguments)}")
        first = arguments[0]
        if function in _REDUCTIONS and len(arguments) == 1 and isinstance(first, dict):
            # As in sum(w), which runs over the vector's entries.
            return _apply(function, *first.values())
        return _apply(function, *arguments)
