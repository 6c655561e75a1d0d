"""A Dirichlet prior on the probabilities of several categories."""

from abc import abstractmethod
from collections.abc import Iterable, Mapping
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import gammaln, xlogy

from conjcheck.analytic.core.domains import COUNT, LABEL, NONNEGATIVE, Array, Values
from conjcheck.analytic.core.errors import InputError, RowError, unknown
from conjcheck.analytic.core.fields import checked, hyper, immutable
from conjcheck.analytic.core.rows import Rows, as_numbers
from conjcheck.analytic.core.variables import Params, Point, Support, Variable, label_text
from conjcheck.analytic.distributions import counts
from conjcheck.analytic.distributions.base import Distribution
from conjcheck.analytic.reference import Pivot
from conjcheck.analytic.updating.conflict import SIMULATIONS, Conflict, exact_conflict, simulated_conflict
from conjcheck.analytic.updating.labelled import Labelled


@immutable
class DirichletPrior(Labelled):
    size_limit = "categories"
    reference_keys: ClassVar = {"alpha": 0.5}
    unit = "trials"

    alpha: Any = hyper(NONNEGATIVE, rank=1)

    def __post_init__(self) -> None:
        if isinstance(self.alpha, Mapping | pd.Series):
            table = {label_text(label): weight for label, weight in self.alpha.items()}
            labels = list(table) if self.labels is None else [label_text(label) for label in self.labels]
            if set(labels) != set(table):
                raise InputError(f"alpha must name exactly the labels {labels}")
            self._set(labels=labels, alpha=[table[label] for label in labels])
        super().__post_init__()

    def _expand(self, size: int) -> None:
        if size < 2:
            raise InputError("a Dirichlet needs two categories or more: name them all in labels or in alpha")
        super()._expand(size)

    @abstractmethod
    def _tally(self, rows: Rows) -> tuple[Array, float]:
        """The total in each category, and the log of the ways they could have been ordered."""

    @property
    def variables(self) -> tuple[Variable, ...]:
        return (Variable("p", Support.SIMPLEX, self.names),)

    @property
    def _others(self) -> Array:
        """For each category the weight of the rest, without the cancellation of total minus alpha."""
        return (1 - np.eye(self.size)) @ self.alpha

    def improper_because(self) -> str | None:
        return "a category has alpha zero and no count" if np.any(self.alpha <= 0) else None

    def log_kernel(self, params: Params) -> Values:
        p = params["p"]
        inside = (p >= 0).all(axis=-1) & (np.abs(p.sum(axis=-1) - 1) < 1e-6)
        return np.where(inside, xlogy(self.alpha - 1, p).sum(axis=-1), -np.inf)

    def log_normaliser(self) -> float:
        return np.sum(gammaln(self.alpha)) - gammaln(np.sum(self.alpha))

    def largest_term(self) -> float:
        return abs(gammaln(self.alpha.sum() + 1)) + super().largest_term()

    def _absorb(self, rows: Rows) -> tuple[Self, float]:
        totals, log_ways = self._tally(rows)
        return self.changed(alpha=self.alpha + totals), log_ways

    def _marginals(self) -> Iterable[Distribution]:
        return map(stats.beta, self.alpha, self._others)

    def _joints(self) -> dict[str, Distribution]:
        return {"p": stats.dirichlet(self.alpha)}

    def _covariance(self, variable: Variable) -> Array:
        return stats.dirichlet(self.alpha).cov()

    def mode(self) -> Point:
        excess = self.alpha - 1
        if (excess < 0).any():
            if self.size == 2 and (excess >= 0).any():
                return Point({"p": 1.0 * (excess >= 0)}, "the mode is on the boundary: the density is unbounded", True)
            return Point(
                {}, "no single mode: the density is unbounded wherever a category with alpha below 1 is 0", True
            )
        if not excess.any():
            return Point({}, "no mode: the density is flat")
        return Point({"p": excess / excess.sum()}, None if excess.all() else "the mode is on the boundary")

    def _estimate(self, rows: Rows) -> Point:
        totals, _ = self._tally(rows)
        return Point({"p": totals / totals.sum()}) if totals.any() else Point({}, "no ML estimate without trials")

    def _sample(self, size: tuple[int, ...], rng: np.random.Generator) -> dict[str, Array]:
        return {"p": rng.dirichlet(self.alpha, size)}

    def pivots(self, params: Params) -> list[Pivot]:
        # Breaking the stick from the lightest category keeps the shares near 0, where floats are dense.
        order = np.argsort(self.alpha, kind="stable")
        p, alpha = params["p"][..., order], self.alpha[order]
        left = np.cumsum(p[..., ::-1], axis=-1)[..., ::-1]
        shares = np.divide(p, left, out=np.zeros_like(p), where=left > 0)
        names = [f"conditional share {rank + 1} of p, rarest first" for rank in range(self.size)]
        names[0] = f"p[{self.names[order[0]]}]"
        return [
            Pivot(names[k], stats.beta(alpha[k], alpha[k + 1 :].sum()), shares[..., k]) for k in range(self.size - 1)
        ]

    def predictive_marginals(self, new: Mapping[str, Values]) -> dict[str, Distribution]:
        return {
            f"y[{label}]": counts.BetaBinomial(new.get("trials", 1.0), alpha, others)
            for label, alpha, others in zip(self.names, self.alpha, self._others, strict=True)
        }

    def _tempered(self, strength: float) -> Self:
        return self.changed(alpha=strength * self.alpha)

    def weight(self, rows: Rows) -> dict[str, float]:
        return {"p": self.alpha.sum()}

    def amount(self, rows: Rows) -> float:
        return self._tally(rows)[0].sum() if len(rows) else 0.0

    def conflict(self, rows: Rows, rng: np.random.Generator) -> Conflict:
        totals, _ = self._tally(rows)
        if self.size == 2:
            return exact_conflict(counts.BetaBinomial(totals.sum(), *self.alpha), totals[0])

        def log_predictive(tallies: Array) -> Values:
            return (gammaln(tallies + self.alpha) - gammaln(tallies + 1)).sum(axis=-1)

        simulated = counts.DirichletMultinomial(totals.sum(), self.alpha).rvs(SIMULATIONS, rng)
        return simulated_conflict(log_predictive(simulated), log_predictive(totals))


