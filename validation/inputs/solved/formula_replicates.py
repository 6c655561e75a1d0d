"""How a Bambi model would replicate its data, in NumPy, so that its fit can be checked without compiling."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse, special, stats

from conjcheck.analytic.core.domains import POSITIVE, REAL, Array
from conjcheck.analytic.core.rows import Rows
from conjcheck.validation.cases.solved import Draws, Observed
from conjcheck.validation.inputs.solved.formulas import FAMILIES

# By family: its kind of data, and its law given the mean and Bambi's other parameters.
_LAWS: dict[str, tuple[Any, Callable[..., Any]]] = {
    "gaussian": (REAL, lambda mean, sigma: stats.norm(mean, sigma)),
    "t": (REAL, lambda mean, sigma, nu: stats.t(nu, mean, sigma)),
    "bernoulli": ("binary", lambda mean: stats.bernoulli(mean)),
    "binomial": ("counts", lambda mean, trials: stats.binom(trials, mean)),
    "poisson": ("counts", lambda mean: stats.poisson(mean)),
    "negativebinomial": ("counts", lambda mean, alpha: stats.nbinom(alpha, alpha / (alpha + mean))),
    "gamma": (POSITIVE, lambda mean, alpha: stats.gamma(alpha, scale=mean / alpha)),
    "exponential": (POSITIVE, lambda mean: stats.expon(scale=mean)),
    "weibull": (POSITIVE, lambda mean, alpha: stats.weibull_min(alpha, scale=mean / special.gamma(1 + 1 / alpha))),
    "beta": (FAMILIES["beta"], lambda mean, kappa: stats.beta(mean * kappa, (1 - mean) * kappa)),
}


def _obstacle(spec: Any) -> str | None:
    response, (component, *others) = spec.response_term, spec.conditional_parameters.values()
    if spec.family.name not in _LAWS:
        return f"there is no check for the {spec.family.name} family"
    plain = [component.intercept_term, *component.common_terms.values(), *component.offset_terms.values()]
    if others or any(
        term not in (*plain, *component.group_specific_terms.values()) for term in component.terms.values()
    ):
        return "only a linear model of the mean can be replicated"
    if response.is_truncated or response.is_constrained or response.is_weighted:
        return "the response is truncated or weighted"
    if response.is_censored and (_LAWS[spec.family.name][0] not in (REAL, POSITIVE) or response.data[:, -1].min() < 0):
        return "only measurements that are censored on the right can be replicated"
    if response.is_censored and response.data.shape[1] > 2:
        return "the response is censored within intervals"
    return None


def _columns(term: Any, size: int) -> Array:
    return np.reshape(term.data, (size, -1)).astype(float)


def observed_in(spec: Any) -> Observed | str:
    if why := _obstacle(spec):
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
    kind, law_of = _LAWS[family.name]

    def law(draws: Draws, rows: Rows) -> Any:
        weights = np.hstack([np.reshape(draws[name], (len(draws[name]), -1)) for name in terms])
        mean = family.link[family.likelihood.parent].linkinv((design[rows["row"]] @ weights.T).T + offset[rows["row"]])
        known = {"trials": rows["trials"].astype(np.int64)} if "trials" in rows.columns else {}
        for name, each in spec.marginal_parameters.items():
            known[name] = draws[each.alias or name][:, None] if hasattr(each.prior, "args") else each.prior
        return law_of(mean, **known)

    inputs = {name: _columns(term, size) for name, term in component.common_terms.items()}
    inputs = {name: x[:, 0] for name, x in inputs.items() if x.shape[1] == 1}
    if kind == "binary" and not any(len(np.unique(x)) > 2 for x in inputs.values()):
        return "yes-or-no data can show only a bend along a numeric predictor, and there is none"
    return Observed(Rows(columns), law, kind, design, inputs, has_shape=family.name != "exponential")
