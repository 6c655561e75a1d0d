"""The second stage: hold draws to the posterior and to the model's density, and reach a verdict.

Draws that were made elsewhere are judged as they are. Without any, the model is sampled first.

The *standard* is what the draws are held to: a reference, the model's own density, or both. With a reference, their
distribution is compared with it. With only the density, the *invariance* checks ask whether moves that keep the
posterior also keep the draws' distribution. Those can prove draws wrong, but never right.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from conjcheck.analytic.core.errors import ImproperPosterior, OutOfReach, Unsolvable
from conjcheck.analytic.core.phrases import sentence
from conjcheck.analytic.reference import Reference
from conjcheck.analytic.updating.posterior import ClosedForm
from conjcheck.front_ends.closed_form.model import ClosedFormModel
from conjcheck.validation.cases.case import Case
from conjcheck.validation.cases.draws.drawn import Drawn
from conjcheck.validation.cases.pairing import Pairing
from conjcheck.validation.cases.posterior import Awaited, NotSought, Posterior, Refusal
from conjcheck.validation.checks.density.overall import check_density
from conjcheck.validation.checks.draws.examine import Examined
from conjcheck.validation.checks.registry import check_fit, check_model, diagnose_fit
from conjcheck.validation.checks.terms import CheckResults, Fit, OwnRun, Standard
from conjcheck.validation.decision.conclusion import Conclusion, conclude, conclude_failed, describe_error, policy_of
from conjcheck.validation.decision.terms import Policy
from conjcheck.validation.options import Settings
from conjcheck.validation.results.records.draws import Mcmc, Run
from conjcheck.validation.stages.explaining import signs_of
from conjcheck.validation.stages.sampling import sample

# Besides its extreme draws, a user's model is evaluated at so many random ones of its own.
_DRAWS_EVALUATED = 32


@dataclass(frozen=True)
class Judgement:
    conclusion: Conclusion
    results: CheckResults
    # The draws, their summaries, and the part of the reference that they were held against.
    fit: Fit | None = None
    mcmc: Mcmc | None = None
    judged: Reference | None = None
    # Each attempt at sampling that was made here.
    runs: Sequence[Run] = ()
    # Why the case could not be completed.
    error: str | None = None

    @classmethod
    def failed(cls, problem: str, results: CheckResults | None = None) -> "Judgement":
        checks = results.checks if results else ()
        return cls(conclude_failed(problem, checks), CheckResults(), error=problem)


def judge(
    case: Case,
    posterior: Posterior | Refusal,
    draws: Drawn | None,
    settings: Settings,
    earlier: Judgement | None = None,
) -> Judgement:
    """A failure is returned as a judgement, not raised, so that other cases go on.

    What an `earlier` judgement of the same draws has measured is not measured again.
    """
    if isinstance(posterior, Refusal):
        # A model that cannot be solved can still be held to its own density.
        can_do_without = isinstance(posterior.error, Unsolvable) and case.model.front_end is not None
        if not can_do_without:
            return Judgement.failed(describe_error(posterior.error))
    rng = case.generator(settings.seed, "check")
    try:
        standard = _standard(case, posterior, draws, settings)
        results = check_model(standard, rng)
        if draws is None:
            return _sample_and_judge(case, posterior, standard, results, settings, rng)
        fit = Fit.of(draws, None, standard.model)
        if earlier:
            fit = replace(fit, measured=earlier.results.measured)
        results = check_fit(standard, fit, results, rng)
        return _judgement(posterior, standard, fit, results, settings)
    except Exception as error:
        return Judgement.failed(describe_error(error))


def judge_diagnostics(case: Case, refusal: Refusal, draws: Drawn, settings: Settings) -> Judgement:
    """By R-hat, the ESS and the other diagnostics alone, which are the quickest thing that can be said."""
    standard = Standard(case.model.front_end)
    fit = Fit(draws)
    try:
        return _judgement(refusal, standard, fit, diagnose_fit(standard, fit), settings)
    except Exception as error:
        return Judgement.failed(describe_error(error))


def _standard(case: Case, posterior: Posterior | Refusal, draws: Drawn | None, settings: Settings) -> Standard:
    """If the case is to be sampled against a reference, this builds its target and pairs the two."""
    # A closed form has no user's model behind it, and a posterior that was given has no recipe for a target.
    model = case.model.front_end
    recipe = case.model.recipe
    if isinstance(posterior, Refusal):
        assert model
        return Standard(
            model.confirmed(), has_target=recipe is not None, awaits_reference=isinstance(posterior.error, Awaited)
        )
    judged = posterior.judged(None if draws is None else draws.values.keys())
    pairing = recipe.paired_with(judged, settings.geometry) if recipe and draws is None else None
    reference = posterior.reference
    closed_form = ClosedFormModel(reference) if isinstance(reference, ClosedForm) else None
    return Standard(model, reference, judged, has_target=recipe is not None, pairing=pairing, closed_form=closed_form)


def _sample_and_judge(
    case: Case,
    posterior: Posterior | Refusal,
    standard: Standard,
    of_model: CheckResults,
    settings: Settings,
    rng: np.random.Generator,
) -> Judgement:
    """`of_model` are the results of the check that needs no draws."""
    try:
        # If the density is already known to be wrong, a second run could not change the verdict.
        sampled = sample(case, standard, settings, rng, once=not of_model.density_agrees)
        fit = Fit.of(sampled.draws, sampled.run, standard.model)
        results = check_fit(standard, fit, of_model.followed_by(CheckResults(notes=sampled.notes)), rng)
        pairing = standard.pairing
        is_unexplained = sampled.disagrees and results.density_agrees
        is_users_model = pairing is not None and not pairing.is_ours  # and not our twin of a closed form
        if is_unexplained and pairing and is_users_model:
            results = results.followed_by(_density_where_sampled(pairing, sampled.run, rng))
    except Exception as error:
        failure = describe_error(error)
        if isinstance(posterior, Refusal):
            return Judgement.failed(f"{str(posterior.error).rstrip('.')}; and sampling failed: {failure}", of_model)
        if of_model.density_agrees:
            raise
        # A wrong density is a verdict in itself, and is likely why sampling failed.
        results = of_model.followed_by(CheckResults(notes=[f"Sampling this model failed as well: {failure}"]))
        return Judgement(conclude(results.checks, policy_of(settings, posterior.reference, own_run=True)), results)
    return replace(_judgement(posterior, standard, fit, results, settings), runs=sampled.records)


def _density_where_sampled(pairing: Pairing, run: OwnRun, rng: np.random.Generator) -> CheckResults:
    """A user's model may have mass where the exact posterior has none, which only its draws can show."""
    positions = run.positions.reshape(-1, pairing.target.dim)
    extremes = [positions.argmin(axis=0), positions.argmax(axis=0)]
    chosen = np.concatenate([*extremes, rng.choice(len(positions), _DRAWS_EVALUATED)])
    result = check_density(pairing, rng, positions[chosen])
    return CheckResults(result.checks if result.fault else [])


