"""The table that lists a report's cases, with each one's verdict, advice and main estimate."""

from collections.abc import Sequence

from conjcheck.reports.content import ranking, terms
from conjcheck.reports.content.opening import basis_adjective
from conjcheck.reports.content.overview import Overview
from conjcheck.reports.content.table import MISSING, Cell, Table, TableColumn, Tone, filled, header_of, rows_of
from conjcheck.validation.results import estimates
from conjcheck.validation.results.records.case import CaseRecord
from conjcheck.validation.results.verdicts import Verdict
from conjcheck.validation.results.wording import chance, number, plural, rounded_up


def _is_troubled(case: CaseRecord) -> bool:
    """Returns whether the draws agree, though the sampler diverged often."""
    return case.verdict is Verdict.AGREE and case.mcmc is not None and case.mcmc.has_many_divergences


def verdict_tone(case: CaseRecord) -> Tone:
    return "advice" if _is_troubled(case) else case.verdict


def _verdict_cell(case: CaseRecord) -> str:
    text: str = case.verdict or MISSING
    if case.blame:
        text += f" ({case.blame})"
    elif _is_troubled(case):
        assert case.mcmc
        text += f" ({plural(case.mcmc.divergences or 0, 'divergence')})"
    return Cell(text, tone=verdict_tone(case), order=ranking.URGENCY[case.verdict])


def _advice_cell(case: CaseRecord) -> str:
    topics = dict.fromkeys(terms.topic_name(finding.topic) for finding in case.flagged)
    return Cell(", ".join(topics), tone="advice") if topics else MISSING


def _resolution_cell(case: CaseRecord) -> str:
    if not case.resolution:
        return Cell(MISSING, order=case.resolution)
    text = f"{number(rounded_up(case.resolution), digits=2)} sd"
    if case.sd_resolution:
        text += f", {rounded_up(100 * case.sd_resolution):,.12g}%"
    return Cell(text, order=case.resolution)


def _amount_cell(case: CaseRecord) -> str:
    if not case.n and not case.data_sha256:
        return MISSING
    text = case.amount or f"{case.n:,}"
    if case.left_out:
        text += f" ({case.left_out:,} left out)"
    return text


def _events_cell(case: CaseRecord) -> str:
    return Cell(number(case.events, digits=7), order=case.events)


def _estimate_cell(case: CaseRecord) -> str:
    """Returns the mean and interval of the first parameter."""
    if not case.exact or not case.exact.parameters:
        return MISSING
    name, summary = next(iter(case.exact.parameters.items()))
    centre = summary.median if summary.mean is None else summary.mean
    return Cell(f"{name}: {estimates.mean(summary)}", order=centre)


def _answer_column(cases: Sequence[CaseRecord]) -> TableColumn:
    """Returns each case's probability. The question stands in the heading if all share it, and else in each cell."""
    questions = list(dict.fromkeys(case.question.question for case in cases if case.question))
    cells = []
    for case in cases:
        if case.question is None:
            cells.append(MISSING)
            continue
        text = chance(case.question.probability, case.question.total_error)
        if len(questions) > 1:
            text = f"P({case.question.question}): {text}"
        cells.append(Cell(text, order=case.question.probability))
    return TableColumn(f"P({questions[0]})" if len(questions) == 1 else "Question", cells)


def verdicts(overview: Overview, positions: Sequence[int]) -> Table | None:
    """Returns a row for each case at `positions`, without the columns that none fills. One case alone needs no list."""
    if len(overview.cases) == 1:
        return None
    cases = [overview.cases[position] for position in positions]
    details = [
        TableColumn("Verdict", [_verdict_cell(case) for case in cases], "verdict"),
        TableColumn("Advice", [_advice_cell(overview.target_of(position)) for position in positions], "advice"),
    ]
    samplers = {case.sampler for case in cases if case.sampler is not None}
    if len(samplers) > 1:
        details.append(TableColumn("Sampler", [case.sampler or MISSING for case in cases]))
    estimate_heading = f"{basis_adjective(cases).capitalize()} mean (95% interval)"
    details += [
        TableColumn("Resolution", [_resolution_cell(case) for case in cases], "resolution"),
        TableColumn("n", [_amount_cell(case) for case in cases], "n"),
        TableColumn("Events", [_events_cell(case) for case in cases], "events"),
        TableColumn(estimate_heading, [_estimate_cell(case) for case in cases], "estimate"),
        _answer_column(cases),
    ]
    names = [Cell(overview.cases[position].name, case=position) for position in positions]
    columns = [TableColumn("Case", names), *filled(details)]

    used_terms = [column.term for column in columns]
    for case in cases:
        used_terms += [finding.topic for finding in case.flagged]
        if case.blame:
            used_terms.append("blame")
    note = terms.explain(used_terms, terms.OF_CASES)
    title = "Cases, worst first" if any(ranking.needs_attention(case) for case in cases) else "Cases"
    return Table(title, header_of(columns), rows_of(columns), note, sortable=True)
