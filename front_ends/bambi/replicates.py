"""How a Bambi model would replicate its data, in NumPy, so that its fit can be checked without compiling."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse, special, stats

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.rows import Rows
from conjcheck.front_ends.bambi.terms import as_columns, inverse_link, mean_component, other_parameters, reported_name
from conjcheck.front_ends.rows import RowLikelihood

# By family: its kind of data, and its law given the mean and Bambi's other parameters.
LAWS: dict[str, tuple[Any, Callable[..., Any]]] = {
    "gaussian": ("real", lambda mean, sigma: stats.norm(mean, sigma)),
    "t": ("real", lambda mean, sigma, nu: stats.t(nu, mean, sigma)),
    "bernoulli": ("binary", lambda mean: stats.bernoulli(mean)),
    "binomial": ("counts", lambda mean, trials: stats.binom(trials, mean)),
    "poisson": ("counts", lambda mean: stats.poisson(mean)),
    "negativebinomial": ("counts", lambda mean, alpha: stats.nbinom(alpha, alpha / (alpha + mean))),
    "gamma": ("positive", lambda mean, alpha: stats.gamma(alpha, scale=mean / alpha)),
    "exponential": ("positive", lambda mean: stats.expon(scale=mean)),
    "weibull": ("positive", lambda mean, alpha: stats.weibull_min(alpha, scale=mean / special.gamma(1 + 1 / alpha))),
    "beta": ("unit", lambda mean, kappa: stats.beta(mean * kappa, (1 - mean) * kappa)),
}


@dataclass(frozen=True)
class _RowLaw:
    """The distribution of the data's rows. It holds nothing of the Bambi model, so it can go to another process."""

    family: str
    inverse_link: Callable[[Array], Array]
    # The coefficients' names, in the order of the design's columns.
    terms: list[str]
    # Sparse, and shaped (row, column).
    design: Any
    offset: Array
    # The family's parameters other than the mean: each is the name of a variable, or a constant.
    other_parameters: Mapping[str, Any]

    def __call__(self, draws: Mapping[str, Array], rows: Rows) -> Any:
        """A frozen SciPy distribution, shaped (draw, row)."""
        coefficients = np.hstack([np.reshape(draws[name], (len(draws[name]), -1)) for name in self.terms])
        index = rows["row"]
        mean = self.inverse_link((self.design[index] @ coefficients.T).T + self.offset[index])
        arguments = {}
        if "trials" in rows.columns:
            arguments["trials"] = rows["trials"].astype(np.int64)
        for key, value in self.other_parameters.items():
            arguments[key] = draws[value][:, None] if isinstance(value, str) else value
        _, law = LAWS[self.family]
        return law(mean, **arguments)


def obstacle(spec: Any, also: Collection[str] = ()) -> str | None:
    """Why the model cannot be replicated, or None if it can. `also` names further families that the caller handles."""
    if spec.family.name not in (*LAWS, *also):
        return f"the {spec.family.name} family cannot be replicated"
    component, *other_components = spec.conditional_parameters.values()
    linear_terms = [
        component.intercept_term,
        *component.common_terms.values(),
        *component.offset_terms.values(),
        *component.group_specific_terms.values(),
    ]
    if other_components or any(term not in linear_terms for term in component.terms.values()):
        return "only a linear model of the mean can be replicated"

    response = spec.response_term
    if response.is_truncated or response.is_constrained or response.is_weighted:
        return "the response is truncated or weighted"
    if response.is_censored:
        kind = LAWS[spec.family.name][0] if spec.family.name in LAWS else None
        # The last column is the status, which is negative where a row is censored on the left.
        if kind not in ("real", "positive") or response.data[:, -1].min() < 0:
            return "only measurements that are censored on the right can be replicated"
        if response.data.shape[1] > 2:
            return "the response is censored within intervals"
    return None


def likelihood_of(spec: Any) -> RowLikelihood | str:
    """The distribution of each row, for a check of the fit; or the reason that the fit cannot be checked."""
    reason = obstacle(spec)
    if reason:
        return reason
    family = spec.family.name
    kind, _ = LAWS[family]
    law = _row_law(spec)

    inputs = {}
    for name, term in mean_component(spec).common_terms.items():
        columns = as_columns(term.data)
        if columns.shape[1] == 1:
            inputs[name] = columns[:, 0]
    if kind == "binary" and not any(len(np.unique(column)) > 2 for column in inputs.values()):
        return "yes-or-no data can show only a bend along a numeric predictor, and there is none"
    return RowLikelihood(_observed_rows(spec), law, kind, law.design, inputs, has_shape=family != "exponential")


def _row_law(spec: Any) -> _RowLaw:
    component = mean_component(spec)
    blocks = {}
    for term in (component.intercept_term, *component.common_terms.values()):
        if term:
            blocks[reported_name(term)] = sparse.csr_array(as_columns(term.data))
    for term in component.group_specific_terms.values():
        blocks[reported_name(term)] = sparse.csr_array(term.data)
    design = sparse.hstack(list(blocks.values()), "csr")

    offset = np.zeros(len(spec.response_term.data))
    for term in component.offset_terms.values():
        offset = offset + as_columns(term.data)[:, 0]
    return _RowLaw(spec.family.name, inverse_link(spec), list(blocks), design, offset, other_parameters(spec))


def _observed_rows(spec: Any) -> Rows:
    response = spec.response_term
    size = len(response.data)
    columns = {"y": as_columns(response.data)[:, 0], "count": np.ones(size), "row": np.arange(size)}
    if spec.family.name == "binomial":
        columns["trials"] = response.data[:, 1]
    if response.is_censored:
        columns["event"] = (response.data[:, 1] == 0).astype(float)
    return Rows(columns)
