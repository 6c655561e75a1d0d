"""One case, through the three stages to its record. Every case takes this road, whatever built it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, NamedTuple

from conjcheck.analytic.core.errors import InputError, Unsolvable
from conjcheck.analytic.solver.clock import Progress
from conjcheck.validation.cases.case import Case
from conjcheck.validation.cases.draws.drawn import Drawn
from conjcheck.validation.cases.posterior import Posterior, Refusal
from conjcheck.validation.decision.conclusion import describe_error
from conjcheck.validation.isolation import isolated
from conjcheck.validation.options import Settings
from conjcheck.validation.results.records.case import CaseRecord
from conjcheck.validation.stages.advise import advise
from conjcheck.validation.stages.solve import solve
from conjcheck.validation.workflows.methods import methods_sentence
from conjcheck.validation.workflows.progress import progress_for
from conjcheck.validation.workflows.recording import add_advice, record_of

if TYPE_CHECKING:
    from conjcheck.validation.stages.judge import Judgement


class Checkpoint(NamedTuple):
    """Advice may take longer than a verdict, so the record is kept meanwhile."""

    save: Callable[[CaseRecord], None]
    # What an interrupted run had kept.
    record: CaseRecord | None = None


def run_case(
    case: Case,
    settings: Settings,
    draws: Drawn | None = None,
    *,
    with_advice: bool = True,
    checkpoint: Checkpoint | None = None,
) -> CaseRecord:
    """Bad input is raised. Any other failure is recorded, so that other cases go on."""
    progress = progress_for(case)
    with isolated():
        with _naming(case):
            posterior = solve(case, settings, progress)
            _require_answer(case, posterior, draws, settings)

        judgement = None
        if checkpoint and checkpoint.record:
            record = checkpoint.record.model_copy(deep=True)
        elif settings.task == "check":
            unchallenged = posterior
            posterior, judgement = _judge_and_challenge(case, posterior, draws, settings, progress)
            record = record_of(case, posterior, judgement, settings)
            # A run that resumes finds the first posterior again, but has no draws to challenge it with.
            if checkpoint and isinstance(posterior, Posterior) and posterior is unchallenged and not record.error:
                checkpoint.save(record)
        else:
            record = record_of(case, posterior, None, settings)
        if record.error:
            return record

        basis = posterior if isinstance(posterior, Posterior) else judgement
        if with_advice and basis and settings.task != "exact":
            add_advice(record, advise(case, basis, settings, progress), settings)
        if case.model.has_methods:
            record.methods = methods_sentence(record)
    return record


def _judge_and_challenge(
    case: Case, posterior: Posterior | Refusal, draws: Drawn | None, settings: Settings, progress: Progress
) -> tuple[Posterior | Refusal, "Judgement"]:
    """The judgement, and the posterior that it rests on. That is another if the draws showed the first to be wrong."""
    # ArviZ takes a second to load, and only judging needs it.
    from conjcheck.validation.stages.challenge import challenge
    from conjcheck.validation.stages.judge import Judgement, judge

    judgement = judge(case, posterior, draws, settings, progress)
    if isinstance(posterior, Refusal) or judgement.fit is None:
        return posterior, judgement
    try:
        better = challenge(case, posterior, judgement.fit)
    except Exception as error:
        return posterior, Judgement.failed(describe_error(error))
    if better is posterior:
        return posterior, judgement
    return better, judge(case, better, draws, settings, progress)


def _require_answer(case: Case, posterior: Posterior | Refusal, draws: Drawn | None, settings: Settings) -> None:
    """Raises where the user would get nothing of what they asked for."""
    if isinstance(posterior, Refusal):
        # To a check, or among groups, a model that cannot be solved is a result.
        if isinstance(posterior.error, Unsolvable) and settings.task != "check" and case.group is None:
            raise posterior.error
    elif draws and case.model.front_end:
        reference = posterior.reference
        drawn = [variable for variable in reference.variables if variable.name in draws.values]
        if not any(entry in reference.marginals for variable in drawn for entry in variable.entries):
            raise InputError(f"the draws have only {', '.join(draws.values)}, whose distribution is not known")


@contextmanager
def _naming(case: Case) -> Iterator[None]:
    """Bad input says which case it is in."""
    try:
        yield
    except InputError as error:
        error.args = (f"{case.name}: {error}",)
        raise
