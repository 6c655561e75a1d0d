"""Simulation-based calibration: draw parameters from the prior, data from them, and sample the posterior back.

Ranks follow Talts et al. (2018), with the log likelihood as a test quantity after Modrák et al. (2023).
"""

import json
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy import stats

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.errors import InputError
from conjcheck.analytic.core.rows import Rows
from conjcheck.analytic.core.variables import Params, flatten
from conjcheck.analytic.updating.model import Model
from conjcheck.analytic.updating.posterior import ClosedForm
from conjcheck.mcmc_models.engines.plan import Plan
from conjcheck.validation.cases.draws.drawn import Drawn
from conjcheck.validation.cases.draws.gathering import gather
from conjcheck.validation.cases.draws.outside import FEWEST_DRAWS
from conjcheck.validation.cases.update import Update, our_twin
from conjcheck.validation.checks.calibration import calibration_checks, rank_curves
from conjcheck.validation.checks.draws.error_bars import ErrorBars, effective_size
from conjcheck.validation.checks.draws.examine import examine
from conjcheck.validation.checks.draws.scores import Precision, all_scores, invalid_draws, normal_scores
from conjcheck.validation.checks.draws.statistics import Tester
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
from conjcheck.validation.workflows.execution.journal import Journal
from conjcheck.validation.workflows.execution.workers import Progress, Workers
from conjcheck.validation.workflows.simulations import Simulations

# (the simulated data by role, a generator) -> draws
type OwnSampler = Callable[[dict[str, Array], np.random.Generator], Any]

CHAINS, DRAWS, TUNE = 2, 400, 150
_BATCH = 25
_MOST_RANKS = 99
_SUSPECT_Z = 6
_LEAST_ESS = 20


@dataclass(frozen=True)
class Study:
    update: Update  # its rows hold the design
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
        _, n, simulations = settings.engine, size.n, size.simulations
        if size.given_data:
            raise InputError("a pair has no data of its own: to calibrate given some, pass the posterior as the prior")
        require_within("simulations", whole_number("simulations", simulations, 1))
        lengths = [len(values) for values in design.values() if np.ndim(values) and not isinstance(values, Mapping)]
        n = whole_number("n", (lengths or [20])[0] if n is None else n, 1)
        require_within("rows in a simulation", n)
        if lengths and lengths[0] != n:
            raise InputError(f"n is {n}, but the design has {lengths[0]} rows")
        if prior.improper_because():
            raise InputError("calibration draws from the prior, so the prior must be proper")
        takes = {*prior.roles, *["trials"] * (prior.wide_role == "y" and "trials" in prior.new_row())} - {"y", "event"}
        for role in design.keys() - takes:
            raise InputError(f"calibrating {prior.name} takes no {role}")
        model, rows = prior.blank_rows(n, np.random.default_rng(settings.seed), **design)
        if len(rows) < n:
            raise InputError("the design has missing values")
        return cls(Update(f"calibration of {prior.name}", model, rows), settings, simulations, sampler)

    def fit(self, rows: Rows, rng: np.random.Generator, *, careful: bool = False) -> Params:
        prior, settings = self.update.prior, self.settings
        if self.own_sampler:
            data = {role: np.array(values) for role, values in rows.columns.items() if role != "count"}
            return gather(prior.variables, self.own_sampler(data, rng))

        target, draws, seed = (
            our_twin(prior, rows, settings.geometry),
            settings.samples or DRAWS,
            int(rng.integers(2**31)),
        )
        plan = Plan(4, 4 * draws, 1000, seed, careful=True) if careful else Plan(settings.chains, draws, TUNE, seed)
        plan = plan._replace(as_given=settings.geometry == "natural")
        return gather(prior.variables, target.constrain(settings.engine.run(target, plan).positions))

    def description(self) -> CaseRecord:
        return self.update.description()

    def content(self) -> list[Any] | None:
        return [self.update.data_sha256, self.update.content()]

    def density_checks(self) -> list[Check]:
        from conjcheck.validation.checks.density.overall import check_density

        prior, rng = self.update.prior, np.random.default_rng(self.settings.seed)
        rows = self.update.rows.replace(y=prior.simulate(prior.sample(1, rng), self.update.rows, rng)[0])
        update = Update("", prior, rows)
        return check_density(update.pairing(update.reference, update.twin()), rng).checks

    def simulate(self, index: int) -> dict[str, Any]:
        prior, rng = self.update.prior, np.random.default_rng([self.settings.seed, index])
        truth = prior.sample(1, rng)
        try:
            with np.errstate(all="ignore"):
                rows = self.update.rows.replace(y=prior.simulate(truth, self.update.rows, rng)[0])
            if not prior.roles["y"].holds(rows.y).all():
                raise InputError("the prior gave data too extreme for floats")
            posterior = ClosedForm(prior.posterior(rows))
        except ValueError as error:
            return {"failure": describe_error(error)}
        try:
            draws = self.fit(rows, rng)
            outcome = _compare(prior, posterior, rows, truth, draws, rng)
            if outcome.pop("suspect"):
                draws = self.fit(rows, rng, careful=True)
                second = decide(examine(posterior, Drawn(dict(draws)), rng).checks, Policy())
                outcome = _compare(prior, posterior, rows, truth, draws, rng)
                missed = second.verdict is Verdict.DISAGREE and outcome["gross"]
                outcome["rerun"] = second.finding if missed else None
            return outcome
        except Exception as error:
            if self.own_sampler:
                raise
            return {"failure": describe_error(error)}


