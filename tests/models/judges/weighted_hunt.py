"""Holds a solution to the truth, and right and wrong draws to the solution."""

import zlib

import numpy as np
import pymc as pm

import conjcheck as cc
from tests.models.weighted_hunt.spoiling import chains
from tests.models.weighted_hunt.truth import DRAWS, FAMILIES, Truth

# `error` holds 99 times in 100, so a round may well pass it once. Chance does not take a gap this far past it.
PAST_ERROR = 1.25
# Standard errors, of which a round looks at some 30,000.
PAST_STANDARD_ERROR = 5.5
_LEVELS = np.linspace(0.005, 0.995, 199)
_TAILS = np.array([0.005, 0.995])


def pose(name: str, seed: int) -> tuple[pm.Model, Truth]:
    with pm.Model() as model, np.errstate(all="ignore"):
        truth = FAMILIES[name](np.random.default_rng([seed, zlib.crc32(name.encode())]))
    return model, truth


def _summary_gaps(solution, entry: str, draws: np.ndarray, has_sd: bool) -> dict[str, float]:
    """In standard errors, for each number that a table would print, and for two tails."""
    row, errors = solution.described[entry], solution.standard_errors(entry)._asdict()
    true = dict(zip(("lower", "median", "upper"), np.quantile(draws, [0.025, 0.5, 0.975]), strict=True))
    if has_sd:
        true |= {"mean": draws.mean(), "sd": draws.std()}
    # The truth's own draws add to each variance, by at most their share.
    widening = np.sqrt(1 + solution.cdf_error(entry).ess / DRAWS)
    gaps = {key: abs(row[key] - value) / errors[key] / widening for key, value in true.items() if row[key] is not None}
    missed = np.abs(solution.marginal(entry).cdf(np.quantile(draws, _TAILS)) - _TAILS).max()
    gaps["tail"] = missed / solution.cdf_error(entry).at(_TAILS[0]) / widening
    if not has_sd and row["sd"] is not None:
        gaps["sd, which does not exist"] = np.inf
    return gaps


def judged(solution, truth: Truth) -> dict:
    """The worst CDF and the evidence as shares of their errors, and the worst summary in standard errors."""
    cdf_gaps, summary_gaps = {}, {}
    for variable in solution.variables:
        columns = truth.draws[variable.name].reshape(DRAWS, -1).T
        for entry, draws in zip(variable.entries, columns, strict=True):
            cdf_gaps[entry] = np.abs(solution.marginal(entry).cdf(np.quantile(draws, _LEVELS)) - _LEVELS).max()
            gaps = _summary_gaps(solution, entry, draws, truth.heavy.isdisjoint([variable.name, entry]))
            summary_gaps |= {f"{entry} {key}": gap for key, gap in gaps.items()}
    # Kolmogorov's 99% point for the truth's draws; and the error of its grids.
    cdf_share = max(cdf_gaps.values()) / np.hypot(solution.error, 1.63 / np.sqrt(DRAWS))
    evidence_share = 0.0
    if solution.log_evidence() is not None:
        evidence_share = abs(solution.log_evidence() - truth.log_evidence) / (solution.log_evidence_error + 0.002)
    summary_gap = max(summary_gaps.values())
    is_right = cdf_share < PAST_ERROR and evidence_share < PAST_ERROR and summary_gap < PAST_STANDARD_ERROR
    return {
        "outcome": "right" if is_right else "wrong",
        "cdf": [max(cdf_gaps, key=cdf_gaps.get), round(float(cdf_share), 2)],
        "evidence": round(float(evidence_share), 2),
        "summary": [max(summary_gaps, key=summary_gaps.get), round(float(summary_gap), 1)],
    }


def verdicts(solution, truth: Truth, seed: int) -> dict:
    """On exact draws of the free variables, and on spoiled ones."""
    rng = np.random.default_rng(seed)
    free = {name: truth.draws[name] for name in solution.free_names}
    _, exact = chains(free, rng)
    way, spoiled = chains(free, rng, seed)
    return {
        "exact": str(cc.compare(solution, exact).verdict),
        "way": way,
        "spoiled": str(cc.compare(solution, spoiled).verdict),
    }
