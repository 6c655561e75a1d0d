"""What a solved model supplies to a comparison."""

from collections.abc import Collection

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.variables import Params
from conjcheck.mcmc_models.by_row import ByRow
from conjcheck.validation.advice.scoring import score_of, vagueness
from conjcheck.validation.cases.case import Case
from conjcheck.validation.cases.parts import Response
from conjcheck.validation.inputs.solved.drafts import Draft
from conjcheck.validation.results.records.analyses import Score


def response_of(draft: Draft) -> Response:
    observed = draft.observed()
    if not observed or not observed.values:
        return Response(np.empty(0))
    values, *others = observed.values.values()
    values = np.concatenate([each.ravel() for each in (values, *others)]) if others else np.atleast_1d(values)
    kinds = {"int" in rv.dtype for rv in draft.model.observed_RVs}
    return Response(values, 1.0, draft.rows, kinds.pop() if len(kinds) == 1 else None)


def scores_of(draft: Draft, unscalable: Collection[str], case: Case, rng: np.random.Generator) -> list[Score]:
    observed, name = draft.observed(), case.description.rival or case.name
    if not observed or not observed.values:
        return [score_of(name, case.exact, "it has no observed variable", np.empty(0), lambda draws: {}, rng)]
    by_row, transforms = ByRow(draft.model), {rv.name: each for rv, each in draft.model.rvs_to_transforms.items()}
    kinds = {name: getattr(transforms[name], "name", None) for name in case.exact.hyperpriors}  # type: ignore[attr-defined]

    def log_likelihood(draws: Params) -> Array:
        return np.hstack([each.reshape(len(each), -1) for each in observed.log_likelihood(draws).values()])

    def vague(draws: Params) -> dict[str, float]:
        return {
            name: vagueness(np.reshape(draws[name], (len(logs), -1)), logs, kind == "log")
            for name, kind in kinds.items()
            if kind in (None, "log", "interval") and (name not in unscalable or kind == "interval")
            for logs in [by_row.log_prior(name, draws)]
        }

    counts = np.ones(log_likelihood(case.exact.resample(1, rng)).shape[1])
    score = score_of(name, case.exact, log_likelihood, counts, vague, rng)
    score.unnormalised = (
        "; ".join(str(draft.description.prior.get(n)) for n, kind in kinds.items() if kind == "ordered") or None
    )
    return [score]
