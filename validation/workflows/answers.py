"""The order of work on one case, as a series of answers that are each better founded than the last.

Fits of a model that must be solved get four at most: from their diagnostics, from the checks that need no reference,
from a reference, and on a near call from a finer one. Advice without draws gets the prior predictive before a
posterior is looked for. Any other case has one answer. Whoever stops early keeps the last.
"""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from conjcheck.analytic.core.allowance import Allowance, current_allowance, within
from conjcheck.analytic.core.errors import InputError, OutOfReach, Unsolvable
from conjcheck.analytic.core.progress import ProgressReport, report
from conjcheck.analytic.solver.clock import report_restart
from conjcheck.analytic.solver.plan import WEIGHTED
from conjcheck.validation.advice.prior_predictive import has_data, has_prior_predictive
from conjcheck.validation.cases.case import Case
from conjcheck.validation.cases.draws.drawn import Drawn
from conjcheck.validation.cases.posterior import Awaited, NotSought, Posterior, Refusal, pointing_to_check
from conjcheck.validation.decision.conclusion import describe_error
from conjcheck.validation.decision.terms import Evidence
from conjcheck.validation.options import Settings
from conjcheck.validation.results.records.draws import Mcmc
from conjcheck.validation.results.verdicts import Verdict
from conjcheck.validation.stages.fineness import is_near_call, sufficient_for
from conjcheck.validation.stages.solve import solve

if TYPE_CHECKING:
    from conjcheck.validation.stages.judge import Judgement

# Before a model is solved, the checks that need no reference get this share of the budget. If the density is too slow
# for that, it is too slow for the solver as well, and they get the next share.
_FIRST_SHARE = 1 / 3
_SLOW_SHARE = 0.8
# They get so many counted seconds for each fit, however small the budget is.
_LEAST_SECONDS = 3.0
# The seconds that are kept from the solver, for judging: for each fit, for each of its values, and at most this share.
_JUDGING_SECONDS = 4.0
_JUDGING_SECONDS_PER_VALUE = 4e-6
_MOST_JUDGING_SHARE = 1 / 3
# Time is kept for so many values of the density too, which the joint draws of an exact reference take for each fit.
_JUDGING_EVALUATIONS = 32_000


class CaseAnswer(NamedTuple):
    posterior: Posterior | Refusal
    # One for each fit; one for draws that were made here; or none, if no MCMC was asked for.
    judgements: Sequence["Judgement"] = ()
    # Whether `solve` alone would give this posterior again, with no draws to challenge it or to call for a finer one.
    is_repeatable: bool = False
    is_final: bool = True


def answers(case: Case, fits: Sequence[Drawn], settings: Settings) -> Iterator[CaseAnswer]:
    """Without any `fits`, a check samples the model. Bad input is raised."""
    if settings.task != "check":
        yield from _without_draws(case, settings)
    elif fits and case.model.needs_solving:
        yield from _step_by_step(case, fits, settings)
    else:
        posterior = solve(case, settings)
        yield _judged(case, posterior, fits or [None], settings)


def sufficient_tolerance(case: Case, summaries: Sequence[Mcmc | None]) -> float:
    """Where something is asked of the posterior, the reference is an answer too, and is not made coarser."""
    if case.model.options_needing_reference or case.model.stated_solving.tolerance:
        return WEIGHTED
    return sufficient_for(summaries)


def _without_draws(case: Case, settings: Settings) -> Iterator[CaseAnswer]:
    """Raises where the user would get nothing of what they asked for."""
    shows_prior_predictive = settings.task == "prior" and has_prior_predictive(case.model.front_end)
    if shows_prior_predictive and case.model.needs_solving:
        if not _needs_posterior(case):
            yield CaseAnswer(Refusal(NotSought("the model has no data")))
            return
        yield CaseAnswer(Refusal(NotSought("the work has not finished")), is_final=False)

    posterior = solve(case, settings)
    # Among groups, a model that cannot be solved is a result.
    if isinstance(posterior, Refusal) and isinstance(posterior.error, Unsolvable) and case.group is None:
        is_only_out_of_reach = isinstance(posterior.error, OutOfReach)
        if not (shows_prior_predictive and is_only_out_of_reach):
            raise pointing_to_check(posterior.error)
    yield CaseAnswer(posterior)


def _needs_posterior(case: Case) -> bool:
    """Without data, the prior predictive is all the advice that there is, unless more has been asked for."""
    assert case.model.front_end
    description = case.description
    is_asked = case.model.options_needing_reference or description.rival or description.is_prior_alone
    return bool(is_asked) or has_data(case.model.front_end)


def _step_by_step(case: Case, fits: Sequence[Drawn], settings: Settings) -> Iterator[CaseAnswer]:
    # ArviZ takes a second to load, and only judging needs it.
    from conjcheck.validation.stages.judge import judge_diagnostics

    unfinished = Refusal(Awaited("the check has not finished"))
    judgements = [judge_diagnostics(case, unfinished, draws, settings) for draws in fits]
    yield CaseAnswer(unfinished, judgements, is_final=False)
    if case.wants_reference:
        judgements = _judge_each(case, unfinished, fits, settings, judgements, _FIRST_SHARE)
        probes = [each.results.measured.probe for each in judgements]
        if any(probe and probe.seconds_needed for probe in probes):
            judgements = _judge_each(case, unfinished, fits, settings, judgements, _SLOW_SHARE)
        yield CaseAnswer(unfinished, judgements, is_final=False)

    are_impossible = all(Evidence(each.conclusion.checks).failed("support") for each in judgements)
    if are_impossible and not case.model.options_needing_reference:
        refusal = Refusal(NotSought("draws that cannot be right need no reference"))
        yield _judged(case, refusal, fits, settings, judgements)
        return

    sufficient = sufficient_tolerance(case, [each.mcmc for each in judgements])
    answer = _judged(case, _solve_in_time(case, fits, settings, sufficient), fits, settings, judgements)
    if sufficient > WEIGHTED and _has_near_call(answer):
        yield answer._replace(is_final=False)
        answer = _with_finer_reference(case, fits, settings, answer)
    yield answer


