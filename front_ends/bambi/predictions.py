"""A Bambi model at new rows, in NumPy. A group that the data lack gets effects of its own from their distribution."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from conjcheck.analytic.core.domains import POSITIVE_COUNT, Array
from conjcheck.analytic.core.errors import InputError
from conjcheck.analytic.core.variables import Params, label_text
from conjcheck.front_ends.bambi.conversion import correlation_name, effect_labels, varying_terms
from conjcheck.front_ends.bambi.replicates import LAWS, obstacle, other_parameters
from conjcheck.front_ends.new_rows import NewRows
from conjcheck.front_ends.rows import Lifetimes, Predictor, SurvivalModel

_MOST_ARMS = 5


class _Varying(NamedTuple):
    """The terms of one grouping factor."""

    factor: str
    terms: list[str]
    spreads: list[str]
    # One for each column of `design`.
    labels: list[str]
    design: Array
    # Each row's group: from 0 for those of the data, and from -1 downwards for new ones.
    groups: Array

    def contribution(self, draws: Params, rng: np.random.Generator) -> Array:
        def stacked(names: Sequence[str], *axes: int) -> Array:
            return np.concatenate([np.reshape(draws[name], (*axes, -1)) for name in names], axis=-1)

        count, known = np.shape(draws[self.terms[0]])[:2]
        effects = stacked(self.terms, count, known)
        if (fresh := -self.groups.min()) > 0:
            correlation = np.tile(np.eye(len(self.labels)), (count, 1, 1))
            for (i, first), (j, second) in combinations(enumerate(self.labels), 2):
                correlation[:, i, j] = correlation[:, j, i] = draws.get(correlation_name(first, second, self.factor), 0)
            noise = rng.standard_normal((count, fresh, len(self.labels))) @ np.linalg.cholesky(correlation).mT
            effects = np.concatenate([effects, noise * stacked(self.spreads, count)[:, None]], axis=1)
        return (effects[:, self.groups] * self.design).sum(axis=-1)


@dataclass(frozen=True)
class _AtRows:
    """It holds nothing of the Bambi model, so that it can be sent to another process."""

    family: str
    inverse_link: Any
    common: Mapping[str, Array]
    offset: Array
    varying: Sequence[_Varying]
    others: Mapping[str, Any]
    # The numbers that stand for an ordered response's levels.
    scores: Array

    def _linear(self, draws: Params, rng: np.random.Generator) -> Array:
        count = len(next(iter(draws.values())))
        common = (np.reshape(draws[name], (count, -1)) @ design.T for name, design in self.common.items())
        return sum(
            (*common, *(each.contribution(draws, rng) for each in self.varying)), np.tile(self.offset, (count, 1))
        )

    def law(self, draws: Params, rng: np.random.Generator) -> tuple[Array, Any]:
        mean = self.inverse_link(self._linear(draws, rng))
        others = {key: np.asarray(draws[v])[:, None] if isinstance(v, str) else v for key, v in self.others.items()}
        return mean, LAWS[self.family][1](mean, **others)

    def __call__(self, draws: Params, rng: np.random.Generator) -> tuple[Array, Array]:
        if self.family != "cumulative":
            mean, law = self.law(draws, rng)
            return mean, law.rvs(mean.shape, random_state=rng)
        thresholds = np.asarray(draws[self.others["threshold"]])[:, None]
        below = self.inverse_link(thresholds - self._linear(draws, rng)[..., None])
        level = (rng.random((*below.shape[:2], 1)) > below).sum(axis=-1)
        return self.scores[-1] - below @ np.diff(self.scores), self.scores[level]


def _component(spec: Any) -> Any:
    return spec.parameters[spec.family.likelihood.parent]


def _inputs(spec: Any) -> dict[str, bool]:
    """The columns that the design is made of, apart from the groups, and whether each holds levels."""
    component, found = _component(spec), dict[str, bool]()
    terms = [term.term for term in (*component.common_terms.values(), *component.offset_terms.values())]
    terms += [term.term.expr for term in component.group_specific_terms.values() if term.kind != "intercept"]
    for part in (part for term in terms for part in term.components):
        for name in sorted(part.var_names & set(spec.data)):
            is_level = spec.data[name].dtype.kind not in "iuf" or part.name == f"C({name})"
            found[name] = found.get(name, False) or is_level
    return found


def _design(term: Any, frame: pd.DataFrame, new: NewRows) -> Array:
    try:
        with np.errstate(all="ignore"):
            values = np.reshape(np.asarray(term.eval_new_data(frame), dtype=float), (len(frame), -1))
    except Exception as error:
        raise new.error(f"{term.name} cannot be found for these rows: {error}") from None
    for row in np.flatnonzero(~np.isfinite(values).all(axis=1))[:1]:
        raise new.error(f"{term.name} is not a finite number in row {row + 1}")
    return values


def _factor_columns(spec: Any, term: Any) -> list[str]:
    return sorted(term.term.factor.var_names & set(spec.data))


def _varying(spec: Any, factor: str, terms: Sequence[Any], frame: pd.DataFrame, new: NewRows) -> _Varying:
    columns = _factor_columns(spec, terms[0])
    _, firsts = np.unique(terms[0].group_index, return_index=True)
    labels = (map(label_text, spec.data[name].iloc[firsts].tolist()) for name in columns)
    places, fresh = dict(zip(zip(*labels, strict=True), terms[0].group_index[firsts], strict=True)), dict[Any, int]()
    keys = zip(*map(new.labels, columns), strict=True)
    groups = [places[key] if key in places else fresh.setdefault(key, -1 - len(fresh)) for key in keys]
    if fresh and not all(term.prior.name == "Normal" and not np.any(term.prior.args.get("mu", 0)) for term in terms):
        raise new.error(f"a new {factor} can be predicted only where its effects are normal about 0")
    names = [term.alias or term.name for term in terms]
    spreads = [f"{name}_{term.hyperprior_alias.get('sigma', 'sigma')}" for name, term in zip(names, terms, strict=True)]
    design = [np.ones((len(new), 1)) if t.kind == "intercept" else _design(t.term.expr, frame, new) for t in terms]
    return _Varying(factor, names, spreads, effect_labels(terms), np.hstack(design), np.array(groups))


def _levels(spec: Any) -> dict[str, float]:
    """An ordered response's levels count as their own numbers or, if they are words, from 1."""
    labels = list(map(label_text, spec.response_term.levels)) if spec.family.name == "cumulative" else []
    numbers = pd.to_numeric(pd.Series(labels, dtype=object), errors="coerce").to_numpy(dtype=float)
    return dict(zip(labels, np.arange(1.0, len(labels) + 1) if np.isnan(numbers).any() else numbers, strict=True))


