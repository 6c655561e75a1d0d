"""One case, through the three stages to its record. Every case takes this road, whatever built it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

from conjcheck.analytic.core.allowance import Allowance, within
from conjcheck.analytic.core.errors import InputError
from conjcheck.analytic.core.progress import ProgressReport, report
from conjcheck.mcmc_models.interrupts import ctrl_c_kept
from conjcheck.validation.cases.case import Case
from conjcheck.validation.cases.draws.drawn import Drawn
from conjcheck.validation.cases.model import Adviser
from conjcheck.validation.cases.posterior import Posterior
from conjcheck.validation.isolation import isolated
from conjcheck.validation.limits import DEFAULT_BUDGET
from conjcheck.validation.options import Settings
from conjcheck.validation.results.records.case import CaseRecord
from conjcheck.validation.results.records.draws import Contest
from conjcheck.validation.stages.advise import advise, advisers_for
from conjcheck.validation.stages.solve import solve
from conjcheck.validation.workflows.answers import CaseAnswer, answers, sufficient_tolerance
from conjcheck.validation.workflows.methods import methods_sentence
from conjcheck.validation.workflows.progress import showing_progress
from conjcheck.validation.workflows.recording import add_advice, record_of
from conjcheck.validation.workflows.so_far import so_far

# Advice gets what is left of the budget, or else so many counted seconds.
_LEAST_ADVICE_SECONDS = 5.0

# Fits of one model by name. One that stands alone has the name None.
type Fits = Mapping[str | None, Drawn]


class Interrupted(KeyboardInterrupt):
    """An interrupt that came after something was finished. `records` hold that, and `checked` any advice that waits."""

    def __init__(self, records: Sequence[CaseRecord], checked: "Checked | None" = None) -> None:
        super().__init__()
        self.records = records
        self.checked = checked

    def __reduce__(self) -> tuple[Any, ...]:
        """From a worker it is a plain interrupt, since the parent has kept what it was sent."""
        return KeyboardInterrupt, ()


class Checkpoint(NamedTuple):
    """Advice may take longer than a verdict, so the record is kept meanwhile."""

    save: Callable[[CaseRecord], None]
    # What an interrupted run had kept.
    record: CaseRecord | None = None


@dataclass
class Checked:
    """A case that has its verdicts, and whose advice waits."""

    case: Case
    settings: Settings
    # One for each fit. The first gets the advice.
    records: list[CaseRecord]
    # The parts of the advice that are still to come, each with its place among all of them.
    waiting: list[tuple[int, Adviser]]
    # Of the budget.
    seconds_left: float
    is_repeatable: bool = False

    def add_advice(self) -> None:
        """Writes it into the record, part by part. If it is interrupted, the next call goes on from there."""
        if not self.waiting:
            return
        allowance = Allowance.of(max(self.seconds_left, _LEAST_ADVICE_SECONDS))
        record = self.records[0]
        with _progress_of(self.case), within(allowance):
            while self.waiting:
                place, adviser = self.waiting[0]
                rng = self.case.generator(self.settings.seed, f"prior {place}" if place else "prior")
                with _working_on(self.case):
                    advice = advise(adviser, rng)
                add_advice(record, advice, self.settings)
                _add_methods(self.case, record)
                del self.waiting[0]


def check_case(case: Case, settings: Settings, fits: Fits, *, with_advice: bool = True) -> Checked:
    """The first two stages. Bad input is raised. Any other failure is recorded, so that other cases go on."""
    allowance = _allowance(case, settings, has_fits=bool(fits))

    def checked_by(answer: CaseAnswer) -> Checked:
        with _working_on(case):
            records = _records(case, answer, fits, settings)
            advisers = []
            if with_advice and settings.task != "exact" and not all(record.error for record in records):
                advisers = advisers_for(case, answer.posterior, answer.judgements, has_fits=bool(fits))
        return Checked(case, settings, records, list(enumerate(advisers)), allowance.left, answer.is_repeatable)

    def checked_so_far(answer: CaseAnswer) -> Checked:
        """Where there are no draws, the advice that needs no posterior is the answer."""
        checked = checked_by(answer)
        if not answer.judgements and not answer.is_final:
            checked.add_advice()
        return checked

    answer = None
    try:
        with _progress_of(case), _working_on(case), _naming(case), within(allowance):
            for answer in _uninterrupted(answers(case, list(fits.values()), settings)):
                if answer.is_final:
                    break
                text = so_far(answer, fits) if fits else f"So far: {checked_so_far(answer).records[0].reason}"
                report(ProgressReport(text, "answer"))
        assert answer
        return checked_by(answer)
    except KeyboardInterrupt:
        if answer is None:
            raise
        checked = checked_so_far(answer)
        for record in checked.records:
            record.notes.append("The work was interrupted, and this is its answer so far.")
        raise Interrupted(checked.records, checked) from None


def _uninterrupted(series: Iterator[CaseAnswer]) -> Iterator[CaseAnswer]:
    """A library may turn an interrupt into an error, and the failure that follows from that is no answer."""
    while True:
        with ctrl_c_kept():
            answer = next(series, None)
        if answer is None:
            return
        yield answer


def run_case(
    case: Case,
    settings: Settings,
    draws: Drawn | None = None,
    *,
    with_advice: bool = True,
    checkpoint: Checkpoint | None = None,
    on_verdict: Callable[[CaseRecord], None] | None = None,
) -> CaseRecord:
    """All three stages. `on_verdict` is given the record before the advice is begun."""
    if checkpoint and checkpoint.record:
        checked = _resumed(case, settings, checkpoint.record, has_fits=draws is not None)
    else:
        checked = check_case(case, settings, {None: draws} if draws else {}, with_advice=with_advice)
        if checkpoint and checked.is_repeatable and not checked.records[0].error:
            checkpoint.save(checked.records[0])
    (record,) = checked.records
    if on_verdict:
        on_verdict(record)
    try:
        checked.add_advice()
    except KeyboardInterrupt:
        if record.verdict is None and record.prior_check is None:
            raise
        record.notes.append("The advice was interrupted, so some of it is missing.")
        raise Interrupted([record]) from None
    return record


def _resumed(case: Case, settings: Settings, kept: CaseRecord, *, has_fits: bool) -> Checked:
    """The verdict is taken as it was kept, and the posterior is found again for the advice."""
    allowance = _allowance(case, settings, has_fits=has_fits)
    with _progress_of(case), _working_on(case), _naming(case), within(allowance):
        if has_fits:
            posterior = solve(case, settings, sufficient_tolerance(case, [kept.mcmc]))
        else:
            posterior = solve(case, settings)
        advisers = advisers_for(case, posterior, [], has_fits=has_fits) if isinstance(posterior, Posterior) else []
    return Checked(case, settings, [kept.model_copy(deep=True)], list(enumerate(advisers)), allowance.left)


def _allowance(case: Case, settings: Settings, *, has_fits: bool) -> Allowance:
    """A budget bounds the whole call, unless that samples the model. Only the check of a fit has one unasked."""
    budget = case.model.stated_solving.budget
    if has_fits:
        return Allowance.of(budget or DEFAULT_BUDGET)
    if budget and settings.task == "prior":
        return Allowance.of(budget)
    return Allowance()


def _records(case: Case, answer: CaseAnswer, fits: Fits, settings: Settings) -> list[CaseRecord]:
    records = []
    for place, name in enumerate(fits or [None]):
        judgement = answer.judgements[place] if answer.judgements else None
        record = record_of(case, answer.posterior, judgement, settings)
        if name is not None:
            record.name = name
            record.contest = Contest(target=case.name, sampler=name)
        _add_methods(case, record)
        records.append(record)
    return records


def _add_methods(case: Case, record: CaseRecord) -> None:
    """The sentence tells of the advice too, so it is written again as that arrives."""
    has_failed = record.error is not None and record.mcmc is None
    if case.model.has_methods and not has_failed:
        record.methods = methods_sentence(record)


@contextmanager
def _progress_of(case: Case) -> Iterator[None]:
    """A closed form is never long in coming."""
    with ExitStack() as stack:
        if case.model.front_end:
            stack.enter_context(showing_progress())
        yield


@contextmanager
def _working_on(case: Case) -> Iterator[None]:
    with ExitStack() as stack:
        stack.enter_context(isolated())
        if case.model.front_end:
            stack.enter_context(case.model.front_end.as_opened())
        yield


@contextmanager
def _naming(case: Case) -> Iterator[None]:
    """Bad input says which case it is in."""
    try:
        yield
    except InputError as error:
        error.args = (f"{case.name}: {error}",)
        raise
