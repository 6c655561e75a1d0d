"""Formats for programs: JSON, CSV and JUnit."""

import csv
import io
from xml.etree import ElementTree

from conjcheck.reports.content.table import printable
from conjcheck.validation.results.records.case import Results
from conjcheck.validation.results.records.draws import Check
from conjcheck.validation.results.verdicts import Verdict


def results_json(results: Results) -> str:
    # Indenting a thousand cases' curves would triple the file.
    return results.model_dump_json(indent=1 if len(results.cases) == 1 else None) + "\n"


def _cell(value: object) -> object:
    if not isinstance(value, str):
        return value
    # A spreadsheet would run text that starts like a formula.
    text = printable(value)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def checks_csv(results: Results) -> str:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(["case", "model", "verdict", *Check.model_fields])
    for case in results.cases:
        rows = [[getattr(check, key) for key in Check.model_fields] for check in case.checks]
        for row in rows or [[case.reason if key == "detail" else None for key in Check.model_fields]]:
            writer.writerow(map(_cell, [case.name, case.model, case.verdict, *row]))
    return text.getvalue()


def junit(results: Results) -> str:
    """An inconclusive case is an error, not a skip: a build must not pass on it."""
    tags = {Verdict.DISAGREE: "failure", Verdict.INCONCLUSIVE: "error", None: "skipped"}
    verdicts = [case.verdict for case in results.cases]
    counts = {
        "tests": len(verdicts),
        "failures": verdicts.count(Verdict.DISAGREE),
        "errors": verdicts.count(Verdict.INCONCLUSIVE),
        "skipped": verdicts.count(None),
    }
    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(root, "testsuite", {"name": "conjcheck"} | {k: str(v) for k, v in counts.items()})
    for case in results.cases:
        element = ElementTree.SubElement(suite, "testcase", classname=printable(case.model), name=printable(case.name))
        if case.verdict in tags:
            # Some CI systems show the message, and others the text.
            reason = printable(" ".join(case.outcome))
            ElementTree.SubElement(element, tags[case.verdict], message=reason).text = reason
        if said := [*case.outcome * (case.verdict == Verdict.AGREE), *case.notes]:
            ElementTree.SubElement(element, "system-out").text = "\n".join(map(printable, said))
    ElementTree.indent(root)
    return ElementTree.tostring(root, encoding="unicode", xml_declaration=True) + "\n"
