"""The table of one case's estimates, with the reference and the draws side by side, and the remarks under it."""

import math
from collections.abc import Sequence

from conjcheck.analytic.core.phrases import keys_text
from conjcheck.reports.content import terms
from conjcheck.reports.content.checklist.draws import telling_faults
from conjcheck.reports.content.checklist.items import faults_among
from conjcheck.reports.content.table import MISSING, Table
from conjcheck.validation.results import estimates
from conjcheck.validation.results.records.base import Errors, Summary
from conjcheck.validation.results.records.case import CaseRecord
from conjcheck.validation.results.records.draws import Sampled
from conjcheck.validation.results.records.reference import Exact
from conjcheck.validation.results.verdicts import Verdict
from conjcheck.validation.results.wording import is_unbounded, number

# The most parameters in a table.
MOST_PARAMETERS = 60
# The most in a table of draws that have no reference.
_MOST_WITHOUT_REFERENCE = 20
# A variable with more entries than this is a long vector, and gets a figure.
_LONG_VECTOR = 10
# Of a solved model's long vector, the table has this many first entries,
_FIRST_ENTRIES = 3
# and at most this many that failed a check.
_MOST_FAILED_ENTRIES = 10
# The most parameters that one remark names.
_MOST_NAMED = 6
# Estimates from the data alone are quoted if there are no more than this.
_MOST_OTHER_ESTIMATES = 12
# The standard error of a normal's 2.5% quantile in one draw, over its distance from the median: 2.67 / 1.96.
_END_ERROR = 1.36

# The heading of each column, in order. The keys are also those of the glossary.
_HEADINGS = {
    "quantity": "Quantity",
    "source": "Source",
    "mean": "Mean",
    "sd": "SD",
    "map": "MAP",
    "interval": "95% interval",
    "mle": "ML",
    "z": "z",
    "mcse": "MCSE",
    "ess": "ESS",
    "r_hat": "R-hat",
}

# The cells of one row, by the keys of `_HEADINGS`. A cell that is left out is blank.
type Cells = dict[str, str]


def failed_quantities(case: CaseRecord) -> set[str]:
    """Returns the quantities that failed a check or were left in doubt by one, other than a diagnostic."""
    tests = [check for check in case.checks if check.kind != "diagnostic"]
    return {check.quantity for check in tests if check.outcome not in (Verdict.AGREE, "skipped")}


def worst_quantity(case: CaseRecord) -> str | None:
    """Returns the entry whose draws show the worst fault, if they have one."""
    if case.mcmc is None or (case.usable and case.verdict is not Verdict.DISAGREE):
        return None
    by_size = sorted(faults_among(case.checks), key=lambda check: -abs(check.z or 0))
    for check in telling_faults(case.checks) + by_size:
        # A test may be of "tau (with theta)", or of "y given those before".
        name = check.quantity.partition(" (with ")[0].removesuffix(" given those before")
        if name in case.mcmc.parameters:
            return name
    return None


def long_vectors(exact: Exact) -> dict[str, list[str]]:
    """Returns the names of the entries of each variable that has too many to list."""
    entries_by_variable: dict[str, list[str]] = {}
    for name in exact.parameters:
        entries_by_variable.setdefault(name.partition("[")[0], []).append(name)
    return {variable: names for variable, names in entries_by_variable.items() if len(names) > _LONG_VECTOR}


def _shown_parameters(case: CaseRecord, exact: Exact) -> list[str]:
    """Returns the parameters that get a row, the worst first. A long vector has its first and failed entries."""
    hidden: set[str] = set()
    if exact.method:
        failed = failed_quantities(case)
        for names in long_vectors(exact).values():
            failed_entries = [name for name in names if name in failed]
            hidden |= set(names[_FIRST_ENTRIES:]) - set(failed_entries[:_MOST_FAILED_ENTRIES])
    worst = worst_quantity(case)
    shown = [name for name in exact.parameters if name not in hidden or name == worst]
    return sorted(shown, key=lambda name: name != worst)[:MOST_PARAMETERS]


def _summary_cells(summary: Summary, sd: float | None) -> Cells:
    """Returns a summary's cells. `sd` decides how many digits its mean and mode get."""
    at_scale = summary.model_copy(update={"sd": sd})
    has_an_end = summary.lower is not None or summary.upper is not None
    is_too_wide = has_an_end and is_unbounded(summary.lower, summary.upper)
    return {
        "mean": estimates.point(at_scale, "mean", 6),
        "sd": estimates.spread(summary),
        "map": estimates.point(at_scale, "map", 6),
        "interval": "effectively unbounded" if is_too_wide else estimates.ends(summary),
    }


def _with_errors(sampled: Sampled) -> Sampled:
    """Returns the summary with errors that end each number at the first digit that chance puts in doubt.

    That is one digit more than a reference gets, so that the draws' own error can be seen beside it.
    """
    if not sampled.sd or not sampled.ess_bulk or None in (sampled.lower, sampled.median, sampled.upper):
        return sampled
    per_draw = 1 / math.sqrt(sampled.ess_bulk)
    of_mean = sampled.mcse_mean or sampled.sd * per_draw
    standard_errors = {"mean": of_mean, "sd": sampled.mcse_sd or of_mean / math.sqrt(2)}
    for end in ("lower", "upper"):
        standard_errors[end] = _END_ERROR * per_draw * abs(getattr(sampled, end) - sampled.median)
    errors = Errors(**{statistic: error / 10 for statistic, error in standard_errors.items()})
    return sampled.model_copy(update={"errors": errors})


