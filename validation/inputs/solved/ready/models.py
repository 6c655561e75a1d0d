"""From a ready model's name and a table to its cases."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pymc as pm
from scipy import special, stats

from conjcheck.analytic.core.domains import POSITIVE, Array
from conjcheck.analytic.core.errors import InputError
from conjcheck.analytic.core.fields import checked
from conjcheck.analytic.core.rows import Rows
from conjcheck.mcmc_models import ready as functions, ready_sampled
from conjcheck.mcmc_models.tensors import with_our_settings
from conjcheck.validation.cases.case import Case
from conjcheck.validation.cases.parts import Likelihood
from conjcheck.validation.catalogue.ready import Ready
from conjcheck.validation.inputs.priors.by_parameter import named_priors
from conjcheck.validation.inputs.priors.notation import NamedLaw
from conjcheck.validation.inputs.solved.drafts import Draft
from conjcheck.validation.inputs.solved.ready import studies
from conjcheck.validation.inputs.solved.ready.predictions import group_predictor, study_predictor
from conjcheck.validation.inputs.solved.ready.rows import ready_rows
from conjcheck.validation.inputs.solved.survival import CURVE_DRAWS, survival_curve
from conjcheck.validation.limits import require_within
from conjcheck.validation.options import Reading
from conjcheck.validation.results.digests import digest_of
from conjcheck.validation.results.records.analyses import Pooling
from conjcheck.validation.results.records.case import CaseRecord
from conjcheck.validation.results.records.plots import Survival
from conjcheck.validation.results.wording import plural, sentence

_HEADINGS = {"y": "Events", "trials": "Trials", "exposure": "Exposure", "se": "Standard error"}


@with_our_settings
def _as_sampled(
    name: str, priors: Mapping[str, NamedLaw], coords: Mapping[str, Sequence[str]], data: Mapping[str, Any]
) -> pm.Model:
    with pm.Model(coords=coords, model=None) as model:
        getattr(ready_sampled, name)(priors, **data)
    return model


def _draft(
    ready: Ready, priors: Mapping[str, NamedLaw], rows: Rows, coords: Mapping[str, Sequence[str]], **more: Any
) -> Draft:
    columns = {role: rows[role] for role in (*ready.roles, *["count"] * (not ready.pooled))}
    function = ready.name.replace("-", "_")
    with pm.Model(coords=coords, model=None) as model:
        variables = {
            name: getattr(pm, family)(name, **arguments, dims="moderator" if name == "slope" else None)
            for name, (family, arguments) in priors.items()
        }
        getattr(functions, function)(**variables, **columns, **more)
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
    return Draft(
        model,
        description,
        hidden=ready.hidden,
        unscalable=ready.hidden,
        optional=[f"{ready.pooled}_new"],
        reparameterised=partial(_as_sampled, function, priors, coords, columns | more),
    )


class _LogitNormalBinomial(NamedTuple):
    trials: Array
    mu: Array
    tau: Array

    def rvs(self, size: tuple[int, ...], random_state: np.random.Generator) -> Array:
        return random_state.binomial(self.trials, special.expit(random_state.normal(self.mu, self.tau, size)))


def _new_groups(draws: Mapping[str, Array], rows: Rows) -> Any:
    """Each replicate has groups of its own: with the fitted groups' effects, any data would seem to fit."""
    mu = draws["mu"][:, None]
    if "se" in rows.columns:
        mean = mu + draws["slope"] @ rows["x"].T if "x" in rows.columns else mu
        return stats.norm(mean, np.hypot(draws["tau"][:, None], rows["se"]))
    if "tau" in draws:
        return _LogitNormalBinomial(rows["trials"].astype(np.int64), mu, draws["tau"][:, None])
    if "trials" in rows.columns:
        kappa = draws["kappa"][:, None]
        return stats.betabinom(rows["trials"].astype(np.int64), mu * kappa, (1 - mu) * kappa)
    shape = draws["shape"][:, None]
    return stats.nbinom(shape, shape / (shape + mu * rows["exposure"]))


def _new_lifetimes(draws: Mapping[str, Array], rows: Rows) -> Any:
    return stats.weibull_min(draws["shape"][:, None], scale=draws["scale"][:, None] * np.ones(len(rows)))


def _pooled(
    ready: Ready, priors: Mapping[str, NamedLaw], rows: Rows, labels: Sequence[str], moderators: Sequence[str] = ()
) -> Draft:
    draft = _draft(ready, priors, rows, {"group": labels} | ({"moderator": moderators} if moderators else {}))
    amount, own = plural(len(rows), "group"), rows.y
    if "trials" in ready.roles:
        amount, own = f"{plural(rows['trials'].sum(), 'trial')} in {amount}", rows.y / rows["trials"]
    elif "exposure" in ready.roles:
        amount, own = f"{plural(rows.y.sum(), 'event')} in {amount}", rows.y / rows["exposure"]
    else:
        amount = f"{len(rows):,} studies"
    pooling = Pooling(variable=str(ready.pooled), overall=ready.overall, own=dict(zip(labels, own, strict=True)))
    for role, heading in _HEADINGS.items():
        if role in ready.roles and (role != "y" or "se" not in ready.roles):
            pooling.data[heading] = dict(zip(labels, rows[role].tolist(), strict=True))
    draft = draft._replace(likelihood=Likelihood(rows, _new_groups, "groups"))
    return draft.described(amount=amount, pooling=pooling, events=None if "se" in ready.roles else float(rows.y.sum()))


