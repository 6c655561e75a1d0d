"""Tests someone's sampler, by running it afresh until its verdict is sure.

A look is one or more runs that are judged together. Looks share no draws, and a sampler fails only on a look that
disagrees after an earlier one was in doubt. So a right one fails with a chance of at most the number of pairs of
looks times the two levels: 45 × 0.005 × 0.00003, which is under 1 in 100,000.
"""

import math
from collections.abc import Callable
from dataclasses import replace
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

# Runs the sampler, given the draws in each chain and a seed.
type Sample = Callable[[int, int], Drawn]

# The bound on a false failure, above, depends on this.
MOST_LOOKS = 10
# The draws in each chain at the first look.
_FIRST_DRAWS = 1000
# Unless the caller says how long a run may be, it has at most this many draws in each chain.
_MOST_CHAIN_LENGTH = 64_000
# It also has at most this many draws in all its chains.
_MOST_RUN_DRAWS = 1_000_000
# And it has at most this many values, which are draws times entries.
_MOST_RUN_VALUES = 20_000_000
# The runs of a look that get every check. Any others only get a glance.
_EXAMINED_RUNS = 3
# A look that is to confirm a fault needs no more draws than would show it with this z.
_SURE_Z = 9


class Look(NamedTuple):
    # The draws in each chain that were asked of each run.
    draws: int
    # One for each run.
    seeds: list[int]
    checks: list[Check]
    decision: Decision

    @property
    def size(self) -> int:
        """The draws in each chain, added up over its runs."""
        return self.draws * len(self.seeds)

    @property
    def is_mixed(self) -> bool:
        """Whether its tests could be trusted: every diagnostic passed, apart from those of the resolution."""
        evidence = Evidence(self.checks)
        return not any(evidence.failed(name) for name in evidence.diagnostics.keys() - {"resolution", "sd resolution"})

    @property
    def is_suspect(self) -> bool:
        return self.decision.verdict is Verdict.DISAGREE or (self.is_mixed and not self.decision.is_clean)


class _SamplerRuns:
    """Runs the sampler for each look, and learns how long a run can be. It keeps the draws of the latest run alone."""

    # The latest run's draws, and what was found in them.
    drawn: Drawn
    examined: Examined

    def __init__(
        self, reference: Reference, sample: Sample, policy: Policy, rng: np.random.Generator, max_draws: int | None
    ) -> None:
        self._reference = reference
        self._sample = sample
        self.policy = policy
        self._rng = rng
        self._max_draws = max_draws
        # The most draws in each chain that one run is asked for.
        self.longest = max_draws or _MOST_CHAIN_LENGTH
        # The draws that the latest run was asked for, and the chains and the length that it returned.
        self._asked = 0
        self.chains = 0
        self._length = 0

    def look(self, size: float) -> Look:
        """Makes as few runs as give `size` draws in each chain, and judges them together."""
        run_count = math.ceil(size / self.longest)
        draws = min(math.ceil(size), self.longest)
        seeds = self._rng.choice(2**31, run_count, replace=False).tolist()
        glanced = [self._run(draws, seed, glance) for seed in seeds[:-_EXAMINED_RUNS]]
        examined = [self._run(draws, seed, examine) for seed in seeds[-_EXAMINED_RUNS:]]
        checks = pooled(examined, glanced, self._reference.cdf_error().bias)
        self.examined = replace(self.examined, parameters=pooled_errors([*glanced, *examined]))
        if decide(checks, self.policy).verdict is Verdict.DISAGREE:
            with isolated():
                checks = [*checks, *control(self._reference, self.examined, self._rng)]
        return Look(draws, seeds, checks, decide(checks, self.policy))

    def can_afford(self, size: float) -> bool:
        """Whether a look of this size would stay within the limit on a test's work."""
        values = size / self._asked * (self.chains * self._length) * len(self._reference.marginals)
        return values <= LIMITS["values in a sampler's test"]

    def _run(self, draws: int, seed: int, check: Callable[..., Examined]) -> Examined:
        """Runs the sampler once, and checks its draws. The result lacks their scores, which are large."""
        self.drawn = self._sample(draws, seed)
        self._note_shape(draws, *self.drawn.shape)
        with isolated():
            self.examined = check(self._reference, self.drawn, self._rng)
        return replace(self.examined, scores={})

    def _note_shape(self, asked: int, chains: int, length: int) -> None:
        """Lowers `longest`, given what the sampler returned when it was asked for so many draws."""
        ignores_request = self._asked and asked >= 2 * self._asked and length <= 1.1 * self._length
        if ignores_request:
            # A sampler that sets its own length can only be run more often.
            self.longest = self._asked
        elif not self._max_draws:
            most_draws = min(_MOST_RUN_DRAWS, _MOST_RUN_VALUES / len(self._reference.marginals))
            most_asked = most_draws * asked / (chains * length)
            self.longest = min(self.longest, max(_FIRST_DRAWS, int(most_asked)))
        self._asked = asked
        self.chains = chains
        self._length = length


