"""The closed-form part of a record."""

from collections.abc import Mapping
from itertools import islice
from typing import Any

import numpy as np

from conjcheck.analytic.core.variables import Params, flatten
from conjcheck.analytic.distributions.base import describe
from conjcheck.analytic.updating.model import plain
from conjcheck.validation.cases.case import Case, stated
from conjcheck.validation.results import curves
from conjcheck.validation.results.records import Exact, ExactParameter, Plots, Summary


def exact_record(case: Case) -> Exact:
    posterior, estimate = case.posterior, case.prior.estimate(case.rows)
    estimates, new = case.prior.named(estimate), posterior.new_row()
    return Exact(
        posterior=stated(posterior),
        state=posterior.state(),
        log_evidence=None if case.is_bare_posterior else case.prior.evidence(case.rows),
        quadrature_error=posterior.quadrature_error(),
        parameters={name: ExactParameter(**row, mle=estimates[name]) for name, row in posterior.described.items()},
        other_estimates={name: value for name, value in estimates.items() if name not in posterior.marginals},
        mle_note=estimate.note,
        predictive={name: Summary(**describe(d)) for name, d in posterior.predictive_marginals(new).items()},
        predictive_at=plain(new),
    )


def plots(
    case: Case, rng: np.random.Generator, draws: Params | None = None, predicted: Mapping[str, Any] | None = None
) -> Plots:
    """The exact densities with the prior's behind them, and any draws beside them."""
    posterior = case.posterior
    sampled = flatten(posterior.variables, draws) if draws else {}
    priors = {} if case.is_bare_posterior or case.prior.improper_because() else case.prior.marginals
    densities = [
        curves.curve(
            name,
            {"exact": marginal} | ({"draws": sampled[name]} if sampled else {}),
            backdrop={"prior": priors[name]} if priors else None,
        )
        for name, marginal in islice(posterior.marginals.items(), curves.MOST_PLOTTED)
    ]
    if predicted:
        columns = {name: {"exact": exact, "draws": values} for name, (exact, values) in predicted.items()}
    else:
        columns = {
            name: {"exact": exact} for name, exact in posterior.predictive_marginals(posterior.new_row()).items()
        }
    predictives = [curves.curve(f"new {name}", series) for name, series in islice(columns.items(), len(densities))]
    clouds = {"prior": case.prior, "exact posterior": posterior} | ({"MCMC draws": draws} if draws else {})
    return Plots(densities=densities, predictives=predictives, simplex=curves.simplex(posterior, clouds, rng))