@dataclass(frozen=True)
class ModelStudy:
    """Of a user's own model. No simulation has an exact posterior, so only the ranks are judged."""

    model: Simulations
    settings: Settings
    simulations: int
    own_sampler: OwnSampler | None = None

    @classmethod
    def of(
        cls, model: Simulations, settings: Settings, simulations: int, sampler: OwnSampler | None = None
    ) -> "ModelStudy":
        require_within("simulations", whole_number("simulations", simulations, 1))
        if settings.geometry == "whitened":
            raise InputError("your model is sampled as it is written; only a conjugate twin is whitened")
        if model.is_discrete and settings.engine.name != "metropolis":
            settings = replace(settings, sampler="pymc")
        return cls(model, settings, simulations, sampler)

    def description(self) -> CaseRecord:
        return self.model.description()

    def content(self) -> list[Any] | None:
        return self.model.content()

    def density_checks(self) -> list[Check]:
        return self.model.audit(np.random.default_rng(self.settings.seed))

    def simulate(self, index: int) -> dict[str, Any]:
        model, rng = self.model, np.random.default_rng([self.settings.seed, index])
        try:
            truth, data = model.simulate(self.settings, rng)
        except ValueError as error:
            return {"failure": describe_error(error)}
        true = model.quantities({name: values[None, None] for name, values in truth.items()}, data)
        for careful in (False, True):
            try:
                sampled = model.quantities(model.fit(data, self.settings, self.own_sampler, rng, careful), data)
            except Exception as error:
                if self.own_sampler:
                    raise
                return {"failure": describe_error(error)}
            if next(iter(sampled.values())).shape[1] < FEWEST_DRAWS:
                return {"failure": "the chains are too short"}
            sizes = _rank_sizes(np.array(list(sampled.values()), dtype=float))
            if sizes.min() >= _LEAST_ESS:
                ranked = zip(sampled.items(), sizes, strict=True)
                ranks = {name: _rank(true[name].item(), values, ess, rng) for (name, values), ess in ranked}
                return {"ranks": ranks, **({"rerun": None} if careful else {})}
        return {"failure": "the chains did not mix", "rerun": None}


def _rank_sizes(draws: Array) -> Array:
    """The ESS of the ranks of each of several quantities, shaped (quantity, chain, draw)."""
    ranks = stats.rankdata(np.nan_to_num(draws).reshape(len(draws), -1), axis=1).reshape(draws.shape)
    return np.array([effective_size(each) for each in ranks])


def _rank(truth: float, draws: Array, ess: float, rng: np.random.Generator) -> float:
    """Uniform on (0, 1) for a right sampler: the draws are thinned to independence, and ties fall at random."""
    kept = draws.ravel()[np.linspace(0, draws.size - 1, int(np.clip(ess / 3, 1, _MOST_RANKS))).astype(int)]
    return float((np.sum(kept < truth) + rng.random() * (np.sum(kept == truth) + 1)) / (len(kept) + 1))