def _next_size(looks: list[Look], runs: _SamplerRuns) -> float | None:
    """The draws in each chain for another look, or None if the verdict needs none."""
    *earlier, last = looks
    if last.decision.verdict is Verdict.DISAGREE:
        is_confirmed = any(look.is_suspect for look in earlier)
        return None if is_confirmed else _size_to_confirm(last)
    if last.decision.verdict is Verdict.AGREE:
        # A fault that shows in only some runs must not get off on the first good one.
        verdicts = {look.decision.verdict for look in earlier}
        needs_repeat = Verdict.DISAGREE in verdicts and Verdict.AGREE not in verdicts
        return last.size if needs_repeat else None
    if not last.is_mixed:
        unmixed_at_longest = sum(not look.is_mixed and look.draws >= runs.longest for look in looks)
        if unmixed_at_longest > 1:
            return None
        return max(last.size, min(4 * last.size, runs.longest))
    return _size_to_resolve(last, runs)


def _size_to_confirm(look: Look) -> float:
    """The size that would plainly show the fault that this look found."""
    tests = Evidence(look.checks).tests
    z = abs(tests[0].z or 0) if tests else 0
    share = min(1, (_SURE_Z / max(z, 1)) ** 2)
    # Fewer runs, but none shorter, as short chains might hide the fault among doubts about mixing.
    return max(look.draws, look.size * share)


def _size_to_resolve(look: Look, runs: _SamplerRuns) -> float | None:
    """The next size on the way to the resolution that is aimed at. None if that would take too many draws."""
    evidence = Evidence(look.checks)
    mean_shortfall = (evidence.value("resolution") or 1) / (runs.policy.resolution or COARSEST.resolution)
    sd_shortfall = (evidence.value("sd resolution") or 1) / (runs.policy.sd_resolution or COARSEST.sd_resolution)
    # A resolution falls with the square root of the draws. A quarter more is a margin.
    needed_growth = 1.25 * max(mean_shortfall, sd_shortfall) ** 2
    if not runs.can_afford(look.size * needed_growth):
        return None
    if not look.decision.is_clean:
        return look.size * 4
    # A long way is taken in steps, so that a fault is found with about as many draws as it takes.
    growth = needed_growth if needed_growth <= 6 else float(np.clip(np.sqrt(needed_growth), 4, 16))
    return look.size * max(growth, 1.5)


def _run_record(look: Look, chains: int) -> Run:
    evidence = Evidence(look.checks)
    return Run(
        chains=chains,
        draws=look.size,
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
    """Takes looks at the sampler until one decides. Returns the record, and that look."""
    finest_resolution = 3 * ERROR_GAIN * reference.cdf_error().bias
    if min(settings.resolution or 1, settings.sd_resolution or 1) < finest_resolution:
        raise InputError(
            f"the exact answer to {name} is known only well enough for resolutions from {finest_resolution:.2g}"
        )
    policy = policy_of(settings, reference, own_run=False)
    rng = np.random.default_rng(settings.seed)
    runs = _SamplerRuns(reference, sample, policy, rng, max_draws)
    looks: list[Look] = []
    size: float | None = min(_FIRST_DRAWS, runs.longest)
    while size and len(looks) < MOST_LOOKS:
        looks.append(runs.look(size))
        size = _next_size(looks, runs)

    record = CaseRecord(name=name, model=name, n=0, prior={}, runs=[_run_record(look, runs.chains) for look in looks])
    with isolated():
        record.exact = exact_record(reference)
        fit = Fit(runs.drawn)
        record.mcmc = summarise_draws(fit, runs.examined, reference)
        if runs.examined.scores:
            record.plots = plots_with_draws(reference, fit, runs.examined, rng)

    last = looks[-1]
    checks = list(last.checks)
    if size and last.decision.verdict is not Verdict.INCONCLUSIVE:
        # The looks ran out before this verdict could be confirmed.
        detail = f"{MOST_LOOKS} looks at the sampler conflict"
        checks.append(Check.diagnostic("case", "completion", False, detail=detail))
    conclude(checks, policy, record.mcmc, reference_ess=least_ess(Posterior(reference))).write_into(record)
    return record, last
