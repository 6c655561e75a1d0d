"""Simulation-based calibration: draw parameters from the prior, data from them, and sample the posterior back.

A study makes the simulations: `Study` for a conjugate model, and `ModelStudy` for a user's own. `calibrate` runs them
in batches, and judges their outcomes together. `calibration_outcomes` says how each is scored, and gives the sources.
"""

import json
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.errors import InputError
from conjcheck.analytic.core.rows import Rows
from conjcheck.analytic.core.variables import Params
from conjcheck.analytic.updating.model import Model
from conjcheck.analytic.updating.posterior import ClosedForm
from conjcheck.mcmc_models.engines.plan import SamplingPlan
from conjcheck.validation.cases.draws.drawn import Drawn
from conjcheck.validation.cases.draws.gathering import gather
from conjcheck.validation.cases.update import Update, our_twin
from conjcheck.validation.checks.calibration import calibration_checks, rank_curves
from conjcheck.validation.checks.draws.examine import examine
from conjcheck.validation.decision.conclusion import conclude, describe_error
from conjcheck.validation.decision.decide import decide
from conjcheck.validation.decision.terms import Evidence, Policy
from conjcheck.validation.isolation import isolated
from conjcheck.validation.limits import COARSEST, require_within
from conjcheck.validation.options import Settings, Simulating, whole_number
from conjcheck.validation.results.digests import digest_of
from conjcheck.validation.results.records.case import CaseRecord
from conjcheck.validation.results.records.draws import Calibration, Check
from conjcheck.validation.results.storage import versions
from conjcheck.validation.results.verdicts import Verdict
from conjcheck.validation.results.wording import plural
from conjcheck.validation.workflows.calibration_outcomes import (
    LEAST_MIXED_ESS,
    SimulationOutcome,
    are_too_short,
    conjugate_outcome,
    rank_ess,
    rank_of,
)
from conjcheck.validation.workflows.execution.journal import Journal
from conjcheck.validation.workflows.execution.workers import Progress, Workers
from conjcheck.validation.workflows.simulations import Simulations

# A user's sampler: from the simulated data by role, and a generator, to draws.
type OwnSampler = Callable[[dict[str, Array], np.random.Generator], Any]

# The chains of each fit, unless the user says otherwise.
CHAINS = 2
# The draws in each chain, likewise.
_DRAWS = 400
# The tuning steps before those.
_TUNE = 150
# The rows of each simulated table, unless the user or the design says otherwise.
_ROWS = 20
# The simulations that make one task for a worker, and one entry in the journal.
_BATCH = 25


