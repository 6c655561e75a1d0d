"""Writes a posterior that was found without MCMC into a record: its summaries, its predictions and its figures."""

from collections.abc import Collection, Mapping, Sequence
from itertools import islice
from typing import Any

import numpy as np

from conjcheck.analytic.core.expressions import written
from conjcheck.analytic.core.variables import Params
from conjcheck.analytic.derived import Derived
from conjcheck.analytic.distributions.base import Distribution, describe
from conjcheck.analytic.reference import Reference
from conjcheck.analytic.solver.solution import StoredSolution
from conjcheck.analytic.updating.model import plain
from conjcheck.analytic.updating.posterior import ClosedForm, Updated
from conjcheck.validation.cases.posterior import Posterior
from conjcheck.validation.cases.predictions import prediction_records
from conjcheck.validation.results import curves
from conjcheck.validation.results.estimates import errors_in, errors_of
from conjcheck.validation.results.records.analyses import Derivation
from conjcheck.validation.results.records.base import Summary
from conjcheck.validation.results.records.case import CaseRecord
from conjcheck.validation.results.records.plots import Curve, Plots
from conjcheck.validation.results.records.reference import Exact, ExactParameter


def _predictives(reference: Reference) -> dict[str, Distribution]:
    """The distribution of each column of a new row, which only a closed form knows."""
    return reference.model.predictives if isinstance(reference, ClosedForm) else {}


def _names_in_order(reference: Reference) -> list[str]:
    """The entries whose distributions are known, and then the derived quantities.

    A solved model's long vectors come after its few other parameters, since those are what they depend on.
    """
    variables = list(reference.variables)
    if reference.source == "model":
        variables.sort(key=lambda variable: len(variable.entries) > curves.MOST_PLOTTED)
    names = []
    for variable in variables:
        names += [name for name in variable.entries if name in reference.marginals]
    return [*names, *reference.derived]


def exact_record(reference: Reference) -> Exact:
    """The record of a reference. Each kind of reference adds what it knows to the summaries that all have."""
    log_evidence = reference.log_evidence()
    parameters = {}
    for name in _names_in_order(reference):
        parameters[name] = ExactParameter(**reference.described[name], errors=errors_in(reference, name))
    predictive = {name: Summary(**describe(marginal)) for name, marginal in _predictives(reference).items()}
    exact = Exact(posterior={}, state={}, log_evidence=log_evidence, parameters=parameters, predictive=predictive)

    if isinstance(reference, ClosedForm):
        model = reference.model
        exact.posterior = model.stated()
        exact.state = model.state()
        exact.predictive_at = plain(model.new_row())
        exact.quadrature_error = model.quadrature_error()
    if isinstance(reference, StoredSolution):
        exact.method = reference.method
        exact.error = reference.error
        exact.state = {"solution": reference.state()}
    _add_weighting(exact, reference)
    if isinstance(reference, Updated):
        _add_maximum_likelihood(exact, reference)
    # Validation turns each number that is not finite into None.
    return Exact.model_validate(exact.model_dump())


def _add_weighting(exact: Exact, reference: Reference) -> None:
    """Adds the Monte Carlo errors of a reference that rests on weighted draws."""
    weighting = reference.weighting
    if not weighting:
        return
    exact.basis = reference.basis
    exact.ess = weighting.ess
    exact.pareto_k = weighting.pareto_k
    if exact.log_evidence is not None:
        exact.log_evidence_error = weighting.log_evidence_error
    for name, parameter in exact.parameters.items():
        if parameter.sd:
            parameter.mcse_mean = parameter.sd / np.sqrt(reference.cdf_error(name).ess)
        else:
            parameter.mcse_mean = parameter.sd


def _add_maximum_likelihood(exact: Exact, reference: Updated) -> None:
    estimate = reference.prior.estimate(reference.rows)
    exact.mle_note = estimate.note
    for name, value in reference.prior.named(estimate).items():
        if name in exact.parameters:
            exact.parameters[name].mle = value
        else:
            exact.other_estimates[name] = value


def add_posterior(record: CaseRecord, posterior: Posterior) -> None:
    """Adds the summaries, with the derived quantities among the parameters; the predictions; and the answer."""
    queries = posterior.queries
    exact = exact_record(posterior.reference)
    record.exact = exact
    marginals: dict[str, Derived] = {}
    for extension in posterior.extensions:
        marginals.update(extension.marginals)
    for name, expression in queries.derived.items():
        marginal = marginals[name]
        exact.parameters[name] = ExactParameter(**marginal.summary(), errors=errors_of(marginal, marginal.error_parts))
        record.derived[name] = Derivation(
            expression=written(expression), basis=marginal.basis, error=marginal.error, state=marginal.state()
        )
    exact.parameters = posterior.shown(exact.parameters)
    if queries.predictor:
        record.predictions = prediction_records(queries.predictor, marginals)
    if queries.question:
        record.question = queries.question.answer(posterior.reference)


def plots(
    reference: Reference,
    rng: np.random.Generator,
    asked: Collection[str],
    draws: Params | None = None,
    predicted: Mapping[str, Any] | None = None,
    failed: Sequence[str] = (),
) -> Plots:
    """The exact densities with the prior's behind them, and any draws beside them.

    `asked` names the entries in the question, and `failed` those whose tests failed, from the worst. `predicted` holds
    the exact distribution and the draws of each column of a new row.
    """
    prior = None
    if isinstance(reference, Updated) and not reference.prior.improper_because():
        prior = ClosedForm(reference.prior)
    sampled = reference.entries(draws) if draws else {}
    densities = [_density(name, reference, prior, sampled) for name in _plotted_names(reference, failed, asked)]

    if predicted:
        columns = {name: {"exact": exact, "draws": values} for name, (exact, values) in predicted.items()}
    else:
        columns = {name: {"exact": exact} for name, exact in _predictives(reference).items()}
    predictives = [curves.curve(f"new {name}", series) for name, series in islice(columns.items(), len(densities))]

    clouds: dict[str, Params | Reference] = {}
    if prior:
        clouds["prior"] = prior
    clouds["exact posterior"] = reference
    if draws:
        clouds["MCMC draws"] = draws
    simplex = curves.simplex(reference.variables[0], clouds, rng)
    return Plots(densities=densities, predictives=predictives, simplex=simplex)


def _plotted_names(reference: Reference, failed: Sequence[str], asked: Collection[str]) -> list[str]:
    """The few quantities that get a figure, in their usual order."""
    names = _names_in_order(reference)
    worst = [name for name in dict.fromkeys(failed) if name in reference.marginals]
    in_question = [name for name in names if name in asked]
    derived = list(reference.derived)
    by_priority = dict.fromkeys([*worst[:2], *in_question, *names[:3], *derived[:2], *names])
    return sorted(islice(by_priority, curves.MOST_PLOTTED), key=names.index)


def _density(name: str, reference: Reference, prior: ClosedForm | None, sampled: Mapping[str, Any]) -> Curve:
    """One quantity's posterior density, with its prior and its draws where there are any."""
    basis = reference.derived[name].basis if name in reference.derived else reference.basis
    series: dict[str, curves.Source] = {basis: reference.marginals[name]}
    if sampled:
        series["draws"] = sampled[name]
    backdrop = {"prior": prior.marginals[name]} if prior and name in prior.marginals else None
    # Draws that miss the neck of a funnel differ from the truth only near 0.
    if sampled and curves.spans_magnitudes(reference.marginals[name]):
        return curves.log_curve(name, series, backdrop)
    return curves.curve(name, series, backdrop=backdrop)
