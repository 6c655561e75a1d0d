"""What a report gives once for all its cases: a headline, their common facts and notes, and the tables across them."""

from collections.abc import Sequence
from typing import Literal

from conjcheck.reports.content import analysis, facts, fits, matrix, question_tables
from conjcheck.reports.content.facts import Fact
from conjcheck.reports.content.overview import Overview
from conjcheck.reports.content.table import Table
from conjcheck.validation.results.closeness import worst_error
from conjcheck.validation.results.records.case import CaseRecord, Results
from conjcheck.validation.results.verdicts import Verdict
from conjcheck.validation.results.wording import plural, rounded_up


def headline(results: Results) -> str:
    """Returns one line that counts the verdicts and the cases with advice."""
    verdicts = [case.verdict for case in results.cases]
    counts = [f"{verdicts.count(verdict):,} {verdict}" for verdict in Verdict if verdict in verdicts]
    text = f"{plural(len(verdicts), 'case')}: {', '.join(counts) or 'no MCMC was run'}."
    flagged = sum(bool(case.flagged) for case in results.cases)
    if flagged:
        text += f" Advice on the prior or the likelihood for {flagged:,}."
    return text


def basis_adjective(cases: Sequence[CaseRecord]) -> str:
    """Returns "exact", "weighted" or "exact or weighted", for the references of these cases."""
    bases = {case.exact.basis for case in cases if case.exact}
    return " or ".join(sorted(bases)) or "exact"


def _largest_error(case: CaseRecord, field: Literal["mean_error", "sd_error"]) -> float:
    error = worst_error(case.mcmc.parameters, field) if case.mcmc else None
    return abs(error.size) if error else 0


def least_accurate(cases: Sequence[CaseRecord]) -> str | None:
    """Returns the realised error of the case with the mean or sd that is furthest off."""
    measured = [case for case in cases if case.accuracy and case.exact]
    if not measured:
        return None
    worst_in_mean = max(measured, key=lambda case: _largest_error(case, "mean_error"))
    worst_in_sd = max(measured, key=lambda case: _largest_error(case, "sd_error"))
    mean_error = _largest_error(worst_in_mean, "mean_error")
    sd_error = _largest_error(worst_in_sd, "sd_error")
    # The same draws measure an sd's relative error √2 times as finely as a mean's error in sds.
    worst = worst_in_mean if mean_error >= 2**0.5 * sd_error else worst_in_sd
    text = f"The least accurate is “{worst.name}”. {worst.accuracy}"
    if worst is not worst_in_sd:
        return f"{text} In “{worst_in_sd.name}”, an sd is off by {rounded_up(100 * sd_error):,.12g}%."
    if worst is not worst_in_mean:
        return f"{text} In “{worst_in_mean.name}”, a mean is off by {rounded_up(mean_error):,.12g} sd."
    return text


def table_notes(overview: Overview) -> list[str]:
    """Returns what was noted of each whole table, under its case's name if need be, and of a borrowed prior."""
    cases = [case for case in overview.targets if case.stage_of is None and not case.contrast]
    are_groups = all(case.group is not None for case in cases)
    only_first_has_notes = not any(case.table_notes for case in cases[1:])
    is_one_table = len(cases) == 1 or (are_groups and only_first_has_notes)
    notes = []
    for case in cases:
        prefix = "" if is_one_table else f"{case.name}: "
        notes += [prefix + note for note in case.table_notes]
    return notes + analysis.on_borrowed_prior(overview.targets)


def shared_facts(results: Results) -> list[Fact]:
    """Returns the model if several cases all have it, and with it the prior and known values if those are the same."""
    facts_by_case = [facts.stated(case) for case in results.cases if not case.contrast]
    if len(facts_by_case) < 2:
        return []
    first, *others = facts_by_case
    shared = [fact for fact in first if all(fact in stated for stated in others)]
    model = first[0]
    return shared if model in shared else []


def comparisons(overview: Overview) -> list[Table]:
    """Returns the tables that every format shows above the list of cases."""
    if fits.are_several(overview.cases):
        tables = [fits.side_by_side(overview.cases)]
    else:
        tables = matrix.matrices(overview.cases)
    contrasts = question_tables.contrasts(overview.targets)
    if contrasts:
        tables.append(contrasts)
    return tables + analysis.across(overview.targets)


def provenance(results: Results) -> str:
    versions = ", ".join(f"{name} {version}" for name, version in results.versions.items())
    text = f"Seed {results.seed}. {versions}."
    # Groups have other rows and formulas other columns, so their hashes differ. results.json has each.
    hashes = {case.data_sha256 for case in results.cases if case.data_sha256 and not case.is_prior_alone}
    if len(hashes) == 1:
        text += f" Data SHA-256, a fingerprint of the values: {hashes.pop()}"
    return text
