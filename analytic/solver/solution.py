"""The answer: with the model, so that it can be drawn from, or stored without it."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.errors import InputError, Unsolvable, unknown
from conjcheck.analytic.core.variables import Support, Variable
from conjcheck.analytic.derived import Derived, derive_one
from conjcheck.analytic.handover import Observed, to_arviz
from conjcheck.analytic.reference import CdfError, Reference, Seed, Weighting
from conjcheck.analytic.solver.arithmetic import arithmetic
from conjcheck.analytic.solver.density.problem import Problem
from conjcheck.analytic.solver.integrators.base import Draw, Integral
from conjcheck.analytic.solver.marginals import distributions
from conjcheck.analytic.solver.marginals.distributions import Marginal
from conjcheck.analytic.solver.marginals.empirical import bounds

_MOST_CHALLENGES = 3


@dataclass(frozen=True)
class ModelContext:
    """What only a model's maker knows of it. The solver passes it on to the solution, and to those derived from it."""

    name: str = "model"
    # Variables that only serve a sampler.
    hidden: Collection[str] = ()
    # Free variables, such as predictions, that others' draws may lack.
    optional: Collection[str] = ()
    # The model's data.
    observed: Observed | None = None
    # From a posterior and a table to the predictions for the table's rows.
    predict: Callable[[Reference, Any], Any] | None = None
    # These go before the solver's own notes.
    notes: Sequence[str] = ()


@dataclass(kw_only=True, eq=False, repr=False)
class StoredSolution(Reference):
    """The marginals and evidence of a solved model."""

    source = "model"

    name: str
    variables: tuple[Variable, ...]
    # The free variables, and those among them whose prior depends on no other.
    free_names: tuple[str, ...]
    hyperpriors: tuple[str, ...]
    marginals: Mapping[str, Marginal]
    entry_errors: Mapping[str, CdfError]
    log_total: float | None
    method: str
    notes: list[str]
    weighting: Weighting | None = None

    def __post_init__(self) -> None:
        entries = [entry for variable in self.variables for entry in variable.entries if entry in self.marginals]
        self.marginals = {entry: self.marginals[entry] for entry in entries}
        self.errors = bounds({entry: self.entry_errors[entry] for entry in entries})
        self.error = max(self.errors.values(), default=0.0)
        every = [self.entry_errors[entry] for entry in entries] or [CdfError(0.0)]
        bias, variance, ess, least_ess = np.transpose(every)
        self._worst = CdfError(bias.max(), variance.max(), ess.min(), least_ess.min())

    def cdf_error(self, name: str | None = None) -> CdfError:
        if name in self.derived:
            return super().cdf_error(name)
        own = self.entry_errors.get(name or "", self._worst)
        return own._replace(bias=self._worst.bias)

    @property
    def ess(self) -> float | None:
        """The independent draws that the weighted ones are worth; None for an exact solution."""
        return self.weighting.ess if self.weighting else None

    @property
    def pareto_k(self) -> float | None:
        """The shape of the weights' tail, which is under 0.7; None for an exact solution."""
        return self.weighting.pareto_k if self.weighting else None

    @property
    def log_evidence_error(self) -> float | None:
        """How far the log evidence may be off: for a weighted solution, 99 times in 100. None if there is none."""
        if self.log_total is None:
            return None
        return self.weighting.log_evidence_error if self.weighting else 2 * self.error

    def log_evidence(self) -> float | None:
        """The log integral of the model's density, as PyMC defines that; None under an improper prior."""
        return self.log_total

    def marginal(self, name: str) -> Marginal:
        """The distribution of one entry, such as "tau" or "theta[0]"."""
        if name in self.marginals:
            return self.marginals[name]
        for variable in self.variables:
            if name in variable.entries:
                reason = next((note for note in self.notes if note.startswith(f"{variable.name} ")), "It is constant.")
                raise InputError(f"{name} has no marginal. {reason}")
        raise unknown("parameter", name, self.marginals)

    def derive(self, expression: str) -> Derived:
        """The distribution of a function of the parameters, such as "exp(mu)", with its `basis` and `error`."""
        return derive_one(self, expression)

    def sample(self, size: int | tuple[int, ...] = 1, seed: Seed = None) -> dict[str, Array]:
        raise InputError("a stored solution has only marginals. For joint draws, solve the model again")

    def state(self) -> dict[str, Any]:
        """Strict JSON, for `StoredSolution.from_state`."""
        return {
            "name": self.name,
            "variables": [{"name": each.name, "axes": [list(axis) for axis in each.axes]} for each in self.variables],
            "free_names": list(self.free_names),
            "hyperpriors": list(self.hyperpriors),
            "marginals": {entry: each.state() | self._stored_error(entry) for entry, each in self.marginals.items()},
            "log_evidence": self.log_total,
            "method": self.method,
            "notes": self.notes,
        } | ({"weighting": self.weighting._asdict()} if self.weighting else {})

    def _stored_error(self, entry: str) -> dict[str, Any]:
        parts = {"error_parts": self.entry_errors[entry]._asdict()} if self.weighting else {}
        return {"error": self.errors[entry], **parts}

    @staticmethod
    def from_state(state: Mapping[str, Any]) -> "StoredSolution":
        try:
            axes = {each["name"]: tuple(map(tuple, each["axes"])) for each in state["variables"]}
            return StoredSolution(
                variables=tuple(
                    Variable(name, Support.BY_ENTRY, each[0] if each else (), each[1:]) for name, each in axes.items()
                ),
                marginals={entry: distributions.from_state(each) for entry, each in state["marginals"].items()},
                entry_errors={
                    entry: CdfError(**each.get("error_parts", {"bias": float(each["error"])}))
                    for entry, each in state["marginals"].items()
                },
                name=state["name"],
                free_names=tuple(state["free_names"]),
                hyperpriors=tuple(state["hyperpriors"]),
                log_total=state["log_evidence"],
                method=state["method"],
                notes=list(state["notes"]),
                weighting=Weighting(**state["weighting"]) if "weighting" in state else None,
            )
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            raise InputError(f"this is not a stored solution ({type(error).__name__}: {error})") from error

    def __repr__(self) -> str:
        return f"<{type(self).__name__}, {self.basis}: {self.method}; CDF error at most {self.error:.1e}>"


