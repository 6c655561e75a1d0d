"""Whether plain `cc.solve` is right about one model of the hunt."""

import time
from dataclasses import dataclass, field

import numpy as np

import conjcheck as cc
from tests.models.hunt.case import Case
from tests.models.truths.brute_force import Table, brute_force

# What the manual promises of a moment, as a share of the spread.
MOMENT_ERROR = 5e-4
# How many standard errors a weighted answer's figure may be off.
ERRORS = 5


@dataclass
class Finding:
    outcome: str  # "exact" or "weighted" if right, "improper" if duly refused, "refused" or "wrong"
    remarks: list[str] = field(default_factory=list)
    seconds: float = 0.0
    truth_error: float = 0.0


def judge(case: Case) -> Finding:
    (model, closed), start = case.pose(), time.process_time()
    try:
        solution = cc.solve(model)
        solution.summary()
    except cc.Unsolvable as refusal:
        return Finding("improper" if case.is_improper else "refused", [str(refusal)], time.process_time() - start)
    except Exception as error:
        return Finding("wrong", [f"raised {error!r}"], time.process_time() - start)
    seconds = time.process_time() - start
    if case.is_improper:
        return Finding("wrong", [f"answered an improper posterior: {solution.method}"], seconds)
    with np.errstate(all="ignore"):
        if closed:
            evidence, evidence_error = closed.log_evidence, closed.error
            tables = {
                name: Table(each.points, each.cdf(each.points), closed.error, (each.mean, each.sd))
                for name, each in closed.marginals.items()
            }
        else:
            tables, evidence, evidence_error = brute_force(model, case.at)
    faults, remarks, found = [], [], {name.replace(" ", ""): each for name, each in solution.marginals.items()}
    for name, table in tables.items():
        if (marginal := found.get(name.replace(" ", ""))) is None:
            remarks.append(f"{name} has no marginal")
            continue
        gap = np.abs(marginal.cdf(table.points) - table.cdf).max()
        if not gap <= solution.error + table.error:
            faults.append(f"{name}: the CDF is off by {gap:.2g}, past {solution.error:.2g} + {table.error:.2g}")
        _judge_moments(name, solution, marginal, table, case.moments.get(name, (np.nan, np.nan)), faults, remarks)
    if (given := solution.log_evidence()) is not None:
        allowed = 2 * solution.error if solution.basis == "exact" else ERRORS * solution.log_evidence_error
        if evidence is None or not abs(given - evidence) <= allowed + evidence_error:
            faults.append(f"the log evidence is {given}, not {evidence} within {allowed:.2g} + {evidence_error:.2g}")
    if faults:
        remarks.append(f"{solution.basis}: {solution.method}")
    truth_error = max(table.error for table in tables.values())
    return Finding("wrong" if faults else solution.basis, faults + remarks, seconds, truth_error)


def _judge_moments(name, solution, marginal, table: Table, stated, faults: list[str], remarks: list[str]) -> None:
    wanted = np.where(np.isnan(stated), table.moments, stated)
    errors = np.where(np.isnan(stated), table.moment_errors, 0)
    spread = wanted[1] if np.isfinite(wanted[1]) else marginal.ppf(0.84) - marginal.ppf(0.16)
    share = MOMENT_ERROR if solution.basis == "exact" else ERRORS / np.sqrt(solution.ess)
    for what, given, right, error in zip(
        ("mean", "sd"), (marginal.mean(), marginal.std()), wanted, errors, strict=True
    ):
        if np.isnan(given):
            remarks += [f"{name}: the {what}, {right:.4g}, is not determined"] * bool(np.isfinite(right))
        elif np.isnan(right) or not error <= 0.05 * spread + 1e-12:
            remarks.append(f"{name}: the {what} is given as {given:.6g}, which brute force cannot judge")
        elif np.isinf(given) != np.isinf(right):
            faults.append(f"{name}: the {what} is {given:.7g}, not {right:.7g}")
        elif np.isfinite(right) and abs(given - right) > share * spread + error + 1e-12 * abs(right):
            faults.append(f"{name}: the {what} is {given:.7g}, not {right:.7g} within {error:.2g}")
