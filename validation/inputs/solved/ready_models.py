"""From a ready model's name and a table to its cases."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pymc as pm
from scipy import stats

from conjcheck.analytic.core.domains import POSITIVE, Array
from conjcheck.analytic.core.errors import InputError
from conjcheck.analytic.core.fields import checked
from conjcheck.analytic.core.rows import Rows
from conjcheck.mcmc_models import ready as functions
from conjcheck.validation.cases.case import Case
from conjcheck.validation.cases.parts import Likelihood
from conjcheck.validation.catalogue.ready import Ready
from conjcheck.validation.inputs.priors.by_parameter import named_priors
from conjcheck.validation.inputs.priors.notation import NamedLaw, parse_law
from conjcheck.validation.inputs.solved.drafts import Draft
from conjcheck.validation.inputs.solved.ready_rows import ready_rows
from conjcheck.validation.limits import require_within
from conjcheck.validation.options import Reading
from conjcheck.validation.results.curves import rounded
from conjcheck.validation.results.digests import digest_of
from conjcheck.validation.results.records import CaseRecord, Pooling, Survival
from conjcheck.validation.results.wording import plural

_CURVE_POINTS, _CURVE_DRAWS, _MOST_STEPS = 60, 4000, 300
_HEADINGS = {"y": "Events", "trials": "Trials", "exposure": "Exposure", "se": "Standard error"}


def _draft(
    ready: Ready, priors: Mapping[str, NamedLaw], rows: Rows, coords: Mapping[str, Sequence[str]], **more: Any
) -> Draft:
    columns = {role: rows[role] for role in (*ready.roles, *["count"] * (not ready.pooled))}
    with pm.Model(coords=coords, model=None) as model:
        variables = {name: getattr(pm, family)(name, **arguments) for name, (family, arguments) in priors.items()}
        getattr(functions, ready.name.replace("-", "_"))(**variables, **columns, **more)
    description = CaseRecord(
        name=ready.name,
        model=ready.name,
        statement="; ".join([ready.statement, *(f"{name} ~ {prior}" for name, prior in priors.items())]),
        prior={name: str(prior) for name, prior in priors.items()},
        n=round(rows.n),
        data_sha256=digest_of(columns, coords.get("group")),
        reported=list(ready.reported),
        notes=[ready.meaning],
    )
    return Draft(model, description, hidden=ready.hidden, unscalable=ready.hidden, optional=[f"{ready.pooled}_new"])


def _new_groups(draws: Mapping[str, Array], rows: Rows) -> Any:
    """Each replicate has groups of its own: with the fitted groups' effects, any data would seem to fit."""
    mu = draws["mu"][:, None]
    if "se" in rows.columns:
        return stats.norm(mu, np.hypot(draws["tau"][:, None], rows["se"]))
    if "trials" in rows.columns:
        kappa = draws["kappa"][:, None]
        return stats.betabinom(rows["trials"].astype(np.int64), mu * kappa, (1 - mu) * kappa)
    shape = draws["shape"][:, None]
    return stats.nbinom(shape, shape / (shape + mu * rows["exposure"]))


def _new_lifetimes(draws: Mapping[str, Array], rows: Rows) -> Any:
    return stats.weibull_min(draws["shape"][:, None], scale=draws["scale"][:, None] * np.ones(len(rows)))


def _pooled(ready: Ready, priors: Mapping[str, NamedLaw], rows: Rows, labels: Sequence[str]) -> Draft:
    draft = _draft(ready, priors, rows, {"group": labels})
    amount, own = plural(len(rows), "group"), rows.y
    if "trials" in ready.roles:
        amount, own = f"{plural(rows['trials'].sum(), 'trial')} in {amount}", rows.y / rows["trials"]
    elif "exposure" in ready.roles:
        amount, own = f"{plural(rows.y.sum(), 'event')} in {amount}", rows.y / rows["exposure"]
    else:
        amount = f"{len(rows):,} studies"
    pooling = Pooling(variable=str(ready.pooled), overall="mu", own=dict(zip(labels, own, strict=True)))
    for role, heading in _HEADINGS.items():
        if role in ready.roles and (role != "y" or "se" not in ready.roles):
            pooling.data[heading] = dict(zip(labels, rows[role].tolist(), strict=True))
    draft = draft._replace(likelihood=Likelihood(rows, _new_groups, "groups"))
    return draft.described(amount=amount, pooling=pooling, events=None if "se" in ready.roles else float(rows.y.sum()))


