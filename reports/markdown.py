"""The report as Markdown, without figures."""

import re

from conjcheck.reports import question_tables, tables
from conjcheck.validation.results.records import CaseRecord, Results

_ENTITIES = {"<": "&lt;", ">": "&gt;", "&": "&amp;"}


def _text(text: str) -> str:
    escaped = re.sub(r"[\\`*_\[\]|$~#!@]|(?<=www)\.|:(?=//)", r"\\\g<0>", tables.printable(text))
    return re.sub("[<>&]", lambda match: _ENTITIES[match[0]], escaped)


def _table(table: tables.Table | None) -> list[str]:
    if table is None:
        return []
    rows = [map(_text, table.header), ["---"] * len(table.header), *(map(_text, row) for row in table.rows)]
    return ["\n".join(f"| {' | '.join(row)} |" for row in rows)]


def _section(case: CaseRecord) -> list[str]:
    blocks = [f"## {_text(case.name)}", (f"**{case.verdict}.** " if case.verdict else "") + _text(case.reason)]
    blocks += map(_text, case.own_notes)
    blocks.append("\n".join(f"- {_text(term)}: {_text(text)}" for term, text in tables.facts(case)))
    blocks += _table(question_tables.plan(case) or question_tables.shrinkage(case))
    blocks += [*_table(tables.comparison(case)), _text(" ".join(tables.remarks(case)))]
    if case.prior_check:
        findings = case.prior_check.findings
        blocks.append(
            "\n".join(f"- {'**Advice.** ' * finding.flagged}{_text(finding.sentence)}" for finding in findings)
        )
        blocks += _table(tables.sensitivity(case))
    blocks += [f"> {_text(case.methods)}"] if case.methods else []
    return blocks + ([f"Data SHA-256: {_text(case.data_sha256)}"] if case.data_sha256 else [])


def report(results: Results) -> str:
    verdicts = tables.verdicts(results, tables.listed(results))
    blocks = [
        "# conjcheck report",
        tables.headline(results),
        *map(_text, tables.table_notes(results)),
        *_table(verdicts),
    ]
    if compared := question_tables.contrasts(results.cases):
        blocks += [_text(compared.title), *_table(compared)]
    blocks += [block for position in tables.in_full(results) for block in _section(results.cases[position])]
    return "\n\n".join(filter(None, [*blocks, _text(tables.provenance(results))])) + "\n"