@dataclass(frozen=True)
class Study:
    """The calibration of a conjugate model. Each simulation is ranked, and also held to its exact posterior."""

    # Its rows hold the design, into which each simulation puts its own y.
    update: Update
    settings: Settings
    simulations: int
    own_sampler: OwnSampler | None = None

    @classmethod
    def of(
        cls,
        prior: Model,
        size: Simulating,
        design: Mapping[str, Any],
        settings: Settings,
        sampler: OwnSampler | None = None,
    ) -> "Study":
        """Checks the user's input. `design` holds the columns other than y, by role."""
        _ = settings.engine  # a sampler that cannot be had is refused before any work
        if size.given_data:
            raise InputError("a pair has no data of its own: to calibrate given some, pass the posterior as the prior")
        require_within("simulations", whole_number("simulations", size.simulations, 1))
        n = _row_count(size.n, design)
        if prior.improper_because():
            raise InputError("calibration draws from the prior, so the prior must be proper")
        _require_design_roles(prior, design)
        model, rows = prior.blank_rows(n, np.random.default_rng(settings.seed), **design)
        if len(rows) < n:
            raise InputError("the design has missing values")
        return cls(Update(f"calibration of {prior.name}", model, rows), settings, size.simulations, sampler)

    def description(self) -> CaseRecord:
        return self.update.description()

    def content(self) -> list[Any] | None:
        """What the outcomes depend on, beside the description and the settings."""
        return [self.update.data_sha256, self.update.content()]

    def density_checks(self) -> list[Check]:
        """Holds the twin's density to the closed form on one simulated table, to tell whose fault a failure is."""
        from conjcheck.validation.checks.density.overall import check_density

        prior = self.update.prior
        rng = np.random.default_rng(self.settings.seed)
        update = Update("", prior, self._simulated_rows(prior.sample(1, rng), rng))
        return check_density(update.pairing(update.reference, update.twin()), rng).checks

    def simulate(self, index: int) -> SimulationOutcome:
        """Makes one simulation, whose random numbers depend only on the seed and its index."""
        prior = self.update.prior
        rng = np.random.default_rng([self.settings.seed, index])
        truth = prior.sample(1, rng)
        try:
            with np.errstate(all="ignore"):
                rows = self._simulated_rows(truth, rng)
            if not prior.roles["y"].holds(rows.y).all():
                raise InputError("the prior gave data too extreme for floats")
            posterior = ClosedForm(prior.posterior(rows))
        except ValueError as error:
            return {"failure": describe_error(error)}
        try:
            return self._fit_and_score(posterior, rows, truth, rng)
        except Exception as error:
            if self.own_sampler:
                raise
            return {"failure": describe_error(error)}

    def _simulated_rows(self, truth: Params, rng: np.random.Generator) -> Rows:
        design = self.update.rows
        return design.replace(y=self.update.prior.simulate(truth, design, rng)[0])

    def _fit_and_score(
        self, posterior: ClosedForm, rows: Rows, truth: Params, rng: np.random.Generator
    ) -> SimulationOutcome:
        """The outcome of a quick fit or, if that is suspect, of a second and more careful one."""
        prior = self.update.prior
        outcome = conjugate_outcome(prior, posterior, rows, truth, self.fit(rows, rng), rng)
        if not outcome.pop("suspect"):
            return outcome
        draws = self.fit(rows, rng, careful=True)
        decision = decide(examine(posterior, Drawn(dict(draws)), rng).checks, Policy())
        outcome = conjugate_outcome(prior, posterior, rows, truth, draws, rng)
        is_wrong_again = decision.verdict is Verdict.DISAGREE and outcome["gross"]
        outcome["rerun"] = decision.finding if is_wrong_again else None
        return outcome

    def fit(self, rows: Rows, rng: np.random.Generator, *, careful: bool = False) -> Params:
        """Draws, shaped (chain, draw, ...), from the user's sampler or from ours on the model's twin."""
        prior = self.update.prior
        settings = self.settings
        if self.own_sampler:
            data = {role: np.array(values) for role, values in rows.columns.items() if role != "count"}
            return gather(prior.variables, self.own_sampler(data, rng))

        target = our_twin(prior, rows, settings.geometry)
        draws = settings.samples or _DRAWS
        seed = int(rng.integers(2**31))
        as_given = settings.geometry == "natural"
        if careful:
            plan = SamplingPlan(chains=4, draws=4 * draws, tune=1000, seed=seed, careful=True, as_given=as_given)
        else:
            plan = SamplingPlan(chains=settings.chains, draws=draws, tune=_TUNE, seed=seed, as_given=as_given)
        return gather(prior.variables, target.constrain(settings.engine.run(target, plan).positions))


def _row_count(stated: int | None, design: Mapping[str, Any]) -> int:
    """The rows of each simulated table: as stated, or as many as the design's first column has."""
    lengths = [len(values) for values in design.values() if np.ndim(values) and not isinstance(values, Mapping)]
    default = lengths[0] if lengths else _ROWS
    n = whole_number("n", default if stated is None else stated, 1)
    require_within("rows in a simulation", n)
    if lengths and lengths[0] != n:
        raise InputError(f"n is {n}, but the design has {lengths[0]} rows")
    return n


def _require_design_roles(prior: Model, design: Mapping[str, Any]) -> None:
    allowed = set(prior.roles) - {"y", "event"}
    if prior.wide_role == "y" and "trials" in prior.new_row():
        # A multinomial's trials are the total of its y, so they are a column only where y is yet to be drawn.
        allowed.add("trials")
    for role in design:
        if role not in allowed:
            raise InputError(f"calibrating {prior.name} takes no {role}")


