"""What a report says of two models, or two fits, that were compared."""

from conjcheck.analytic.core.phrases import listed, sentence
from conjcheck.reports.content.table import MISSING, Table, omission_row
from conjcheck.validation.results.records.case import CaseRecord
from conjcheck.validation.results.records.sameness import Sameness
from conjcheck.validation.results.verdicts import Verdict
from conjcheck.validation.results.wording import number

_MOST_ROWS = 15
_MOST_PAIRS = 20
_ANSWERS = {
    Verdict.AGREE: "{first} and {second} give the same posterior",
    Verdict.DISAGREE: "{first} and {second} are different",
    Verdict.INCONCLUSIVE: "{first} and {second} could not be shown to be the same, or different",
}
_METHODS = {
    "density": "their log densities, at {points:,} points across both posteriors",
    "exact": "their exact posteriors of the shared variables",
    "weighted": "their posteriors of the shared variables, with weighted draws for one or both",
    "draws": "their draws, with the Monte Carlo error of each",
}


def answer(case: CaseRecord, sameness: Sameness) -> str:
    assert case.verdict
    first, second = (party.title for party in sameness.parties)
    text = _ANSWERS[case.verdict].format(first=first, second=second)
    # A file's name keeps its letter case.
    return sentence(text) if first.startswith("the ") else f"{text}."


def facts(sameness: Sameness) -> list[tuple[str, str]]:
    """Each is a label and a text."""
    entries = []
    for label, party in zip(("First", "Second"), sameness.parties, strict=True):
        is_named_by_place = party.name.startswith(label.lower())
        entries.append((label, party.statement if is_named_by_place else f"{party.name}: {party.statement}"))
    if sameness.names:
        pairs = [name if name == text else f"{name} as {text}" for name, text in sameness.names.items()]
        entries.append(("Matched", listed(pairs, _MOST_PAIRS)))
    if sameness.step == "gradients":
        entries.append(("Decided by", "their gradients, since their log densities agree"))
    elif sameness.basis:
        entries.append(("Decided by", _METHODS[sameness.basis].format(points=sameness.points)))
    return entries


def shifts(case: CaseRecord) -> Table | None:
    """A row for each entry, the furthest moved first."""
    if case.sameness is None or not case.sameness.shifts:
        return None
    ranked = sorted(case.sameness.shifts.items(), key=lambda item: -abs(item[1].size or 0))
    rows = []
    for name, shift in ranked[:_MOST_ROWS]:
        size = MISSING if shift.size is None else f"{shift.size:+z.3f} ± {shift.error or 0:.3f}"
        means = [number(mean, digits=3) if not shift.sds[0] else _to_sd(mean, shift.sds[0]) for mean in shift.means]
        rows.append([name, *means, *(number(sd, digits=2) for sd in shift.sds), size])
    header = ["Quantity", "First mean", "Second mean", "First SD", "Second SD", "Shift, in sds"]
    if len(ranked) > _MOST_ROWS:
        rows.append(omission_row(len(ranked) - _MOST_ROWS, len(header)))
    note = "The shift is the second mean less the first, in the first's standard deviations, with its standard error."
    if case.sameness.basis == "density":
        note += " The means come from a short run, and are less well known than their difference."
    return Table("The two posteriors", header, rows, note)


def _to_sd(mean: float | None, sd: float) -> str:
    """With digits down to about a tenth of the sd."""
    return number(mean, 10 * sd, digits=2)
