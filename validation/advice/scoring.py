"""One model's scores in a comparison: its evidence, and how well it predicts each row from the others.

Leave-one-out is ArviZ's Pareto-smoothed importance sampling (Vehtari, Gelman and Gabry, 2017).
"""

from collections.abc import Callable, Mapping

import numpy as np
from scipy.special import softmax

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.variables import Params
from conjcheck.analytic.reference import Reference
from conjcheck.validation.results.records.analyses import Score
from conjcheck.validation.results.wording import plural

_DRAWS, _BATCH, _MOST_PARETO_K = 4000, 250, 0.7
# Past these, the log likelihoods take too much memory: all the rows, and those that differ.
MOST_ROWS, _MOST_DISTINCT = 50_000, 10_000


def vagueness(values: Array, log_prior: Array, is_positive: bool) -> float:
    """How much the log evidence would rise under the best (half-)normal prior about 0, from draws (draw, entry).

    By Jensen's inequality it is at least the posterior mean of the log ratio of that prior to the one in use.
    """
    best = -0.5 * np.log(2 * np.pi * np.e * np.mean(values**2, axis=0)) + np.log(2) * is_positive
    return max(float(best.sum() - log_prior.mean()), 0.0)


def _leave_one_out(score: Score, log_likelihood: Callable[[Params], Array], draws: Params, counts: Array) -> None:
    from arviz_stats.base import array_stats  # takes a second to load

    def of(start: int, size: int) -> Array:
        return log_likelihood({name: np.asarray(values)[start : start + size] for name, values in draws.items()})

    # Rows that are alike at a few draws are the same row.
    _, distinct, places = np.unique(of(0, 4), axis=1, return_index=True, return_inverse=True)
    if len(distinct) > _MOST_DISTINCT:
        score.warnings.append(f"Leave-one-out was not run for {score.name}: it takes {_MOST_DISTINCT:,} distinct rows.")
        return
    logs = np.vstack([of(start, _BATCH)[:, distinct] for start in range(0, _DRAWS, _BATCH)]).T
    elpd, pareto_k, effective = logs[:, 0].copy(), np.zeros(len(logs)), np.zeros(len(logs))
    if (varies := np.ptp(logs, axis=1) > 1e-9).any():
        elpd[varies], pareto_k[varies], effective[varies] = array_stats.loo(logs[varies, None])
    if not np.isfinite(elpd).all():
        score.warnings.append(f"Leave-one-out has no finite value for {score.name}.")
        return
    times = np.bincount(places.ravel(), counts)
    score.elpd_loo, score.p_loo = float(times @ elpd), float(times @ effective)
    score.elpd_loo_se = float(np.sqrt(times @ (elpd - np.average(elpd, weights=times)) ** 2))
    score.elpd_loo_mcse = float(np.std(times @ softmax(-logs, axis=1)) * np.sqrt(_DRAWS))
    score.pareto_k = float(np.nan_to_num(pareto_k, nan=np.inf, posinf=np.inf).max())
    score.pointwise, score.counts = (
        elpd[places.ravel()].round(6).tolist(),
        [] if (counts == 1).all() else counts.tolist(),
    )
    if wild := times @ ~(pareto_k <= _MOST_PARETO_K):
        score.warnings.append(
            f"Leave-one-out is unreliable for {score.name}: Pareto k is above {_MOST_PARETO_K} in "
            f"{wild:,.0f} of {plural(times.sum(), 'row')}, each of which moves the posterior too far."
        )


def score_of(
    name: str,
    reference: Reference,
    log_likelihood: Callable[[Params], Array] | str,
    counts: Array,
    vague: Callable[[Params], Mapping[str, float]],
    rng: np.random.Generator,
) -> Score:
    """`log_likelihood` gives (draw, row), or is the reason that there is none. `vague` gives each prior's vagueness."""
    score = Score(name=name, log_evidence=reference.log_evidence())
    draws = reference.resample(_DRAWS, rng)
    if score.log_evidence is None:
        score.warnings.append(f"There is no Bayes factor for {name}, whose prior is improper.")
    else:
        score.log_evidence_error = getattr(reference, "log_evidence_error", 0.0)
        score.vagueness = {key: value for key, value in vague(draws).items() if np.isfinite(value)}
    if len(counts) > MOST_ROWS:
        log_likelihood = f"it takes {MOST_ROWS:,} rows"
    if isinstance(log_likelihood, str):
        score.warnings.append(f"Leave-one-out was not run for {name}: {log_likelihood}.")
    else:
        _leave_one_out(score, log_likelihood, draws, counts)
    return Score.model_validate(score.model_dump())
