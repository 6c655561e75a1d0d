"""A formula and a table: checks the response, orders the levels, and drafts a regression for each group."""

from collections.abc import Sequence
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np
import pandas as pd

from conjcheck.analytic.core.domains import BINARY, COUNT, POSITIVE, Domain
from conjcheck.analytic.core.errors import InputError, RowError, unknown
from conjcheck.analytic.core.phrases import sentence
from conjcheck.analytic.core.rows import as_numbers
from conjcheck.analytic.core.variables import label_text
from conjcheck.front_ends.bambi.formula_syntax import PROPORTIONS, columns_in
from conjcheck.validation.inputs.priors.by_parameter import named_priors
from conjcheck.validation.inputs.solved.drafts import Draft, draft_of
from conjcheck.validation.inputs.solved.groups import in_groups, naming
from conjcheck.validation.inputs.successes import successes
from conjcheck.validation.inputs.tables.frames import read_frame
from conjcheck.validation.options import AnalysisOptions, Reading, names_of

# The options that go with a formula.
_OPTIONS = ("family", "link", "prior", "event", "versus", "by", "correlated", "labels", *names_of(Reading))
# Each family, with the values that its response may take if it is a column of numbers. None allows any.
FAMILIES: dict[str, Domain | None] = {
    "gaussian": None,
    "t": None,
    "binomial": None,
    "cumulative": None,
    "bernoulli": BINARY,
    "poisson": COUNT,
    "negativebinomial": COUNT,
    "gamma": POSITIVE,
    "exponential": POSITIVE,
    "weibull": POSITIVE,
    "beta": Domain("between 0 and 1", lambda values: (values > 0) & (values < 1)),
}
_FINITE = Domain("a finite number", np.isfinite)
_SYNONYMS = {"normal": "gaussian", "logistic": "bernoulli", "student": "t", "studentt": "t", "ordinal": "cumulative"}
# Of an ordinal response.
_MOST_LEVELS = 100
# A column of text with more levels than this, and mostly numbers, is taken for numbers with a mistake among them.
_MOST_NUMERIC_LEVELS = 10


def _family(stated: object) -> str:
    """Bambi's name for a family, however the user spelled it."""
    letters = "".join(filter(str.isalpha, str(stated).casefold()))
    family = _SYNONYMS.get(letters, letters)
    if family not in FAMILIES:
        raise unknown("family", stated, FAMILIES)
    return family


def _numbers(frame: pd.DataFrame, column: str, domain: Domain) -> np.ndarray:
    """A column as numbers of this domain, with NaN where it is empty."""
    try:
        values = as_numbers(column, frame[column].astype(object).to_numpy(), binary=domain is BINARY)
        is_allowed = np.isnan(values) | domain.holds(values)
        if not is_allowed.all():
            row = int(is_allowed.argmin())
            raise RowError(column, row, domain.complaint(values[row]))
    except RowError as error:
        raise InputError(f"column {error.role!r}, row {error.row + 1}: {error.problem}") from None
    return values


def _has_two_labels(column: pd.Series) -> bool:
    """Whether the column holds just two values, neither of which is a number."""
    labels = column.dropna().drop_duplicates()
    return len(labels) == 2 and bool(pd.to_numeric(labels.astype(object), errors="coerce").isna().all())


def _ordinal_response(frame: pd.DataFrame, column: str, labels: Sequence[Any] | None) -> pd.Categorical:
    """The response as ordered categories. `labels` gives the order, from the least level."""
    if column not in frame:
        raise InputError("the cumulative family needs a column as its response")
    cells = frame[column]
    if labels is None:
        labels = _natural_order(cells, column)
    levels = list(dict.fromkeys(map(label_text, labels)))
    text = cells.astype(object).map(label_text, na_action="ignore")
    unknown_rows = np.flatnonzero(text.notna() & ~text.isin(levels))
    if unknown_rows.size:
        row = unknown_rows[0]
        raise InputError(f"column {column!r}, row {row + 1}: {unknown('level', text[row], levels)}")
    level_count = text.nunique()
    if not 2 < level_count <= _MOST_LEVELS:
        raise InputError(f"an ordinal response has from 3 to {_MOST_LEVELS} levels, and {column!r} has {level_count:,}")
    return pd.Categorical(text, levels, ordered=True)


def _natural_order(cells: pd.Series, column: str) -> list[Any]:
    """The levels of numbers or of an ordered Categorical, from the least. Words have no order of their own."""
    if getattr(cells.dtype, "ordered", False):
        return list(cells.cat.categories)
    if cells.dtype.kind in "iuf":
        return sorted(cells.dropna().unique())
    examples = ",".join(map(label_text, cells.dropna().unique()[:10]))
    raise InputError(
        f"column {column!r} holds words ({examples}), so give their order with labels, from the least; "
        "in Python, make it an ordered Categorical"
    )


