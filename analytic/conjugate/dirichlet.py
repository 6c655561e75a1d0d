"""Models with a Dirichlet prior on the probabilities of several categories. An update adds each total to `alpha`."""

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
from conjcheck.analytic.distributions.base import Distribution
from conjcheck.analytic.distributions.counts import BetaBinomialCount, DirichletMultinomialCounts
from conjcheck.analytic.reference import Pivot
from conjcheck.analytic.updating.conflict import SIMULATIONS, Conflict, exact_conflict, simulated_conflict
from conjcheck.analytic.updating.labelled import Labelled

# Probabilities whose sum is further than this from one have no density.
_SIMPLEX_TOLERANCE = 1e-6


@immutable
class DirichletPrior(Labelled):
    """A Dirichlet prior, for any likelihood that is proportional to the product of p[k]^total[k]."""

    size_limit = "categories"
    reference_keys: ClassVar = {"alpha": 0.5}
    unit = "trials"

    alpha: Any = hyper(NONNEGATIVE, rank=1)

    def __post_init__(self) -> None:
        if isinstance(self.alpha, Mapping | pd.Series):
            self._unpack_named_alpha()
        super().__post_init__()

    def _unpack_named_alpha(self) -> None:
        """Turn an alpha that is given by label into a list, and take the labels from it if there are none."""
        by_label = {label_text(label): weight for label, weight in self.alpha.items()}
        labels = list(by_label) if self.labels is None else [label_text(label) for label in self.labels]
        if set(labels) != set(by_label):
            raise InputError(f"alpha must name exactly the labels {labels}")
        self._set(labels=labels, alpha=[by_label[label] for label in labels])

    def _expand(self, size: int) -> None:
        if size < 2:
            raise InputError("a Dirichlet needs two categories or more: name them all in labels or in alpha")
        super()._expand(size)

    @abstractmethod
    def _tally(self, rows: Rows) -> tuple[Array, float]:
        """Return the total in each category, and the log of the number of ways they could have been ordered."""

    @property
    def variables(self) -> tuple[Variable, ...]:
        return (Variable("p", Support.SIMPLEX, self.names),)

    @property
    def _alpha_of_others(self) -> Array:
        """For each category, the sum of the others' alphas. Subtracting its own from the total could lose digits."""
        return (1 - np.eye(self.size)) @ self.alpha

    def improper_because(self) -> str | None:
        return "a category has alpha zero and no count" if np.any(self.alpha <= 0) else None

    def log_kernel(self, params: Params) -> Values:
        p = params["p"]
        is_inside = (p >= 0).all(axis=-1) & (np.abs(p.sum(axis=-1) - 1) < _SIMPLEX_TOLERANCE)
        return np.where(is_inside, xlogy(self.alpha - 1, p).sum(axis=-1), -np.inf)

    def log_normaliser(self) -> float:
        return np.sum(gammaln(self.alpha)) - gammaln(np.sum(self.alpha))

    def largest_term(self) -> float:
        return abs(gammaln(self.alpha.sum() + 1)) + super().largest_term()

    def _absorb(self, rows: Rows) -> tuple[Self, float]:
        totals, log_orderings = self._tally(rows)
        return self.changed(alpha=self.alpha + totals), log_orderings

    def _marginals(self) -> Iterable[Distribution]:
        return [stats.beta(alpha, others) for alpha, others in zip(self.alpha, self._alpha_of_others, strict=True)]

    def _whole_variables(self) -> dict[str, Distribution]:
        return {"p": stats.dirichlet(self.alpha)}

    def _covariance(self, variable: Variable) -> Array:
        return stats.dirichlet(self.alpha).cov()

    def mode(self) -> Point:
        powers = self.alpha - 1
        if (powers < 0).any():
            if self.size == 2 and (powers >= 0).any():
                corner = (powers >= 0).astype(float)
                return Point({"p": corner}, "the mode is on the boundary: the density is unbounded", unbounded=True)
            note = "no single mode: the density is unbounded wherever a category with alpha below 1 is 0"
            return Point({}, note, unbounded=True)
        if (powers == 0).all():
            return Point({}, "no mode: the density is flat")
        peak = {"p": powers / powers.sum()}
        if (powers == 0).any():
            return Point(peak, "the mode is on the boundary")
        return Point(peak)

    def _estimate(self, rows: Rows) -> Point:
        totals, _ = self._tally(rows)
        if not totals.any():
            return Point({}, "no ML estimate without trials")
        return Point({"p": totals / totals.sum()})

    def _sample(self, size: tuple[int, ...], rng: np.random.Generator) -> dict[str, Array]:
        return {"p": rng.dirichlet(self.alpha, size)}

    def pivots(self, params: Params) -> list[Pivot]:
        """Break the stick: each category's share of what the earlier ones leave is an independent beta."""
        # Starting from the lightest category keeps the shares near 0, where floats are dense.
        order = np.argsort(self.alpha, kind="stable")
        alpha = self.alpha[order]
        p = params["p"][..., order]
        remaining = np.cumsum(p[..., ::-1], axis=-1)[..., ::-1]
        shares = np.divide(p, remaining, out=np.zeros_like(p), where=remaining > 0)
        pivots = []
        for k in range(self.size - 1):
            name = f"p[{self.names[order[0]]}]" if k == 0 else f"conditional share {k + 1} of p, rarest first"
            pivots.append(Pivot(name, stats.beta(alpha[k], alpha[k + 1 :].sum()), shares[..., k]))
        return pivots

    def predictive_marginals(self, new: Mapping[str, Values]) -> dict[str, Distribution]:
        trials = new.get("trials", 1.0)
        return {
            f"y[{label}]": BetaBinomialCount(trials, alpha, others)
            for label, alpha, others in zip(self.names, self.alpha, self._alpha_of_others, strict=True)
        }

    def _tempered(self, strength: float) -> Self:
        return self.changed(alpha=strength * self.alpha)

    def weight(self, rows: Rows) -> dict[str, float]:
        return {"p": self.alpha.sum()}

    def amount(self, rows: Rows) -> float:
        if len(rows) == 0:
            return 0.0
        totals, _ = self._tally(rows)
        return totals.sum()

    def conflict(self, rows: Rows, rng: np.random.Generator) -> Conflict:
        totals, _ = self._tally(rows)
        if self.size == 2:
            return exact_conflict(BetaBinomialCount(totals.sum(), *self.alpha), totals[0])

        def log_predictive(counts: Array) -> Values:
            """Return the log probability of each category's count, up to a constant that their sum fixes."""
            return (gammaln(counts + self.alpha) - gammaln(counts + 1)).sum(axis=-1)

        simulated = DirichletMultinomialCounts(totals.sum(), self.alpha).rvs(SIMULATIONS, rng)
        return simulated_conflict(log_predictive(simulated), log_predictive(totals))


