"""From a ready model's name and a table to its drafts.

A ready model is a built-in one that has no closed form. It either pools groups, and then `ready.pooled` names the
variable that has an entry for each, or it is of lifetimes. A draft is a model with its description, not yet solved.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from conjcheck.analytic.core.domains import POSITIVE, Array
from conjcheck.analytic.core.errors import InputError
from conjcheck.analytic.core.expressions import Expression
from conjcheck.analytic.core.fields import checked
from conjcheck.analytic.core.phrases import sentence
from conjcheck.analytic.core.rows import Rows
from conjcheck.analytic.priors.named import NamedLaw
from conjcheck.front_ends.interface import Interpretation
from conjcheck.front_ends.new_rows import NewRows
from conjcheck.front_ends.rows import Lifetimes, Predictor, RowLikelihood, SurvivalModel
from conjcheck.validation.catalogue.ready import Ready
from conjcheck.validation.catalogue.ready_in_pymc import ReadyInputs, ReadyModel
from conjcheck.validation.inputs.priors.by_parameter import named_priors
from conjcheck.validation.inputs.solved.drafts import Draft, draft_of
from conjcheck.validation.inputs.solved.ready import studies
from conjcheck.validation.inputs.solved.ready.predictions import group_predictor, study_predictor
from conjcheck.validation.inputs.solved.ready.replicates import new_groups, new_lifetimes, weibull_survival
from conjcheck.validation.inputs.solved.ready.rows import ready_rows
from conjcheck.validation.limits import require_within
from conjcheck.validation.options import AnalysisOptions, Reading, names_of
from conjcheck.validation.results.records.analyses import Pooling
from conjcheck.validation.results.wording import plural

# By role, the heading of a group's data in the report.
_HEADINGS = {"y": "Events", "trials": "Trials", "exposure": "Exposure", "se": "Standard error"}


def ready_drafts(ready: Ready, data: Any, options: AnalysisOptions) -> list[Draft]:
    """A pooled model has one. A model of lifetimes has one for each group."""
    _refuse_versus(ready, options)
    if ready.name == "meta-analysis":
        return [_meta_analysis(ready, data, options)]
    besides = ["prior"] if ready.pooled else ["prior", "times"]
    groups, whole, left_out, notes = ready_rows(ready, data, options, _given(options, besides))
    priors, prior_notes = _priors(ready, options, whole)
    if ready.pooled:
        labels = list(map(str, groups))
        predict = partial(group_predictor, ready, labels, options.columns())
        drafts = [_pooled(ReadyInputs(ready, priors, whole, {"group": labels}), predict)]
    else:
        times = _stated_times(options)
        if times is None:
            times = _round_times(whole.y.max())
        drafts = [_lifetimes(ready, priors, rows, times).described(group=group) for group, rows in groups.items()]
    drafts = [draft.noted(prior_notes) for draft in drafts]
    if len(drafts) == 1:
        drafts[0] = drafts[0].described(left_out=left_out)
    drafts[0] = drafts[0].noted(of_table=notes)
    return drafts


def prior_draft(ready: Ready, options: AnalysisOptions) -> Draft:
    """The model before any data, which shows what its priors say of a new group, or of survival."""
    if unused := options.about_the_model(besides=["prior"] if ready.pooled else ["prior", "times"]):
        raise InputError(f"{unused[0].replace('_', '-')} needs a table")
    stated = named_priors(options.priors.listed, ready.supports)
    for name in ready.supports:
        if name not in stated or stated[name].family.endswith("Flat"):
            raise InputError(f"without a table, {name} needs a proper prior")
    priors = {name: stated[name] for name in ready.supports}
    no_rows = Rows(dict.fromkeys((*ready.roles, "count"), np.empty(0)))
    if ready.pooled:
        return draft_of(ReadyModel(ReadyInputs(ready, priors, no_rows, {"group": []})))
    times = _stated_times(options)
    return draft_of(ReadyModel(_lifetime_inputs(ready, priors, no_rows, np.empty(0) if times is None else times)))


def _given(options: AnalysisOptions, besides: Sequence[str]) -> list[str]:
    """The names of the other stated options. `ready_rows` refuses any that is not a column of the model."""
    return options.about_the_model(besides=[*besides, *names_of(Reading)])


def _refuse_versus(ready: Ready, options: AnalysisOptions) -> None:
    if options.asking.versus is None:
        return
    if ready.pooled:
        question = f"{ready.pooled}[b] - {ready.pooled}[a] > 0"
        raise InputError(f"to compare pooled groups, ask a question such as '{question}'")
    raise InputError("to compare groups' lifetimes, use --formula 'TIME ~ GROUP' --family weibull with --event")


def _priors(ready: Ready, options: AnalysisOptions, rows: Rows) -> tuple[dict[str, NamedLaw], list[str]]:
    """Every parameter's prior, and a note on any that were not given."""
    stated = named_priors(options.priors.listed, ready.supports)
    defaults = {name: NamedLaw(*prior) for name, prior in zip(ready.supports, ready.defaults(rows), strict=True)}
    priors = defaults | stated
    assumed = [f"{name} ~ {prior}" for name, prior in priors.items() if name not in stated]
    if not assumed:
        return priors, []
    return priors, [f"Where no prior was given, a weak one was chosen: {', '.join(assumed)}."]


