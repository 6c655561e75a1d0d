"""One model's scores in a comparison: its evidence, and how well it predicts each row from the others.

Leave-one-out is ArviZ's Pareto-smoothed importance sampling (Vehtari, Gelman and Gabry, 2017). It estimates each row's
expected log predictive density (elpd).
"""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.variables import Params
from conjcheck.analytic.reference import Reference
from conjcheck.validation.results.records.analyses import Score
from conjcheck.validation.results.wording import plural

# The posterior draws, and how many of them the likelihood is evaluated at in one call.
_DRAWS = 4000
_BATCH = 250
# The draws of a prior at which its usual height is measured.
PRIOR_DRAWS = 400
# Rows whose likelihoods are equal at this many draws are taken to be the same row.
_DRAWS_TO_TELL_ROWS = 4
# Above this, a row's importance weights are unreliable.
_MOST_PARETO_K = 0.7
# The log likelihoods take too much memory past this many rows in all, or so many that differ.
MOST_ROWS = 50_000
_MOST_DISTINCT_ROWS = 10_000


class LogPriors(NamedTuple):
    """Values of one variable, shaped (draw, entry), and its log prior at each draw."""

    values: Array
    log_prior: Array


class PriorCosts(NamedTuple):
    """What one prior takes from the log evidence: by its width, and by lying away from the data."""

    vagueness: float
    misplacement: float


def prior_costs(
    at_posterior: LogPriors, at_prior: LogPriors | None, *, is_positive: bool, is_scale: bool
) -> PriorCosts:
    """Splits what the log evidence would gain under the best (half-)normal prior about 0.

    By Jensen's inequality the gain is at least the posterior mean of the log ratio of that prior to the one in use. As
    far as the prior is lower at the posterior's draws than at its own, it is misplaced. The rest is due to its width.
    """
    best_log_prior = -0.5 * np.log(2 * np.pi * np.e * np.mean(at_posterior.values**2, axis=0))
    if is_positive:
        best_log_prior = best_log_prior + np.log(2)
    gain = float(best_log_prior.sum() - at_posterior.log_prior.mean())
    misplacement = 0.0
    if at_prior is not None:
        misplacement = _mean_log_prior(at_prior) - _mean_log_prior(at_posterior)
        if is_scale:
            # Gamma(0.001, 0.001) has a spike at 0, but is flat in the logarithm. A prior flat on either scale is vague.
            of_logarithm = _mean_log_prior(_of_logarithm(at_prior)) - _mean_log_prior(_of_logarithm(at_posterior))
            misplacement = min(misplacement, of_logarithm)
        misplacement = max(misplacement, 0.0)
    return PriorCosts(max(gain - misplacement, 0.0), misplacement)


def _of_logarithm(draws: LogPriors) -> LogPriors:
    with np.errstate(all="ignore"):
        logarithms = np.log(draws.values)
        return LogPriors(logarithms, draws.log_prior + logarithms.sum(axis=1))


def _mean_log_prior(draws: LogPriors) -> float:
    """Draws that have underflowed are passed over."""
    finite = draws.log_prior[np.isfinite(draws.log_prior)]
    return float(finite.mean()) if finite.size else np.nan


def score_of(
    name: str,
    reference: Reference,
    log_likelihood: Callable[[Params], Array] | str,
    counts: Array,
    costs_by_prior: Callable[[Params], Mapping[str, PriorCosts]],
    rng: np.random.Generator,
    why_no_evidence: str = "whose prior is improper",
) -> Score:
    """Scores the model whose posterior is the `reference`. `counts` says how often each row occurred.

    `log_likelihood` takes posterior draws to an array (draw, row), or is the reason that there is none.
    """
    evidence = Score(name=name, log_evidence=reference.log_evidence())
    draws = reference.resample(_DRAWS, rng)
    if evidence.log_evidence is None:
        evidence.warnings.append(f"There is no Bayes factor for {name}, {why_no_evidence}.")
    else:
        evidence.log_evidence_error = getattr(reference, "log_evidence_error", 0.0)
        for prior, costs in costs_by_prior(draws).items():
            if np.isfinite(costs).all():
                evidence.vagueness[prior] = costs.vagueness
                evidence.misplacement[prior] = costs.misplacement

    if len(counts) > MOST_ROWS:
        predictive = _not_run(name, f"it takes {MOST_ROWS:,} rows")
    elif isinstance(log_likelihood, str):
        predictive = _not_run(name, log_likelihood)
    else:
        predictive = _leave_one_out(name, log_likelihood, draws, counts)
    fields = evidence.model_dump() | predictive.model_dump(exclude_unset=True)
    fields["warnings"] = [*evidence.warnings, *predictive.warnings]
    return Score.model_validate(fields)


def _not_run(name: str, reason: str) -> Score:
    return Score(name=name, warnings=[f"Leave-one-out was not run for {name}: {reason}."])


def _leave_one_out(name: str, log_likelihood: Callable[[Params], Array], draws: Params, counts: Array) -> Score:
    """A score with only the results of leave-one-out, or with a warning that says why there are none."""
    from arviz_stats.base import array_stats  # takes a second to load

    def at_draws(start: int, count: int) -> Array:
        return log_likelihood({key: np.asarray(values)[start : start + count] for key, values in draws.items()})

    signatures = at_draws(0, _DRAWS_TO_TELL_ROWS)
    _, distinct_rows, distinct_of_row = np.unique(signatures, axis=1, return_index=True, return_inverse=True)
    distinct_of_row = distinct_of_row.ravel()
    if len(distinct_rows) > _MOST_DISTINCT_ROWS:
        return _not_run(name, f"it takes {_MOST_DISTINCT_ROWS:,} distinct rows")
    # Shaped (distinct row, draw).
    log_likelihoods = np.vstack([at_draws(start, _BATCH)[:, distinct_rows] for start in range(0, _DRAWS, _BATCH)]).T

    # A row whose likelihood is the same at every draw has that for its elpd.
    elpd = log_likelihoods[:, 0].copy()
    pareto_k = np.zeros(len(distinct_rows))
    p_loo = np.zeros(len(distinct_rows))
    varies = np.ptp(log_likelihoods, axis=1) > 1e-9
    if varies.any():
        elpd[varies], pareto_k[varies], p_loo[varies] = array_stats.loo(log_likelihoods[varies, None])
    if not np.isfinite(elpd).all():
        return Score(name=name, warnings=[f"Leave-one-out has no finite value for {name}."])

    occurrences = np.bincount(distinct_of_row, counts)
    warnings = []
    if unreliable := occurrences @ ~(pareto_k <= _MOST_PARETO_K):
        warnings.append(
            f"Leave-one-out is unreliable for {name}: Pareto k is above {_MOST_PARETO_K} in "
            f"{unreliable:,.0f} of {plural(occurrences.sum(), 'row')}, each of which moves the posterior too far."
        )
    importance_weights = softmax(-log_likelihoods, axis=1)
    return Score(
        name=name,
        elpd_loo=float(occurrences @ elpd),
        elpd_loo_se=float(np.sqrt(occurrences @ (elpd - np.average(elpd, weights=occurrences)) ** 2)),
        elpd_loo_mcse=float(np.std(occurrences @ importance_weights) * np.sqrt(_DRAWS)),
        p_loo=float(occurrences @ p_loo),
        pareto_k=float(np.nan_to_num(pareto_k, nan=np.inf, posinf=np.inf).max()),
        pointwise=elpd[distinct_of_row].round(6).tolist(),
        counts=[] if (counts == 1).all() else counts.tolist(),
        warnings=warnings,
    )
