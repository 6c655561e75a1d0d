"""The solver's answer: a `Solution`, which has the model and can be drawn from, or a `StoredSolution` without it."""

import pickle
import warnings
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import cloudpickle
import numpy as np

from conjcheck.analytic.arviz_export import Observed, to_arviz
from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.errors import InputError, Unsolvable, unknown
from conjcheck.analytic.core.variables import Support, Variable
from conjcheck.analytic.core.versions import code_versions, versions_in_use
from conjcheck.analytic.derived import Derived, derive_one
from conjcheck.analytic.reference import CdfError, Reference, Seed, Weighting
from conjcheck.analytic.solver.arithmetic import arithmetic
from conjcheck.analytic.solver.density.problem import Problem
from conjcheck.analytic.solver.integrators.base import Draw, Integral
from conjcheck.analytic.solver.marginals import distributions
from conjcheck.analytic.solver.marginals.distributions import Marginal
from conjcheck.analytic.solver.marginals.empirical import simultaneous_bounds
from conjcheck.analytic.solver.marginals.entries import variable_of
from conjcheck.analytic.solver.wording import describe_method, missing_marginal_notes

# The times that a model is solved again from draws that show mass which its solution lacks.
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
    # The model as it was given to be solved, so that a later check can take the solution in its place.
    draft: Any = None


class Resolver(Protocol):
    """Solves a solution's model again, with some change."""

    def with_prior_powers(self, powers: Mapping[str, float], only: Collection[str] | None, effort: float) -> "Solution":
        """Returns the solution that `Solution.with_prior_powers` describes."""

    def with_mass_at(self, positions: Array) -> "Solution | None":
        """Returns a solution with the mass that these positions (coordinate, draw) show; None if it is not lacking."""


