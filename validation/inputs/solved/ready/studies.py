"""Prepares the studies of a meta-analysis: effects from each one's 2 × 2 counts, and any moderators."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from conjcheck.analytic.core.domains import COUNT, POSITIVE_COUNT, REAL, Array
from conjcheck.analytic.core.errors import InputError, unknown
from conjcheck.analytic.core.phrases import listed
from conjcheck.analytic.core.rows import Rows
from conjcheck.analytic.core.variables import Support
from conjcheck.validation.catalogue.ready import Ready, effects_spread, for_print
from conjcheck.validation.options import AnalysisOptions

_COUNTS = {"y": COUNT, "trials": POSITIVE_COUNT, "control_y": COUNT, "control_trials": POSITIVE_COUNT}
HEADINGS = {"y": "Events", "trials": "Size", "control_y": "Control events", "control_trials": "Control size"}
# The most studies that a note names.
_MOST_NAMED = 10
# A slope's prior sd, in spreads of the effects for each sd of its moderator.
_SLOPE_WIDTH = 2.5


class Measure(NamedTuple):
    """A measure of effect, which is the treated arm's term less the control's."""

    name: str
    # From an arm's events and size to its term, and that term's large-sample variance.
    arm: Callable[[Array, Array], tuple[Array, Array]]
    is_ratio: bool = True


MEASURES = {
    "odds-ratio": Measure("odds ratio", lambda y, n: (np.log(y / (n - y)), 1 / y + 1 / (n - y))),
    "risk-ratio": Measure("risk ratio", lambda y, n: (np.log(y / n), 1 / y - 1 / n)),
    "risk-difference": Measure("risk difference", lambda y, n: (y / n, y * (n - y) / n**3), is_ratio=False),
}


def measure_of(options: AnalysisOptions) -> Measure | None:
    """The measure of effect that the options ask for. None where the studies come as estimates with errors."""
    roles = options.columns().keys()
    stated = options.modelling.measure
    if stated is None and roles.isdisjoint(["control_y", "control_trials"]):
        return None
    if "se" in roles or not roles >= _COUNTS.keys():
        raise InputError("a meta-analysis takes y and se, or else the counts y, trials, control-y and control-trials")
    name = "odds-ratio" if stated is None else "-".join(str(stated).casefold().replace("_", " ").split())
    if name not in MEASURES:
        raise unknown("measure", stated, MEASURES)
    return MEASURES[name]


def as_read(ready: Ready, measure: Measure | None, has_moderators: bool) -> Ready:
    """The model with the roles that the table has: counts in place of estimates, and x for any moderators."""
    roles = dict(_COUNTS if measure else ready.roles)
    if has_moderators:
        return ready._replace(roles=roles | {"x": REAL}, wide_role="x")
    return ready._replace(roles=roles)


def effects(rows: Rows, measure: Measure, labels: list[str]) -> tuple[Rows, list[str]]:
    """Each study's estimate and standard error, and clauses that tell a reader how they were found.

    A study with an empty cell has ½ added to all four (Haldane, 1956). A difference needs that for its variance alone.
    """
    events = rows.y
    size = rows["trials"]
    control_events = rows["control_y"]
    control_size = rows["control_trials"]
    has_empty_cell = (events == 0) | (events == size) | (control_events == 0) | (control_events == control_size)
    correction = np.where(has_empty_cell, 0.5, 0.0)
    treated, treated_variance = measure.arm(events + correction, size + 2 * correction)
    control, control_variance = measure.arm(control_events + correction, control_size + 2 * correction)

    columns = {role: values for role, values in rows.columns.items() if role not in _COUNTS}
    columns["y"] = treated - control if measure.is_ratio else events / size - control_events / control_size
    columns["se"] = np.sqrt(treated_variance + control_variance)

    effect = f"log {measure.name}" if measure.is_ratio else measure.name
    clauses = [f"each study's {effect} was taken as normal, with its large-sample variance"]
    corrected = [label for label, is_corrected in zip(labels, has_empty_cell, strict=True) if is_corrected]
    if corrected:
        clauses.append(_correction_clause(corrected, measure))
    return Rows(columns), clauses


def _correction_clause(labels: list[str], measure: Measure) -> str:
    if len(labels) == 1:
        studies = f"study {labels[0]}, which has"
    else:
        named = listed(labels[:_MOST_NAMED])
        if len(labels) > _MOST_NAMED:
            named += ", among others"
        studies = f"{len(labels)} studies ({named}), which have"
    extent = "" if measure.is_ratio else ", for the variance alone"
    return f"0.5 was added to all four cells of {studies} a zero cell{extent}"


def moderated(ready: Ready, rows: Rows, names: list[str]) -> tuple[Ready, Rows, Array]:
    """The model with a slope for each moderator, the rows with the moderators centred, and their means."""
    x = rows["x"].reshape(len(rows), -1)
    for name, column in zip(names, x.T, strict=True):
        if not np.ptp(column):
            raise InputError(f"the moderator {name!r} never varies, so the data say nothing of it")
    centre = x.mean(axis=0)
    means = listed([f"{name} = {mean:.4g}" for name, mean in zip(names, centre, strict=True)])
    sigmas = [for_print(_SLOPE_WIDTH * effects_spread(rows) / sd) for sd in x.std(axis=0)]
    slope_prior = ("Normal", {"mu": 0.0, "sigma": sigmas if len(sigmas) > 1 else sigmas[0]})
    defaults = (*ready.defaults(rows), slope_prior)
    model = ready._replace(
        statement="y ~ Normal(theta, se); theta ~ Normal(mu + slope × (x − mean x), tau)",
        meaning=f"mu is the mean effect at the studies' mean {means}, slope its change for each unit more, and tau the "
        "sd between studies that is left. theta is a study's own effect, and theta_new a new study's at that mean.",
        roles={**ready.roles, "x": REAL},
        supports={**ready.supports, "slope": Support.REAL},
        defaults=lambda _: defaults,
        reported=("mu", "tau", "slope", "theta_new"),
    )
    return model, rows.replace(x=x - centre), centre
