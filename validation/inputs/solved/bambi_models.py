"""From a formula, or a Bambi model, to the draft of a case."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from conjcheck.analytic.core.errors import InputError
from conjcheck.mcmc_models.from_bambi import CENTRED, converted
from conjcheck.validation.inputs.priors.notation import NamedLaw
from conjcheck.validation.inputs.solved.drafts import Draft
from conjcheck.validation.inputs.solved.formula_replicates import likelihood_of
from conjcheck.validation.inputs.solved.formulas import Fit, fits_of
from conjcheck.validation.options import Reading
from conjcheck.validation.results.digests import digest_of
from conjcheck.validation.results.records import CaseRecord

_OPTIONS = ("family", "link", "priors", "event", "versus", "by")


def _shown(value: Any) -> Any:
    """To five digits, and once where all are equal."""
    if np.asarray(value).dtype.kind not in "iuf":
        return str(value)
    values = [float(f"{each:.5g}") for each in np.ravel(value)]
    return values[0] if len(set(values)) == 1 else values


def _nearest(spec: Any) -> str:
    if spec.family.name == "gaussian":
        return "Any number of coefficients can be solved if their priors are normal, beside up to three varying terms"
    if any(each.group_specific_terms for each in spec.conditional_parameters.values()):
        return "Outside the gaussian family, keep to one varying intercept and two coefficients, or drop varying terms"
    return "Outside the gaussian family, keep to about eight coefficients, or loosen the tolerance"


def _meanings(spec: Any) -> list[str]:
    """What a reader must know to read the coefficients."""
    family = spec.family
    terms = spec.parameters[family.likelihood.parent].common_terms
    baselines = [
        f"{name} is compared with {left.pop()!r}."
        for name, term in terms.items()
        if term.kind == "categoric" and name in spec.data
        if len(left := set(map(str, spec.data[name].dropna().unique())) - set(map(str, term.levels))) == 1
    ]
    link = family.link[family.likelihood.parent].name
    ratio = {"logit": "an odds ratio", "log": "a ratio of means"}.get(link)
    ratio = f"{ratio}, not of hazards" if link == "log" and family.name in ("weibull", "exponential") else ratio
    return [*baselines, *[f"A coefficient is the logarithm of {ratio}."] * bool(terms and ratio)]


def _events(spec: Any) -> float | None:
    response = np.reshape(spec.response_term.data, (len(spec.response_term.data), -1))
    is_count = spec.family.name in ("bernoulli", "binomial", "beta_binomial", "poisson", "negativebinomial")
    return float(response[:, 0].sum()) if is_count else None


def bambi_draft(spec: Any) -> Draft:
    model, priors, hidden, coefficients = converted(spec)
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
        reported=coefficients or ["Intercept"],
        notes=[*_meanings(spec), *notes],
    )
    return Draft(
        model,
        description,
        hidden,
        unscalable=hidden - set(centred),
        nearest=_nearest(spec),
        likelihood=likelihood_of(spec),
    )


def _far_intercept(spec: Any) -> list[str]:
    """Under the log link, Bambi's prior for the intercept ignores the response's unit."""
    parent = spec.family.likelihood.parent
    component = spec.parameters[parent]
    if spec.family.link[parent].name != "log" or not component.intercept_term:
        return []
    response = np.reshape(spec.response_term.data, (len(spec.response_term.data), -1))[:, 0]
    offsets = sum(np.mean(term.data) for term in component.offset_terms.values())
    if (mean := np.mean(response.astype(float))) <= 0:
        return []
    level, prior = np.log(mean) - offsets, component.intercept_term.prior.args
    distance = abs(level - float(prior["mu"])) / float(prior["sigma"])
    return [
        f"The data put the intercept near {level:.1f}, which is {distance:.1f} sds out in its default prior. Change "
        f"""the unit, or give a prior that suits it, such as Intercept="Normal({level:.0f}, 2.5)"."""
    ] * bool(distance > 2)


def _formula_draft(fit: Fit) -> Draft:
    draft = bambi_draft(fit.spec)
    assumed = ", ".join(name for name in draft.description.prior if name.removesuffix(CENTRED) not in fit.chosen)
    notes = [f"No prior was given for {assumed}: Bambi's default is used."] * bool(assumed)
    if "Intercept" not in fit.chosen:
        notes += _far_intercept(fit.spec)
    return draft.described(left_out=fit.left_out, group=fit.group).noted(notes)


def formula_drafts(formula: str, data: Any, options: Mapping[str, Any], reading: Reading) -> list[Draft]:
    for key in options.keys() - set(_OPTIONS):
        raise InputError(f"{key} does not go with a formula, which names its own columns")
    fits, notes = fits_of(formula, data, options, reading)
    first, *others = map(_formula_draft, fits)
    return [first.noted(of_table=notes), *others]