@dataclass(kw_only=True, eq=False, repr=False)
class StoredSolution(Reference):
    """The marginals and evidence of a solved model, without the model itself.

    This is what a saved result keeps of a `Solution`. It has no joint distribution, so it cannot be drawn from.

    Attributes
    ----------
    name : str
        The model's name.
    variables : tuple of Variable
        The free variables and the Deterministics.
    free_names : tuple of str
        The names of the free variables.
    hyperpriors : tuple of str
        Those among them whose prior is known to depend on no other.
    marginals : mapping of str to distribution
        By entry, such as "tau" or "theta[0]". An entry that is constant has none.
    error : float
        The most that any marginal CDF may be off.
    errors : dict of str to float
        The same for each entry.
    entry_errors : mapping of str to CdfError
        The parts of each entry's error: its bias and its Monte Carlo variance.
    log_total : float or None
        What `log_evidence` returns.
    method : str
        How each variable was integrated.
    notes : list of str
        What was assumed or left out, and why any variable has no marginal.
    weighting : Weighting or None
        What the importance weights are worth. It is None for an exact solution.

    Examples
    --------
    >>> import conjcheck as cc
    >>> solution = cc.solve(cc.LogDensity(lambda x: -((x[0] - 3) ** 2) / 2, names=["mu"]))
    >>> stored = cc.Solution.from_state(solution.state())
    >>> type(stored).__name__
    'StoredSolution'
    >>> round(stored.marginal("mu").mean(), 3)
    3.0
    """

    source = "model"

    name: str
    variables: tuple[Variable, ...]
    free_names: tuple[str, ...]
    hyperpriors: tuple[str, ...]
    marginals: Mapping[str, Marginal]
    entry_errors: Mapping[str, CdfError]
    log_total: float | None
    method: str
    notes: list[str]
    weighting: Weighting | None = None

    def __post_init__(self) -> None:
        # The entries are put in the order of their variables.
        entries = [entry for each in self.variables for entry in each.entries if entry in self.marginals]
        self.marginals = {entry: self.marginals[entry] for entry in entries}
        errors = {entry: self.entry_errors[entry] for entry in entries}
        self.errors = simultaneous_bounds(errors)
        self.error = max(self.errors.values(), default=0.0)
        self._worst_error = _worst_of(list(errors.values()))

    def cdf_error(self, name: str | None = None) -> CdfError:
        """Return the parts of the error of one marginal CDF.

        Parameters
        ----------
        name : str, optional
            An entry. By default the worst parts of all are given, which stand for any function of several entries.

        Returns
        -------
        CdfError
            Its `bias` is the largest of any entry.
        """
        if name in self.derived:
            return super().cdf_error(name)
        if name is None or name not in self.entry_errors:
            return self._worst_error
        return self.entry_errors[name]._replace(bias=self._worst_error.bias)

    @property
    def ess(self) -> float | None:
        """The number of independent draws that the weighted ones are worth; None for an exact solution."""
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
        """Return the log integral of the model's density, as its library defines that density.

        Returns
        -------
        float or None
            None under an improper prior, or if constants may be missing. `log_evidence_error` bounds its error.
        """
        return self.log_total

    def marginal(self, name: str) -> Marginal:
        """Return the distribution of one entry.

        Parameters
        ----------
        name : str
            The entry, such as "tau" or "theta[0]".

        Returns
        -------
        distribution
            It has `cdf`, `ppf`, `mean`, `std` and the like, as SciPy's do. A moment that does not exist is infinite,
            and one that is not determined is NaN.

        Raises
        ------
        InputError
            If there is no such entry, or it has no marginal.
        """
        if name in self.marginals:
            return self.marginals[name]
        for owner in self.variables:
            if name in owner.entries:
                notes = [note for note in self.notes if note.startswith(f"{owner.name} ")]
                reason = notes[0] if notes else "It is constant."
                raise InputError(f"{name} has no marginal. {reason}")
        raise unknown("parameter", name, self.marginals)

    def derive(self, expression: str) -> Derived:
        """Return the distribution of a function of the parameters.

        Parameters
        ----------
        expression : str
            The function, such as "exp(mu)".

        Returns
        -------
        distribution
            It has its own `basis` and `error`.
        """
        return derive_one(self, expression)

    def sample(self, size: int | tuple[int, ...] = 1, seed: Seed = None) -> dict[str, Array]:
        """Refuse to draw, since a stored solution has only marginals.

        Parameters
        ----------
        size : int or tuple of int, default 1
            Not used.
        seed : int or numpy.random.Generator, optional
            Not used.

        Raises
        ------
        InputError
            Always.
        """
        raise InputError("a stored solution has only marginals. For joint draws, solve the model again")

    def state(self) -> dict[str, Any]:
        """Return the marginals and evidence in a form that can be saved.

        Returns
        -------
        dict
            Strict JSON, for `from_state`.
        """
        state = {
            "name": self.name,
            "variables": [{"name": each.name, "axes": [list(axis) for axis in each.axes]} for each in self.variables],
            "free_names": list(self.free_names),
            "hyperpriors": list(self.hyperpriors),
            "marginals": {entry: self._entry_state(entry) for entry in self.marginals},
            "log_evidence": self.log_total,
            "method": self.method,
            "notes": self.notes,
        }
        if self.weighting:
            state["weighting"] = self.weighting._asdict()
        return state

    def _entry_state(self, entry: str) -> dict[str, Any]:
        state = self.marginals[entry].state() | {"error": self.errors[entry]}
        if self.weighting:
            state["error_parts"] = self.entry_errors[entry]._asdict()
        return state

    @staticmethod
    def from_state(state: Mapping[str, Any]) -> "StoredSolution":
        """Rebuild a solution that was saved.

        Parameters
        ----------
        state : mapping
            What the method `state` returned.

        Returns
        -------
        StoredSolution
            It has the marginals and the evidence, and cannot be drawn from.

        Raises
        ------
        InputError
            If this is not the state of a solution.
        """
        try:
            variables = tuple(map(_stored_variable, state["variables"]))
            entries = state["marginals"]
            return StoredSolution(
                variables=variables,
                marginals={entry: distributions.from_state(stored) for entry, stored in entries.items()},
                entry_errors={entry: _stored_error(stored) for entry, stored in entries.items()},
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


def _worst_of(errors: Sequence[CdfError]) -> CdfError:
    """Returns an error that has the worst of each part."""
    bias, variance, ess, least_ess = np.transpose(errors or [CdfError(0.0)])
    return CdfError(bias.max(), variance.max(), ess.min(), least_ess.min())


def _stored_variable(state: Mapping[str, Any]) -> Variable:
    name = state["name"]
    axes = tuple(map(tuple, state["axes"]))
    return Variable(name, Support.BY_ENTRY, axes[0] if axes else (), axes[1:])


def _stored_error(state: Mapping[str, Any]) -> CdfError:
    """Only a weighted solution stores the parts. An exact one's error is all bias."""
    error = float(state["error"])
    if "error_parts" in state:
        return CdfError(**state["error_parts"])
    return CdfError(bias=error)


class Solution(StoredSolution):
    """The posterior of a model. It is made by `conjcheck.solve`, and not by calling this class.

    An exact solution's error is a cautious estimate, from successive refinement. A weighted one's is a bound that holds
    99 times in 100.

    `conjcheck.check` takes it in place of its model, and then solves nothing. It can be pickled, with its model and
    data. Under other versions of conjcheck or its libraries, a pickle opens as a stored solution, with the marginals
    and the evidence alone.

    Attributes
    ----------
    basis : {"exact", "weighted"}
        Whether its error is deterministic, or a Monte Carlo error.
    error : float
        The most that any marginal CDF may be off.
    errors : dict of str to float
        The same for each entry.
    marginals : mapping of str to distribution
        By entry, such as "tau" or "theta[0]". An entry that is constant has none.
    method : str
        How each variable was integrated.
    notes : list of str
        What was assumed or left out, and why any variable has no marginal.
    name : str
        The model's name.
    variables : tuple of Variable
        The free variables and the Deterministics.
    free_names : tuple of str
        The names of the free variables.
    ess : float or None
        The number of independent draws that a weighted solution is worth.
    pareto_k : float or None
        The shape of the tail of a weighted solution's weights.
    log_evidence_error : float or None
        How far `log_evidence()` may be off.
    problem : Problem
        The model's log density and structure, as the solver saw them.

    Examples
    --------
    >>> import conjcheck as cc
    >>> import pymc as pm
    >>> with pm.Model() as model:
    ...     rate = pm.Gamma("rate", 2, 1)
    ...     y = pm.Poisson("y", rate, observed=[3, 5, 4])
    >>> solution = cc.solve(model)
    >>> solution.basis
    'exact'
    >>> round(solution.marginal("rate").mean(), 3)  # that of Gamma(14, 4)
    3.5
    >>> solution.sample(1000, seed=0)["rate"].shape
    (1000,)
    """

    def __init__(
        self, problem: Problem, integral: Integral, context: ModelContext, resolver: Resolver, is_normalised: bool
    ) -> None:
        has_evidence = is_normalised and problem.has_evidence
        super().__init__(
            name=context.name,
            variables=tuple(map(variable_of, problem.quantities)),
            free_names=tuple(free.name for free in problem.unknowns),
            hyperpriors=tuple(free.name for free in problem.unknowns if free.parents == ()),
            marginals=integral.marginals,
            entry_errors=integral.errors,
            log_total=integral.log_total if has_evidence else None,
            method=describe_method(integral),
            notes=[*context.notes, *problem.notes, *missing_marginal_notes(integral)],
            weighting=integral.weighting,
        )
        self.problem = problem
        self.hidden = frozenset(context.hidden)
        self.optional = frozenset(context.optional)
        self._integral = integral
        self._context = context
        self._resolver = resolver
        # Whether it has mass that only someone's draws led to, which solving the model afresh would miss again.
        self._needed_draws = False
        # Under other powers of its priors, it is no longer the posterior of that model.
        self._draft = context.draft if is_normalised else None

    def __reduce__(self) -> tuple[Any, ...]:
        """Its functions are closures, which only cloudpickle can write, and only the same code can read."""
        return _unpickled, (self.state(), versions_in_use(), cloudpickle.dumps(vars(self)))

    def __copy__(self) -> "Solution":
        return _with_attributes(vars(self))

    def to_arviz(self, draws: int = 4000, seed: Seed = 0) -> Any:
        """Return independent draws in the form that ArviZ takes.

        Parameters
        ----------
        draws : int, default 4000
            The number of draws in all.
        seed : int or numpy.random.Generator, default 0
            The source of randomness.

        Returns
        -------
        xarray.DataTree
            It has the draws, the data and their log likelihood.
        """
        return to_arviz(self, self._context.observed, draws, seed)

    def predict(self, data: Any) -> Any:
        """Predict the outcome at new values of the model's inputs.

        Parameters
        ----------
        data : table or path
            One row of inputs for each prediction.

        Returns
        -------
        pandas.DataFrame
            For each row, the distribution of the expected value (`mean`) and of a `new` observation.

        Raises
        ------
        InputError
            If the model has no inputs that new rows could set.
        """
        if self._context.predict is None:
            raise InputError("this solution has no model that could predict")
        return self._context.predict(self, data)

    def sample(self, size: int | tuple[int, ...] = 1, seed: Seed = None) -> dict[str, Array]:
        """Return independent joint draws.

        Parameters
        ----------
        size : int or tuple of int, default 1
            The number of draws, or their shape, such as (chains, draws).
        seed : int or numpy.random.Generator, optional
            The source of randomness.

        Returns
        -------
        dict of str to ndarray
            By variable, shaped `(*size, ...)`.
        """
        return self._drawn_values(self._integral.draw, size, np.random.default_rng(seed))

    def resample(self, size: int | tuple[int, ...], rng: np.random.Generator) -> dict[str, Array]:
        """Return joint draws quickly: a weighted solution gives those that it already has, some more than once.

        Parameters
        ----------
        size : int or tuple of int
            The number of draws, or their shape.
        rng : numpy.random.Generator
            The source of randomness.

        Returns
        -------
        dict of str to ndarray
            By variable, shaped `(*size, ...)`.
        """
        return self._drawn_values(self._integral.resample or self._integral.draw, size, rng)

    def _drawn_values(self, draw: Draw, size: int | tuple[int, ...], rng: np.random.Generator) -> dict[str, Array]:
        """Draws positions, and returns each variable's values at them."""
        shape = tuple(np.atleast_1d(size))
        if not all(isinstance(length, np.integer) and length >= 0 for length in shape):
            raise InputError(f"size must be whole numbers that are not negative, not {size!r}")
        count = int(np.prod(shape))
        quantities = self.problem.quantities
        draws = [np.empty((count, each.value.size), dtype=np.int64 if each.discrete else float) for each in quantities]
        # Weighted draws come in order, with like ones together, so they are shuffled.
        rows = rng.permutation(count) if self.weighting else np.arange(count)

        start = 0
        with arithmetic():
            for positions in draw(count, rng):
                stop = start + positions.shape[1]
                for quantity, values in zip(quantities, draws, strict=True):
                    values[rows[start:stop]] = quantity.value(positions).T
                start = stop
        return {
            each.name: values.reshape(shape + each.shape) for each, values in zip(self.variables, draws, strict=True)
        }

    def challenged(self, draws: Mapping[str, Array]) -> "Solution":
        """Look at the model's density at someone's draws, and take in any mass that this solution lacks there.

        Parameters
        ----------
        draws : mapping of str to ndarray
            The draws of each free variable, shaped (draw, ...).

        Returns
        -------
        Solution
            This one if it lacks nothing, and otherwise one that has the mass.

        Raises
        ------
        Unsolvable
            If the mass cannot be taken in. This solution is then not to be trusted.
        """
        missing = [name for name in self.free_names if name not in draws]
        if missing:
            raise InputError(f"the draws lack {', '.join(missing)}")
        solution = self
        with arithmetic():
            positions = self.problem.positions(draws)
            for _ in range(_MOST_CHALLENGES):
                better = solution._resolver.with_mass_at(positions)
                if better is None:
                    return solution
                better.notes.append("The first solution lacked mass that the draws showed, so it was solved again.")
                better._needed_draws = True
                solution = better
        raise Unsolvable("the draws show mass that the solution lacks, and solving again from them did not cover it")

    def with_prior_powers(
        self, powers: Mapping[str, float], only: Collection[str] | None = None, effort: float = np.inf
    ) -> "Solution":
        """Return the solution with some prior densities raised to a power, as in power-scaling.

        It reuses the model's functions, structure and modes. Weighted draws are reweighted if their Pareto k allows.

        Parameters
        ----------
        powers : mapping of str to float
            A positive power for each free variable whose prior is to change.
        only : collection of str, optional
            Where draws are reweighted or the effort is limited, only these entries get marginals. By default all do.
        effort : float, default inf
            Solving again may take so many times the work of this solution, or so many counted seconds if that is more.
            With any limit, the CDFs are found to 0.001 at best.

        Returns
        -------
        Solution
            It has no evidence, since such a prior is not normalised.

        Raises
        ------
        Unsolvable
            If the changed model cannot be solved with that effort.
        """
        for name, power in powers.items():
            if name not in self.free_names:
                raise unknown("free variable", name, self.free_names)
            if not 0 < power < np.inf:
                raise InputError(f"the power of {name} must be positive, not {power}")
        return self._resolver.with_prior_powers(powers, only, effort)


def _with_attributes(attributes: Mapping[str, Any]) -> Solution:
    solution = Solution.__new__(Solution)
    vars(solution).update(attributes)
    return solution


def _unpickled(state: Mapping[str, Any], versions: Mapping[str, str], attributes: bytes) -> StoredSolution:
    """Users' pickles name this function, so it must keep its place and its arguments."""
    present = code_versions()
    changed = [name for name, version in versions.items() if present.get(name) != version]
    if not changed:
        return _with_attributes(pickle.loads(attributes))
    warnings.warn(
        f"this solution was pickled under another version of {', '.join(changed)}, so it has only its marginals and "
        "evidence. For joint draws or a check, solve the model again",
        stacklevel=2,
    )
    return StoredSolution.from_state(state)