def _solve_in_time(case: Case, fits: Sequence[Drawn], settings: Settings, sufficient: float) -> Posterior | Refusal:
    """A fault in the solver is a refusal like any other here, so that it does not take the answer so far with it."""
    with within(_time_to_solve(case, fits)):
        posterior = solve(case, settings, sufficient)
    if isinstance(posterior, Refusal) and not isinstance(posterior.error, Unsolvable):
        return Refusal(Unsolvable(f"the solver failed ({describe_error(posterior.error)})"))
    return posterior


def _time_to_solve(case: Case, fits: Sequence[Drawn | None]) -> Allowance:
    """What is left, but for the time to judge the fits afterwards."""
    allowance = current_allowance()
    values = sum(array.size for draws in fits if draws for array in draws.values.values())
    seconds = _JUDGING_SECONDS * len(fits) + _JUDGING_SECONDS_PER_VALUE * values
    seconds = min(seconds, _MOST_JUDGING_SHARE * allowance.seconds)
    model = case.model.front_end
    if model and model.density:
        seconds += 1e-9 * model.density.problem.log_density.work * _JUDGING_EVALUATIONS * len(fits)
    return allowance.less(seconds)


def _has_near_call(answer: CaseAnswer) -> bool:
    from conjcheck.validation.stages.judge import least_ess

    posterior = answer.posterior
    # A posterior that draws had to correct could not be found again without them.
    if isinstance(posterior, Refusal) or not answer.is_repeatable:
        return False
    reference_ess = least_ess(posterior)
    if reference_ess is None or posterior.reference.error <= WEIGHTED:
        return False
    for judgement in answer.judgements:
        is_open = judgement.conclusion.verdict is not Verdict.DISAGREE
        if (
            is_open
            and judgement.mcmc
            and is_near_call(judgement.mcmc, Evidence(judgement.results.checks), reference_ess)
        ):
            return True
    return False


def _with_finer_reference(case: Case, fits: Sequence[Drawn], settings: Settings, coarse: CaseAnswer) -> CaseAnswer:
    """The coarse answer stands if there is not time for a finer one. Any other refusal casts doubt on it too."""
    report_restart("the call is close, and needs a finer reference")
    posterior = _solve_in_time(case, fits, settings, WEIGHTED)
    if isinstance(posterior, Refusal) and isinstance(posterior.error, OutOfReach) and posterior.error.remedy:
        return coarse
    return _judged(case, posterior, fits, settings, coarse.judgements)._replace(is_repeatable=False)


def _judged(
    case: Case,
    posterior: Posterior | Refusal,
    fits: Sequence[Drawn | None],
    settings: Settings,
    earlier: Sequence["Judgement"] = (),
) -> CaseAnswer:
    """The judgements, and the posterior that they rest on. That is another if some draws showed this to be wrong."""
    from conjcheck.validation.stages.challenge import challenge
    from conjcheck.validation.stages.judge import Judgement

    for draws in fits:
        _require_known_variable(case, posterior, draws)
    judgements = _judge_each(case, posterior, fits, settings, earlier)
    better = posterior
    for place, judgement in enumerate(judgements):
        if isinstance(better, Refusal) or judgement.fit is None:
            continue
        try:
            with within(_time_to_solve(case, fits)):
                better = challenge(case, better, judgement.fit, judgement.results.has_failed_test)
        except Exception as error:
            judgements[place] = Judgement.failed(describe_error(error))
    if better is posterior:
        return CaseAnswer(posterior, judgements, is_repeatable=isinstance(posterior, Posterior))
    return CaseAnswer(better, _judge_each(case, better, fits, settings, judgements))


def _judge_each(
    case: Case,
    posterior: Posterior | Refusal,
    fits: Sequence[Drawn | None],
    settings: Settings,
    earlier: Sequence["Judgement"],
    share: float = 1.0,
) -> list["Judgement"]:
    """The fits divide that `share` of the time that is left."""
    from conjcheck.validation.stages.judge import judge

    if isinstance(posterior, Posterior) and fits[0] is not None:
        report(ProgressReport("Holding the draws to the reference"))
    allowances = [current_allowance().part(share / len(fits), _LEAST_SECONDS) for _ in fits]
    judgements = []
    for place, (draws, allowance) in enumerate(zip(fits, allowances, strict=True)):
        with within(allowance):
            judgements.append(judge(case, posterior, draws, settings, earlier[place] if earlier else None))
    return judgements


def _require_known_variable(case: Case, posterior: Posterior | Refusal, draws: Drawn | None) -> None:
    if isinstance(posterior, Refusal) or draws is None or case.model.front_end is None:
        return
    reference = posterior.reference
    drawn = [variable for variable in reference.variables if variable.name in draws.values]
    if not any(entry in reference.marginals for variable in drawn for entry in variable.entries):
        raise InputError(f"the draws have only {', '.join(draws.values)}, whose distribution is not known")
