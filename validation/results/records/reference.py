"""The answer that draws are held against."""

from typing import Any, Literal

from conjcheck.validation.results.records.base import Number, Record, Summary


class ExactParameter(Summary):
    map: Number = None
    mle: Number = None
    # The Monte Carlo standard error of a weighted mean.
    mcse_mean: Number = None


class Exact(Record):
    posterior: dict[str, Any]
    state: dict[str, Any]
    log_evidence: Number
    quadrature_error: Number = None
    parameters: dict[str, ExactParameter]
    other_estimates: dict[str, Number] = {}
    mle_note: str | None = None
    predictive: dict[str, Summary]
    predictive_at: dict[str, Any] = {}
    # Of a solved model: how, and a bound on the error of every marginal CDF.
    method: str | None = None
    error: Number = None
    # A weighted answer's bounds hold 99 times in 100. Only it has the three figures below.
    basis: Literal["exact", "weighted"] = "exact"
    ess: Number = None
    pareto_k: Number = None
    log_evidence_error: Number = None
