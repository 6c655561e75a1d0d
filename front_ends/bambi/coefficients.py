"""What the coefficients of a regression mean: their baselines, their ratios, and what a reader must be told."""

from typing import Any

import numpy as np

from conjcheck.analytic.core.errors import InputError
from conjcheck.analytic.core.expressions import Expression
from conjcheck.analytic.core.phrases import listed
from conjcheck.front_ends.bambi.conversion import effect_labels, varying_terms
from conjcheck.front_ends.bambi.replicates import other_parameters

# By family: what the exponential of a coefficient is under the log link.
_WITH_RATIOS = {
    **dict.fromkeys(("bernoulli", "binomial"), "risk_ratio"),
    **dict.fromkeys(("poisson", "negativebinomial"), "rate_ratio"),
    **dict.fromkeys(("weibull", "exponential"), "time_ratio"),
    **dict.fromkeys(("gamma", "beta", "cumulative"), "mean_ratio"),
}
_MOST_RATIOS = 50


def baselines_of(spec: Any) -> dict[str, str]:
    """By categorical term: the level that has no coefficient."""
    found = dict[str, str]()
    for name, term in spec.parameters[spec.family.likelihood.parent].common_terms.items():
        column = name if name in spec.data else name.removeprefix("C(").removesuffix(")")
        if term.kind == "categoric" and column in spec.data:
            left = set(map(str, spec.data[column].dropna().unique())) - set(map(str, term.levels))
            found |= {term.alias or name: left.pop()} if len(left) == 1 else {}
    return found


def ratios_of(spec: Any) -> dict[str, Expression]:
    """What the link makes of each coefficient. A spline's weights, and levels without a baseline, are no ratios."""
    family, baselines, found = spec.family, baselines_of(spec), dict[str, Expression]()
    link, entries = family.link[family.likelihood.parent].name, list[str]()
    for term in spec.parameters[family.likelihood.parent].common_terms.values():
        name, axes = term.alias or term.name, list(term.coords.values())
        if not axes:
            entries.append(name)
        elif name in baselines or (term.kind == "interaction" and term.categorical):
            entries += [f"{name}[{level}]" for level in axes[0]]
    entries = entries[:_MOST_RATIOS] if family.name in _WITH_RATIOS else []
    if link == "log" and family.name in ("weibull", "exponential"):
        # Hazards are proportional: h(t) is t^(shape − 1) over the mean to the power of the shape, times a constant.
        shape = other_parameters(spec).get("alpha", "alpha") if family.name == "weibull" else 1.0
        for entry in entries if "alpha" not in spec.conditional_parameters else ():
            found[f"hazard_ratio[{entry}]"] = ("exp", ("*", -1.0, entry if shape == 1 else ("*", shape, entry)))
    kind = "odds_ratio" if link == "logit" else _WITH_RATIOS.get(family.name) if link == "log" else None
    return found | {f"{kind}[{entry}]": ("exp", entry) for entry in entries if kind}


def meanings_of(spec: Any) -> list[str]:
    """What a reader must know to read the coefficients."""
    family, notes = spec.family, [f"{name} is compared with {level!r}." for name, level in baselines_of(spec).items()]
    link = family.link[family.likelihood.parent].name
    ratio = {"logit": "an odds ratio", "log": "a ratio of means"}.get(link)
    ratio = f"{ratio}, not of hazards" if link == "log" and family.name in ("weibull", "exponential") else ratio
    if family.name == "cumulative":
        ratio = ratio and f"{ratio} for a higher level"
        notes.append(f"The response's levels are in the order {' < '.join(map(str, spec.response_term.levels))}.")
    has_terms = spec.parameters[family.likelihood.parent].common_terms
    return notes + [f"A coefficient is the logarithm of {ratio}."] * bool(has_terms and ratio)


def events_in(spec: Any) -> float | None:
    response = np.reshape(spec.response_term.data, (len(spec.response_term.data), -1))
    is_count = spec.family.name in ("bernoulli", "binomial", "beta_binomial", "poisson", "negativebinomial")
    return float(response[:, 0].sum()) if is_count else None


def correlation_choices(spec: Any, correlated: bool) -> list[str]:
    """lme4 correlates a group's effects and Bambi does not, so a reader must be told which."""
    factors = varying_terms(spec.parameters[spec.family.likelihood.parent])
    several = {factor: labels for factor, terms in factors.items() if len(labels := effect_labels(terms)) > 1}
    if correlated and not several:
        raise InputError("correlated needs a group with two varying effects or more, as in (x|group)")
    several = {factor: ["intercept" if each == "1" else each for each in own] for factor, own in several.items()}
    how = "correlated, with an LKJ(1) prior on their correlations" if correlated else "uncorrelated"
    return [f"the varying effects of {factor} ({listed(labels)}) were {how}" for factor, labels in several.items()]
