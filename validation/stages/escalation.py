"""How long a run is, and whether another follows it: a run that is in doubt, or too coarse, is made again."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from conjcheck.analytic.reference import Reference
from conjcheck.mcmc_models.engines.plan import SamplingPlan
from conjcheck.validation.decision.draws import finest, shortfall
from conjcheck.validation.decision.terms import Evidence
from conjcheck.validation.limits import COARSEST, LIMITS, Resolutions
from conjcheck.validation.options import DEFAULT_SAMPLES, Settings
from conjcheck.validation.results.verdicts import AIMED_RESOLUTION, Verdict
from conjcheck.validation.stages.attempts import Attempt

# Warm-up steps: for a twin in its whitened coordinates, and for anything else.
_SHORT_TUNE = 400
LONG_TUNE = 1000
# A second opinion is this many times as long as the first run.
_SECOND_RUN = 4
_MOST_RUNS = 5
# The draws in each chain when samplers are compared, which is the default of most of them.
_CONTEST_DRAWS = 1000
# Unasked, a run grows to no more than this many times its usual length.
_MOST_GROWTH = 16
# With this many parameters, the many tests raise the critical value so that the usual length would fall just short.
_MANY_PARAMETERS = 20


class Circumstances(NamedTuple):
    settings: Settings
    parameters: int
    # Samplers are being compared. Each then gets a usual run and, unless that agrees, a careful one.
    is_contest: bool
    # Of a solved model, the question is whether the sampler copes as its author runs it. So no run is made easier.
    is_as_written: bool


def escalated(
    run: Callable[[SamplingPlan], Attempt], reference: Reference, settings: Settings, *, once: bool, is_contest: bool
) -> list[Attempt]:
    """Runs the sampler until its verdict is settled, or only `once`. The last attempt is the one to judge."""
    is_as_written = reference.source == "model" and not is_contest
    circumstances = Circumstances(settings, len(reference.marginals), is_contest, is_as_written)
    attempts = [run(_first_plan(circumstances))]
    while not once and (plan := _next_plan(attempts, circumstances)):
        attempts.append(run(plan))
    return attempts


def _first_plan(circumstances: Circumstances) -> SamplingPlan:
    settings = circumstances.settings
    if circumstances.is_contest:
        usual = _CONTEST_DRAWS
    elif circumstances.parameters < _MANY_PARAMETERS:
        usual = DEFAULT_SAMPLES
    else:
        usual = DEFAULT_SAMPLES * 3 // 2
    as_given = circumstances.is_as_written or circumstances.is_contest or settings.geometry == "natural"
    tune = LONG_TUNE if as_given else _SHORT_TUNE
    return SamplingPlan(settings.chains, settings.samples or usual, tune, 0, as_given=as_given)


def _next_plan(attempts: list[Attempt], circumstances: Circumstances) -> SamplingPlan | None:
    plan = attempts[-1].plan
    most_draws = min(LIMITS["draws in a run"], LIMITS["sampled values"] // (4 * circumstances.parameters))
    longest = most_draws // plan.chains
    if _needs_second_opinion(attempts[-1], circumstances):
        return _second_opinion(attempts, circumstances, longest)
    return _finer_run(attempts, circumstances, longest)


def _needs_second_opinion(last: Attempt, circumstances: Circumstances) -> bool:
    if not last.decision.is_clean:
        return True
    if last.decision.verdict is Verdict.AGREE or last.plan.careful:
        return False
    # Where the usual length falls short, a better geometry is far cheaper than many times the draws.
    may_change_geometry = not (circumstances.settings.samples or circumstances.is_as_written)
    return may_change_geometry or circumstances.is_contest


def _second_opinion(attempts: list[Attempt], circumstances: Circumstances, longest: int) -> SamplingPlan | None:
    """There is only one, since asking until the answer pleases would let a faulty sampler through."""
    plan = attempts[-1].plan
    has_had_one = any(not earlier.decision.is_clean for earlier in attempts[:-1])
    if has_had_one or (circumstances.is_contest and plan.careful):
        return None
    draws = max(plan.draws, min(_SECOND_RUN * plan.draws, longest))
    return plan._replace(draws=draws, tune=LONG_TUNE, careful=not circumstances.is_as_written)


def _finer_run(attempts: list[Attempt], circumstances: Circumstances, longest: int) -> SamplingPlan | None:
    """A longer run, if the last was sound but could not resolve what is aimed at."""
    settings = circumstances.settings
    last = attempts[-1]
    agrees = last.decision.verdict is Verdict.AGREE
    if settings.resolution is None and settings.sd_resolution is None:
        if circumstances.is_contest and agrees:
            return None
        longest = min(longest, _longest_unasked(circumstances, agrees))
    evidence = Evidence(last.examined.checks)
    # Unasked, draws are not made much finer than the reference that they are held against.
    unasked = max(AIMED_RESOLUTION, min(2.5 * finest(evidence).resolution, COARSEST.resolution))
    aims = Resolutions(settings.resolution or unasked, settings.sd_resolution or COARSEST.sd_resolution)
    growth = shortfall(evidence, aims)
    if not 1 < growth < np.inf or last.plan.draws >= longest or len(attempts) == _MOST_RUNS:
        return None
    return last.plan._replace(draws=min(longest, int(1.25 * last.plan.draws * growth)))


def _longest_unasked(circumstances: Circumstances, agrees: bool) -> int:
    """A length that was asked for is kept, unless it was too short to tell."""
    if samples := circumstances.settings.samples:
        return samples if agrees else _SECOND_RUN * samples
    return _MOST_GROWTH * (_CONTEST_DRAWS if circumstances.is_contest else DEFAULT_SAMPLES)