@immutable
class DirichletMultinomial(DirichletPrior):
    """Rows of counts `y`, with a column for each category, and a Dirichlet prior on the categories' probabilities `p`.

    Parameters
    ----------
    alpha : float, array_like or mapping
        The prior's pseudo-count for each category: one for all, a list, or a mapping from labels.
    labels : sequence, optional
        The names of the categories; by default those in `alpha`, or the data's columns.

    Examples
    --------
    >>> import conjcheck as cc
    >>> cc.DirichletMultinomial(alpha=1).update(y=[[2, 0, 1], [3, 1, 1]])
    DirichletMultinomial(alpha=[6.0, 2.0, 3.0])
    """

    name = "dirichlet-multinomial"
    statement = "y ~ Multinomial(the row's total, p); p ~ Dirichlet(alpha)"
    roles: ClassVar = {"y": COUNT}

    def _tally(self, rows: Rows) -> tuple[Array, float]:
        log_orderings = gammaln(rows.y.sum(axis=1) + 1) - gammaln(rows.y + 1).sum(axis=1)
        return rows.total(rows.y), rows.total(log_orderings)

    def new_row(self, trials: Any = 1, **new: Any) -> dict[str, Values]:
        return super().new_row(**new) | {"trials": checked("trials", trials, COUNT)}

    def _predictive(self, new: Mapping[str, Values]) -> Distribution:
        return DirichletMultinomialCounts(new["trials"], self.alpha)

    def simulate(self, params: Params, rows: Rows, rng: np.random.Generator) -> Array:
        trials = rows.y.sum(axis=1).astype(np.int64)
        return rng.multinomial(trials, params["p"][:, None]).astype(float)

    def blank_rows(self, n: int, rng: np.random.Generator, **design: Any) -> tuple[Self, Rows]:
        trials = as_numbers("trials", design.get("trials", 1))
        if trials.size not in (1, n):
            raise InputError(f"trials has {trials.size} rows, but n is {n}")
        # A row's number of trials is its total, so for now they all fall in the first category.
        first_category = np.eye(self.size)[0]
        return self.bind({"y": np.outer(np.broadcast_to(trials, n), first_category)})

    def design_of(self, rows: Rows, row: int) -> dict[str, Values]:
        return {"trials": rows.y[row].sum()}


