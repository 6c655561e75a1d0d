"""From a formula, or a Bambi model, to the draft of a case."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from conjcheck.analytic.core.errors import InputError
from conjcheck.analytic.core.expressions import Expression
from conjcheck.mcmc_models.from_bambi import CENTRED, converted, effect_labels, varying_terms
from conjcheck.validation.inputs.priors.notation import NamedLaw
from conjcheck.validation.inputs.solved.drafts import Draft
from conjcheck.validation.inputs.solved.formula.formulas import Fit, fits_of
from conjcheck.validation.inputs.solved.formula.predictions import formula_predictor, survival_by_arm
from conjcheck.validation.inputs.solved.formula.replicates import likelihood_of, other_parameters
from conjcheck.validation.options import Reading
from conjcheck.validation.results.digests import digest_of
from conjcheck.validation.results.records.case import CaseRecord
from conjcheck.validation.results.wording import listed, sentence

_OPTIONS = ("family", "link", "priors", "event", "versus", "by", "correlated", "labels")
# By family: what the exponential of a coefficient is under the log link.
_WITH_RATIOS = {
    **dict.fromkeys(("bernoulli", "binomial"), "risk_ratio"),
    **dict.fromkeys(("poisson", "negativebinomial"), "rate_ratio"),
    **dict.fromkeys(("weibull", "exponential"), "time_ratio"),
    **dict.fromkeys(("gamma", "beta", "cumulative"), "mean_ratio"),
}
_MOST_RATIOS = 50


def _shown(value: Any) -> Any:
    """To five digits, and once where all are equal."""
    if np.asarray(value).dtype.kind not in "iuf":
        return str(value)
    values = [float(f"{each:.5g}") for each in np.ravel(value)]
    return values[0] if len(set(values)) == 1 else values


def _baselines(spec: Any) -> dict[str, str]:
    """By categorical term: the level that has no coefficient."""
    found = dict[str, str]()
    for name, term in spec.parameters[spec.family.likelihood.parent].common_terms.items():
        column = name if name in spec.data else name.removeprefix("C(").removesuffix(")")
        if term.kind == "categoric" and column in spec.data:
            left = set(map(str, spec.data[column].dropna().unique())) - set(map(str, term.levels))
            found |= {term.alias or name: left.pop()} if len(left) == 1 else {}
    return found


def _ratios(spec: Any) -> dict[str, Expression]:
    """What the link makes of each coefficient. A spline's weights, and levels without a baseline, are no ratios."""
    family, baselines, found = spec.family, _baselines(spec), dict[str, Expression]()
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


def _meanings(spec: Any) -> list[str]:
    """What a reader must know to read the coefficients."""
    family, notes = spec.family, [f"{name} is compared with {level!r}." for name, level in _baselines(spec).items()]
    link = family.link[family.likelihood.parent].name
    ratio = {"logit": "an odds ratio", "log": "a ratio of means"}.get(link)
    ratio = f"{ratio}, not of hazards" if link == "log" and family.name in ("weibull", "exponential") else ratio
    if family.name == "cumulative":
        ratio = ratio and f"{ratio} for a higher level"
        notes.append(f"The response's levels are in the order {' < '.join(map(str, spec.response_term.levels))}.")
    has_terms = spec.parameters[family.likelihood.parent].common_terms
    return notes + [f"A coefficient is the logarithm of {ratio}."] * bool(has_terms and ratio)


def _events(spec: Any) -> float | None:
    response = np.reshape(spec.response_term.data, (len(spec.response_term.data), -1))
    is_count = spec.family.name in ("bernoulli", "binomial", "beta_binomial", "poisson", "negativebinomial")
    return float(response[:, 0].sum()) if is_count else None


def _on_correlation(spec: Any, correlated: bool) -> list[str]:
    """lme4 correlates a group's effects and Bambi does not, so a reader must be told which."""
    factors = varying_terms(spec.parameters[spec.family.likelihood.parent])
    several = {factor: labels for factor, terms in factors.items() if len(labels := effect_labels(terms)) > 1}
    if correlated and not several:
        raise InputError("correlated needs a group with two varying effects or more, as in (x|group)")
    several = {factor: ["intercept" if each == "1" else each for each in own] for factor, own in several.items()}
    how = "correlated, with an LKJ(1) prior on their correlations" if correlated else "uncorrelated"
    return [f"the varying effects of {factor} ({listed(labels)}) were {how}" for factor, labels in several.items()]


def bambi_draft(spec: Any, correlated: bool = False) -> Draft:
    choices = _on_correlation(spec, correlated)
    model, priors, hidden, coefficients = converted(spec, correlated)
    laws = {
        name: str(NamedLaw(family, {key: _shown(value) for key, value in arguments.items()}))
        for name, (family, arguments) in priors.items()
    }
    family, formulas = spec.family, [spec.formula.main, *spec.formula.additionals]
    link = family.link[family.likelihood.parent].name
    terms = [term for each in spec.conditional_parameters.values() for term in each.common_terms.values()]
    data = {"response": spec.response_term.data} | {term.name: term.data for term in terms}
    for component in spec.conditional_parameters.values():
        data |= {name: term.data for name, term in component.offset_terms.items()}
        data |= {name: np.c_[term.group_index, term.predictor] for name, term in component.group_specific_terms.items()}
    centred = [name for name in laws if name.endswith(CENTRED)]
    notes = [
        f"{name} is the intercept at the predictors' means, which is where Bambi puts its prior." for name in centred
    ]
    hint = " lme4 would correlate them, as the option correlated does." * (not correlated)
    notes += [sentence(choice) + hint for choice in choices]
    correlations = [each.name for each in model.deterministics if f"{each.name}_partial" in hidden]
    description = CaseRecord(
        name=f"{family.name} regression",
        model=f"{family.name} regression",
        statement="; ".join(
            [f"{', '.join(formulas)}, {link} link", *(f"{name} ~ {law}" for name, law in laws.items())]
        ),
        prior=laws,
        n=len(spec.response_term.data),
        events=_events(spec),
        data_sha256=digest_of({name: np.asarray(values, dtype=float) for name, values in data.items()}, None),
        reported=[*(coefficients or ["threshold" if family.name == "cumulative" else "Intercept"]), *correlations],
        choices=choices,
        notes=[*_meanings(spec), *notes],
    )
    return Draft(
        model,
        description,
        hidden,
        unscalable=hidden - set(centred),
        additions={"survival_by": curves} if (curves := survival_by_arm(spec)) else {},
        standing=_ratios(spec),
        predicting=partial(formula_predictor, spec),
        baselines=_baselines(spec),
        likelihood=likelihood_of(spec),
    )


def _formula_draft(fit: Fit, correlated: bool) -> Draft:
    draft = bambi_draft(fit.spec, correlated)._replace(rows=fit.rows)
    assumed = ", ".join(name for name in draft.description.prior if name.removesuffix(CENTRED) not in fit.chosen)
    notes = [f"No prior was given for {assumed}: a weak one on the scale of the data was chosen."] * bool(assumed)
    return draft.described(left_out=fit.left_out, group=fit.group).noted(notes)


def formula_drafts(formula: str, data: Any, options: Mapping[str, Any], reading: Reading) -> list[Draft]:
    for key in options.keys() - set(_OPTIONS):
        raise InputError(f"{key} does not go with a formula, which names its own columns")
    fits, notes = fits_of(formula, data, options, reading)
    first, *others = (_formula_draft(fit, bool(options.get("correlated"))) for fit in fits)
    return [first.noted(of_table=notes), *others]
