"""The figure of realised errors: how far the draws' numbers are from the reference's, for every entry."""

from conjcheck.reports.content.estimate_tables import failed_quantities
from conjcheck.reports.figures.chart import BLUE, GREY, ORANGE, Chart, Mark, MarkKind, covering, numbers
from conjcheck.validation.results.records.case import CaseRecord

# The axes cover at least these ranges, in sds and in percent, so that small errors look small.
_MEAN_ERROR_RANGE = (-0.25, 0.25)
_COVERAGE_RANGE = (90, 100)
# More points than this are drawn smaller.
_MOST_DOTS = 200


def realised_errors(case: CaseRecord) -> list[Chart]:
    """Returns a chart of each entry's error in the mean, against the true probability of its 95% interval."""
    if case.mcmc is None:
        return []
    measured = {}
    for name, sampled in case.mcmc.parameters.items():
        if sampled.mean_error is not None and sampled.coverage is not None:
            measured[name] = sampled
    if not measured:
        return []
    errors = numbers([sampled.mean_error for sampled in measured.values()])
    coverages = 100 * numbers([sampled.coverage for sampled in measured.values()])
    x = covering("error of the mean, in sds", errors, _MEAN_ERROR_RANGE)
    y = covering("95% interval holds (%)", coverages, _COVERAGE_RANGE)
    marks = [Mark("dashed", [x.lower, x.upper], [95, 95], GREY), Mark("dashed", [0, 0], [y.lower, y.upper], GREY)]

    failed_names = failed_quantities(case)
    passed = [index for index, name in enumerate(measured) if name not in failed_names]
    failed = [index for index, name in enumerate(measured) if name in failed_names]
    for indices, colour, label in ((passed, BLUE, "an entry"), (failed, ORANGE, "failed a check")):
        if indices:
            kind: MarkKind = "specks" if len(indices) > _MOST_DOTS else "dots"
            marks.append(Mark(kind, errors[indices], coverages[indices], colour, label))
    caption = (
        "In the realised error, a dot is an entry that has a mean and an sd; perfect draws lie where the lines cross."
    )
    return [Chart("Realised error", caption, x, y, marks)]
