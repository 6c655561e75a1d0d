"""The exact part of a record. Each kind of reference adds what it knows."""

from collections.abc import Collection, Mapping, Sequence
from itertools import islice
from typing import Any

import numpy as np

from conjcheck.analytic.core.expressions import written
from conjcheck.analytic.core.variables import Params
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
from conjcheck.validation.results.records.plots import Plots
from conjcheck.validation.results.records.reference import Exact, ExactParameter


def _predictives(reference: Reference) -> dict[str, Distribution]:
    return reference.model.predictives if isinstance(reference, ClosedForm) else {}


def _in_order(reference: Reference) -> list[str]:
    """A solved model's long vectors come last, since its few other parameters are what they depend on."""
    variables = list(reference.variables)
    if reference.source == "model":
        variables.sort(key=lambda variable: len(variable.entries) > curves.MOST_PLOTTED)
    names = [name for variable in variables for name in variable.entries if name in reference.marginals]
    return [*names, *reference.derived]


def _plotted(reference: Reference, failed: Sequence[str], asked: Collection[str]) -> list[str]:
    """The first few, among them the two that failed worst and those in the question, and two that are derived."""
    names = _in_order(reference)
    worst = list(dict.fromkeys(name for name in failed if name in reference.marginals))[:2]
    first = [*worst, *(name for name in names if name in asked), *names[:3], *list(reference.derived)[:2]]
    chosen = list(dict.fromkeys([*first, *names]))[: curves.MOST_PLOTTED]
    return sorted(chosen, key=names.index)


def exact_record(reference: Reference) -> Exact:
    exact = Exact(
        posterior={},
        state={},
        log_evidence=reference.log_evidence(),
        parameters={
            name: ExactParameter(**reference.described[name], errors=errors_in(reference, name))
            for name in _in_order(reference)
        },
        predictive={name: Summary(**describe(marginal)) for name, marginal in _predictives(reference).items()},
    )
    if isinstance(reference, ClosedForm):
        model = reference.model
        exact.posterior, exact.state, exact.predictive_at = model.stated(), model.state(), plain(model.new_row())
        exact.quadrature_error = model.quadrature_error()
    if isinstance(reference, StoredSolution):
        exact.method, exact.error, exact.state = reference.method, reference.error, {"solution": reference.state()}
    if weighting := reference.weighting:
        exact.basis, exact.ess, exact.pareto_k = reference.basis, weighting.ess, weighting.pareto_k
        exact.log_evidence_error = None if exact.log_evidence is None else weighting.log_evidence_error
        for name, parameter in exact.parameters.items():
            parameter.mcse_mean = parameter.sd and parameter.sd / np.sqrt(reference.cdf_error(name).ess)
    if isinstance(reference, Updated):
        estimate = reference.prior.estimate(reference.rows)
        exact.mle_note = estimate.note
        for name, value in reference.prior.named(estimate).items():
            if name in exact.parameters:
                exact.parameters[name].mle = value
            else:
                exact.other_estimates[name] = value
    return Exact.model_validate(exact.model_dump())


def add_posterior(record: CaseRecord, posterior: Posterior) -> None:
    """Its summaries, with the derived quantities among the parameters; its predictions; and its question's answer."""
    queries = posterior.queries
    record.exact = exact = exact_record(posterior.reference)
    marginals = {name: marginal for extension in posterior.extensions for name, marginal in extension.marginals.items()}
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
    """The exact densities with the prior's behind them, and any draws beside them."""
    sampled = reference.entries(draws) if draws else {}
    has_prior = isinstance(reference, Updated) and not reference.prior.improper_because()
    prior = ClosedForm(reference.prior) if isinstance(reference, Updated) and has_prior else None
    densities = [
        curves.curve(
            name,
            {reference.derived.get(name, reference).basis: reference.marginals[name]}
            | ({"draws": sampled[name]} if sampled else {}),
            backdrop={"prior": prior.marginals[name]} if prior and name in prior.marginals else None,
        )
        for name in _plotted(reference, failed, asked)
    ]
    if predicted:
        columns = {name: {"exact": exact, "draws": values} for name, (exact, values) in predicted.items()}
    else:
        columns = {name: {"exact": exact} for name, exact in _predictives(reference).items()}
    predictives = [curves.curve(f"new {name}", series) for name, series in islice(columns.items(), len(densities))]
    clouds = {"prior": prior, "exact posterior": reference, "MCMC draws": draws}
    simplex = curves.simplex(reference.variables[0], {title: c for title, c in clouds.items() if c}, rng)
    return Plots(densities=densities, predictives=predictives, simplex=simplex)
