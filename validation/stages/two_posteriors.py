"""Compares two models' posteriors of the quantities that they share. Each is solved or, failing that, sampled."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from conjcheck.analytic.core.allowance import Allowance, within
from conjcheck.analytic.core.errors import ImproperPosterior, Unsolvable
from conjcheck.analytic.core.variables import Params
from conjcheck.analytic.distributions.base import Distribution
from conjcheck.analytic.reference import Reference
from conjcheck.analytic.solver.plan import WEIGHTED, Request
from conjcheck.analytic.standard_errors import CdfError
from conjcheck.front_ends.interface import ProbabilisticModel
from conjcheck.mcmc_models.engines.plan import SamplingPlan
from conjcheck.validation.cases.draws.drawn import Drawn
from conjcheck.validation.checks.draws.two_samples import Sample, compare_samples
from conjcheck.validation.limits import DEFAULT_BUDGET
from conjcheck.validation.models.solved import solution_of
from conjcheck.validation.options import DEFAULT_SAMPLES, Settings, Solving
from conjcheck.validation.results.records.draws import Check
from conjcheck.validation.results.records.sameness import Party, Sameness, Shift
from conjcheck.validation.results.verdicts import Verdict
from conjcheck.validation.sameness.guesses import RESCALINGS
from conjcheck.validation.sameness.links import Link, Linker
from conjcheck.validation.stages.attempts import run_engine
from conjcheck.validation.stages.escalation import LONG_TUNE
from conjcheck.validation.stages.sampling import announce, engine_for

# The draws from a reference, unless they would be more than so many values in all.
_DRAWS = 20_000
_WEIGHTED_DRAWS = 8_000
_FEWEST_DRAWS = 4_000
_MOST_VALUES = 4_000_000
# Two marginals differ if their CDFs do by this many times their stated errors, plus a floor.
_ERROR_MULTIPLE = 3
_LEAST_GAP = 5e-4
_LEVELS = np.linspace(0.02, 0.98, 25)
# The most entries whose CDFs are compared.
_MOST_MARGINALS = 200
# In sds. Another scale is suggested only if it brings a variable's quantiles this near, from ten times as far.
_NEAR = 0.15


class _Posterior(NamedTuple):
    # Its values are by variable.
    drawn: Drawn
    reference: Reference | None = None
    note: str | None = None

    @property
    def values(self) -> Params:
        """Shaped (draw, ...)."""
        return {name: np.concatenate(array) for name, array in self.drawn.values.items()}


class TwoPosteriors(NamedTuple):
    checks: list[Check]
    basis: Any = None
    shifts: Mapping[str, Shift] = {}
    # Links under which a variable that differs would not.
    rescaled: Mapping[str, str] = {}
    notes: Sequence[str] = ()
    unchecked: Sequence[str] = ()

    def write_into(self, sameness: Sameness) -> None:
        sameness.step = "posteriors"
        sameness.basis = self.basis
        sameness.shifts = dict(self.shifts)
        if self.rescaled:
            sameness.suggested = dict(self.rescaled)


def compare_posteriors(
    models: Sequence[ProbabilisticModel],
    parties: Sequence[Party],
    linker: Linker,
    links: Sequence[Link],
    settings: Settings,
    solving: Solving,
    rng: np.random.Generator,
) -> TwoPosteriors:
    posteriors = []
    for model, party in zip(models, parties, strict=True):
        try:
            posteriors.append(_posterior(model, party.title, settings, solving, rng))
        except ImproperPosterior as improper:
            detail = f"in {party.title}, {improper}"
            return TwoPosteriors([Check.diagnostic("case", "completion", False, detail=detail)])
    ours, theirs = (posterior.values for posterior in posteriors)
    names = [name for link in links for name in link.ours.names]
    shared = [np.vstack([link.ours.of(ours) for link in links]), np.vstack([link.compute(theirs) for link in links])]
    samples = []
    for posterior, values in zip(posteriors, shared, strict=True):
        by_entry = dict(zip(names, values.reshape(len(names), *posterior.drawn.shape), strict=True))
        error = posterior.reference.cdf_error() if posterior.reference else CdfError(0.0)
        samples.append(Sample(replace(posterior.drawn, values=by_entry), error))
    compared = compare_samples(samples, [party.title for party in parties])

    checks = compared.checks
    shifts = compared.shifts
    first, second = (posterior.reference for posterior in posteriors)
    basis = "draws"
    if first and second:
        basis = "weighted" if first.weighting or second.weighting else "exact"
        marginals = _marginals(first, second, links)
        checks = [*checks, *_cdf_checks(marginals, first.error + second.error)]
        if basis == "exact":
            shifts = shifts | _exact_shifts(marginals, first.error + second.error)
    differing = {check.quantity for check in checks if check.outcome == Verdict.DISAGREE}
    rescaled = _rescalings(linker, [link for link in links if not differing.isdisjoint(link.ours.names)], ours, theirs)
    if rescaled:
        checks = [*checks, Check.diagnostic(", ".join(rescaled), "scale", False)]
    notes = [posterior.note for posterior in posteriors if posterior.note]
    return TwoPosteriors(checks, basis, shifts, rescaled, notes, compared.unchecked)


def _posterior(
    model: ProbabilisticModel, title: str, settings: Settings, solving: Solving, rng: np.random.Generator
) -> _Posterior:
    reference = model.known_posterior
    if reference is None:
        try:
            with within(Allowance.of(solving.budget or DEFAULT_BUDGET)):
                reference = solution_of(model, Request(solving.tolerance, solving.budget, WEIGHTED))
        except ImproperPosterior:
            raise
        except Unsolvable as error:
            note = f"NUTS or another sampler stood in for the solver on {title}: {str(error).rstrip('.')}."
            return _Posterior(_sampled(model, settings, rng), note=note)
    entry_count = sum(len(variable.entries) for variable in reference.variables)
    most = _WEIGHTED_DRAWS if reference.weighting else _DRAWS
    count = int(np.clip(_MOST_VALUES // entry_count, _FEWEST_DRAWS, most))
    return _Posterior(Drawn(reference.sample((1, count), rng), "independent"), reference)


def _sampled(model: ProbabilisticModel, settings: Settings, rng: np.random.Generator) -> Drawn:
    target = model.target()
    engine, _ = engine_for(target, settings, is_contest=False)
    draws = settings.samples or DEFAULT_SAMPLES
    as_given = settings.geometry == "natural"
    plan = SamplingPlan(
        settings.chains, draws, LONG_TUNE, int(rng.integers(2**31)), as_given=as_given, small_steps=not as_given
    )
    announce(plan)
    chains = run_engine(engine, target, plan)
    names = [variable.name for variable in model.variables if variable.name in target.names]
    return Drawn(target.constrain(chains.positions, names), engine.kind, divergences=chains.divergences)


def _marginals(
    first: Reference, second: Reference, links: Sequence[Link]
) -> dict[str, tuple[Distribution, Distribution]]:
    """By entry of the first model, its distribution in each, where both know it."""
    pairs: dict[str, tuple[Distribution, Distribution]] = {}
    for link in links:
        for ours, theirs in zip(link.ours.names, link.theirs.names if link.theirs else (), strict=False):
            if ours in first.marginals and theirs in second.marginals and len(pairs) < _MOST_MARGINALS:
                pairs[ours] = first.marginals[ours], second.marginals[theirs]
    return pairs


def _cdf_checks(marginals: dict[str, tuple[Distribution, Distribution]], error: float) -> list[Check]:
    """Two exact posteriors can be told apart far more finely than their draws can."""
    allowed = _ERROR_MULTIPLE * error + _LEAST_GAP
    checks = []
    for name, (first, second) in marginals.items():
        values = first.ppf(_LEVELS)
        gap = float(np.nan_to_num(np.abs(first.cdf(values) - second.cdf(values))).max())
        outcome = Verdict.DISAGREE if gap > allowed else Verdict.AGREE
        checks.append(
            Check(kind="distribution", quantity=name, statistic="CDF", outcome=outcome, value=gap, tolerance=allowed)
        )
    return checks


def _exact_shifts(marginals: dict[str, tuple[Distribution, Distribution]], error: float) -> dict[str, Shift]:
    shifts = {}
    for name, pair in marginals.items():
        means = [float(marginal.mean()) for marginal in pair]
        sds = [float(marginal.std()) for marginal in pair]
        if np.isfinite([*means, *sds]).all() and sds[0] > 0:
            shifts[name] = Shift(means=means, sds=sds, size=(means[1] - means[0]) / sds[0], error=error)
    return shifts


def _rescalings(linker: Linker, differing: Sequence[Link], ours: Params, theirs: Params) -> dict[str, str]:
    """Where one name means a quantity on two scales, the expression that converts it."""

    def distance(link: Link) -> float:
        first, second = (
            np.quantile(each, [0.16, 0.5, 0.84], axis=1) for each in (link.ours.of(ours), link.compute(theirs))
        )
        return float(np.nan_to_num(np.abs(first - second) / ((first[2] - first[0]) / 2), nan=np.inf).mean())

    rescaled = {}
    for link in differing:
        if link.is_stated or link.theirs is None or distance(link) < 2 * _NEAR:
            continue
        for form in RESCALINGS:
            other = linker.link(link.name, form.format(link.text))
            if other and distance(other) < _NEAR / 3:
                rescaled[link.name] = other.text
    return rescaled
