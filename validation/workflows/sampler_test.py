"""Someone's sampler, run afresh until its verdict is sure.

A look is one or more runs that are judged together. Looks share no draws, and a sampler fails only on a look that
disagrees after an earlier one was in doubt. So a right one fails with a chance of at most the number of pairs of
looks times the two levels: 45 × 0.005 × 0.00003, which is under 1 in 100,000.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from conjcheck.analytic.core.errors import InputError
from conjcheck.analytic.reference import Reference
from conjcheck.validation.cases.draws.drawn import Drawn
from conjcheck.validation.cases.posterior import Posterior
from conjcheck.validation.checks.draws.examine import Examined, control, examine, glance
from conjcheck.validation.checks.draws.pooling import pooled, pooled_errors
from conjcheck.validation.checks.draws.statistics import ERROR_GAIN
from conjcheck.validation.checks.terms import Fit
from conjcheck.validation.decision.conclusion import conclude, policy_of
from conjcheck.validation.decision.decide import decide
from conjcheck.validation.decision.terms import Decision, Evidence, Policy
from conjcheck.validation.isolation import isolated
from conjcheck.validation.limits import COARSEST, LIMITS
from conjcheck.validation.options import Settings
from conjcheck.validation.results.records.case import CaseRecord
from conjcheck.validation.results.records.draws import Check, Run
from conjcheck.validation.results.verdicts import Verdict
from conjcheck.validation.stages.judge import least_ess, summarise_draws
from conjcheck.validation.workflows.exact import exact_record
from conjcheck.validation.workflows.recording import plots_with_draws

# (draws in each chain, seed) -> the draws
type Sample = Callable[[int, int], Drawn]

MOST_LOOKS = 10
_FIRST = 1000
# One run is held to these, unless the caller says how long it may be.
_RUN_LENGTH, _RUN_DRAWS, _RUN_VALUES = 64_000, 1_000_000, 20_000_000
_EXAMINED = 3  # runs of a look that get every check
_SURE_Z = 9  # a look that is to confirm a fault needs no more draws than would show it this plainly


class Look(NamedTuple):
    draws: int  # asked of each run
    seeds: list[int]
    checks: list[Check]
    decision: Decision

    @property
    def is_mixed(self) -> bool:
        """Whether its tests could be trusted."""
        evidence = Evidence(self.checks)
        return not any(evidence.failed(name) for name in evidence.diagnostics.keys() - {"resolution", "sd resolution"})

    @property
    def is_suspect(self) -> bool:
        return self.decision.verdict is Verdict.DISAGREE or (self.is_mixed and not self.decision.is_clean)


@dataclass
class _Runs:
    """Makes the runs, and keeps the draws of the latest alone."""

    reference: Reference
    sample: Sample
    policy: Policy
    rng: np.random.Generator
    max_draws: int | None

    def __post_init__(self) -> None:
        self.longest, self._asked, self.shape = self.max_draws or _RUN_LENGTH, 0, (0, 0)

    def _run(self, draws: int, seed: int, check: Callable[..., Examined]) -> Examined:
        self.drawn = self.sample(draws, seed)
        chains, length = self.drawn.shape
        if self._asked and draws >= 2 * self._asked and length <= 1.1 * self.shape[1]:
            # A sampler that sets its own length can only be run more often.
            self.longest = self._asked
        elif not self.max_draws:
            fitting = min(_RUN_DRAWS, _RUN_VALUES / len(self.reference.marginals)) * draws / (chains * length)
            self.longest = min(self.longest, max(_FIRST, int(fitting)))
        self._asked, self.shape = draws, (chains, length)
        with isolated():
            self.examined = check(self.reference, self.drawn, self.rng)
        return replace(self.examined, scores={})

    def look(self, wanted: float) -> Look:
        count = math.ceil(wanted / self.longest)
        draws, seeds = min(math.ceil(wanted), self.longest), self.rng.choice(2**31, count, replace=False).tolist()
        glanced = [self._run(draws, seed, glance) for seed in seeds[:-_EXAMINED]]
        examined = [self._run(draws, seed, examine) for seed in seeds[-_EXAMINED:]]
        checks = pooled(examined, glanced, self.reference.cdf_error().bias)
        self.examined = replace(self.examined, parameters=pooled_errors([*glanced, *examined]))
        if decide(checks, self.policy).verdict is Verdict.DISAGREE:
            with isolated():
                checks = [*checks, *control(self.reference, self.examined, self.rng)]
        return Look(draws, seeds, checks, decide(checks, self.policy))

    def can_afford(self, wanted: float) -> bool:
        values = wanted / self._asked * math.prod(self.shape) * len(self.reference.marginals)
        return values <= LIMITS["values in a sampler's test"]


def _next_size(looks: list[Look], runs: _Runs) -> float | None:
    """The draws in each chain for another look, if the verdict needs one."""
    *earlier, last = looks
    size, evidence, policy = last.draws * len(last.seeds), Evidence(last.checks), runs.policy
    if last.decision.verdict is Verdict.DISAGREE:
        if any(look.is_suspect for look in earlier):
            return None
        z = abs(evidence.tests[0].z or 0) if evidence.tests else 0
        # Fewer runs, but none shorter, as short chains might hide the fault among doubts about mixing.
        return max(last.draws, size * min(1, (_SURE_Z / max(z, 1)) ** 2))
    if last.decision.verdict is Verdict.AGREE:
        # A fault that shows in only some runs must not get off on the first good one.
        refuted = any(look.decision.verdict is Verdict.DISAGREE for look in earlier)
        return size if refuted and not any(look.decision.verdict is Verdict.AGREE for look in earlier) else None
    if not last.is_mixed:
        tried = sum(not look.is_mixed and look.draws >= runs.longest for look in looks)
        return None if tried > 1 else max(size, min(4 * size, runs.longest))
    aims = (policy.resolution or COARSEST.resolution, policy.sd_resolution or COARSEST.sd_resolution)
    reached = (evidence.value("resolution") or 1, evidence.value("sd resolution") or 1)
    needed = 1.25 * max(found / aim for found, aim in zip(reached, aims, strict=True)) ** 2
    if not runs.can_afford(size * needed):
        return None
    # In steps, so that a fault is found with about as many draws as it takes.
    growth = needed if needed <= 6 else float(np.clip(np.sqrt(needed), 4, 16))
    return size * (max(growth, 1.5) if last.decision.is_clean else 4)


def _run_record(look: Look, chains: int) -> Run:
    evidence = Evidence(look.checks)
    return Run(
        chains=chains,
        draws=look.draws * len(look.seeds),
        seed=look.seeds[0],
        careful=False,
        verdict=look.decision.verdict,
        reason=look.decision.reason,
        resolution=evidence.value("resolution"),
        sd_resolution=evidence.value("sd resolution"),
        divergences=int(evidence.value("divergences") or 0),
        ess=evidence.value("least ESS"),
    )


def audit(
    name: str, reference: Reference, sample: Sample, settings: Settings, max_draws: int | None
) -> tuple[CaseRecord, Look]:
    """The record, and the look that decided it."""
    finest = 3 * ERROR_GAIN * reference.cdf_error().bias
    if min(settings.resolution or 1, settings.sd_resolution or 1) < finest:
        raise InputError(f"the exact answer to {name} is known only well enough for resolutions from {finest:.2g}")
    policy, rng = policy_of(settings, reference, own_run=False), np.random.default_rng(settings.seed)
    runs, looks = _Runs(reference, sample, policy, rng, max_draws), list[Look]()
    size: float | None = min(_FIRST, runs.longest)
    while size and len(looks) < MOST_LOOKS:
        looks.append(runs.look(size))
        size = _next_size(looks, runs)
    last = looks[-1]
    record = CaseRecord(name=name, model=name, n=0, prior={}, runs=[_run_record(each, runs.shape[0]) for each in looks])
    unsettled = Check.diagnostic("case", "completion", False, detail=f"{MOST_LOOKS} looks at the sampler conflict")
    with isolated():
        record.exact = exact_record(reference)
        fit = Fit(runs.drawn)
        record.mcmc = summarise_draws(fit, runs.examined, reference)
        if runs.examined.scores:
            record.plots = plots_with_draws(reference, fit, runs.examined, rng)
    is_unsettled = size and last.decision.verdict is not Verdict.INCONCLUSIVE
    checks = [*last.checks, unsettled] if is_unsettled else last.checks
    conclude(checks, policy, record.mcmc, reference_ess=least_ess(Posterior(reference))).write_into(record)
    return record, last