def _judgement(
    posterior: Posterior | Refusal, standard: Standard, fit: Fit, results: CheckResults, settings: Settings
) -> Judgement:
    """The verdict on the checks' results."""
    assert results.examined
    mcmc = summarise_draws(fit, results.examined, standard.judged, results.mode)
    signs = signs_of(standard, fit, results)
    own_run = fit.run is not None
    reference_ess = None
    if isinstance(posterior, Refusal):
        why = describe_error(posterior.error)
        for_reference = posterior.error.remedy if isinstance(posterior.error, OutOfReach) else None
        if isinstance(posterior.error, NotSought):
            no_reference = why
        else:
            no_reference = "the model could not be solved"
            results = results.followed_by(CheckResults(notes=[sentence(f"there is no reference: {why}")]))
        if isinstance(posterior.error, ImproperPosterior):
            signs = signs._replace(improper=why)
        # The checks used the very density that the sampler was given.
        policy = Policy(own_run=own_run, same_density=True, basis="invariance", no_reference=no_reference)
        policy = policy._replace(for_reference=for_reference)
    else:
        assert standard.judged
        policy = policy_of(settings, standard.judged, own_run=own_run)
        reference_ess = least_ess(posterior)
    # Weighted draws of no stated kind were taken for chains. If they are independent, the remedy is to say so.
    policy = policy._replace(may_be_independent=fit.draws.kind is None and fit.draws.weights is not None)
    policy = policy._replace(made_elsewhere=not own_run)
    conclusion = conclude(results.checks, policy, mcmc, signs, reference_ess)
    return Judgement(conclusion, results, fit, mcmc, standard.judged)


def least_ess(posterior: Posterior) -> float | None:
    """The effective draws behind a weighted reference's least well known mean. None for an exact one."""
    reference = posterior.reference
    if not reference.weighting:
        return None
    sizes = [reference.cdf_error(name).ess for name, row in posterior.shown(reference.described).items() if row["sd"]]
    return min((size for size in sizes if np.isfinite(size)), default=reference.weighting.ess)


def summarise_draws(
    fit: Fit, examined: Examined, reference: Reference | None, mode: Mapping[str, float] | None = None
) -> Mcmc:
    parameters = dict(examined.parameters)
    for name, value in (mode or {}).items():
        parameters[name] = parameters[name].model_copy(update={"map": value if np.isfinite(value) else None})
    chains, length = fit.draws.shape
    return Mcmc(
        sampler=fit.run.engine.name if fit.run else "external",
        chains=chains,
        draws=length,
        divergences=fit.draws.divergences,
        kind=examined.kind,
        geometry=fit.run.geometry if fit.run else None,
        parameters=parameters,
        predictive=examined.predictive,
        basis=reference.basis if reference else "invariance",
    )
