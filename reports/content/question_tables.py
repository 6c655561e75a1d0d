"""Contrasts, plans and pooled groups, as rows of text."""

from collections.abc import Sequence

from conjcheck.reports.content import terms
from conjcheck.reports.content.table import Table
from conjcheck.reports.content.tables import MOST_PARAMETERS
from conjcheck.validation.results import estimates
from conjcheck.validation.results.plans import measure, scenario
from conjcheck.validation.results.records.analyses import PlanRow
from conjcheck.validation.results.records.base import Summary
from conjcheck.validation.results.records.case import CaseRecord
from conjcheck.validation.results.wording import chance, listed, number

_MOST_TRUTHS_ACROSS = 8


def _median(summary: Summary | None) -> str:
    return "–" if summary is None else estimates.median(summary)


def contrasts(cases: Sequence[CaseRecord]) -> Table | None:
    found = [(case.name, case.contrast, case.exact.parameters) for case in cases if case.contrast and case.exact]
    if not found:
        return None
    names = list(dict.fromkeys(name for *_, summaries in found for name in summaries))
    rows = [
        [name, chance(compared.probability_greater or 0), *(_median(summaries.get(key)) for key in names)]
        for name, compared, summaries in found
    ]
    header = ["Contrast", "P(greater)", *(name.replace("_", " ").capitalize() for name in names)]
    parameter = found[0][1].parameter
    ratio = ", and a ratio is the first's over the second's" * ("ratio" in names)
    note = (
        f"P(greater) is the posterior probability that {parameter} is greater in the first group. The difference is "
        f"the first group's minus the second's{ratio}."
    )
    return Table(f"Contrasts in {parameter}: median (95% interval)", header, rows, note)


def _rule(row: PlanRow) -> str:
    least, most = (None if end is None else number(end, digits=6) for end in (row.least, row.most))
    if least is None and most is None:
        return "none"
    return f"{least} or more" if most is None else f"{most} or less" if least is None else f"{least} to {most}"


def plan(case: CaseRecord) -> Table | None:
    """A row for each sample size, and a column for each truth; or the other way round, for many truths."""
    if case.design is None or case.plan is None:
        return None
    design, is_one_arm = case.design, case.design.control_prior is None
    chances = {(row.n, scenario(design, row)): chance(row.probability) for row in case.plan}
    columns = list(dict.fromkeys(name for _, name in chances))
    rows = [
        [
            number(n, digits=7),
            _rule(row) if is_one_arm else number(row.control_n, digits=7),
            *(chances.get((n, name), "–") for name in columns),
        ]
        for n, row in {row.n: row for row in case.plan}.items()
    ]
    measures = [name for name in terms.OF_PLANS if name in map(measure, case.plan)]
    observed = {"trials": "Successes", "observations": "Mean"}.get(design.unit, "Events")
    header = ["n", f"{observed} needed" if is_one_arm else "Control n", *columns]
    note = (
        f"n is in {design.unit}. The study succeeds if P({design.question}) reaches {design.threshold:g}. A figure "
        f"at a value of {design.parameter} is the chance of that if the value is true"
        + (". " if is_one_arm else ", in the treated arm vs the control. ")
        + " ".join(terms.explain(measures, terms.OF_PLANS).splitlines())
    )
    if len(columns) > max(_MOST_TRUTHS_ACROSS, len(rows)):
        header, *rows = map(list, zip(header, *rows, strict=True))
        header[1:] = [f"n = {size}" for size in header[1:]]
        header[0] = "Measure"
    title = listed(measures)
    return Table(title[0].upper() + title[1:], header, rows, note.strip())


def pooled_groups(case: CaseRecord) -> list[tuple[str, float | None, Summary]]:
    """Each group's own estimate and its posterior; then the mean of all, and a new group."""
    if case.pooling is None or case.exact is None:
        return []
    variable, found = case.pooling.variable, case.exact.parameters
    rows = [(label, own, f"{variable}[{label}]") for label, own in case.pooling.own.items()]
    rows += [(f"mean ({case.pooling.overall})", None, case.pooling.overall), ("a new group", None, f"{variable}_new")]
    return [(label, own, found[name]) for label, own, name in rows if name in found]


def shrinkage(case: CaseRecord) -> Table | None:
    if not (groups := pooled_groups(case)):
        return None
    assert case.pooling
    data = case.pooling.data
    rows = [
        [
            label,
            *("–" if own is None else number(column.get(label), digits=7) for column in data.values()),
            number(own, digits=3),
            _median(summary),
        ]
        for label, own, summary in groups
    ]
    header = ["Group", *data, "By itself", "Pooled: median (95% interval)"]
    if len(rows) > MOST_PARAMETERS + 2:
        left = f"{len(rows) - MOST_PARAMETERS - 2:,} more in results.json"
        rows[MOST_PARAMETERS:-2] = [[left, *[""] * (len(header) - 1)]]
    note = (
        f"Both estimates are of {case.pooling.variable}. By itself is from one group's data alone, and Pooled also "
        "learns from the other groups."
    )
    return Table("Shrinkage", header, rows, note)
