"""A formula and a table, as a Bambi model. A formula may call only the functions that are listed here."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from importlib.util import find_spec
from itertools import pairwise
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from conjcheck.analytic.core.domains import BINARY, COUNT, POSITIVE, Domain
from conjcheck.analytic.core.errors import InputError, RowError, unknown
from conjcheck.analytic.core.rows import as_numbers
from conjcheck.analytic.core.variables import Support, label_text
from conjcheck.mcmc_models.from_bambi import small_indicators
from conjcheck.validation.inputs.priors.by_parameter import named_priors
from conjcheck.validation.inputs.solved.formula.default_priors import set_default_priors
from conjcheck.validation.inputs.solved.groups import in_groups, naming
from conjcheck.validation.inputs.successes import successes
from conjcheck.validation.inputs.tables.frames import read_frame
from conjcheck.validation.options import Keys, Reading


def _of_one(name: str) -> Callable[..., Any]:
    """NumPy would take a second argument as the place for its result."""

    def function(*arguments: Any, **keywords: Any) -> Any:
        if len(arguments) != 1 or keywords:
            raise ValueError(f"{name} takes one argument")
        return getattr(np, name)(*arguments)

    return function


_MATHS = {name: _of_one(name) for name in ("log", "log2", "log10", "log1p", "exp", "sqrt", "abs")}
_PROPORTIONS = ("p", "prop", "proportion")
FUNCTIONS = (*_MATHS, "I", "C", "center", "scale", "poly", "bs", "offset", *_PROPORTIONS)
# Each with the values that its response may take.
FAMILIES: dict[str, Domain | None] = {
    **dict.fromkeys(("gaussian", "t", "binomial", "cumulative")),
    "bernoulli": BINARY,
    **dict.fromkeys(("poisson", "negativebinomial"), COUNT),
    **dict.fromkeys(("gamma", "exponential", "weibull"), POSITIVE),
    "beta": Domain("between 0 and 1", lambda v: (v > 0) & (v < 1)),
}
_ALSO = {"normal": "gaussian", "logistic": "bernoulli", "student": "t", "studentt": "t", "ordinal": "cumulative"}
# What people write in R, and what stands for it here.
_FROM_R = {
    "cbind": "in place of cbind(events, others), write p(events, trials)",
    "Surv": "in place of Surv(time, status), write the time alone, and name the status with --event",
    **dict.fromkeys(("factor", "as.factor"), "in place of factor(x), write C(x)"),
    **dict.fromkeys(("s", "ns", "rcs"), "for a spline, write bs(x, df=4)"),
}
_STATUS, _MOST_LEVELS = "censoring", 100


class Fit(NamedTuple):
    spec: Any
    group: str | None
    left_out: int
    # The variables whose priors were given.
    chosen: set[str]
    # The places in the table of the rows that were used.
    rows: np.ndarray


def columns_in(formula: str) -> list[str]:
    """The columns that the formula names, once every function in it is known to be allowed."""
    from formulae.scanner import Scanner

    try:
        if formula.count("`") % 2 or formula.count("~") != 1:
            raise ValueError("it needs one ~, and backquotes in pairs")
        tokens = Scanner(formula).scan()
    except Exception as error:
        why = "write a power as I(x ** 2)" if str(error).endswith("^") else error
        raise InputError(f"formula must be such as 'y ~ x + (1|group)', not {formula!r}: {why}") from None
    found = []
    for i, (token, after) in enumerate(pairwise(tokens)):
        name = token.lexeme.strip("`")
        if after.kind == "LEFT_PAREN" and token.kind in (
            "IDENTIFIER",
            "BQNAME",
            "RIGHT_PAREN",
            "RIGHT_BRACKET",
            "RIGHT_BRACE",
        ):
            if name in _FROM_R:
                raise InputError(f"formula: {_FROM_R[name]}")
            if token.kind != "IDENTIFIER" or name not in (*FUNCTIONS, *(f"np.{each}" for each in _MATHS)):
                raise InputError(f"formula: {unknown('function', name, FUNCTIONS)}")
        elif token.kind in ("IDENTIFIER", "BQNAME") and after.kind != "EQUAL" and tokens[i - 1].kind != "LEFT_BRACKET":
            found.append(name)
    return list(dict.fromkeys(found))


def _family(name: object) -> str:
    squeezed = "".join(filter(str.isalpha, str(name).casefold()))
    if _ALSO.get(squeezed, squeezed) not in FAMILIES:
        raise unknown("family", name, FAMILIES)
    return _ALSO.get(squeezed, squeezed)


def _numbers(frame: pd.DataFrame, column: str, domain: Domain) -> np.ndarray:
    try:
        values = as_numbers(column, frame[column].astype(object).to_numpy(), binary=domain is BINARY)
        for row in np.flatnonzero(~(np.isnan(values) | domain.holds(values)))[:1]:
            raise RowError(column, int(row), domain.complaint(values[row]))
    except RowError as error:
        raise InputError(f"column {error.role!r}, row {error.row + 1}: {error.problem}") from None
    return values


def _has_two_labels(column: pd.Series) -> bool:
    labels = column.dropna().drop_duplicates()
    return len(labels) == 2 and bool(pd.to_numeric(labels.astype(object), errors="coerce").isna().all())


def _ordered(frame: pd.DataFrame, column: str, labels: Sequence[Any] | None) -> pd.Categorical:
    """An ordinal response, from its least level. Words have no order of their own."""
    if column not in frame:
        raise InputError("the cumulative family needs a column as its response")
    cells = frame[column]
    if labels is None and getattr(cells.dtype, "ordered", False):
        labels = list(cells.cat.categories)
    elif labels is None and cells.dtype.kind in "iuf":
        labels = sorted(cells.dropna().unique())
    elif labels is None:
        seen = ",".join(map(label_text, cells.dropna().unique()[:10]))
        raise InputError(
            f"column {column!r} holds words ({seen}), so give their order with labels, from the least; "
            "in Python, make it an ordered Categorical"
        )
    levels, text = list(dict.fromkeys(map(label_text, labels))), cells.astype(object).map(label_text, "ignore")
    for row in np.flatnonzero(text.notna() & ~text.isin(levels))[:1]:
        raise InputError(f"column {column!r}, row {row + 1}: {unknown('level', text[row], levels)}")
    if not 2 < text.nunique() <= _MOST_LEVELS:
        raise InputError(
            f"an ordinal response has from 3 to {_MOST_LEVELS} levels, and {column!r} has {text.nunique():,}"
        )
    return pd.Categorical(text, levels, ordered=True)


def _with_levels(frame: pd.DataFrame, response: str, baseline: object, notes: Sequence[str]) -> pd.DataFrame:
    """Text as categories, with the baseline first wherever it is one."""
    labels, found = {}, set[str]()
    for name in frame.select_dtypes(exclude=["number", "bool"]):
        if name == response:
            labels[name] = (
                frame[name].cat.remove_unused_categories() if frame[name].dtype == "category" else frame[name]
            )
            continue
        text = frame[name].astype(object).map(label_text)
        levels = sorted(set(text))
        if len(levels) > 10 and pd.to_numeric(text, errors="coerce").notna().mean() > 0.5:
            raise InputError(" ".join([f"column {name!r} holds both numbers and text.", *notes]))
        if getattr(frame[name].dtype, "ordered", False):
            levels = [level for level in map(label_text, frame[name].cat.categories) if level in levels]
        levels.sort(key=lambda level: level != label_text(baseline))
        labels[name] = pd.Categorical(text, levels, ordered=True)
        found.update(levels)
    if baseline is not None and label_text(baseline) not in found:
        raise InputError(f"versus: {unknown('level', baseline, sorted(found))}")
    return frame.assign(**labels)


def _supports(spec: Any) -> dict[str, Support]:
    component = spec.parameters[spec.family.likelihood.parent]
    effects = [*["Intercept"] * bool(component.intercept_term), *component.common_terms, "common"]
    spreads = [name + ending for name in component.group_specific_terms for ending in ("", "_sigma")]
    spreads += [*["group_specific"] * bool(spreads), *spec.marginal_parameters]
    supports = dict.fromkeys(effects, Support.REAL) | dict.fromkeys(spreads, Support.POSITIVE)
    return supports | ({"threshold": Support.REAL} if spec.family.name == "cumulative" else {})


def _priors(spec: Any, given: Keys | Sequence[Keys]) -> dict[str, Any]:
    import bambi
    from pymc.distributions.transforms import ordered

    component, priors = spec.parameters[spec.family.likelihood.parent], dict[str, Any]()
    stated = named_priors(given, _supports(spec))
    every = {"common": component.common_terms, "group_specific": component.group_specific_terms}
    shared = {name: stated[key] for key, terms in every.items() if key in stated for name in terms}
    for name, (family, arguments) in (shared | {key: each for key, each in stated.items() if key not in every}).items():
        if name == "threshold" and spec.family.name == "cumulative":
            start = arguments.get("mu", 0) + np.linspace(-1, 1, len(spec.response_term.levels) - 1)
            arguments = arguments | {"transform": ordered, "initval": start}
        prior, term = bambi.Prior(family, **arguments), name.removesuffix("_sigma")
        is_varying = term in component.group_specific_terms
        priors[term if is_varying else name] = bambi.Prior("Normal", mu=0, sigma=prior) if is_varying else prior
    return priors


def _require_usable(spec: Any, frame: pd.DataFrame) -> None:
    component = spec.parameters[spec.family.likelihood.parent]
    for name, term in (component.common_terms | component.offset_terms | {"the response": spec.response_term}).items():
        values = np.reshape(term.data, (len(frame), -1))
        for row in np.flatnonzero(~np.isfinite(values.astype(float)).all(axis=1))[:1]:
            raise InputError(f"formula: {name} is not a finite number in row {frame.index[row] + 1}")
        if name in component.common_terms and not (values.size and np.ptp(values, axis=0).all()):
            raise InputError(f"formula: {name} has a column that never varies, so the data say nothing of it")


def fits_of(formula: str, data: Any, options: Mapping[str, Any], reading: Reading) -> tuple[list[Fit], list[str]]:
    """One for each group, and notes on the table. `options` may hold family, link, priors, event, versus and by."""
    if find_spec("bambi") is None:
        raise InputError("formulas need Bambi: run pip install '.[formula]' in the clone")

    if data is None:
        raise InputError("a formula needs a table")
    family, event, columns = _family(options.get("family", "gaussian")), options.get("event"), columns_in(formula)
    if (by := options.get("by")) is not None and not isinstance(by, str):
        raise InputError("beside a formula, by must name a column")
    if by in columns:
        raise InputError(f"by gives each {by} a fit of its own, so {by} cannot be in the formula too")
    frame, notes = read_frame(data, reading, [*columns, *filter(None, [event, by])])
    column, predictors = formula.split("~")[0].strip().strip("`"), columns_in("1 ~" + formula.split("~")[1])
    if column in predictors:
        raise InputError(f"formula: {column} is the response, so it cannot be a predictor too")
    if family != "binomial" and column not in frame and column.split("(")[0].strip() in _PROPORTIONS:
        raise InputError(f"formula: {column} counts events among trials, so it needs the binomial family, not {family}")
    if family == "cumulative":
        frame[column] = _ordered(frame, column, options.get("labels"))
    elif "labels" in options:
        raise InputError("beside a formula, labels gives the order of the response's levels in the cumulative family")
    elif column in frame:
        if family == "binomial":
            raise InputError(
                f"the binomial family needs p({column}, TRIALS) as the response; for yes or no, use bernoulli"
            )
        if family != "bernoulli" and _has_two_labels(frame[column]):
            raise InputError(f"column {column!r} holds two labels, so it needs the bernoulli family")
        if reading.success is not None and family == "bernoulli":
            frame[column], remarks = successes(frame[column], reading.success)
            notes += remarks
        frame[column] = _numbers(frame, column, FAMILIES[family] or Domain("a finite number", np.isfinite))
    if reading.success is not None and (family != "bernoulli" or column not in frame):
        raise InputError("success is for the bernoulli family, with a column as its response")
    if event:
        frame[event] = _numbers(frame, event, BINARY)
    (groups, remarks), fits = in_groups(frame, by), []
    for group, rows in groups.items():
        with naming(by, group):
            make = partial(_bambi_model, formula, rows.drop(columns=[by] if by else []), family, options, notes)
            # The terms' names must be known before their priors can be read.
            if priors := _priors(spec := make(None), options.get("priors", ())):
                del spec
                spec = make(priors)
            set_default_priors(spec, given=priors)
            chosen, kept = {name + "_sigma" * ("|" in name) for name in priors}, rows.dropna().index.to_numpy()
            fits.append(Fit(spec, group, len(rows) - len(kept), chosen, kept))
    return fits, [*notes, *remarks]


def _bambi_model(
    formula: str, frame: pd.DataFrame, family: str, options: Mapping[str, Any], notes: Sequence[str], priors: Any
) -> Any:
    import bambi

    event, (response, predictors) = options.get("event"), (side.strip() for side in formula.split("~"))
    kept = _with_levels(frame.dropna(), response.strip("`"), options.get("versus"), notes)
    if kept.empty:
        raise InputError(f"no row has a value in every one of: {', '.join(frame)}")
    if event:
        status = _STATUS + "_" * max(map(len, kept)) * (_STATUS in kept)
        kept[status], formula = (
            np.where(kept[event] == 1, "none", "right"),
            f"censored({response}, {status}) ~ {predictors}",
        )
    # Bambi's default for these is the inverse, under which a mean may be negative.
    link = options.get("link", "log" if family == "gamma" else None)
    try:
        with warnings.catch_warnings(action="ignore"), small_indicators(len(kept)):
            namespace = _MATHS | {"np": SimpleNamespace(**_MATHS)}
            spec = bambi.Model(
                formula,
                kept.reset_index(drop=True),
                family,
                priors,
                link=link,
                auto_scale=False,
                extra_namespace=namespace,
            )
    except Exception as error:
        raise InputError(f"Bambi cannot use the formula {formula!r}: {error or type(error).__name__}") from None
    _require_usable(spec, kept)
    return spec
