"""Two models, or two fits, from their comparison to its record."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack

from conjcheck.analytic.core.errors import InputError
from conjcheck.analytic.core.phrases import listed
from conjcheck.front_ends.interface import ProbabilisticModel
from conjcheck.validation.cases.draws.drawn import Drawn
from conjcheck.validation.cases.draws.gathering import Names
from conjcheck.validation.checks.draws.two_samples import Sample, compare_samples
from conjcheck.validation.decision.conclusion import describe_error
from conjcheck.validation.decision.sameness import at_fault, conclude_pair
from conjcheck.validation.isolation import isolated
from conjcheck.validation.options import Settings, Solving
from conjcheck.validation.results.records.case import CaseRecord
from conjcheck.validation.results.records.draws import Check
from conjcheck.validation.results.records.sameness import Party, Sameness
from conjcheck.validation.results.verdicts import Verdict
from conjcheck.validation.results.wording import MOST_NAMED, plural
from conjcheck.validation.sameness.densities import Match
from conjcheck.validation.stages.match import match
from conjcheck.validation.workflows.progress import showing_progress


def compare_models(
    models: Sequence[ProbabilisticModel],
    parties: Sequence[Party],
    names: Names,
    settings: Settings,
    solving: Solving,
    record: CaseRecord | None = None,
) -> CaseRecord:
    """Writes into `record`, if there is one. Bad input is raised, and any other failure is recorded."""
    name = " and ".join(party.name for party in parties)
    record = record or CaseRecord(name=name, model="two models", n=0, prior={})
    with ExitStack() as stack:
        stack.enter_context(showing_progress())
        stack.enter_context(isolated())
        for model in models:
            stack.enter_context(model.as_opened())
            if not model.free_names:
                raise InputError(f"the {model.noun} has no free variable")
        try:
            found = match(models, parties, names, settings, solving)
        except InputError:
            raise
        except Exception as error:
            record.error = describe_error(error)
            failure = Check.diagnostic("case", "completion", False, detail=record.error)
            found = Match(Sameness(parties=list(parties)), [failure])
    _write(record, found, settings, of_fits=False)
    return record


def compare_fits(fits: Sequence[Drawn], unshared: Sequence[Mapping[str, int]], settings: Settings) -> CaseRecord:
    """The values of both are by entry. `unshared` has, for each, the sizes of the variables that the other lacks."""
    parties = []
    for order, fit, names in zip(("first", "second"), fits, unshared, strict=True):
        chains, length = fit.shape
        statement = f"{plural(chains, 'chain')} of {length:,} draws"
        if fit.divergences is not None:
            statement += f", {plural(fit.divergences, 'divergence')}"
        parties.append(Party(title=f"the {order} fit", name=f"{order} fit", statement=statement, unmatched=list(names)))
    with isolated():
        compared = compare_samples([Sample(fit) for fit in fits], [party.title for party in parties])
    sameness = Sameness(parties=parties, step="posteriors", basis="draws", shifts=compared.shifts)
    notes = list(dict.fromkeys(note for fit in fits for note in fit.notes))
    record = CaseRecord(name="two fits", model="two fits", n=0, prior={})
    checks = compared.checks
    # Two variables of one size may be one quantity under two names.
    if set(unshared[0].values()) & set(unshared[1].values()):
        checks = [*checks, Check.diagnostic("variables", "matched", False)]
    _write(record, Match(sameness, checks, notes, list(compared.unchecked)), settings, of_fits=True)
    return record


def _write(record: CaseRecord, found: Match, settings: Settings, *, of_fits: bool) -> None:
    sameness = record.sameness = found.sameness
    conclude_pair(sameness, found.checks, settings, of_fits=of_fits).write_into(record)
    record.notes += found.notes
    record.unchecked = found.unchecked
    if sameness.step != "posteriors":
        return
    for party in sameness.parties:
        if party.unmatched:
            record.unchecked.append(f"{listed(party.unmatched, MOST_NAMED)}, which only {party.title} has")
    if record.verdict is Verdict.DISAGREE:
        sameness.variables = at_fault(sameness, record.checks, of_fits=of_fits)
