"""The short summary for a terminal."""

import rich.box
import rich.table
from rich.console import Console
from rich.text import Text

from conjcheck.reports.content import analysis, opening, question_tables, tables
from conjcheck.reports.content.overview import Overview
from conjcheck.reports.content.table import Cell, Table, printable
from conjcheck.validation.results.records.case import CaseRecord, Results
from conjcheck.validation.results.verdicts import Verdict

# Cases of which the terminal shows the advice, and solved ones that it shows in full.
_MOST_ADVISED, _MOST_SOLVED = 5, 4
_MOST_LISTED = 10  # of a long list in which nothing needs attention
_COLOURS = {
    Verdict.AGREE: "green",
    Verdict.DISAGREE: "red",
    Verdict.INCONCLUSIVE: "yellow",
    "advice": "yellow",
    None: "",
}


def _say(console: Console, text: str, style: str = "") -> None:
    console.print(Text(printable(text), style), soft_wrap=True)


def _cell(cell: str) -> Text:
    return Text(printable(cell), _COLOURS[cell.tone if isinstance(cell, Cell) else None])


def print_table(console: Console, table: Table | None, columns: slice = slice(None)) -> None:
    if table is None:
        return
    header = [Text(printable(cell)) for cell in table.header[columns]]
    grid = rich.table.Table(box=rich.box.SIMPLE_HEAD, pad_edge=False, padding=(0, 1, 0, 0))
    for cell in header:
        grid.add_column(cell, overflow="fold")
    for row in table.rows:
        grid.add_row(*(_cell(cell) for cell in row[columns]))
    console.print(grid)


def _one_case(console: Console, case: CaseRecord, *, with_priors: bool) -> None:
    _say(console, f"{case.name}: {case.verdict}" if case.verdict else case.name, f"bold {_COLOURS[case.verdict]}")
    for line in (
        *case.outcome * bool(case.verdict or case.plan),
        *case.notes,
        *(f"{term}: {text}" for term, text in tables.facts(case)),
    ):
        _say(console, line)
    print_table(console, tables.comparison(case), slice(8))
    print_table(console, question_tables.plan(case) or question_tables.shrinkage(case))
    print_table(console, analysis.predictions(case))
    for remark in tables.remarks(case):
        _say(console, remark)
    for finding in case.prior_check.findings if case.prior_check else ():
        _say(console, f"{'!' if finding.flagged else '-'} {finding.sentence}", "yellow" * finding.flagged)
    if with_priors:
        print_table(console, tables.sensitivity(case))
    if case.advice_error:
        _say(console, case.advice_error, "yellow")


def print_results(console: Console, results: Results) -> None:
    cases = results.cases
    are_solved = len(cases) <= _MOST_SOLVED and all(case.reported for case in cases)
    if len(cases) == 1 or are_solved or all(case.is_prior_alone for case in cases):
        for case in cases:
            _one_case(console, case, with_priors=results.settings.get("task") == "prior")
        for table in analysis.across(cases):
            print_table(console, table)
        for paragraph in analysis.paragraphs(cases):
            _say(console, paragraph)
        return
    overview = Overview(results)
    shown = overview.in_full or overview.worst_first[:_MOST_LISTED] * (results.verdict is None)
    if worst := opening.least_accurate(cases):
        _say(console, worst)
    for term, text in opening.shared_facts(results):
        _say(console, f"{term}: {text}")
    for table in opening.comparisons(overview):
        _say(console, table.title, "bold")
        print_table(console, table)
        _say(console, table.note, "dim")
    if shown:
        print_table(console, opening.verdicts(overview, shown), slice(None if console.width > 110 else 4))
        if len(shown) < len(cases):
            _say(console, f"The report lists the other {len(cases) - len(shown):,}.")
    for case in (cases[i] for i in shown):
        if case.verdict in (Verdict.DISAGREE, Verdict.INCONCLUSIVE):
            _say(console, f"{case.name}: {' '.join(case.outcome)}", _COLOURS[case.verdict])
        elif case.unchecked:
            _say(console, f"{case.name}: {case.outcome[-1]}")
        # How someone's draws were read, as without their weights, may decide the verdict.
        for note in case.own_notes if case.mcmc and case.mcmc.sampler == "external" else ():
            _say(console, f"{case.name}: {note}")
    targets = overview.targets_of(shown)
    for case in targets:
        if case.answer and (case.contrast or console.width <= 110):
            _say(console, f"{case.name}: {tables.answer_text(case.answer)}")
    for case in [case for case in targets if case.flagged][:_MOST_ADVISED]:
        _say(console, f"! {case.name}: {case.flagged[0].sentence}", "yellow")
    for note in (*analysis.paragraphs(overview.targets), *opening.table_notes(overview)):
        _say(console, note)
    if left_out := sum(case.left_out for case in overview.targets):
        _say(console, f"Rows left out for a missing value: {left_out:,}.")
    _say(console, opening.headline(results), f"bold {_COLOURS[results.verdict]}")
