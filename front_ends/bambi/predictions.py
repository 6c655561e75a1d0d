"""A Bambi model at new rows, in NumPy. A group that the data lack gets effects of its own from their distribution."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from conjcheck.analytic.core.domains import POSITIVE_COUNT, Array
from conjcheck.analytic.core.variables import Params, label_text
from conjcheck.front_ends.bambi.replicates import LAWS, obstacle
from conjcheck.front_ends.bambi.terms import (
    correlation_name,
    effect_labels,
    inverse_link,
    link_name,
    mean_component,
    other_parameters,
    reported_name,
    varying_terms,
)
from conjcheck.front_ends.new_rows import NewRows
from conjcheck.front_ends.rows import Predictor


class _VaryingEffects(NamedTuple):
    """The terms of one grouping factor, at the new rows."""

    factor: str
    # The names of the variables that hold each term's effects, and their sds.
    term_names: list[str]
    sd_names: list[str]
    # One for each effect.
    labels: list[str]
    # Shaped (row, effect).
    design: Array
    # Each row's group: from 0 for those of the data, and from -1 downwards for new ones.
    groups: Array

    @property
    def variable_names(self) -> list[str]:
        correlations = [correlation_name(first, second, self.factor) for first, second in combinations(self.labels, 2)]
        return [*self.term_names, *self.sd_names, *correlations]

    def contribution(self, draws: Params, rng: np.random.Generator) -> Array:
        """What these terms add to the linear predictor, shaped (draw, row)."""
        draw_count, group_count = np.shape(draws[self.term_names[0]])[:2]
        effects = _side_by_side(draws, self.term_names, (draw_count, group_count))
        new_group_count = -self.groups.min()
        if new_group_count > 0:
            # They go at the end, where the negative numbers of the new groups point.
            new_effects = self._draw_new_effects(draws, draw_count, new_group_count, rng)
            effects = np.concatenate([effects, new_effects], axis=1)
        return (effects[:, self.groups] * self.design).sum(axis=-1)

    def _draw_new_effects(self, draws: Params, draw_count: int, group_count: int, rng: np.random.Generator) -> Array:
        """The effects of new groups, shaped (draw, group, effect)."""
        effect_count = len(self.labels)
        correlation = np.tile(np.eye(effect_count), (draw_count, 1, 1))
        for (i, first), (j, second) in combinations(enumerate(self.labels), 2):
            correlation[:, i, j] = draws.get(correlation_name(first, second, self.factor), 0)
            correlation[:, j, i] = correlation[:, i, j]
        noise = rng.standard_normal((draw_count, group_count, effect_count)) @ np.linalg.cholesky(correlation).mT
        sds = _side_by_side(draws, self.sd_names, (draw_count,))
        return noise * sds[:, None]


def _side_by_side(draws: Params, names: Sequence[str], leading_shape: tuple[int, ...]) -> Array:
    """Several variables' draws in one array, shaped (*leading_shape, effect)."""
    return np.concatenate([np.reshape(draws[name], (*leading_shape, -1)) for name in names], axis=-1)


