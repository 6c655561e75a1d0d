"""The short summary for a terminal: a few cases in full, or many as a list."""

import io
from collections.abc import Callable, Sequence

import rich.box
import rich.table
from rich.console import Console
from rich.text import Text

from conjcheck.reports.content import (
    advice_tables,
    analysis,
    case_list,
    estimate_tables,
    facts,
    fits,
    lifetimes,
    opening,
    question_tables,
    sameness,
)
from conjcheck.reports.content.facts import Fact
from conjcheck.reports.content.overview import Overview
from conjcheck.reports.content.table import Cell, Table, printable
from conjcheck.validation.results.records.case import CaseRecord, Results
from conjcheck.validation.results.verdicts import Verdict

# The characters in a line of a table, where there is no terminal to say.
LOG_WIDTH = 160
# Up to this many solved cases are each shown in full.
_MOST_SOLVED = 4
# How many cases of a list have their advice shown.
_MOST_ADVISED = 5
# How many cases are shown of a long list in which nothing needs attention.
_MOST_LISTED = 10
# How many columns of the table of estimates are shown.
_ESTIMATE_COLUMNS = 8
# A terminal of no more characters across than this is narrow,
_NARROW_WIDTH = 110
# and gets this many columns of the list of cases.
_NARROW_COLUMNS = 4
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
    tone = cell.tone if isinstance(cell, Cell) else None
    return Text(printable(cell), _COLOURS[tone])


def print_table(console: Console, table: Table | None, most_columns: int | None = None) -> None:
    """Prints a table's header and rows, without its title or note."""
    if table is None:
        return
    grid = rich.table.Table(box=rich.box.SIMPLE_HEAD, pad_edge=False, padding=(0, 1, 0, 0))
    for heading in table.header[:most_columns]:
        grid.add_column(Text(printable(heading)), overflow="fold")
    for row in table.rows:
        grid.add_row(*(_cell(cell) for cell in row[:most_columns]))
    console.print(grid)


def _print_facts(console: Console, entries: Sequence[Fact]) -> None:
    for fact in entries:
        _say(console, f"{fact.label}: {fact.text}")


def _print_advice(console: Console, case: CaseRecord, *, with_priors: bool) -> None:
    if case.prior_check:
        for advice in case.prior_check.findings:
            if advice.flagged:
                _say(console, f"! {advice.sentence}", _COLOURS["advice"])
            else:
                _say(console, f"- {advice.sentence}")
    if with_priors:
        print_table(console, advice_tables.sensitivity(case))
    if case.advice_error:
        _say(console, case.advice_error, _COLOURS["advice"])


def print_answer(console: Console, case: CaseRecord) -> None:
    """Prints the three lines on a fit that was given, and a blank one."""
    colour = _COLOURS[Verdict.AGREE if case.usable else case.verdict]
    for place, line in enumerate(case.answer):
        _say(console, line, "" if place else f"bold {colour}")
    console.print()


def _print_outcome(console: Console, case: CaseRecord, *, with_answer: bool) -> None:
    if case.has_given_fit:
        if with_answer:
            print_answer(console, case)
        sentences = case.outcome[len(case.answer) :]
    else:
        title = f"{case.name}: {case.verdict}" if case.verdict else case.name
        _say(console, title, f"bold {_COLOURS[case.verdict]}")
        sentences = case.outcome if case.verdict or case.plan else []
    for sentence in sentences:
        _say(console, sentence)


def _print_case(console: Console, case: CaseRecord, *, with_answer: bool) -> None:
    _print_outcome(console, case, with_answer=with_answer)
    for note in case.notes:
        _say(console, note)
    _print_facts(console, facts.of_case(case))
    print_table(console, sameness.shifts(case))
    print_table(console, estimate_tables.comparison(case), _ESTIMATE_COLUMNS)
    print_table(console, question_tables.plan(case) or question_tables.shrinkage(case))
    print_table(console, lifetimes.by_arm(case))
    print_table(console, analysis.predictions(case))
    for remark in estimate_tables.remarks(case):
        _say(console, remark)


def print_fits(console: Console, cases: Sequence[CaseRecord]) -> None:
    """Prints which of several fits to use, their table, and what to do about the others."""
    _say(console, fits.tally(cases), "bold")
    print_table(console, fits.side_by_side(cases))
    for line in fits.steps(cases):
        _say(console, line)


