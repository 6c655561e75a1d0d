"""Draws that are made here, for a case that came without any."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from conjcheck.analytic.core.errors import InputError
from conjcheck.analytic.core.progress import ProgressReport, report
from conjcheck.analytic.questions.contrast import Contrast
from conjcheck.mcmc_models.engines.plan import SamplingPlan
from conjcheck.mcmc_models.engines.registry import ENGINES, Engine
from conjcheck.mcmc_models.target import SamplerTarget
from conjcheck.validation.cases.case import Case
from conjcheck.validation.cases.draws.drawn import Drawn
from conjcheck.validation.checks.terms import OwnRun, Standard
from conjcheck.validation.options import DEFAULT_SAMPLES, Settings
from conjcheck.validation.results.records.draws import Run
from conjcheck.validation.results.verdicts import Verdict
from conjcheck.validation.stages.attempts import Attempt, attempt, attempt_on_arms, run_engine, run_record
from conjcheck.validation.stages.escalation import LONG_TUNE, escalated


class Sampling(NamedTuple):
    # Of the run that is to be judged, which is the last.
    draws: Drawn
    run: OwnRun
    notes: Sequence[str]
    # Of every run against a reference.
    records: Sequence[Run] = ()

    @property
    def disagrees(self) -> bool:
        """Whether the last run disagrees with the reference."""
        return bool(self.records) and self.records[-1].verdict is Verdict.DISAGREE


def sample(case: Case, standard: Standard, settings: Settings, rng: np.random.Generator, *, once: bool) -> Sampling:
    """Against a reference, a run that is in doubt is made again, unless the model is to be sampled only `once`."""
    if standard.judged is None:
        return _sample_alone(case, standard, settings, rng)
    reference = standard.judged
    pairing = standard.pairing
    is_contest = case.description.contest is not None
    arms = [recipe.paired_with(arm, settings.geometry) for recipe, arm in case.model.arms]
    engine, notes = engine_for(pairing.target if pairing else None, settings, is_contest)

    def run(plan: SamplingPlan) -> Attempt:
        announce(plan)
        if pairing:
            small_steps = pairing.is_reparameterised and not is_contest
            return attempt(pairing, engine, plan._replace(small_steps=small_steps), rng)
        assert isinstance(reference, Contrast)
        return attempt_on_arms(arms, reference, engine, plan, rng)

    attempts = escalated(run, reference, settings, once=once, is_contest=is_contest)
    last = attempts[-1]
    free_values = {}
    if pairing and reference.source == "model":
        free_names = standard.model.free_names if standard.model else pairing.target.free_names
        free_values = pairing.target.constrain(last.chains.positions, free_names)
    target = pairing.target if pairing else None
    own_run = OwnRun(
        engine,
        last.chains.positions,
        target,
        last.geometry,
        free_values,
        last.predicted,
        last.examined,
        was_careful=last.plan.careful,
    )
    # The last run's checks are the case's own.
    records = [run_record(each, with_checks=each is not last, timed=is_contest) for each in attempts]
    return Sampling(last.drawn, own_run, [*notes, *_on_doubted_run(attempts)], records)


def _sample_alone(case: Case, standard: Standard, settings: Settings, rng: np.random.Generator) -> Sampling:
    """Once, as the model's author would: with no reference, no length of run could reach `agree`."""
    model = standard.model
    assert model
    target = model.target()
    is_contest = case.description.contest is not None
    engine, notes = engine_for(target, settings, is_contest)
    plan = SamplingPlan(
        settings.chains,
        settings.samples or DEFAULT_SAMPLES,
        LONG_TUNE,
        int(rng.integers(2**31)),
        as_given=True,
        small_steps=model.is_reparameterised and not is_contest,
    )
    announce(plan)
    chains = run_engine(engine, target, plan)
    judged_names = [variable.name for variable in model.judged_variables if variable.name in target.names]
    values = {name: array.astype(float) for name, array in target.constrain(chains.positions, judged_names).items()}
    run = OwnRun(engine, chains.positions, target, free_values=target.constrain(chains.positions, model.free_names))
    return Sampling(Drawn(values, engine.kind, divergences=chains.divergences), run, notes)


def announce(plan: SamplingPlan) -> None:
    report(ProgressReport(f"Sampling: {plan.chains} chains of {plan.draws:,} draws"))


def engine_for(target: SamplerTarget | None, settings: Settings, is_contest: bool) -> tuple[Engine, list[str]]:
    """The sampler that was asked for or, if that cannot take discrete variables, PyMC's with a note."""
    if target is None or not target.discrete_names or settings.sampler == "metropolis":
        return settings.engine, []
    discrete = ", ".join(target.discrete_names)
    if is_contest and settings.sampler != "pymc":
        raise InputError(f"{settings.sampler} cannot sample {discrete}, which is discrete; pymc and metropolis can")
    note = f"As {discrete} is discrete, PyMC sampled it with a step of its own choice, and the rest with NUTS."
    return ENGINES["pymc"], [note]


def _on_doubted_run(attempts: Sequence[Attempt]) -> list[str]:
    """A note on the first run that was in doubt, if a later one took its place."""
    manner = "longer, more careful" if attempts[-1].plan.careful else "longer"
    for number, earlier in enumerate(attempts[:-1], 1):
        if not earlier.decision.is_clean:
            return [
                f"Run {number} of {len(attempts)} was in doubt, so the verdict is that of a {manner} one. "
                f"Run {number} had found: “{earlier.decision.reason}”"
            ]
    return []
