"""What the coefficients of a regression mean: their baselines, their ratios, and what a reader must be told."""

from typing import Any

import numpy as np

from conjcheck.analytic.core.errors import InputError
from conjcheck.analytic.core.expressions import Expression
from conjcheck.analytic.core.phrases import listed
from conjcheck.front_ends.bambi.terms import (
    as_columns,
    effect_labels,
    link_name,
    mean_component,
    other_parameters,
    reported_name,
    varying_terms,
)

# The families that have ratios, each with what the exponential of a coefficient is under the log link.
_LOG_LINK_RATIOS = {
    "bernoulli": "risk_ratio",
    "binomial": "risk_ratio",
    "poisson": "rate_ratio",
    "negativebinomial": "rate_ratio",
    "weibull": "time_ratio",
    "exponential": "time_ratio",
    "gamma": "mean_ratio",
    "beta": "mean_ratio",
    "cumulative": "mean_ratio",
}
_LIFETIME_FAMILIES = ("weibull", "exponential")
_COUNT_FAMILIES = ("bernoulli", "binomial", "beta_binomial", "poisson", "negativebinomial")
# The most coefficients whose ratios are shown unasked.
_MOST_RATIOS = 50


def baselines_of(spec: Any) -> dict[str, str]:
    """The level that has no coefficient, by categorical term."""
    baselines = {}
    for name, term in mean_component(spec).common_terms.items():
        column = name if name in spec.data else name.removeprefix("C(").removesuffix(")")
        if term.kind != "categoric" or column not in spec.data:
            continue
        levels = set(map(str, spec.data[column].dropna().unique()))
        omitted = levels - set(map(str, term.levels))
        if len(omitted) == 1:
            baselines[term.alias or name] = omitted.pop()
    return baselines


def ratios_of(spec: Any) -> dict[str, Expression]:
    """The odds ratios, rate ratios and so on that the link makes of the coefficients, by name."""
    family = spec.family.name
    link = link_name(spec)
    if family not in _LOG_LINK_RATIOS or link not in ("logit", "log"):
        return {}
    entries = _log_ratio_entries(spec)[:_MOST_RATIOS]
    ratios = {}
    if link == "log" and family in _LIFETIME_FAMILIES:
        ratios = _hazard_ratios(spec, entries)
    kind = "odds_ratio" if link == "logit" else _LOG_LINK_RATIOS[family]
    for entry in entries:
        ratios[f"{kind}[{entry}]"] = ("exp", entry)
    return ratios


def _log_ratio_entries(spec: Any) -> list[str]:
    """The coefficients that compare two cases. A spline's weights do not, nor do levels without a baseline."""
    baselines = baselines_of(spec)
    entries = []
    for term in mean_component(spec).common_terms.values():
        name = reported_name(term)
        axes = list(term.coords.values())
        if not axes:
            entries.append(name)
        elif name in baselines or (term.kind == "interaction" and term.categorical):
            entries += [f"{name}[{level}]" for level in axes[0]]
    return entries


def _hazard_ratios(spec: Any, entries: list[str]) -> dict[str, Expression]:
    """The hazard ratios exp(-shape × coefficient), if all rows share one shape.

    Hazards are then proportional: h(t) is t^(shape − 1) over the mean to the power of the shape, times a constant.
    """
    if "alpha" in spec.conditional_parameters:
        return {}
    shape = other_parameters(spec).get("alpha", "alpha") if spec.family.name == "weibull" else 1.0
    ratios: dict[str, Expression] = {}
    for entry in entries:
        scaled: Expression = entry if shape == 1 else ("*", shape, entry)
        ratios[f"hazard_ratio[{entry}]"] = ("exp", ("*", -1.0, scaled))
    return ratios


def meanings_of(spec: Any) -> list[str]:
    """What a reader must know to read the coefficients."""
    notes = [f"{name} is compared with {level!r}." for name, level in baselines_of(spec).items()]
    if spec.family.name == "bernoulli" and isinstance(spec.response_term.success, str):
        notes.append(f"An event is a row in which {spec.response_term.name} is {spec.response_term.success!r}.")
    if spec.family.name == "cumulative":
        order = " < ".join(map(str, spec.response_term.levels))
        notes.append(f"The response's levels are in the order {order}.")
    ratio = _ratio_in_words(spec)
    if ratio and mean_component(spec).common_terms:
        notes.append(f"A coefficient is the logarithm of {ratio}.")
    return notes


def _ratio_in_words(spec: Any) -> str | None:
    link = link_name(spec)
    if link not in ("logit", "log"):
        return None
    ratio = "an odds ratio" if link == "logit" else "a ratio of means"
    if link == "log" and spec.family.name in _LIFETIME_FAMILIES:
        return f"{ratio}, not of hazards"
    if spec.family.name == "cumulative":
        return f"{ratio} for a higher level"
    return ratio


def events_in(spec: Any) -> float | None:
    """The total of the response, if it counts events."""
    if spec.family.name not in _COUNT_FAMILIES:
        return None
    response = np.reshape(spec.response_term.data, (len(spec.response_term.data), -1))
    return float(response[:, 0].sum())


def amount_in(spec: Any) -> str | None:
    """The data in words, if the response has trials or is of lifetimes."""
    response = as_columns(spec.response_term.data)
    rows = len(response)
    has_two_columns = response.shape[1] == 2
    if spec.family.name in ("binomial", "beta_binomial") and has_two_columns:
        return f"{response[:, 1].sum():,.0f} trials in {rows:,} rows"
    if not spec.response_term.is_censored:
        return None
    events = int((response[:, -1] == 0).sum())
    return f"{rows:,} rows (events: {events:,}; censored: {rows - events:,})"


def correlation_choices(spec: Any, correlated: bool) -> list[str]:
    """A clause for each factor with several varying effects, which says whether they were correlated.

    lme4 correlates a group's effects and Bambi does not, so a reader must be told which.
    """
    how = "correlated, with an LKJ(1) prior on their correlations" if correlated else "uncorrelated"
    choices = []
    for factor, terms in varying_terms(mean_component(spec)).items():
        labels = ["intercept" if label == "1" else label for label in effect_labels(terms)]
        if len(labels) > 1:
            choices.append(f"the varying effects of {factor} ({listed(labels)}) were {how}")
    if correlated and not choices:
        raise InputError("correlated needs a group with two varying effects or more, as in (x|group)")
    return choices
