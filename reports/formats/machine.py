"""Formats for programs: JSON, CSV and JUnit."""

import csv
import io
from xml.etree import ElementTree

from conjcheck.reports.content.table import printable
from conjcheck.validation.results.records.case import CaseRecord, Results
from conjcheck.validation.results.records.draws import Check
from conjcheck.validation.results.verdicts import Verdict

# JUnit's element for each verdict. An inconclusive case is an error, not a skip: a build must not pass on it.
_JUNIT_TAGS = {Verdict.DISAGREE: "failure", Verdict.INCONCLUSIVE: "error", None: "skipped"}


def results_json(results: Results) -> str:
    # Indenting a thousand cases' curves would triple the file.
    indent = 1 if len(results.cases) == 1 else None
    return results.model_dump_json(indent=indent) + "\n"


def _csv_cell(value: object) -> object:
    """Returns a value that is safe in a spreadsheet, which would run text that starts like a formula."""
    if not isinstance(value, str):
        return value
    text = printable(value)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def checks_csv(results: Results) -> str:
    """Returns a row for each check. A case without checks has one row, with its reason as the detail."""
    fields = list(Check.model_fields)
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(["case", "model", "verdict", *fields])
    for case in results.cases:
        if case.checks:
            rows = [[getattr(check, field) for field in fields] for check in case.checks]
        else:
            rows = [[case.reason if field == "detail" else None for field in fields]]
        for row in rows:
            writer.writerow([_csv_cell(value) for value in (case.name, case.model, case.verdict, *row)])
    return text.getvalue()


def _test_case(case: CaseRecord) -> ElementTree.Element:
    element = ElementTree.Element("testcase", classname=printable(case.model), name=printable(case.name))
    if case.verdict == Verdict.AGREE:
        output = case.outcome + case.notes
    else:
        output = case.notes
        reason = printable(" ".join(case.outcome))
        # Some CI systems show the message, and others the text.
        problem = ElementTree.SubElement(element, _JUNIT_TAGS[case.verdict], message=reason)
        problem.text = reason
    if output:
        ElementTree.SubElement(element, "system-out").text = "\n".join(printable(line) for line in output)
    return element


def junit(results: Results) -> str:
    """Returns JUnit XML with one suite, in which each case is a test."""
    verdicts = [case.verdict for case in results.cases]
    attributes = {
        "name": "conjcheck",
        "tests": str(len(verdicts)),
        "failures": str(verdicts.count(Verdict.DISAGREE)),
        "errors": str(verdicts.count(Verdict.INCONCLUSIVE)),
        "skipped": str(verdicts.count(None)),
    }
    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(root, "testsuite", attributes)
    suite.extend([_test_case(case) for case in results.cases])
    ElementTree.indent(root)
    return ElementTree.tostring(root, encoding="unicode", xml_declaration=True) + "\n"