def _survival(rows: Rows, case: Case, rng: np.random.Generator) -> Survival:
    draws = case.exact.resample(CURVE_DRAWS, rng)
    scale, shape = draws["scale"], draws["shape"]
    return survival_curve(
        lambda time: np.exp(-((time / scale) ** shape)), rows.y.max(), rows.y, rows["event"], rows.count
    )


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
    return draft._replace(additions=additions, likelihood=likelihood, by_potential={"y": rows.y}).described(
        amount=amount
    )


def _priors(ready: Ready, options: Mapping[str, Any], rows: Rows) -> tuple[dict[str, NamedLaw], list[str]]:
    """With a note on those that were not given."""
    stated = named_priors(options.get("priors", ()), ready.supports)
    priors = {name: NamedLaw(*prior) for name, prior in zip(ready.supports, ready.defaults(rows), strict=True)} | stated
    assumed = ", ".join(f"{name} ~ {prior}" for name, prior in priors.items() if name not in stated)
    return priors, [f"Where no prior was given, a weak one was chosen: {assumed}."] * bool(assumed)


def _moderators(x: Any, data: Any) -> list[str]:
    if data is not None:
        return [x] if isinstance(x, str) else list(x)
    count = np.shape(x)[1] if np.ndim(x) > 1 else 1
    return list(map(str, getattr(x, "columns", [f"x{i + 1}" for i in range(count)] if count > 1 else ["x"])))


def _meta_analysis(
    ready: Ready, data: Any, roles: Mapping[str, Any], options: Mapping[str, Any], reading: Reading
) -> Draft:
    measure, columns = studies.measure_of(roles), {key: each for key, each in roles.items() if key != "measure"}
    groups, counts, left_out, notes = ready_rows(studies.as_read(ready, measure, "x" in roles), data, columns, reading)
    labels, moderators = list(map(str, groups)), _moderators(roles["x"], data) if "x" in roles else []
    rows, choices = studies.effects(counts, measure, labels) if measure else (counts, [])
    ready, rows, centre = studies.moderated(ready, rows, moderators) if moderators else (ready, rows, np.empty(0))
    priors, on_priors = _priors(ready, options, rows)
    draft = _pooled(ready, priors, rows, labels, moderators)._replace(
        predicting=partial(study_predictor, moderators, centre)
    )
    draft = draft.noted([*map(sentence, choices), *on_priors], of_table=notes)
    if measure and (pooling := draft.description.pooling):
        pooling.data = {
            title: dict(zip(labels, counts[role].tolist(), strict=True)) for role, title in studies.HEADINGS.items()
        } | pooling.data
    if measure and measure.is_ratio:
        name = measure.name.replace(" ", "_")
        draft = draft._replace(standing={name: ("exp", "mu"), f"{name}_new": ("exp", "theta_new")})
    choices += [f"{name} was centred at its mean, {mean:.4g}" for name, mean in zip(moderators, centre, strict=True)]
    choices += ["the interval for a new study (theta_new) is the prediction interval"] * bool(choices)
    return draft.described(left_out=left_out, choices=choices)


def ready_drafts(ready: Ready, data: Any, options: Mapping[str, Any], reading: Reading) -> list[Draft]:
    """`options` are the roles, and perhaps priors and times."""
    roles = {key: value for key, value in options.items() if key not in ("priors", *["times"] * (not ready.pooled))}
    if "versus" in roles and not ready.pooled:
        raise InputError("to compare groups' lifetimes, use --formula 'TIME ~ GROUP' --family weibull with --event")
    if "versus" in roles:
        raise InputError(
            f"to compare pooled groups, ask a question such as '{ready.pooled}[b] - {ready.pooled}[a] > 0'"
        )
    if ready.name == "meta-analysis":
        return [_meta_analysis(ready, data, roles, options, reading)]
    groups, whole, left_out, notes = ready_rows(ready, data, roles, reading)
    priors, on_priors = _priors(ready, options, whole)
    if ready.pooled:
        labels = list(map(str, groups))
        drafts = [
            _pooled(ready, priors, whole, labels)._replace(predicting=partial(group_predictor, ready, labels, roles))
        ]
    else:
        times = _times(options["times"]) if "times" in options else _round_times(whole.y.max())
        drafts = [_lifetimes(ready, priors, rows, times).described(group=group) for group, rows in groups.items()]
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