def _at_rows(spec: Any, new: NewRows) -> _AtRows:
    component, family = _component(spec), spec.family
    if why := obstacle(spec, also=["cumulative"]):
        raise new.error(f"{why}. Give to_arviz() to Bambi's own predict")
    columns: dict[str, Any] = {}
    for name, is_level in _inputs(spec).items():
        old = spec.data[name]
        columns[name] = pd.Series(new.levels(name, old.unique()), dtype=old.dtype) if is_level else new.numbers(name)
    frame = pd.DataFrame(columns, index=range(len(new)))
    common = {term.alias or term.name: _design(term.term, frame, new) for term in component.common_terms.values()}
    if term := component.intercept_term:
        common[term.alias or term.name] = np.ones((len(new), 1))
    offset = sum((_design(term.term, frame, new)[:, 0] for term in component.offset_terms.values()), np.zeros(len(new)))
    varying = [_varying(spec, factor, terms, frame, new) for factor, terms in varying_terms(component).items()]
    others = other_parameters(spec)
    if family.name == "binomial":
        trials = spec.response_term.term.components[0].call.args[1]
        name = getattr(trials, "name", "")
        sizes = new.numbers(name, POSITIVE_COUNT) if name and name in new else getattr(trials, "value", 1)
        others["trials"] = np.asarray(sizes, dtype=np.int64)
    inverse = family.link[family.likelihood.parent].linkinv
    return _AtRows(family.name, inverse, common, offset, varying, others, np.array([*_levels(spec).values()]))


def formula_predictor(spec: Any, new: NewRows) -> Predictor:
    model, new_groups = _at_rows(spec, new), dict[int, list[str]]()
    needs = {*model.common, *(each for each in model.others.values() if isinstance(each, str))}
    for each in model.varying:
        pairs = combinations(each.labels, 2)
        needs |= {*each.terms, *each.spreads, *(correlation_name(*pair, each.factor) for pair in pairs)}
        for row in np.flatnonzero(each.groups < 0):
            new_groups.setdefault(int(row), []).append(each.factor)
    # E exp(sd × z) is infinite unless the sd's prior falls faster than any of Bambi's.
    heavy = set(new_groups) if spec.family.link[spec.family.likelihood.parent].name == "log" else ()
    return Predictor(new.inputs, needs, model, new_groups, heavy, _levels(spec))


def _survival_function(model: _AtRows, draws: Params, rng: np.random.Generator) -> Callable[[float], Array]:
    _, law = model.law(draws, rng)
    return law.sf


def survival_by_arm(spec: Any) -> SurvivalModel | None:
    """For each combination of the categories, with other inputs at their means and in a new group."""
    if spec.family.name not in ("weibull", "exponential") or obstacle(spec):
        return None
    data, inputs = spec.data.reset_index(drop=True), _inputs(spec)
    keys = [name for name, is_level in inputs.items() if is_level or data[name].nunique() == 2]
    members = data.groupby(keys or np.zeros(len(data)), observed=True).indices
    if len(members) > _MOST_ARMS:
        return None
    rows = data.loc[[own[0] for own in members.values()], keys].astype(object)
    rows = rows.assign(**{name: data[name].mean() for name in inputs if name not in keys})
    groups = {name for term in _component(spec).group_specific_terms.values() for name in _factor_columns(spec, term)}
    rows = rows.assign(**dict.fromkeys(groups - set(rows) or ["new row"], "a new group"))
    response = np.reshape(spec.response_term.data, (len(data), -1)).astype(float)
    times, events = response[:, 0], (response[:, 1] == 0) if response.shape[1] > 1 else np.ones(len(data))
    labels = [", ".join(f"{key} = {label_text(row[key])}" for key in keys) or "all" for _, row in rows.iterrows()]
    try:
        model = _at_rows(spec, NewRows(rows.reset_index(drop=True)))
    except InputError:  # the means are no row that the formula can take
        return None
    arms: dict[str | None, Lifetimes] = {}
    for label, places in zip(labels, members.values(), strict=True):
        arms[label] = Lifetimes(times[places], events[places], np.ones(len(places)))
    return SurvivalModel(arms, partial(_survival_function, model))