@dataclass(frozen=True)
class ModelStudy:
    """The calibration of a user's own model. No simulation has an exact posterior, so only the ranks are judged."""

    model: Simulations
    settings: Settings
    simulations: int
    own_sampler: OwnSampler | None = None

    @classmethod
    def of(
        cls, model: Simulations, settings: Settings, simulations: int, sampler: OwnSampler | None = None
    ) -> "ModelStudy":
        """Checks the user's input, and chooses a sampler that can take any discrete variables."""
        require_within("simulations", whole_number("simulations", simulations, 1))
        if settings.geometry == "whitened":
            raise InputError("your model is sampled as it is written; only a conjugate twin is whitened")
        if model.is_discrete and settings.engine.name != "metropolis":
            settings = replace(settings, sampler="pymc")
        return cls(model, settings, simulations, sampler)

    def description(self) -> CaseRecord:
        return self.model.description()

    def content(self) -> list[Any] | None:
        """What the outcomes depend on, beside the description and the settings. None if a change could go unseen."""
        return self.model.content()

    def density_checks(self) -> list[Check]:
        """Audits the model's density, to tell whose fault a failure is."""
        return self.model.audit(np.random.default_rng(self.settings.seed))

    def simulate(self, index: int) -> SimulationOutcome:
        """Makes one simulation, with a second and more careful fit if the first does not mix."""
        model = self.model
        rng = np.random.default_rng([self.settings.seed, index])
        try:
            truth, data = model.simulate(self.settings, rng)
        except ValueError as error:
            return {"failure": describe_error(error)}
        true_values = model.quantities({name: values[None, None] for name, values in truth.items()}, data)

        for careful in (False, True):
            try:
                draws = model.fit(data, self.settings, self.own_sampler, rng, careful)
                sampled = model.quantities(draws, data)
            except Exception as error:
                if self.own_sampler:
                    raise
                return {"failure": describe_error(error)}
            if are_too_short(sampled):
                return {"failure": "the chains are too short"}
            sizes = rank_ess(np.array(list(sampled.values()), dtype=float))
            if sizes.min() >= LEAST_MIXED_ESS:
                ranks = {}
                for (name, values), ess in zip(sampled.items(), sizes, strict=True):
                    ranks[name] = rank_of(true_values[name].item(), values, ess, rng)
                return {"ranks": ranks, "rerun": None} if careful else {"ranks": ranks}
        return {"failure": "the chains did not mix", "rerun": None}


def calibrate(
    study: Study | ModelStudy, workers: Workers, journal: Journal | None = None, progress: Progress = lambda count: None
) -> CaseRecord:
    """Makes the simulations that the journal lacks, and returns the record of them all."""
    record = study.description()
    record.data_sha256 = None
    content = study.content()
    if not journal or not content:
        # Without its content, a model that has changed could be given another's outcomes.
        journal = Journal()
    fingerprint = digest_of({}, [record.model_dump_json(), *(content or ()), asdict(study.settings), versions()])
    outcomes = _run_batches(study, fingerprint, workers, journal, progress)
    _add_verdict(record, study, outcomes)
    return record


def _run_batches(
    study: Study | ModelStudy, fingerprint: str, workers: Workers, journal: Journal, progress: Progress
) -> list[SimulationOutcome]:
    """Every simulation's outcome, in order. A batch is known by the index at which it starts."""
    starts = range(0, study.simulations, _BATCH)
    keys = {start: json.dumps([fingerprint, start, _batch_end(study, start)]) for start in starts}
    batches = {}
    for start, key in keys.items():
        stored = journal.get(key)
        if stored:
            batches[start] = stored
    progress(sum(map(len, batches.values())))

    unfinished = [start for start in starts if start not in batches]
    for start, outcomes in workers.map(partial(_run_batch, study), unfinished):
        batches[start] = outcomes
        journal.add(keys[start], outcomes)
        progress(len(outcomes))
    return [outcome for start in starts for outcome in batches[start]]


def _batch_end(study: Study | ModelStudy, start: int) -> int:
    return min(start + _BATCH, study.simulations)


def _run_batch(study: Study | ModelStudy, start: int) -> tuple[int, list[SimulationOutcome]]:
    with isolated():
        return start, [study.simulate(index) for index in range(start, _batch_end(study, start))]


def _add_verdict(record: CaseRecord, study: Study | ModelStudy, outcomes: list[SimulationOutcome]) -> None:
    """Judges the outcomes together, and writes the verdict and the ranks into the record."""
    checks = calibration_checks(outcomes)
    if not study.own_sampler and any(check.outcome == Verdict.DISAGREE for check in checks):
        with isolated():
            checks += study.density_checks()
    resolution = max(study.settings.resolution or 0, COARSEST.resolution)
    conclude(checks, Policy(resolution)).write_into(record)

    failures = Evidence(checks).diagnostics["failures"]
    record.calibration = Calibration(
        sampler=_sampler_name(study),
        simulations=len(outcomes),
        failed=int(failures.value or 0),
        rerun=sum("rerun" in outcome for outcome in outcomes),
        ranks=rank_curves(outcomes),
    )
    # Too many failures are the verdict's reason, but a tolerable few need a note.
    if failures.value and failures.outcome == Verdict.AGREE:
        out_of = f"{failures.value:.0f} of {plural(len(outcomes), 'simulation')}"
        record.notes.append(f"{out_of} left out; in the first, {failures.detail}.")


def _sampler_name(study: Study | ModelStudy) -> str:
    if not study.own_sampler:
        return study.settings.engine.name
    name = getattr(study.own_sampler, "__name__", type(study.own_sampler).__name__)
    return f"your own, {name}"
