"""The report as Markdown, without figures. It is built as a list of blocks, of which the empty ones are dropped."""

import re
from collections.abc import Iterable

from conjcheck.reports.content import (
    advice_tables,
    analysis,
    answer,
    case_list,
    check_tables,
    estimate_tables,
    facts,
    heading,
    opening,
    question_tables,
    sameness,
)
from conjcheck.reports.content.checklist import gathered
from conjcheck.reports.content.checklist.items import Item
from conjcheck.reports.content.facts import Fact
from conjcheck.reports.content.overview import Overview
from conjcheck.reports.content.table import Cell, Table, printable
from conjcheck.validation.results.records.case import CaseRecord, Results
from conjcheck.validation.results.verdicts import Verdict

# Markdown's punctuation, and the dot of "www." and colon of "://", which would make a link.
_NEEDS_BACKSLASH = re.compile(r"[\\`*_\[\]|$~#!@]|(?<=www)\.|:(?=//)")
_ENTITIES = str.maketrans({"<": "&lt;", ">": "&gt;", "&": "&amp;"})


def _escaped(text: str) -> str:
    """Returns text that Markdown shows as it is."""
    return _NEEDS_BACKSLASH.sub(r"\\\g<0>", printable(text)).translate(_ENTITIES)


def _cell(cell: str) -> str:
    is_alarm = isinstance(cell, Cell) and cell.tone == Verdict.DISAGREE
    if is_alarm and cell.strip():
        return f"**{_escaped(cell.strip())}**"
    return _escaped(cell)


def _row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _table_blocks(table: Table | None) -> list[str]:
    if table is None:
        return []
    lines = [_row(_escaped(cell) for cell in table.header), _row(["---"] * len(table.header))]
    for row in table.rows:
        lines.append(_row(_cell(cell) for cell in row))
    return [f"### {_escaped(table.title)}", "\n".join(lines), _escaped(table.note)]


def _bullet(item: Item) -> str:
    status = f"**{item.status}**" if item.status.is_fault else item.status
    return f"- {item.subject}: {status}. {_escaped(item.text)}"


def _fact_blocks(entries: list[Fact]) -> list[str]:
    bullets = "\n".join(f"- {_escaped(fact.label)}: {_escaped(fact.text)}" for fact in entries)
    return [bullets, _escaped(facts.explained(entries))]


def _heading_blocks(case: CaseRecord) -> list[str]:
    """Returns a case's name, verdict and flagged advice. The advice comes first unless the verdict matters more."""
    name = f"## {_escaped(case.name)}"
    outcome = _escaped(" ".join(case.outcome))
    if case.verdict:
        outcome = f"**{case.verdict}.** {outcome}"
    # A case without a verdict may have a piece of advice as its reason, which is not said twice.
    advice = [f"**Advice.** {_escaped(flag.sentence)}" for flag in case.flagged if flag.sentence != case.reason]
    if case.verdict in (Verdict.DISAGREE, Verdict.INCONCLUSIVE):
        return [name, outcome, *advice]
    return [name, *advice, outcome]


def _advice_blocks(case: CaseRecord) -> list[str]:
    bullets = []
    for advice in case.prior_check.findings if case.prior_check else []:
        label = "**Advice.** " if advice.flagged else ""
        bullets.append(f"- {label}{_escaped(advice.sentence)}")
    return ["\n".join(bullets), *_table_blocks(advice_tables.sensitivity(case))]


def _section_blocks(case: CaseRecord, *, is_alone: bool) -> list[str]:
    """The opening has given the outcome of a case that is alone, all but the verdict itself."""
    blocks = ["## Details", _escaped(case.verdict_text) if case.mcmc else ""] if is_alone else _heading_blocks(case)
    blocks += [_escaped(note) for note in case.own_notes]
    blocks += _fact_blocks(facts.of_case(case))
    blocks += _table_blocks(question_tables.plan(case) or question_tables.shrinkage(case))
    for table in analysis.of_case(case):
        blocks += _table_blocks(table)
    blocks += _table_blocks(sameness.shifts(case))
    blocks += _table_blocks(estimate_tables.comparison(case))
    blocks.append(_escaped(" ".join(estimate_tables.remarks(case))))
    blocks += _table_blocks(check_tables.runs(case))
    blocks += _advice_blocks(case)
    if case.methods:
        blocks.append(f"> {_escaped(case.methods)}")
    return blocks


def report(results: Results) -> str:
    overview = Overview(results)
    blocks = [f"# conjcheck report: {_escaped(heading.title(overview))}"]
    blocks += [_escaped(line) for line in answer.lines(overview)]
    blocks.append("\n".join(_bullet(item) for item in gathered.of_report(overview)))
    blocks += [_escaped(note) for note in opening.table_notes(overview)]
    blocks += _fact_blocks(opening.shared_facts(results) + heading.shared(overview))
    for table in opening.comparisons(overview):
        blocks += _table_blocks(table)
    blocks += _table_blocks(case_list.verdicts(overview, overview.worst_first))
    for position in overview.in_full:
        blocks += _section_blocks(overview.cases[position], is_alone=len(overview.cases) == 1)
    blocks.append(_escaped(opening.provenance(results)))
    return "\n\n".join(block for block in blocks if block) + "\n"
