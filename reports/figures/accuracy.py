"""How far the draws' numbers are from the reference's, for every entry."""

from conjcheck.reports.content.tables import failed_quantities
from conjcheck.reports.figures.chart import BLUE, GREY, ORANGE, Chart, Mark, covering, numbers
from conjcheck.validation.results.records.case import CaseRecord

# The axes reach at least this far, so that small errors look small.
_MEAN_REACH, _COVERAGE_REACH = (-0.25, 0.25), (90, 100)
_MANY = 200


def realised_errors(case: CaseRecord) -> list[Chart]:
    sampled = case.mcmc.parameters if case.mcmc else {}
    known = {name: each for name, each in sampled.items() if each.mean_error is not None and each.coverage is not None}
    if not known:
        return []
    errors, coverages = numbers([(each.mean_error, each.coverage) for each in known.values()]).T * [[1], [100]]
    x = covering("error of the mean, in sds", errors, _MEAN_REACH)
    y = covering("95% interval holds (%)", coverages, _COVERAGE_REACH)
    marks = [Mark("dashed", [x.lower, x.upper], [95, 95], GREY), Mark("dashed", [0, 0], [y.lower, y.upper], GREY)]
    failed = failed_quantities(case)
    for label, colour, is_failed in (("an entry", BLUE, False), ("failed a check", ORANGE, True)):
        if chosen := [i for i, name in enumerate(known) if (name in failed) == is_failed]:
            kind = "specks" if len(chosen) > _MANY else "dots"
            marks.append(Mark(kind, errors[chosen], coverages[chosen], colour, label))  # type: ignore[arg-type]
    caption = (
        "In the realised error, a dot is an entry that has a mean and an sd; perfect draws lie where the lines cross."
    )
    return [Chart("Realised error", caption, x, y, marks)]