def _survival(rows: Rows, case: Case, rng: np.random.Generator) -> Survival:
    """For a figure: the curve's band from exact draws, beside the Kaplan-Meier estimate."""
    times, draws = np.linspace(0, rows.y.max(), _CURVE_POINTS), case.exact.resample(_CURVE_DRAWS, rng)
    with np.errstate(all="ignore"):
        curves = np.exp(-((times[:, None] / draws["scale"]) ** draws["shape"]))
    lower, median, upper = map(rounded, np.quantile(curves, [0.025, 0.5, 0.975], axis=1))
    distinct, places = np.unique(rows.y[rows.count > 0], return_inverse=True)
    leaving, ending = (np.bincount(places, each[rows.count > 0]) for each in (rows.count, rows.count * rows["event"]))
    estimate = np.cumprod(1 - ending / np.cumsum(leaving[::-1])[::-1])
    steps = np.column_stack([distinct, estimate])[:: 1 + len(distinct) // _MOST_STEPS]
    return Survival(times=rounded(times), lower=lower, median=median, upper=upper, steps=rounded(steps))


def _round_times(longest: float) -> Array:
    """Two to five multiples of a round number."""
    steps = np.array([1, 2, 5]) * 10 ** np.floor(np.log10(longest / 2))
    step = steps[steps <= longest / 2].max(initial=steps[0])
    return step * np.arange(1, longest // step + 1)


def _times(given: Any) -> Array:
    times = np.unique(checked("times", given, POSITIVE, 1))
    require_within("survival times", len(times))
    return times


def _time_labels(times: Array) -> dict[str, list[str]]:
    return {"time": [f"{time:.12g}" for time in times]}


def _lifetimes(ready: Ready, priors: Mapping[str, NamedLaw], rows: Rows, times: Array) -> Draft:
    amount = f"{plural(rows.n, 'lifetime')} with {plural(rows.total(rows['event']), 'event')}"
    additions, likelihood = {"survival": partial(_survival, rows)}, Likelihood(rows, _new_lifetimes, "positive")
    draft = _draft(ready, priors, rows, _time_labels(times), times=times)
    return draft._replace(additions=additions, likelihood=likelihood).described(amount=amount)


def ready_drafts(ready: Ready, data: Any, options: Mapping[str, Any], reading: Reading) -> list[Draft]:
    """`options` are the roles, and perhaps priors and times."""
    roles = {key: value for key, value in options.items() if key not in ("priors", *["times"] * (not ready.pooled))}
    if "versus" in roles and not ready.pooled:
        raise InputError("to compare groups' lifetimes, use --formula 'TIME ~ GROUP' --family weibull with --event")
    if "versus" in roles:
        raise InputError(
            f"to compare pooled groups, ask a question such as '{ready.pooled}[b] - {ready.pooled}[a] > 0'"
        )
    groups, whole, left_out, notes = ready_rows(ready, data, roles, reading)
    stated = named_priors(options.get("priors", ()), ready.supports)
    priors = dict(zip(ready.supports, map(parse_law, ready.defaults(whole)), strict=True)) | stated
    assumed = ", ".join(f"{name} ~ {prior}" for name, prior in priors.items() if name not in stated)
    if ready.pooled:
        drafts = [_pooled(ready, priors, whole, [str(label) for label in groups])]
    else:
        times = _times(options["times"]) if "times" in options else _round_times(whole.y.max())
        drafts = [_lifetimes(ready, priors, rows, times).described(group=group) for group, rows in groups.items()]
    on_priors = [f"Where no prior was given, a weak one was chosen: {assumed}."] * bool(assumed)
    first, *others = (draft.noted(on_priors) for draft in drafts)
    return [first.described(left_out=0 if others else left_out).noted(of_table=notes), *others]


def prior_draft(ready: Ready, options: Mapping[str, Any]) -> Draft:
    """The model before any data, which shows what its priors say of a new group, or of survival."""
    for key in options.keys() - {"priors", *["times"] * (not ready.pooled)}:
        raise InputError(f"{key.replace('_', '-')} needs a table")
    stated = named_priors(options.get("priors", ()), ready.supports)
    for name in ready.supports:
        if name not in stated or stated[name].family.endswith("Flat"):
            raise InputError(f"without a table, {name} needs a proper prior")
    priors, rows = (
        {name: stated[name] for name in ready.supports},
        Rows(dict.fromkeys((*ready.roles, "count"), np.empty(0))),
    )
    if ready.pooled:
        return _draft(ready, priors, rows, {"group": []})
    times = _times(options["times"]) if "times" in options else np.empty(0)
    return _draft(ready, priors, rows, _time_labels(times), times=times)