# Pooled groups.


def _pooled(
    inputs: ReadyInputs, predict: Callable[[NewRows], Predictor], ratios: Mapping[str, Expression] | None = None
) -> Draft:
    ready = inputs.ready
    rows = inputs.rows
    interpretation = Interpretation(ratios=ratios or {}, likelihood=RowLikelihood(rows, new_groups, kind="groups"))
    draft = draft_of(ReadyModel(inputs, interpretation, predict))

    groups = plural(len(rows), "group")
    events = float(rows.y.sum())
    if "trials" in ready.roles:
        draft = draft.described(amount=f"{plural(rows['trials'].sum(), 'trial')} in {groups}", events=events)
        estimates = rows.y / rows["trials"]
    elif "exposure" in ready.roles:
        draft = draft.described(amount=f"{plural(events, 'event')} in {groups}", events=events)
        estimates = rows.y / rows["exposure"]
    else:
        draft = draft.described(amount=f"{len(rows):,} studies")
        estimates = rows.y

    labels = inputs.coords["group"]
    pooling = Pooling(variable=str(ready.pooled), overall=ready.overall, own=dict(zip(labels, estimates, strict=True)))
    for role, heading in _HEADINGS.items():
        # A study's y is its own estimate, which is shown already.
        is_estimate = role == "y" and "se" in ready.roles
        if role in ready.roles and not is_estimate:
            pooling.data[heading] = dict(zip(labels, rows[role].tolist(), strict=True))
    return draft.described(pooling=pooling)


def _meta_analysis(ready: Ready, data: Any, options: AnalysisOptions) -> Draft:
    measure = studies.measure_of(options)
    x = options.roles.x
    as_read = studies.as_read(ready, measure, has_moderators=x is not None)
    groups, counts, left_out, notes = ready_rows(as_read, data, options, _given(options, ["prior", "measure"]))
    labels = list(map(str, groups))
    coords = {"group": labels}

    rows = counts
    choices: list[str] = []
    ratios: dict[str, Expression] = {}
    if measure:
        rows, choices = studies.effects(counts, measure, labels)
        if measure.is_ratio:
            name = measure.name.replace(" ", "_")
            ratios = {name: ("exp", "mu"), f"{name}_new": ("exp", "theta_new")}
    moderators = [] if x is None else _moderator_names(x, data)
    centres = np.empty(0)
    if moderators:
        ready, rows, centres = studies.moderated(ready, rows, moderators)
        coords["moderator"] = moderators

    priors, prior_notes = _priors(ready, options, rows)
    draft = _pooled(ReadyInputs(ready, priors, rows, coords), partial(study_predictor, moderators, centres), ratios)
    draft = draft.noted([*map(sentence, choices), *prior_notes], of_table=notes)
    pooling = draft.description.pooling
    assert pooling
    pooling.centres = dict(zip(moderators, centres.tolist(), strict=True))
    if measure:
        cells = {
            title: dict(zip(labels, counts[role].tolist(), strict=True)) for role, title in studies.HEADINGS.items()
        }
        pooling.data = cells | pooling.data

    choices += [f"{name} was centred at its mean, {mean:.4g}" for name, mean in zip(moderators, centres, strict=True)]
    if choices:
        choices.append("the interval for a new study (theta_new) is the prediction interval")
    return draft.described(left_out=left_out, choices=choices)


def _moderator_names(x: Any, data: Any) -> list[str]:
    """Beside a table, `x` names its columns. Otherwise it is the values themselves."""
    if data is not None:
        return [x] if isinstance(x, str) else list(x)
    if hasattr(x, "columns"):
        return list(map(str, x.columns))
    count = np.shape(x)[1] if np.ndim(x) > 1 else 1
    return ["x"] if count == 1 else [f"x{number}" for number in range(1, count + 1)]


# Lifetimes.


def _lifetimes(ready: Ready, priors: Mapping[str, NamedLaw], rows: Rows, times: Array) -> Draft:
    survival = SurvivalModel({None: Lifetimes(rows.y, rows["event"], rows.count)}, weibull_survival)
    interpretation = Interpretation(likelihood=RowLikelihood(rows, new_lifetimes, kind="positive"), survival=survival)
    draft = draft_of(ReadyModel(_lifetime_inputs(ready, priors, rows, times), interpretation))
    return draft.described(amount=f"{plural(rows.n, 'lifetime')} with {plural(rows.total(rows['event']), 'event')}")


def _lifetime_inputs(ready: Ready, priors: Mapping[str, NamedLaw], rows: Rows, times: Array) -> ReadyInputs:
    """`times` are those at which the probability of survival is given."""
    return ReadyInputs(ready, priors, rows, {"time": [f"{time:.12g}" for time in times]}, {"times": times})


def _stated_times(options: AnalysisOptions) -> Array | None:
    if options.modelling.times is None:
        return None
    times = np.unique(checked("times", options.modelling.times, POSITIVE, 1))
    require_within("survival times", len(times))
    return times


def _round_times(longest: float) -> Array:
    """Two to five multiples of a round number."""
    steps = np.array([1, 2, 5]) * 10 ** np.floor(np.log10(longest / 2))
    step = steps[steps <= longest / 2].max(initial=steps[0])
    return step * np.arange(1, longest // step + 1)