def _on_analyses(cases: Sequence[CaseRecord]) -> list[str]:
    lines = [
        analysis.on_rivals(cases),
        *analysis.warnings_on_rivals(cases)[:_MOST_ADVISED],
        analysis.on_best_group(cases),
    ]
    return [line for line in lines if line]


def _print_in_full(console: Console, results: Results, *, with_answer: bool) -> None:
    for case in results.cases:
        if fits.are_several(results.cases):
            console.print()
            _say(console, case.name, "bold")
        _print_case(console, case, with_answer=with_answer)
        _print_advice(console, case, with_priors=results.settings.get("task") == "prior")
    for table in analysis.across(results.cases):
        print_table(console, table)
    for line in _on_analyses(results.cases) + analysis.on_borrowed_prior(results.cases):
        _say(console, line)


def _print_opening(console: Console, overview: Overview) -> None:
    accuracy = opening.least_accurate(overview.results.cases)
    if accuracy:
        _say(console, accuracy)
    _print_facts(console, opening.shared_facts(overview.results))
    for table in opening.comparisons(overview):
        _say(console, table.title, "bold")
        print_table(console, table)
        _say(console, table.note, "dim")


def _print_reservations(console: Console, case: CaseRecord) -> None:
    """Prints why a listed case does not agree, or else what was not checked in it."""
    if case.verdict in (Verdict.DISAGREE, Verdict.INCONCLUSIVE):
        _say(console, f"{case.name}: {' '.join(case.outcome)}", _COLOURS[case.verdict])
    elif case.unchecked:
        # The last sentence of the outcome names those things.
        _say(console, f"{case.name}: {case.outcome[-1]}")
    # How someone's draws were read, as without their weights, may decide the verdict.
    if case.has_given_fit:
        for note in case.own_notes:
            _say(console, f"{case.name}: {note}")


def _print_listed_cases(console: Console, overview: Overview, positions: list[int]) -> None:
    """Prints the table of the cases at `positions`, and then what its rows have no room for."""
    cases = overview.results.cases
    is_narrow = console.width <= _NARROW_WIDTH
    print_table(console, case_list.verdicts(overview, positions), _NARROW_COLUMNS if is_narrow else None)
    if len(positions) < len(cases):
        _say(console, f"The report lists the other {len(cases) - len(positions):,}.")
    for position in positions:
        _print_reservations(console, cases[position])
    targets = overview.targets_of(positions)
    for case in targets:
        if case.question and (case.contrast or is_narrow):
            _say(console, f"{case.name}: {facts.answer_text(case.question)}")
    flagged = [case for case in targets if case.flagged]
    for case in flagged[:_MOST_ADVISED]:
        _say(console, f"! {case.name}: {case.flagged[0].sentence}", _COLOURS["advice"])


def _print_as_list(console: Console, results: Results) -> None:
    overview = Overview(results)
    _print_opening(console, overview)
    if overview.in_full:
        _print_listed_cases(console, overview, overview.in_full)
    elif results.verdict is None:
        _print_listed_cases(console, overview, overview.worst_first[:_MOST_LISTED])
    for note in _on_analyses(overview.targets) + opening.table_notes(overview):
        _say(console, note)
    left_out = sum(case.left_out for case in overview.targets)
    if left_out:
        _say(console, f"Rows left out for a missing value: {left_out:,}.")
    _say(console, opening.headline(results), f"bold {_COLOURS[results.verdict]}")


def print_results(console: Console, results: Results, *, with_answer: bool = True) -> None:
    """Prints one case, a few solved ones, several fits, or priors without data in full; and any others as a list.

    Without `with_answer`, the three lines on a lone fit are left out, as they have been printed already.
    """
    cases = results.cases
    are_few_and_solved = len(cases) <= _MOST_SOLVED and all(case.reported for case in cases)
    if fits.are_several(cases):
        print_fits(console, cases)
        _print_in_full(console, results, with_answer=True)
    elif len(cases) == 1 or are_few_and_solved or all(case.is_prior_alone for case in cases):
        _print_in_full(console, results, with_answer=with_answer)
    else:
        _print_as_list(console, results)


def as_text(print_to: Callable[[Console], None]) -> str:
    """Returns what a function prints, without colours or trailing spaces."""
    stream = io.StringIO()
    print_to(Console(file=stream, width=LOG_WIDTH, highlight=False, color_system=None, force_jupyter=False))
    return "\n".join(line.rstrip() for line in stream.getvalue().splitlines()).strip("\n")
