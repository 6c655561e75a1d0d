"""Holds one solution against its truth."""

import resource
import sys
import time
from dataclasses import dataclass, field

import numpy as np
from scipy import stats

import conjcheck as cc
from conjcheck.analytic.solver.arithmetic import arithmetic
from tests.models.judges.journal import Journal
from tests.models.truths.truth import Marginal, Truth
from tests.models.zoo.family import Family

DRAWS = 2000


@dataclass
class Outcome:
    family: Family
    seed: int
    refusal: str | None = None
    method: str = ""
    seconds: float = 0.0  # of CPU, in `solve`
    megabytes: float = 0.0  # the process's peak so far, which bounds that of `solve`
    # The largest error of a CDF, the entry that has it, and what the solution claimed.
    true_error: float = 0.0
    worst: str = ""
    stated_error: float = 0.0
    truth_error: float = 0.0
    faults: list[str] = field(default_factory=list)

    @property
    def is_bounded(self) -> bool:
        return self.true_error <= self.stated_error + self.truth_error

    def __str__(self) -> str:
        found = f"error {self.true_error:.1e} in {self.worst}, stated {self.stated_error:.1e}; {self.method}"
        ending = f"refused: {self.refusal}" if self.refusal else found
        line = f"{self.family.name}:{self.seed} {self.seconds:.1f} s, {ending}"
        return "\n    FAULT ".join([line, *self.faults])


def peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def examine(family: Family, seed: int = 0, truths: Journal | None = None) -> Outcome:
    """Most truths take longer than their solutions, so `truths` keeps them for another run."""
    model, truth = family.pose(seed)
    outcome, start = Outcome(family, seed), time.process_time()
    try:
        solution = cc.solve(model, tolerance=family.tolerance)
    except cc.Unsolvable as refusal:
        outcome.refusal = str(refusal)
    outcome.seconds, outcome.megabytes = time.process_time() - start, peak_megabytes()
    if outcome.refusal is not None:
        outcome.faults += ["refused a model of a kind that it should solve"] * (family.expect == "answer")
    elif truth is None:
        outcome.faults.append(f"answered where only a refusal is right: {solution.method}")
    else:
        try:
            with arithmetic():
                state = (truths or Journal(None)).once(f"{family.name}:{seed}", lambda: truth().state())
            _compare(outcome, solution, Truth.from_state(state))
        except ArithmeticError as error:
            outcome.true_error = np.nan
            outcome.faults.append(f"the truth could not be found: {error}")
        except cc.InputError as error:
            outcome.true_error = np.nan
            outcome.faults.append(str(error))
    return outcome


def _compare(outcome: Outcome, solution, truth: Truth) -> None:
    tolerance, errors = outcome.family.tolerance, {}
    draws = solution.entries(solution.sample(DRAWS, seed=1))
    for name, exact in truth.marginals.items():
        found, levels = solution.marginal(name), np.clip(exact.cdf(exact.points), 0, 1)
        errors[name] = np.nan_to_num(np.abs(found.cdf(exact.points) - levels), nan=1).max()
        outcome.faults += [f"{name}: {fault}" for fault in _moment_faults(found, exact, tolerance)]
        below = (draws[name][:, None] <= exact.points).sum(axis=0)
        if min(stats.binom.cdf(below, DRAWS, levels).min(), stats.binom.sf(below - 1, DRAWS, levels).min()) < 1e-8:
            outcome.faults.append(f"{name}: the draws' CDF is off by {np.abs(below / DRAWS - levels).max():.3f}")
    outcome.worst = max(errors, key=errors.get)
    outcome.true_error, outcome.truth_error = errors[outcome.worst], truth.error
    outcome.stated_error, outcome.method = solution.error, solution.method
    if max(outcome.true_error, solution.error) > tolerance:
        outcome.faults.append("the error is above the tolerance")
    if not outcome.is_bounded:
        outcome.faults.append("the stated error is too small")
    found, exact = solution.log_evidence(), truth.log_evidence
    if (found is None) != (exact is None) or (exact is not None and not abs(found - exact) <= 2 * tolerance):
        outcome.faults.append(f"the log evidence is {found}, not {exact}")


def _moment_faults(found, exact: Marginal, tolerance: float) -> list[str]:
    """A bound on a CDF does not bound moments, which are allowed ten times as much, as a share of the sd."""
    faults = []
    for what, value, wanted in (("mean", found.mean(), exact.mean), ("sd", found.std(), exact.sd)):
        if np.isinf(wanted) and np.isfinite(value):
            faults.append(f"the {what} does not exist, but is given as {value:.6g}")
        elif np.isfinite(wanted) and not abs(value - wanted) <= 10 * tolerance * exact.sd and np.isfinite(exact.sd):
            faults.append(f"the {what} is {value:.7g}, not {wanted:.7g}")
    return faults
