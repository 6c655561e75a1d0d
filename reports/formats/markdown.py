"""The report as Markdown, without figures."""

import re

from conjcheck.reports.content import analysis, check_tables, heading, opening, question_tables, tables, terms
from conjcheck.reports.content.overview import Overview
from conjcheck.reports.content.table import Cell, Table, printable
from conjcheck.validation.results.records.case import CaseRecord, Results
from conjcheck.validation.results.verdicts import Verdict

_ENTITIES = {"<": "&lt;", ">": "&gt;", "&": "&amp;"}


def _text(text: str) -> str:
    escaped = re.sub(r"[\\`*_\[\]|$~#!@]|(?<=www)\.|:(?=//)", r"\\\g<0>", printable(text))
    return re.sub("[<>&]", lambda match: _ENTITIES[match[0]], escaped)


def _cell(cell: str) -> str:
    is_alarm = isinstance(cell, Cell) and cell.tone == Verdict.DISAGREE and cell.strip()
    return f"**{_text(cell.strip())}**" if is_alarm else _text(cell)


def _table(table: Table | None) -> list[str]:
    if table is None:
        return []
    rows = [map(_text, table.header), ["---"] * len(table.header), *(map(_cell, row) for row in table.rows)]
    return [f"### {_text(table.title)}", "\n".join(f"| {' | '.join(row)} |" for row in rows), _text(table.note)]


def _facts(facts: list[tuple[str, str]]) -> list[str]:
    listed = "\n".join(f"- {_text(term)}: {_text(text)}" for term, text in facts)
    return [listed, _text(terms.of_facts(facts))]


def _section(case: CaseRecord) -> list[str]:
    blocks = [
        f"## {_text(case.name)}",
        (f"**{case.verdict}.** " if case.verdict else "") + _text(" ".join(case.outcome)),
    ]
    advice = [f"**Advice.** {_text(each.sentence)}" for each in case.flagged if each.sentence != case.reason]
    place = len(blocks) if case.verdict in (Verdict.DISAGREE, Verdict.INCONCLUSIVE) else 1
    blocks[place:place] = advice
    blocks += map(_text, case.own_notes)
    blocks += _facts(tables.facts(case))
    blocks += _table(question_tables.plan(case) or question_tables.shrinkage(case))
    blocks += [block for table in analysis.of_case(case) for block in _table(table)]
    blocks += [*_table(tables.comparison(case)), _text(" ".join(tables.remarks(case)))]
    blocks += _table(check_tables.runs(case))
    if case.prior_check:
        findings = tables.findings(case)
        blocks.append(
            "\n".join(f"- {'**Advice.** ' * finding.flagged}{_text(finding.sentence)}" for finding in findings)
        )
        blocks += _table(tables.sensitivity(case))
    blocks += [f"> {_text(case.methods)}"] if case.methods else []
    return blocks + (
        [f"Data SHA-256: {_text(case.data_sha256)}"] if case.data_sha256 and not case.is_prior_alone else []
    )


def report(results: Results) -> str:
    overview = Overview(results)
    blocks = [f"# conjcheck report: {_text(heading.title(overview))}"]
    blocks += map(_text, [*opening.finding(overview), *opening.table_notes(overview)])
    blocks += _facts(opening.shared_facts(results) + heading.shared(overview))
    for table in (*opening.comparisons(overview), opening.verdicts(overview, overview.worst_first)):
        blocks += _table(table)
    blocks += [block for position in overview.in_full for block in _section(overview.cases[position])]
    return "\n\n".join(filter(None, [*blocks, _text(opening.provenance(results))])) + "\n"