@immutable
class DirichletMultinomial(DirichletPrior):
    """Rows of counts, with a column for each category."""

    name = "dirichlet-multinomial"
    statement = "y ~ Multinomial(the row's total, p); p ~ Dirichlet(alpha)"
    roles: ClassVar = {"y": COUNT}

    def _tally(self, rows: Rows) -> tuple[Array, float]:
        return rows.total(rows.y), rows.total(gammaln(rows.y.sum(axis=1) + 1) - gammaln(rows.y + 1).sum(axis=1))

    def new_row(self, trials: Any = 1, **new: Any) -> dict[str, Values]:
        return super().new_row(**new) | {"trials": checked("trials", trials, COUNT)}

    def _predictive(self, new: Mapping[str, Values]) -> Distribution:
        return counts.DirichletMultinomial(new["trials"], self.alpha)

    def simulate(self, params: Params, rows: Rows, rng: np.random.Generator) -> Array:
        return rng.multinomial(rows.y.sum(axis=1).astype(np.int64), params["p"][:, None]).astype(float)

    def blank_rows(self, n: int, rng: np.random.Generator, **design: Any) -> tuple[Self, Rows]:
        trials = as_numbers("trials", design.get("trials", 1))
        if trials.size not in (1, n):
            raise InputError(f"trials has {trials.size} rows, but n is {n}")
        return self.bind({"y": np.outer(np.broadcast_to(trials, n), np.eye(self.size)[0])})

    def design_of(self, rows: Rows, row: int) -> dict[str, Values]:
        return {"trials": rows.y[row].sum()}


@immutable
class DirichletCategorical(DirichletPrior):
    """One label in each row."""

    name = "dirichlet-categorical"
    statement = "y ~ Categorical(p); p ~ Dirichlet(alpha)"
    roles: ClassVar = {"y": LABEL}
    wide_role = None

    def _with_labels(self, data: dict[str, Any]) -> tuple[Self, dict[str, Any]]:
        y = data["y"]
        if np.ndim(y) > 1:
            raise InputError("this model takes one column for y; for a column per category use dirichlet-multinomial")
        values = pd.Categorical([y] if np.ndim(y) == 0 else y)
        seen = [label_text(category) for category in values.categories]
        if self.labels or not seen:
            model = self
        else:
            by_position = self._stated_size() and set(seen) <= set(self.names) and len(seen) != self.size
            model = self.labelled(self.names if by_position else seen)
        positions = {label: i for i, label in enumerate(model.labels or ())}
        for code, label in enumerate(seen):
            if label not in positions and (values.codes == code).any():
                raise RowError("y", int(np.argmax(values.codes == code)), str(unknown("label", label, positions)))
        # pandas codes a missing value as -1, which picks the NaN at the end.
        return model, data | {"y": np.array([*(positions.get(label, np.nan) for label in seen), np.nan])[values.codes]}

    def _tally(self, rows: Rows) -> tuple[Array, float]:
        return np.bincount(rows.y.astype(int), weights=rows.count, minlength=self.size), 0.0

    def _predictive(self, new: Mapping[str, Values]) -> Distribution:
        """Over the labels' positions, 0 to d − 1."""
        return stats.rv_discrete(values=(np.arange(self.size), self.alpha / self.alpha.sum()))

    def predictive_columns(self, y: Array) -> list[Array]:
        return [1.0 * (y == position) for position in range(self.size)]

    def simulate(self, params: Params, rows: Rows, rng: np.random.Generator) -> Array:
        return np.array([rng.choice(self.size, len(rows), p=p) for p in params["p"]], dtype=float)

    def blank_rows(self, n: int, rng: np.random.Generator, **design: Any) -> tuple[Self, Rows]:
        return self.labelled(self.names).bind({"y": [self.names[0]] * n})
