"""For the calibration of a user's own model: simulates data from it, and fits it to them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import cloudpickle
import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.errors import InputError
from conjcheck.analytic.core.phrases import listed
from conjcheck.analytic.core.variables import flatten
from conjcheck.analytic.solver.density.problem import Function
from conjcheck.front_ends.interface import ProbabilisticModel
from conjcheck.front_ends.parts import Conditional, Refitting, Untraceable
from conjcheck.mcmc_models.engines.plan import SamplingPlan
from conjcheck.validation.cases.draws.gathering import gather
from conjcheck.validation.checks.audit.overall import audit_model
from conjcheck.validation.options import Settings
from conjcheck.validation.results.records.case import CaseRecord
from conjcheck.validation.results.records.draws import Check
from conjcheck.validation.results.wording import by_variable

# Arrays by the name of a variable, or of a quantity.
type Values = Mapping[str, Array]

# The length of a run and of its warm-up, as `pm.sample` is asked for in a calibration by hand.
_DRAWS = 400
_TUNE = 400
# A doubtful run is made again, longer and with smaller steps.
_CAREFUL_RUN = SamplingPlan(4, 1600, 1000, 0, careful=True, as_given=True)
# Given the data, draws from this run stand in for the prior.
_POSTERIOR_RUN = SamplingPlan(4, 5000, 1000, 0, careful=True, as_given=True)
# Entries that are ranked. Every variable has its turn.
_MOST_RANKED = 30
# Draws from the prior that show whether the model can be simulated.
_TRIAL_DRAWS = 20
# The log likelihood is found in blocks of about this many values.
_BLOCK = 4_000_000


class _OpenedModel:
    """The parts of a model that a calibration needs. They are slow to make, so each process makes them once."""

    def __init__(self, model: ProbabilisticModel, given_data: bool) -> None:
        model = model.confirmed()
        if model.density is None:
            raise InputError(f"this model cannot be calibrated, since it cannot be read: {model.why_unreadable}")
        if model.simulator is None or model.priors is None:
            reason = model.missing_parts.get("simulator", f"a {model.noun} cannot do that")
            raise InputError(f"calibration simulates data, and {reason}")
        self.model = model
        self.density = model.density
        self.priors = model.priors
        self.simulator = model.simulator
        self.free_variables = [variable for variable in model.variables if variable.name in model.free_names]
        self._given_data = given_data
        self._posteriors: dict[tuple[int, str], Values] = {}

    @cached_property
    def ranked_entries(self) -> list[str]:
        """The first entry of every free variable, then the second, and so on."""
        columns = [list(variable.entries) for variable in self.free_variables]
        entries = [column[row] for row in range(_MOST_RANKED) for column in columns if row < len(column)]
        return entries[:_MOST_RANKED]

    @cached_property
    def refitting(self) -> Refitting:
        return self.simulator.refitting(keeps_data=self._given_data)

    @cached_property
    def _likelihood_terms(self) -> Function:
        return self.simulator.density(self.simulator.observed, self.simulator.observed)

    def log_likelihood(self, draws: Values, data: Values) -> Array:
        """Of these data, at draws shaped (chain, draw, ...)."""
        positions = self.density.positions(draws)
        assert positions is not None
        observations = self.refitting.observations(data)
        totals = []
        for block in np.array_split(positions, 1 + positions.shape[1] * len(observations) // _BLOCK, axis=1):
            if block.size:
                repeated = np.repeat(observations[:, None], block.shape[1], axis=1)
                totals.append(self._likelihood_terms(np.vstack([block, repeated])).sum(axis=0))
        return np.concatenate(totals).reshape(next(iter(draws.values())).shape[:2])

    def free_draws(self, fit: Any) -> Values:
        """The free variables in a user's fit, shaped (chain, draw, ...).

        Hidden ones, which Bambi leaves out of its fits, are found from the variables that follow from them.
        """
        hidden = self.model.interpretation.hidden
        try:
            return gather(self.free_variables, fit)
        except InputError:
            if not hidden:
                raise
            shown = gather([variable for variable in self.model.variables if variable.name not in hidden], fit)
            positions = self.density.positions(shown)
            if positions is None:
                raise
        chains_and_draws = next(iter(shown.values())).shape[:2]
        free_values = self.density.free_values(positions)
        return {name: values.reshape(*chains_and_draws, *values.shape[1:]) for name, values in free_values.items()}

    def posterior_draws(self, settings: Settings) -> Values:
        """On the real data, by the sampler under test, shaped (draw, ...)."""
        key = (settings.seed, settings.engine.name)
        if key not in self._posteriors:
            target = self.model.target()
            positions = settings.engine.run(target, _POSTERIOR_RUN._replace(seed=settings.seed)).positions
            self._posteriors[key] = target.constrain(positions.reshape(-1, target.dim), target.free_names)
        return self._posteriors[key]


@lru_cache(maxsize=1)
def _opened(packed: bytes, given_data: bool) -> _OpenedModel:
    return _OpenedModel(cloudpickle.loads(packed), given_data)


def _require_simulable(opened: _OpenedModel, given_data: bool) -> None:
    simulator = opened.simulator
    if not simulator.observed:
        raise InputError("calibration simulates data, and this model has no observed variable")
    if simulator.potentials:
        names = listed(simulator.potentials)
        raise InputError(f"calibration draws from the model, and a Potential or factor cannot be drawn from: {names}")
    if simulator.flat_names and not given_data:
        raise InputError(
            f"calibration draws from the prior, and that of {listed(simulator.flat_names)} is flat. Give it a proper "
            "prior, or calibrate given the data"
        )
    rng = np.random.default_rng(0)
    positions = opened.priors.joint_positions(_TRIAL_DRAWS, rng)
    simulated = simulator.observed if given_data else simulator.variables
    for variable in simulated:
        _require_drawn(variable, positions, rng)


def _require_drawn(variable: Conditional, positions: Array, rng: np.random.Generator) -> None:
    no_sampler = InputError(f"calibration draws from the model, and {variable.name} has no forward sampler")
    try:
        values = variable.draw(positions, rng)
    except Untraceable:
        raise no_sampler from None
    if np.isnan(values).any(axis=0).all():
        raise no_sampler
    if not variable.is_observed and np.isnan(variable.placed(values, positions)).any():
        raise InputError(
            f"the transform of {variable.name} rules out some of its forward draws, as an ordering does, so "
            "its prior cannot be drawn from. Calibrate given the data"
        )


@dataclass(frozen=True)
class Simulations:
    """It holds the model packed, so that it can be sent to another process."""

    packed: bytes
    model_description: CaseRecord
    given_data: bool

    @classmethod
    def of(cls, model: ProbabilisticModel, description: CaseRecord, *, given_data: bool) -> "Simulations":
        """Raises `InputError` if the model cannot be simulated."""
        simulations = cls(cloudpickle.dumps(model), description, given_data)
        _require_simulable(simulations._model, given_data)
        return simulations

    @property
    def _model(self) -> _OpenedModel:
        return _opened(self.packed, self.given_data)

    @property
    def is_discrete(self) -> bool:
        return any(unknown.discrete for unknown in self._model.density.problem.unknowns)

    def description(self) -> CaseRecord:
        opened = self._model
        record = self.model_description.model_copy(deep=True)
        kind = "posterior calibration" if self.given_data else "calibration"
        record.name = f"{kind} of {record.name}"
        entries = [entry for variable in opened.free_variables for entry in variable.entries]
        unranked = [entry for entry in entries if entry not in opened.ranked_entries]
        unranked += opened.model.derived_names
        if unranked:
            record.unchecked = [f"the ranks of {by_variable(unranked)}"]
        return record

    def content(self) -> list[Any] | None:
        """All else that the outcomes depend on, as JSON. If None, they are never reused."""
        digest = self._model.model.digest()
        return [digest, self.given_data] if digest else None

    def simulate(self, settings: Settings, rng: np.random.Generator) -> tuple[Values, Values]:
        """The true free variables, and the data."""
        opened = self._model
        given = {}
        if self.given_data:
            posterior = opened.posterior_draws(settings)
            chosen = rng.integers(_POSTERIOR_RUN.chains * _POSTERIOR_RUN.draws)
            given = {name: values[chosen] for name, values in posterior.items()}
        drawn = opened.refitting.draw(given, rng)
        if not all(np.isfinite(values).all() for values in drawn.values()):
            raise InputError("the prior gave values too extreme for floats")
        truth = {name: drawn[name] for name in opened.model.free_names}
        data = {name: values for name, values in drawn.items() if name not in truth}
        return truth, data

    def fit(
        self, data: Values, settings: Settings, own_sampler: Callable | None, rng: np.random.Generator, careful: bool
    ) -> Values:
        """Draws shaped (chain, draw, ...), by the user's own sampler if there is one."""
        opened = self._model
        if own_sampler:
            return opened.free_draws(own_sampler(opened.refitting.fitted_data(data), rng))
        plan = (
            _CAREFUL_RUN
            if careful
            else SamplingPlan(settings.chains, settings.samples or _DRAWS, _TUNE, 0, as_given=True)
        )
        plan = plan._replace(draws=max(plan.draws, settings.samples or 0), seed=int(rng.integers(2**31)))
        target = opened.refitting.target(data)
        return target.constrain(settings.engine.run(target, plan).positions, target.free_names)

    def quantities(self, draws: Values, data: Values) -> Values:
        """The scalars that are ranked, with the log likelihood last."""
        opened = self._model
        entries = flatten(opened.free_variables, draws)
        ranked = {name: entries[name] for name in opened.ranked_entries}
        return ranked | {"log likelihood": opened.log_likelihood(draws, data)}

    def audit(self, rng: np.random.Generator) -> list[Check]:
        """Of the model's densities against its forward draws."""
        opened = self._model
        positions = opened.priors.joint_positions(_TRIAL_DRAWS, rng)
        return audit_model(opened.simulator, opened.density.problem, positions, rng, simulating=True).checks
