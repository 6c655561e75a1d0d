"""How a Bambi model would replicate its data, in NumPy, so that its fit can be checked without compiling."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse, special, stats

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.rows import Rows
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
class _Law:
    """It holds nothing of the Bambi model, so that it can be sent to another process."""

    family: str
    inverse_link: Callable[[Array], Array]
    terms: list[str]
    design: Any
    offset: Array
    others: Mapping[str, Any]

    def __call__(self, draws: Mapping[str, Array], rows: Rows) -> Any:
        weights = np.hstack([np.reshape(draws[name], (len(draws[name]), -1)) for name in self.terms])
        mean = self.inverse_link((self.design[rows["row"]] @ weights.T).T + self.offset[rows["row"]])
        known = {"trials": rows["trials"].astype(np.int64)} if "trials" in rows.columns else {}
        known |= {key: draws[each][:, None] if isinstance(each, str) else each for key, each in self.others.items()}
        return LAWS[self.family][1](mean, **known)


def obstacle(spec: Any, also: Collection[str] = ()) -> str | None:
    response, (component, *others) = spec.response_term, spec.conditional_parameters.values()
    if spec.family.name not in (*LAWS, *also):
        return f"the {spec.family.name} family cannot be replicated"
    plain = [component.intercept_term, *component.common_terms.values(), *component.offset_terms.values()]
    if others or any(
        term not in (*plain, *component.group_specific_terms.values()) for term in component.terms.values()
    ):
        return "only a linear model of the mean can be replicated"
    if response.is_truncated or response.is_constrained or response.is_weighted:
        return "the response is truncated or weighted"
    if response.is_censored and (
        LAWS[spec.family.name][0] not in ("real", "positive") or response.data[:, -1].min() < 0
    ):
        return "only measurements that are censored on the right can be replicated"
    if response.is_censored and response.data.shape[1] > 2:
        return "the response is censored within intervals"
    return None


def _columns(term: Any, size: int) -> Array:
    return np.reshape(term.data, (size, -1)).astype(float)


def other_parameters(spec: Any) -> dict[str, Any]:
    """Each is a variable, by name, or a constant."""
    return {
        name: each.alias or name if hasattr(each.prior, "args") else each.prior
        for name, each in spec.marginal_parameters.items()
    }


def likelihood_of(spec: Any) -> RowLikelihood | str:
    if why := obstacle(spec):
        return why
    family, response = spec.family, spec.response_term
    component, size = spec.parameters[family.likelihood.parent], len(response.data)
    common = [*filter(None, [component.intercept_term]), *component.common_terms.values()]
    terms = {term.alias or term.name: term for term in (*common, *component.group_specific_terms.values())}
    design = sparse.hstack(
        [sparse.csr_array(_columns(term, size) if term in common else term.data) for term in terms.values()], "csr"
    )
    offset = sum((_columns(term, size)[:, 0] for term in component.offset_terms.values()), np.zeros(size))
    columns = {"y": _columns(response, size)[:, 0], "count": np.ones(size), "row": np.arange(size)}
    if family.name == "binomial":
        columns["trials"] = response.data[:, 1]
    if response.is_censored:
        columns["event"] = 1.0 * (response.data[:, 1] == 0)
    kind = LAWS[family.name][0]

    others = other_parameters(spec)
    law = _Law(family.name, family.link[family.likelihood.parent].linkinv, list(terms), design, offset, others)
    inputs = {name: _columns(term, size) for name, term in component.common_terms.items()}
    inputs = {name: x[:, 0] for name, x in inputs.items() if x.shape[1] == 1}
    if kind == "binary" and not any(len(np.unique(x)) > 2 for x in inputs.values()):
        return "yes-or-no data can show only a bend along a numeric predictor, and there is none"
    return RowLikelihood(Rows(columns), law, kind, design, inputs, has_shape=family.name != "exponential")