def _with_levels(frame: pd.DataFrame, response: str, baseline: object, notes: Sequence[str]) -> pd.DataFrame:
    """The table with its text as categories. The baseline comes first in every predictor that has it."""
    columns = {}
    predictor_levels: set[str] = set()
    for name in frame.select_dtypes(exclude=["number", "bool"]):
        if name != response:
            columns[name] = _categorical_predictor(frame[name], baseline, notes)
            predictor_levels.update(columns[name].categories)
        elif frame[name].dtype == "category":
            columns[name] = frame[name].cat.remove_unused_categories()
    if baseline is not None and label_text(baseline) not in predictor_levels:
        raise InputError(f"versus: {unknown('level', baseline, sorted(predictor_levels))}")
    return frame.assign(**columns)


def _categorical_predictor(cells: pd.Series, baseline: object, notes: Sequence[str]) -> pd.Categorical:
    """The column as categories: the baseline, and then the rest in their own order or else alphabetically."""
    text = cells.astype(object).map(label_text)
    levels = sorted(set(text))
    if len(levels) > _MOST_NUMERIC_LEVELS and pd.to_numeric(text, errors="coerce").notna().mean() > 0.5:
        raise InputError(" ".join([f"column {cells.name!r} holds both numbers and text.", *notes]))
    if getattr(cells.dtype, "ordered", False):
        levels = [level for level in map(label_text, cells.cat.categories) if level in levels]
    levels.sort(key=lambda level: level != label_text(baseline))
    return pd.Categorical(text, levels, ordered=True)


def _response_name(formula: str) -> str:
    return formula.split("~")[0].strip().strip("`")


def _convert_response(frame: pd.DataFrame, formula: str, family: str, options: AnalysisOptions) -> list[str]:
    """Turns the response in `frame` into what the family takes. Returns notes on how it was read."""
    response = _response_name(formula)
    success = options.reading.success
    predictors = columns_in("1 ~" + formula.split("~")[1])
    if response in predictors:
        raise InputError(f"formula: {response} is the response, so it cannot be a predictor too")
    is_proportion = response not in frame and response.split("(")[0].strip() in PROPORTIONS
    if is_proportion and family != "binomial":
        raise InputError(
            f"formula: {response} counts events among trials, so it needs the binomial family, not {family}"
        )
    notes: list[str] = []
    if family == "cumulative":
        frame[response] = _ordinal_response(frame, response, options.shape.labels)
    elif options.shape.labels is not None:
        raise InputError("beside a formula, labels gives the order of the response's levels in the cumulative family")
    elif response in frame:
        if family == "binomial":
            raise InputError(
                f"the binomial family needs p({response}, TRIALS) as the response; for yes or no, use bernoulli"
            )
        if family != "bernoulli" and _has_two_labels(frame[response]):
            raise InputError(f"column {response!r} holds two labels, so it needs the bernoulli family")
        cells = frame[response]
        if success is not None and family == "bernoulli":
            frame[response], notes = successes(cells, success)
        frame[response] = _numbers(frame, response, FAMILIES[family] or _FINITE)
        if success is None and family == "bernoulli":
            notes = _event_note(cells, frame[response])
    if success is not None and (family != "bernoulli" or response not in frame):
        raise InputError("success is for the bernoulli family, with a column as its response")
    return notes


def _event_note(cells: pd.Series, outcomes: pd.Series) -> list[str]:
    """Which label the model gives the probability of, unless that is 1."""
    labels = [label_text(label) for label in cells[outcomes == 1].unique()]
    if not labels or labels == ["1"]:
        return []
    return [f"An event is a row in which {cells.name} is {' or '.join(map(repr, labels))}."]


def _read_table(formula: str, family: str, data: Any, options: AnalysisOptions) -> tuple[pd.DataFrame, list[str]]:
    """Reads the columns that are used. Also returns notes on how they were read."""
    by = options.roles.by
    event = options.roles.event
    columns = columns_in(formula)
    if by is not None and not isinstance(by, str):
        raise InputError("beside a formula, by must name a column")
    if by in columns:
        raise InputError(f"by gives each {by} a fit of its own, so {by} cannot be in the formula too")
    if event in columns:
        raise InputError(f"{event} says which rows are censored, so it cannot be in the formula too")
    columns += [name for name in (event, by) if name]
    frame, notes = read_frame(data, options.reading, columns)
    notes += _convert_response(frame, formula, family, options)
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
    if formula.event:
        choice = f"rows in which {formula.event} is 0 were right-censored"
        draft = draft.described(choices=[*draft.description.choices, choice]).noted([sentence(choice)])
    if defaulted:
        names = ", ".join(defaulted)
        draft = draft.noted([f"No prior was given for {names}: a weak one on the scale of the data was chosen."])
    return draft.described(left_out=len(rows) - len(complete))


def formula_drafts(formula: str, data: Any, options: AnalysisOptions) -> list[Draft]:
    """The regression that a formula describes, drafted once for each group."""
    unused = options.about_the_model(besides=_OPTIONS)
    if unused:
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