def _draw_cells(sampled: Sampled, sd: float | None) -> Cells:
    return _summary_cells(_with_errors(sampled), sd) | {
        "z": "" if sampled.z is None else f"{sampled.z:+z.1f}",
        "mcse": "" if sampled.mcse_mean is None else number(sampled.mcse_mean, digits=2),
        "ess": "" if sampled.ess_bulk is None else f"{sampled.ess_bulk:,.0f}",
        "r_hat": "" if sampled.r_hat is None else f"{sampled.r_hat:.3f}",
    }


def _reference_cells(summary: Summary) -> Cells:
    cells = _summary_cells(summary, summary.sd)
    # A predictive's summary has neither of these fields.
    cells["mle"] = number(getattr(summary, "mle", None), summary.sd, 6)
    mcse = getattr(summary, "mcse_mean", None)
    if mcse:
        cells["mcse"] = number(mcse, digits=2)
    return cells


def _table(title: str, columns: Sequence[str], rows: Sequence[Cells], other_terms: Sequence[str] = ()) -> Table:
    header = [_HEADINGS[column] for column in columns]
    cells = [[row.get(column, "") for column in columns] for row in rows]
    return Table(title, header, cells, terms.explain([*columns, *other_terms], terms.OF_ESTIMATES))


def _draws_alone(case: CaseRecord) -> Table | None:
    """Returns the table of draws that have no reference: any that are at fault, and then those that mix worst."""
    mcmc = case.mcmc
    if mcmc is None or not mcmc.parameters:
        return None
    worst = worst_quantity(case)
    names = sorted(mcmc.parameters, key=lambda name: (name != worst, mcmc.parameters[name].ess_bulk or math.inf))
    rows = []
    for name in names[:_MOST_WITHOUT_REFERENCE]:
        sampled = mcmc.parameters[name]
        rows.append(_draw_cells(sampled, sampled.sd) | {"quantity": name})
    title = "The draws, worst first" if worst else "The draws, slowest first"
    if len(rows) < len(mcmc.parameters):
        title += f" ({len(rows)} of {len(mcmc.parameters):,})"
    return _table(title, ["quantity", "mean", "sd", "interval", "ess", "r_hat"], rows)


def _useful_columns(rows: Sequence[Cells], *, has_draws: bool) -> list[str]:
    """Returns the keys of the columns that say something."""
    dropped: set[str] = set()
    if not has_draws:
        dropped |= {"z", "ess", "r_hat"}
        if len({row["source"] for row in rows}) <= 1:
            dropped.add("source")
    # These are not sought for every kind of exact answer.
    for column in ("map", "mle", "mcse"):
        if all(row.get(column, "") in ("", MISSING) for row in rows):
            dropped.add(column)
    return [column for column in _HEADINGS if column not in dropped]


def comparison(case: CaseRecord) -> Table | None:
    """Returns a row for each parameter and prediction of the reference, and under it a row for any draws of it."""
    exact = case.exact
    if exact is None:
        return _draws_alone(case)
    sampled = (case.mcmc.parameters | case.mcmc.predictive) if case.mcmc else {}

    # Each quantity's name, label and summary.
    quantities: list[tuple[str, str, Summary]] = []
    for name in _shown_parameters(case, exact):
        quantities.append((name, name, exact.parameters[name]))
    for name in list(exact.predictive)[:MOST_PARAMETERS]:
        quantities.append((name, f"new {name}", exact.predictive[name]))

    rows = []
    for name, label, summary in quantities:
        source = case.derived[name].basis if name in case.derived else exact.basis
        rows.append({"quantity": label, "source": source} | _reference_cells(summary))
        if name in sampled:
            draws = sampled[name]
            rows.append({"source": "MCMC"} | _draw_cells(draws, summary.sd))

    if sampled:
        title = f"{exact.basis.capitalize()} against MCMC"
    elif case.is_prior_alone:
        title = "The prior"
    else:
        title = f"{exact.basis.capitalize()} posterior"
    other_terms = ["new"] if exact.predictive else []
    return _table(title, _useful_columns(rows, has_draws=bool(sampled)), rows, other_terms)


def _notes(exact: Exact) -> list[str]:
    """Returns a sentence for each distinct note on a summary, with the quantities that it is about."""
    labelled: list[tuple[str, Summary]] = list(exact.parameters.items())
    labelled += [(f"new {name}", summary) for name, summary in exact.predictive.items()]
    labels_by_note: dict[str, list[str]] = {}
    for label, summary in labelled:
        if summary.note:
            labels_by_note.setdefault(summary.note, []).append(label)
    return [f"{', '.join(labels[:_MOST_NAMED])}: {note}." for note, labels in labels_by_note.items()]


def remarks(case: CaseRecord) -> list[str]:
    """Returns sentences on why a value in the comparison is missing, and on estimates that it has no column for."""
    exact = case.exact
    if exact is None:
        return []
    sentences = _notes(exact)
    if exact.mle_note and case.n:
        sentences.append(f"{exact.mle_note[0].upper()}{exact.mle_note[1:]}.")
    if 0 < len(exact.other_estimates) <= _MOST_OTHER_ESTIMATES:
        values = ", ".join(f"{name} {number(value, digits=6)}" for name, value in exact.other_estimates.items())
        sentences.append(f"From the data alone: {values}.")
    if exact.predictive_at:
        sentences.append(f"The new row has {keys_text(exact.predictive_at, digits=5)}.")
    shown = len(_shown_parameters(case, exact))
    if shown < len(exact.parameters):
        sentences.append(f"The table has {shown} of {len(exact.parameters):,} parameters; results.json has all.")
    return sentences
