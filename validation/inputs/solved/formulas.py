"""A formula and a table: checks the response, orders the levels, and drafts a regression for each group."""

from collections.abc import Sequence
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np
import pandas as pd

from conjcheck.analytic.core.domains import BINARY, COUNT, POSITIVE, Domain
from conjcheck.analytic.core.errors import InputError, RowError, unknown
from conjcheck.analytic.core.rows import as_numbers
from conjcheck.analytic.core.variables import label_text
from conjcheck.front_ends.bambi.formula_syntax import PROPORTIONS, columns_in
from conjcheck.validation.inputs.priors.by_parameter import named_priors
from conjcheck.validation.inputs.solved.drafts import Draft, draft_of
from conjcheck.validation.inputs.solved.groups import in_groups, naming
from conjcheck.validation.inputs.successes import successes
from conjcheck.validation.inputs.tables.frames import read_frame
from conjcheck.validation.options import AnalysisOptions, Reading, names_of

_OPTIONS = ("family", "link", "prior", "event", "versus", "by", "correlated", "labels", *names_of(Reading))
# Each with the values that its response may take.
FAMILIES: dict[str, Domain | None] = {
    **dict.fromkeys(("gaussian", "t", "binomial", "cumulative")),
    "bernoulli": BINARY,
    **dict.fromkeys(("poisson", "negativebinomial"), COUNT),
    **dict.fromkeys(("gamma", "exponential", "weibull"), POSITIVE),
    "beta": Domain("between 0 and 1", lambda v: (v > 0) & (v < 1)),
}
_ALSO = {"normal": "gaussian", "logistic": "bernoulli", "student": "t", "studentt": "t", "ordinal": "cumulative"}
_MOST_LEVELS = 100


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


def _response_name(formula: str) -> str:
    return formula.split("~")[0].strip().strip("`")


def _check_response(frame: pd.DataFrame, formula: str, family: str, options: AnalysisOptions) -> list[str]:
    """Turns the response in `frame` into what the family takes. Returns notes on how it was read."""
    response = _response_name(formula)
    success = options.reading.success
    if response in columns_in("1 ~" + formula.split("~")[1]):
        raise InputError(f"formula: {response} is the response, so it cannot be a predictor too")
    if family != "binomial" and response not in frame and response.split("(")[0].strip() in PROPORTIONS:
        raise InputError(
            f"formula: {response} counts events among trials, so it needs the binomial family, not {family}"
        )
    notes: list[str] = []
    if family == "cumulative":
        frame[response] = _ordered(frame, response, options.shape.labels)
    elif options.shape.labels is not None:
        raise InputError("beside a formula, labels gives the order of the response's levels in the cumulative family")
    elif response in frame:
        if family == "binomial":
            raise InputError(
                f"the binomial family needs p({response}, TRIALS) as the response; for yes or no, use bernoulli"
            )
        if family != "bernoulli" and _has_two_labels(frame[response]):
            raise InputError(f"column {response!r} holds two labels, so it needs the bernoulli family")
        if success is not None and family == "bernoulli":
            frame[response], notes = successes(frame[response], success)
        frame[response] = _numbers(frame, response, FAMILIES[family] or Domain("a finite number", np.isfinite))
    if success is not None and (family != "bernoulli" or response not in frame):
        raise InputError("success is for the bernoulli family, with a column as its response")
    return notes


def _read_table(formula: str, family: str, data: Any, options: AnalysisOptions) -> tuple[pd.DataFrame, list[str]]:
    """The columns that are used, and notes on them."""
    by = options.roles.by
    event = options.roles.event
    columns = columns_in(formula)
    if by is not None and not isinstance(by, str):
        raise InputError("beside a formula, by must name a column")
    if by in columns:
        raise InputError(f"by gives each {by} a fit of its own, so {by} cannot be in the formula too")
    columns += [name for name in (event, by) if name]
    frame, notes = read_frame(data, options.reading, columns)
    notes += _check_response(frame, formula, family, options)
    if event:
        frame[event] = _numbers(frame, event, BINARY)
    return frame, notes


def _draft(text: str, family: str, rows: pd.DataFrame, options: AnalysisOptions, notes: Sequence[str]) -> Draft:
    """The regression on one group's rows. `notes` are those on the table, which may explain an error."""
    from conjcheck.front_ends.bambi.building import Formula, build_model  # loads Bambi

    complete = rows.dropna()
    if options.roles.by:
        complete = complete.drop(columns=[options.roles.by])
    complete = _with_levels(complete, _response_name(text), options.asking.versus, notes)
    if complete.empty:
        raise InputError(f"no row has a value in every one of: {', '.join(complete)}")
    modelling = options.modelling
    formula = Formula(text, family, modelling.link, options.roles.event, bool(modelling.correlated))
    model, defaulted = build_model(formula, complete, partial(named_priors, options.priors.listed))
    draft = draft_of(model)._replace(table_rows=complete.index.to_numpy())
    if defaulted:
        names = ", ".join(defaulted)
        draft = draft.noted([f"No prior was given for {names}: a weak one on the scale of the data was chosen."])
    return draft.described(left_out=len(rows) - len(complete))


def formula_drafts(formula: str, data: Any, options: AnalysisOptions) -> list[Draft]:
    """One for each group."""
    if unused := options.about_the_model(besides=_OPTIONS):
        raise InputError(f"{unused[0]} does not go with a formula, which names its own columns")
    if find_spec("bambi") is None:
        raise InputError("formulas need Bambi: run pip install '.[formula]' in the clone")
    if data is None:
        raise InputError("a formula needs a table")
    family = _family(options.modelling.family or "gaussian")
    frame, notes = _read_table(formula, family, data, options)
    groups, group_notes = in_groups(frame, options.roles.by)
    drafts = []
    for group, rows in groups.items():
        with naming(options.roles.by, group):
            drafts.append(_draft(formula, family, rows, options, notes).described(group=group))
    drafts[0] = drafts[0].noted(of_table=[*notes, *group_notes])
    return drafts