@dataclass(frozen=True)
class RegressionAtRows:
    """A regression at some rows. It holds nothing of the Bambi model, so that it can be sent to another process."""

    family: str
    inverse_link: Callable[[Array], Array]
    # The design of each common term and of the intercept, shaped (row, column).
    common: Mapping[str, Array]
    offset: Array
    varying: Sequence[_VaryingEffects]
    # The family's parameters other than the mean: each is the name of a variable, or a constant.
    other_parameters: Mapping[str, Any]
    # The numbers that stand for an ordered response's levels.
    scores: Array

    def __call__(self, draws: Params, rng: np.random.Generator) -> tuple[Array, Array]:
        """The expected values, and new observations. Both are shaped (draw, row)."""
        if self.family == "cumulative":
            return self._predict_levels(draws, rng)
        mean, law = self.mean_and_law(draws, rng)
        return mean, law.rvs(mean.shape, random_state=rng)

    def mean_and_law(self, draws: Params, rng: np.random.Generator) -> tuple[Array, Any]:
        """The response's mean, and its frozen SciPy distribution. Both are shaped (draw, row)."""
        mean = self.inverse_link(self._linear_predictor(draws, rng))
        arguments = {}
        for key, value in self.other_parameters.items():
            arguments[key] = np.asarray(draws[value])[:, None] if isinstance(value, str) else value
        _, law = LAWS[self.family]
        return mean, law(mean, **arguments)

    def _predict_levels(self, draws: Params, rng: np.random.Generator) -> tuple[Array, Array]:
        """The expected scores of an ordered response, and the scores of new observations."""
        thresholds = np.asarray(draws[self.other_parameters["threshold"]])[:, None]
        # P(level ≤ k), shaped (draw, row, threshold).
        cumulative = self.inverse_link(thresholds - self._linear_predictor(draws, rng)[..., None])
        levels = (rng.random((*cumulative.shape[:2], 1)) > cumulative).sum(axis=-1)
        expected_scores = self.scores[-1] - cumulative @ np.diff(self.scores)
        return expected_scores, self.scores[levels]

    def _linear_predictor(self, draws: Params, rng: np.random.Generator) -> Array:
        draw_count = len(next(iter(draws.values())))
        total = np.tile(self.offset, (draw_count, 1))
        for name, design in self.common.items():
            total = total + np.reshape(draws[name], (draw_count, -1)) @ design.T
        for effects in self.varying:
            total = total + effects.contribution(draws, rng)
        return total


def formula_predictor(spec: Any, new: NewRows) -> Predictor:
    regression = regression_at(spec, new)
    needs = set(regression.common)
    needs.update(value for value in regression.other_parameters.values() if isinstance(value, str))
    new_groups: dict[int, list[str]] = {}
    for effects in regression.varying:
        needs.update(effects.variable_names)
        for row in np.flatnonzero(effects.groups < 0):
            new_groups.setdefault(int(row), []).append(effects.factor)
    # E exp(sd × z) is infinite unless the sd's prior falls faster than any of Bambi's.
    heavy_rows = set(new_groups) if link_name(spec) == "log" else ()
    return Predictor(new.inputs, needs, regression, new_groups, heavy_rows, _level_scores(spec))


def regression_at(spec: Any, new: NewRows) -> RegressionAtRows:
    """Evaluates the formula's terms at new rows."""
    reason = obstacle(spec, also=["cumulative"])
    if reason:
        raise new.error(f"{reason}. Give to_arviz() to Bambi's own predict")
    component = mean_component(spec)
    frame = _input_frame(spec, new)

    common = {reported_name(term): _design(term.term, frame, new) for term in component.common_terms.values()}
    if component.intercept_term:
        common[reported_name(component.intercept_term)] = np.ones((len(new), 1))
    offset = np.zeros(len(new))
    for term in component.offset_terms.values():
        offset = offset + _design(term.term, frame, new)[:, 0]
    varying = [_varying_effects(spec, factor, terms, frame, new) for factor, terms in varying_terms(component).items()]

    parameters = other_parameters(spec)
    if spec.family.name == "binomial":
        parameters["trials"] = _trials(spec, new)
    scores = np.array(list(_level_scores(spec).values()))
    return RegressionAtRows(spec.family.name, inverse_link(spec), common, offset, varying, parameters, scores)


def input_columns(spec: Any) -> dict[str, bool]:
    """The columns that the design is made of, apart from the groups, and whether each holds levels."""
    component = mean_component(spec)
    terms = [term.term for term in (*component.common_terms.values(), *component.offset_terms.values())]
    terms += [term.term.expr for term in component.group_specific_terms.values() if term.kind != "intercept"]
    holds_levels: dict[str, bool] = {}
    for term in terms:
        for part in term.components:
            for name in sorted(part.var_names & set(spec.data)):
                is_categorical = spec.data[name].dtype.kind not in "iuf" or part.name == f"C({name})"
                holds_levels[name] = holds_levels.get(name, False) or is_categorical
    return holds_levels


