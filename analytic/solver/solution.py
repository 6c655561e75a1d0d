"""The answer: with the model, so that it can be drawn from, or stored without it."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.errors import InputError, unknown
from conjcheck.analytic.core.variables import Support, Variable
from conjcheck.analytic.reference import Reference, Seed
from conjcheck.analytic.solver.arithmetic import arithmetic
from conjcheck.analytic.solver.grids.nodes import Nodes
from conjcheck.analytic.solver.margins import marginals
from conjcheck.analytic.solver.margins.marginals import Marginal


class StoredSolution(Reference):
    """The marginals and evidence of a solved model."""

    source = "model"
    marginals: Mapping[str, Marginal]

    def __init__(
        self,
        *,
        name: str,
        variables: Sequence[Variable],
        free_names: Sequence[str],
        hyperpriors: Sequence[str],
        marginals: Mapping[str, Marginal],
        errors: Mapping[str, float],
        log_evidence: float | None,
        method: str,
        notes: Sequence[str],
    ) -> None:
        self.name, self.variables, self.method, self.notes = name, tuple(variables), method, list(notes)
        # The free variables, and those among them whose prior depends on no other.
        self.free_names, self.hyperpriors = tuple(free_names), tuple(hyperpriors)
        entries = [entry for variable in variables for entry in variable.entries if entry in marginals]
        self.marginals = {entry: marginals[entry] for entry in entries}
        self.errors = {entry: errors[entry] for entry in entries}
        self.error, self._log_evidence = max(self.errors.values(), default=0.0), log_evidence

    def log_evidence(self) -> float | None:
        """The log integral of the model's density, as PyMC defines that; None under an improper prior."""
        return self._log_evidence

    def marginal(self, name: str) -> Marginal:
        """The distribution of one entry, such as "tau" or "theta[0]"."""
        if name in self.marginals:
            return self.marginals[name]
        for variable in self.variables:
            if name in variable.entries:
                reason = next((note for note in self.notes if note.startswith(f"{variable.name} ")), "It is constant.")
                raise InputError(f"{name} has no marginal. {reason}")
        raise unknown("parameter", name, self.marginals)

    def sample(self, size: int | tuple[int, ...] = 1, seed: Seed = None) -> dict[str, Array]:
        raise InputError("a stored solution has only marginals. For joint draws, solve the model again")

    def state(self) -> dict[str, Any]:
        """Strict JSON, for `StoredSolution.from_state`."""
        return {
            "name": self.name,
            "variables": [{"name": each.name, "axes": [list(axis) for axis in each.axes]} for each in self.variables],
            "free_names": list(self.free_names),
            "hyperpriors": list(self.hyperpriors),
            "marginals": {
                entry: each.state() | {"error": self.errors[entry]} for entry, each in self.marginals.items()
            },
            "log_evidence": self._log_evidence,
            "method": self.method,
            "notes": self.notes,
        }

    @staticmethod
    def from_state(state: Mapping[str, Any]) -> "StoredSolution":
        try:
            axes = {each["name"]: tuple(map(tuple, each["axes"])) for each in state["variables"]}
            return StoredSolution(
                variables=[
                    Variable(name, Support.BY_ENTRY, each[0] if each else (), each[1:]) for name, each in axes.items()
                ],
                marginals={entry: marginals.from_state(each) for entry, each in state["marginals"].items()},
                errors={entry: float(each["error"]) for entry, each in state["marginals"].items()},
                **{key: state[key] for key in ("name", "free_names", "hyperpriors", "log_evidence", "method", "notes")},
            )
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            raise InputError(f"this is not a stored solution ({type(error).__name__}: {error})") from error

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self.method}; CDF error at most {self.error:.1e}>"


class Solution(StoredSolution):
    """The exact posterior of a model. `error` bounds the error of every marginal CDF, and `errors` that of each."""

    def __init__(self, nodes: Nodes, again: Callable[[Mapping[str, float]], "Solution"], **stored: Any) -> None:
        super().__init__(**stored)
        self._nodes, self._again = nodes, again

    def sample(self, size: int | tuple[int, ...] = 1, seed: Seed = None) -> dict[str, Array]:
        """Independent joint draws by variable, shaped (*size, ...)."""
        shape, rng, density = tuple(np.atleast_1d(size)), np.random.default_rng(seed), self._nodes.patches.density
        if not all(isinstance(length, np.integer) and length >= 0 for length in shape):
            raise InputError(f"size must be whole numbers that are not negative, not {size!r}")
        count, quantities, done = int(np.prod(shape)), density.problem.quantities, 0
        draws = [np.empty((count, each.value.size), dtype=np.int64 if each.discrete else float) for each in quantities]
        with arithmetic():
            for positions in density.completed(self._nodes.draw(count, rng), rng):
                for quantity, values in zip(quantities, draws, strict=True):
                    values[done : done + positions.shape[1]] = quantity.value(positions).T
                done += positions.shape[1]
        return {
            each.name: values.reshape(shape + each.shape) for each, values in zip(self.variables, draws, strict=True)
        }

    def powered(self, powers: Mapping[str, float]) -> "Solution":
        """The solution with the named variables' prior densities raised to a power, as in power-scaling.

        It reuses the model's functions, structure and modes. Such a prior is not normalised, so there is no evidence.
        """
        for name, power in powers.items():
            if name not in self.free_names:
                raise unknown("free variable", name, self.free_names)
            if not 0 < power < np.inf:
                raise InputError(f"the power of {name} must be positive, not {power}")
        return self._again(powers)
