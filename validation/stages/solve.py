"""The first stage: find a case's posterior, and all that was asked of it."""

from conjcheck.analytic.core.errors import InputError
from conjcheck.analytic.derived import extensions
from conjcheck.analytic.reference import Reference
from conjcheck.analytic.solver.plan import WEIGHTED
from conjcheck.validation.cases.case import Case
from conjcheck.validation.cases.posterior import NotSought, Posterior, Queries, Refusal
from conjcheck.validation.cases.predictions import predicted
from conjcheck.validation.limits import COARSEST
from conjcheck.validation.options import Settings


def solve(case: Case, settings: Settings, sufficient: float = WEIGHTED) -> Posterior | Refusal:
    """Bad input is raised. Any other failure is a refusal, so that other cases go on.

    `sufficient` is the error that will do, where the reference is neither the answer itself nor held to a fine
    resolution.
    """
    if not case.wants_reference:
        return Refusal(NotSought("no reference was asked for"))
    try:
        reference = case.model.solve(sufficient if _is_hurried(settings) else None)
        if isinstance(reference, Refusal):
            return reference
        return posterior_of(case, reference, case.model.queries(reference))
    except InputError:
        raise
    except Exception as error:
        return Refusal(error)


def _is_hurried(settings: Settings) -> bool:
    finest = min(settings.resolution or 1, settings.sd_resolution or 1)
    return settings.task != "exact" and finest >= COARSEST.sd_resolution


def posterior_of(case: Case, reference: Reference, queries: Queries) -> Posterior:
    """Finds the derived quantities and the predictions. An expression without a value is bad input."""
    extended = extensions(reference, queries.derived)
    if queries.predictor:
        extended = [*extended, predicted(reference, queries.predictor, case.generator(0, "new"))]
    return Posterior(reference, queries, extended, case.description.reported)