@immutable
class DirichletCategorical(DirichletPrior):
    """One label `y` in each row, with a Dirichlet prior on the labels' probabilities `p`.

    Parameters
    ----------
    alpha : float, array_like or mapping
        The prior's pseudo-count for each category: one for all, a list, or a mapping from labels.
    labels : sequence, optional
        The names of the categories; by default those in `alpha`, or the data's own in sorted order.

    Examples
    --------
    >>> import conjcheck as cc
    >>> cc.DirichletCategorical(alpha={"yes": 2, "no": 1}).update(y=["yes", "no", "yes"])
    DirichletCategorical(alpha=[4.0, 2.0])
    """

    name = "dirichlet-categorical"
    statement = "y ~ Categorical(p); p ~ Dirichlet(alpha)"
    roles: ClassVar = {"y": LABEL}
    wide_role = None

    def _with_labels(self, data: dict[str, Any]) -> tuple[Self, dict[str, Any]]:
        """Return the model with its labels fixed, and the data with each label replaced by its position."""
        y = data["y"]
        if np.ndim(y) > 1:
            raise InputError("this model takes one column for y; for a column per category use dirichlet-multinomial")
        categorical = pd.Categorical([y] if np.ndim(y) == 0 else y)
        data_labels = [label_text(category) for category in categorical.categories]
        model = self._labelled_for(data_labels)
        positions = {label: position for position, label in enumerate(model.labels or ())}
        for code, label in enumerate(data_labels):
            if label in positions:
                continue
            has_label = categorical.codes == code
            if has_label.any():
                raise RowError("y", int(np.argmax(has_label)), str(unknown("label", label, positions)))
        position_by_code = [positions.get(label, np.nan) for label in data_labels]
        # pandas codes a missing value as -1, which picks the NaN at the end.
        return model, data | {"y": np.array([*position_by_code, np.nan])[categorical.codes]}

    def _labelled_for(self, data_labels: list[str]) -> Self:
        """Return the model with labels that suit data of these categories, unless it has its own."""
        if self.labels or not data_labels:
            return self
        # Data such as 0 and 2, beside three alphas, name positions of which one has not come up.
        names_positions = self._known_size() and set(data_labels) <= set(self.names) and len(data_labels) != self.size
        return self.labelled(self.names if names_positions else data_labels)

    def _tally(self, rows: Rows) -> tuple[Array, float]:
        return np.bincount(rows.y.astype(int), weights=rows.count, minlength=self.size), 0.0

    def _predictive(self, new: Mapping[str, Values]) -> Distribution:
        """Return a distribution over the labels' positions, from 0 to d − 1."""
        return stats.rv_discrete(values=(np.arange(self.size), self.alpha / self.alpha.sum()))

    def predictive_columns(self, y: Array) -> list[Array]:
        return [(y == position).astype(float) for position in range(self.size)]

    def simulate(self, params: Params, rows: Rows, rng: np.random.Generator) -> Array:
        return np.array([rng.choice(self.size, len(rows), p=p) for p in params["p"]], dtype=float)

    def blank_rows(self, n: int, rng: np.random.Generator, **design: Any) -> tuple[Self, Rows]:
        return self.labelled(self.names).bind({"y": [self.names[0]] * n})