@dataclass(kw_only=True, eq=False, repr=False)
class Solution(StoredSolution):
    """The posterior of a model. `error` is the most that any marginal CDF may be off, and `errors` has each one's.

    Its `basis` is "exact" or "weighted". An exact solution's error is a cautious estimate, from successive refinement.
    A weighted one's is a bound that holds 99 times in 100.
    """

    problem: Problem
    _context: ModelContext
    _integral: Integral
    _again: Callable[[Mapping[str, float], Collection[str] | None, float], "Solution"]
    # From positions to a solution that has the mass which they show; None if this one has it.
    _challenged: Callable[[Array], "Solution | None"]

    def __post_init__(self) -> None:
        super().__post_init__()
        self.hidden = frozenset(self._context.hidden)
        self.optional = frozenset(self._context.optional)

    def to_arviz(self, draws: int = 4000, seed: Seed = 0) -> Any:
        """So many independent draws in all, as an ArviZ DataTree with the data and their log likelihood."""
        return to_arviz(self, self._context.observed, draws, seed)

    def predict(self, data: Any) -> Any:
        """A DataFrame with the expected value (`mean`) and a `new` observation at each row of a table or a file."""
        if self._context.predict is None:
            raise InputError("this solution has no model that could predict")
        return self._context.predict(self, data)

    def sample(self, size: int | tuple[int, ...] = 1, seed: Seed = None) -> dict[str, Array]:
        """Independent joint draws by variable, shaped (*size, ...)."""
        return self._values(self._integral.draw, size, np.random.default_rng(seed))

    def resample(self, size: int | tuple[int, ...], rng: np.random.Generator) -> dict[str, Array]:
        return self._values(self._integral.resample or self._integral.draw, size, rng)

    def _values(self, draw: Draw, size: int | tuple[int, ...], rng: np.random.Generator) -> dict[str, Array]:
        shape = tuple(np.atleast_1d(size))
        if not all(isinstance(length, np.integer) and length >= 0 for length in shape):
            raise InputError(f"size must be whole numbers that are not negative, not {size!r}")
        count, quantities, done = int(np.prod(shape)), self.problem.quantities, 0
        draws = [np.empty((count, each.value.size), dtype=np.int64 if each.discrete else float) for each in quantities]
        # Weighted draws come in order, with like ones together.
        places = rng.permutation(count) if self.weighting else np.arange(count)
        with arithmetic():
            for positions in draw(count, rng):
                for quantity, values in zip(quantities, draws, strict=True):
                    values[places[done : done + positions.shape[1]]] = quantity.value(positions).T
                done += positions.shape[1]
        return {
            each.name: values.reshape(shape + each.shape) for each, values in zip(self.variables, draws, strict=True)
        }

    def challenged(self, draws: Mapping[str, Array]) -> "Solution":
        """This solution or, if the model's density at these draws shows mass that it lacks, one that has that mass.

        `draws` has each free variable, shaped (draw, ...). If the mass cannot be taken in, `Unsolvable` is raised, and
        this solution is not to be trusted.
        """
        if missing := [name for name in self.free_names if name not in draws]:
            raise InputError(f"the draws lack {', '.join(missing)}")
        solution = self
        with arithmetic():
            positions = self.problem.positions(draws)
            for _ in range(_MOST_CHALLENGES):
                if not (better := solution._challenged(positions)):
                    return solution
                solution = better
                better.notes.append("The first solution lacked mass that the draws showed, so it was solved again.")
        raise Unsolvable("the draws show mass that the solution lacks, and solving again from them did not cover it")

    def powered(
        self, powers: Mapping[str, float], only: Collection[str] | None = None, effort: float = np.inf
    ) -> "Solution":
        """The solution with the named variables' prior densities raised to a power, as in power-scaling.

        It reuses the model's functions, structure and modes. Such a prior is not normalised, so there is no evidence.
        Weighted draws are reweighted where their Pareto k allows, and then only the entries in `only` get marginals.
        Where they must be drawn again, that may take `effort` times the work of this solution.
        """
        for name, power in powers.items():
            if name not in self.free_names:
                raise unknown("free variable", name, self.free_names)
            if not 0 < power < np.inf:
                raise InputError(f"the power of {name} must be positive, not {power}")
        return self._again(powers, only, effort)