def grouping_columns(spec: Any, term: Any) -> list[str]:
    """The columns that name the groups of a group-specific term."""
    return sorted(term.term.factor.var_names & set(spec.data))


def _input_frame(spec: Any, new: NewRows) -> pd.DataFrame:
    """The new rows' inputs, checked, and of the types that the data's have."""
    columns: dict[str, Any] = {}
    for name, holds_levels in input_columns(spec).items():
        if holds_levels:
            old_cells = spec.data[name]
            columns[name] = pd.Series(new.levels(name, old_cells.unique()), dtype=old_cells.dtype)
        else:
            columns[name] = new.numbers(name)
    return pd.DataFrame(columns, index=range(len(new)))


def _design(term: Any, frame: pd.DataFrame, new: NewRows) -> Array:
    """One term's values at the new rows, shaped (row, column)."""
    try:
        with np.errstate(all="ignore"):
            values = np.reshape(np.asarray(term.eval_new_data(frame), dtype=float), (len(frame), -1))
    except Exception as error:
        raise new.error(f"{term.name} cannot be found for these rows: {error}") from None
    is_finite = np.isfinite(values).all(axis=1)
    if not is_finite.all():
        raise new.error(f"{term.name} is not a finite number in row {is_finite.argmin() + 1}")
    return values


def _varying_effects(
    spec: Any, factor: str, terms: Sequence[Any], frame: pd.DataFrame, new: NewRows
) -> _VaryingEffects:
    groups = _group_numbers(spec, terms[0], new)
    if (groups < 0).any() and not all(map(_is_normal_about_zero, terms)):
        raise new.error(f"a new {factor} can be predicted only where its effects are normal about 0")
    term_names = []
    sd_names = []
    designs = []
    for term in terms:
        name = reported_name(term)
        term_names.append(name)
        sd_names.append(f"{name}_{term.hyperprior_alias.get('sigma', 'sigma')}")
        if term.kind == "intercept":
            designs.append(np.ones((len(new), 1)))
        else:
            designs.append(_design(term.term.expr, frame, new))
    return _VaryingEffects(factor, term_names, sd_names, effect_labels(terms), np.hstack(designs), groups)


def _is_normal_about_zero(term: Any) -> bool:
    return term.prior.name == "Normal" and not np.any(term.prior.args.get("mu", 0))


def _group_numbers(spec: Any, term: Any, new: NewRows) -> Array:
    """Each new row's group: from 0 for those of the data, and from -1 downwards for new ones.

    A group is known by a tuple of labels, since a factor such as a:b has more than one column.
    """
    columns = grouping_columns(spec, term)
    old_numbers, first_rows = np.unique(term.group_index, return_index=True)
    old_labels = [map(label_text, spec.data[name].iloc[first_rows].tolist()) for name in columns]
    numbers = dict(zip(zip(*old_labels, strict=True), old_numbers, strict=True))

    next_new_number = -1
    groups = []
    for labels in zip(*map(new.labels, columns), strict=True):
        if labels not in numbers:
            numbers[labels] = next_new_number
            next_new_number -= 1
        groups.append(numbers[labels])
    return np.array(groups)


def _trials(spec: Any, new: NewRows) -> Array:
    """The trials of p(events, trials): the new rows' column if they have it, or the formula's constant, or 1."""
    argument = spec.response_term.term.components[0].call.args[1]
    column = getattr(argument, "name", "")
    if column and column in new:
        return np.asarray(new.numbers(column, POSITIVE_COUNT), dtype=np.int64)
    return np.asarray(getattr(argument, "value", 1), dtype=np.int64)


def _level_scores(spec: Any) -> dict[str, float]:
    """The number for each level of an ordered response: the level itself or, if they are words, its rank from 1."""
    if spec.family.name != "cumulative":
        return {}
    labels = list(map(label_text, spec.response_term.levels))
    scores = pd.to_numeric(pd.Series(labels, dtype=object), errors="coerce").to_numpy(dtype=float)
    if np.isnan(scores).any():
        scores = np.arange(1.0, len(labels) + 1)
    return dict(zip(labels, scores, strict=True))
