"""A meta-analysis from each study's 2 × 2 counts, and one with moderators."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from conjcheck.analytic.core.domains import COUNT, POSITIVE_COUNT, REAL, Array
from conjcheck.analytic.core.errors import InputError, unknown
from conjcheck.analytic.core.rows import Rows
from conjcheck.analytic.core.variables import Support
from conjcheck.validation.catalogue.ready import Ready, effects_spread, for_print
from conjcheck.validation.options import AnalysisOptions
from conjcheck.validation.results.wording import listed

_COUNTS = {"y": COUNT, "trials": POSITIVE_COUNT, "control_y": COUNT, "control_trials": POSITIVE_COUNT}
HEADINGS = dict(zip(_COUNTS, ("Events", "Size", "Control events", "Control size"), strict=True))


class Measure(NamedTuple):
    name: str
    # From an arm's events and size to its side of the contrast, and that side's large-sample variance.
    arm: Callable[[Array, Array], tuple[Array, Array]]
    is_ratio: bool = True


MEASURES = {
    "odds-ratio": Measure("odds ratio", lambda y, n: (np.log(y / (n - y)), 1 / y + 1 / (n - y))),
    "risk-ratio": Measure("risk ratio", lambda y, n: (np.log(y / n), 1 / y - 1 / n)),
    "risk-difference": Measure("risk difference", lambda y, n: (y / n, y * (n - y) / n**3), False),
}


def measure_of(options: AnalysisOptions) -> Measure | None:
    """None where the studies come as estimates with standard errors."""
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
    roles = dict(_COUNTS if measure else ready.roles)
    return ready._replace(roles=roles | {"x": REAL}, wide_role="x") if has_moderators else ready._replace(roles=roles)


def effects(rows: Rows, measure: Measure, labels: list[str]) -> tuple[Rows, list[str]]:
    """Each study's estimate and standard error, and what a reader must be told of them.

    A study with an empty cell has ½ added to all four (Haldane, 1956). A difference needs that for its variance alone.
    """
    arms = (rows.y, rows["trials"]), (rows["control_y"], rows["control_trials"])
    empty = np.any([(y == 0) | (y == n) for y, n in arms], axis=0)
    (treated, first), (control, second) = (measure.arm(y + empty / 2, n + empty) for y, n in arms)
    y = treated - control if measure.is_ratio else arms[0][0] / arms[0][1] - arms[1][0] / arms[1][1]
    kept = {role: values for role, values in rows.columns.items() if role not in _COUNTS}
    said = [
        f"each study's {'log ' * measure.is_ratio}{measure.name} was taken as normal, with its large-sample variance"
    ]
    if names := [label for label, is_empty in zip(labels, empty, strict=True) if is_empty]:
        some = listed(names[:10]) + ", among others" * (len(names) > 10)
        extent = ", for the variance alone" * (not measure.is_ratio)
        which = f"study {names[0]}, which has" if len(names) == 1 else f"{len(names)} studies ({some}), which have"
        said.append(f"0.5 was added to all four cells of {which} a zero cell{extent}")
    return Rows(kept | {"y": y, "se": np.sqrt(first + second)}), said


def moderated(ready: Ready, rows: Rows, names: list[str]) -> tuple[Ready, Rows, Array]:
    """The model with a slope for each moderator, the rows with those centred, and their means."""
    x = rows["x"].reshape(len(rows), -1)
    for name in (name for name, column in zip(names, x.T, strict=True) if not np.ptp(column)):
        raise InputError(f"the moderator {name!r} never varies, so the data say nothing of it")
    centre = x.mean(axis=0)
    means = listed([f"{name} = {mean:.4g}" for name, mean in zip(names, centre, strict=True)])
    sigmas = [for_print(2.5 * effects_spread(rows) / sd) for sd in x.std(axis=0)]
    defaults = (*ready.defaults(rows), ("Normal", {"mu": 0.0, "sigma": sigmas if len(sigmas) > 1 else sigmas[0]}))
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