def _compare(
    prior: Model, posterior: ClosedForm, rows: Rows, truth: Params, draws: Params, rng: np.random.Generator
) -> dict[str, Any]:
    """One simulation's ranks, and the errors of its draws against its exact posterior."""
    if next(iter(draws.values())).shape[1] < FEWEST_DRAWS:
        return {"suspect": False, "gross": False, "failure": "the chains are too short"}
    precision = Precision.of(draws)
    if invalid := invalid_draws(posterior, draws, precision):
        return {"suspect": True, "gross": True, "failure": ": ".join(invalid)}
    sampled, true = (
        flatten(prior.variables, params) | {"log likelihood": prior.log_likelihood(params, rows)}
        for params in (draws, truth)
    )
    ranked = zip(sampled.items(), _rank_sizes(np.array(list(sampled.values()))), strict=True)
    ranks = {name: _rank(true[name][0], np.nan_to_num(values), ess, rng) for (name, values), ess in ranked}
    errors, gross, unmixed, tester = {}, False, False, Tester(ErrorBars(Drawn(dict(draws), "chains")))
    for name, uniform in all_scores(posterior, draws, precision, rng)[0].items():
        z, tests = normal_scores(uniform), tester.moments(name, uniform)
        # The product of two halves' errors estimates a squared bias, which cannot cancel between simulations.
        first, second = np.array_split(z.ravel(), 2)
        errors[name] = [float(z.mean()), float(np.mean(z**2) - 1), float(first.mean() * second.mean())]
        gross |= any(abs(test.z) > _SUSPECT_Z for test in tests)
        unmixed |= tests[0].ess < _LEAST_ESS
    if not np.isfinite(list(errors.values())).all():
        return {"suspect": False, "gross": False, "failure": "draws overflow"}
    failure = {"failure": "the chains did not mix"} if unmixed else {}
    return {"suspect": gross or unmixed, "gross": gross, "ranks": ranks, "errors": errors, **failure}


def _run_batch(study: Study | ModelStudy, start: int) -> tuple[int, list[dict[str, Any]]]:
    with isolated():
        return start, [study.simulate(i) for i in range(start, min(start + _BATCH, study.simulations))]


def calibrate(
    study: Study | ModelStudy, workers: Workers, journal: Journal | None = None, progress: Progress = lambda count: None
) -> CaseRecord:
    record, content = study.description(), study.content()
    journal = journal if journal and content else Journal()
    record.data_sha256 = None
    fingerprint = digest_of(
        {},
        [
            record.model_dump_json(),
            *(content or ()),
            asdict(study.settings),
            versions(),
        ],
    )
    keys = {
        start: json.dumps([fingerprint, start, min(start + _BATCH, study.simulations)])
        for start in range(0, study.simulations, _BATCH)
    }
    batches = {start: journal.get(key) for start, key in keys.items() if journal.get(key)}
    progress(sum(map(len, batches.values())))
    for start, outcomes in workers.map(partial(_run_batch, study), [start for start in keys if start not in batches]):
        batches[start] = outcomes
        journal.add(keys[start], outcomes)
        progress(len(outcomes))
    _record(record, study, [outcome for start in keys for outcome in batches[start]])
    return record


def _record(record: CaseRecord, study: Study | ModelStudy, outcomes: list[dict[str, Any]]) -> None:
    checks = calibration_checks(outcomes)
    if not study.own_sampler and any(check.outcome == Verdict.DISAGREE for check in checks):
        with isolated():
            checks += study.density_checks()
    conclude(checks, Policy(max(study.settings.resolution or 0, COARSEST.resolution))).write_into(record)
    own = study.own_sampler
    failures = Evidence(checks).diagnostics["failures"]
    record.calibration = Calibration(
        sampler=f"your own, {getattr(own, '__name__', type(own).__name__)}" if own else study.settings.engine.name,
        simulations=len(outcomes),
        failed=int(failures.value or 0),
        rerun=sum("rerun" in outcome for outcome in outcomes),
        ranks=rank_curves(outcomes),
    )
    if failures.value and failures.outcome == Verdict.AGREE:
        out_of = f"{failures.value:.0f} of {plural(len(outcomes), 'simulation')}"
        record.notes.append(f"{out_of} left out; in the first, {failures.detail}.")
