"""The tables of contrasts between groups, of a study's plan, and of pooled groups."""

from collections.abc import Sequence
from typing import NamedTuple

from conjcheck.analytic.core.phrases import listed
from conjcheck.reports.content import terms
from conjcheck.reports.content.estimate_tables import MOST_PARAMETERS
from conjcheck.reports.content.ranking import natural_order
from conjcheck.reports.content.table import MISSING, Table, omission_row
from conjcheck.validation.results import estimates
from conjcheck.validation.results.plans import measure, scenario
from conjcheck.validation.results.records.analyses import Design, PlanRow
from conjcheck.validation.results.records.base import Summary
from conjcheck.validation.results.records.case import CaseRecord
from conjcheck.validation.results.wording import chance, number

# A plan with more truths than this, and more truths than sizes, has its truths as rows.
_MOST_TRUTHS_ACROSS = 8


def median_cell(summary: Summary | None) -> str:
    """Returns a median with its 95% interval."""
    return MISSING if summary is None else estimates.median(summary)


def contrasts(cases: Sequence[CaseRecord]) -> Table | None:
    """Returns a row for each case that contrasts two groups, and a column for each kind of contrast."""
    compared = [(case.name, case.contrast, case.exact.parameters) for case in cases if case.contrast and case.exact]
    if not compared:
        return None
    kinds = list(dict.fromkeys(kind for _, _, summaries in compared for kind in summaries))
    rows = []
    for name, contrast, summaries in compared:
        medians = [median_cell(summaries.get(kind)) for kind in kinds]
        rows.append([name, chance(contrast.probability_greater or 0), *medians])
    header = ["Contrast", "P(greater)", *(kind.replace("_", " ").capitalize() for kind in kinds)]
    _, first_contrast, _ = compared[0]
    on_ratio = ", and a ratio is the first's over the second's" if "ratio" in kinds else ""
    note = (
        f"P(greater) is the posterior probability that {first_contrast.parameter} is greater in the first group. The "
        f"difference is the first group's minus the second's{on_ratio}."
    )
    return Table(f"Contrasts in {first_contrast.parameter}: median (95% interval)", header, rows, note)


def _decision_rule(row: PlanRow) -> str:
    """Returns the range of outcomes with which a study of one arm succeeds."""
    if row.least is None and row.most is None:
        return "none"
    least = number(row.least, digits=6)
    most = number(row.most, digits=6)
    if row.most is None:
        return f"{least} or more"
    if row.least is None:
        return f"{most} or less"
    return f"{least} to {most}"


def _plan_note(design: Design, measures: Sequence[str]) -> str:
    on_arms = "" if design.control_prior is None else ", in the treated arm vs the control"
    meanings = " ".join(terms.explain(measures, terms.OF_PLANS).splitlines())
    note = (
        f"n is in {design.unit}. The study succeeds if P({design.question}) reaches {design.threshold:g}. A figure "
        f"at a value of {design.parameter} is the chance of that if the value is true{on_arms}. {meanings}"
    )
    return note.strip()


def plan(case: CaseRecord) -> Table | None:
    """Returns a row for each sample size, and a column for each truth; or the other way round, for many truths."""
    design = case.design
    if design is None or case.plan is None:
        return None
    is_one_arm = design.control_prior is None
    chances = {(row.n, scenario(design, row)): chance(row.probability) for row in case.plan}
    scenarios = list(dict.fromkeys(name for _, name in chances))
    row_by_size = {row.n: row for row in case.plan}
    rows = []
    for size, row in row_by_size.items():
        rule_or_controls = _decision_rule(row) if is_one_arm else number(row.control_n, digits=7)
        by_scenario = [chances.get((size, name), MISSING) for name in scenarios]
        rows.append([number(size, digits=7), rule_or_controls, *by_scenario])
    outcome = {"trials": "Successes", "observations": "Mean"}.get(design.unit, "Events")
    header = ["n", f"{outcome} needed" if is_one_arm else "Control n", *scenarios]

    if len(scenarios) > max(_MOST_TRUTHS_ACROSS, len(rows)):
        sizes, *rows = [list(column) for column in zip(header, *rows, strict=True)]
        header = ["Measure", *(f"n = {size}" for size in sizes[1:])]

    present = {measure(row) for row in case.plan}
    measures = [name for name in terms.OF_PLANS if name in present]
    title = listed(measures)
    return Table(title[0].upper() + title[1:], header, rows, _plan_note(design, measures))


class PooledGroup(NamedTuple):
    label: str
    # The estimate from this group's data alone. The mean of all and a new group have none.
    unpooled: float | None
    posterior: Summary


def pooled_groups(case: CaseRecord) -> list[PooledGroup]:
    """Returns each group of a pooled model; and last, the mean of all and a new group."""
    pooling = case.pooling
    if pooling is None or case.exact is None:
        return []
    # Each one's label, its unpooled estimate, and the name of its parameter.
    labels = list(pooling.own)
    # Labels that were only sorted as text are sorted by their numbers too. Any other order is the table's own.
    if labels == sorted(labels):
        labels.sort(key=natural_order)
    wanted = [(label, pooling.own[label], f"{pooling.variable}[{label}]") for label in labels]
    wanted.append((f"mean ({pooling.overall})", None, pooling.overall))
    wanted.append(("a new group", None, f"{pooling.variable}_new"))
    posteriors = case.exact.parameters
    return [PooledGroup(label, unpooled, posteriors[name]) for label, unpooled, name in wanted if name in posteriors]


def shrinkage(case: CaseRecord) -> Table | None:
    """Returns a row for each pooled group: its data, its estimate by itself, and its posterior."""
    groups = pooled_groups(case)
    if not groups:
        return None
    assert case.pooling
    data = case.pooling.data
    rows = []
    for group in groups:
        if group.unpooled is None:
            data_cells = [MISSING] * len(data)
        else:
            data_cells = [number(column.get(group.label), digits=7) for column in data.values()]
        rows.append([group.label, *data_cells, number(group.unpooled, digits=3), median_cell(group.posterior)])
    header = ["Group", *data, "By itself", "Pooled: median (95% interval)"]
    # The last two rows, the mean and a new group, always stay.
    omitted = len(rows) - 2 - MOST_PARAMETERS
    if omitted > 0:
        rows[MOST_PARAMETERS:-2] = [omission_row(omitted, len(header))]
    note = (
        f"Both estimates are of {case.pooling.variable}. By itself is from one group's data alone, and Pooled also "
        "learns from the other groups."
    )
    return Table("Shrinkage", header, rows, note)
