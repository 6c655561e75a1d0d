"""The calibration of a model that its user wrote."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import cloudpickle
import numpy as np
import pymc as pm

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.errors import InputError
from conjcheck.analytic.core.variables import flatten
from conjcheck.mcmc_models.compile.tape.nodes import Untraceable
from conjcheck.mcmc_models.describing import graph_digest
from conjcheck.mcmc_models.engines.plan import Plan
from conjcheck.mcmc_models.inspection.simulating import Refitted
from conjcheck.validation.cases.draws.gathering import gather
from conjcheck.validation.cases.simulated import Fitted
from conjcheck.validation.checks.audit.overall import audit_model
from conjcheck.validation.inputs.solved.building import own_draft
from conjcheck.validation.inputs.solved.own.inspecting import inspected
from conjcheck.validation.inputs.solved.own.targets import their_target
from conjcheck.validation.options import Settings
from conjcheck.validation.results.records.case import CaseRecord
from conjcheck.validation.results.records.draws import Check
from conjcheck.validation.results.wording import by_variable, listed

# As `pm.sample` is asked for in a calibration by hand. A doubtful run is made again, longer and with smaller steps.
_DRAWS, _TUNE, _CAREFUL = 400, 400, Plan(4, 1600, 1000, 0, careful=True, as_given=True)
# Entries that are ranked. Every variable has its turn.
_MOST_RANKED = 30
# Of the prior, to see that the model can be simulated; and of the posterior, to stand in for the prior.
_TRIED, _POSTERIOR_RUN = 20, Plan(4, 5000, 1000, 0, careful=True, as_given=True)


class _Opened:
    """All that is slow to make of a model, which each process makes once."""

    def __init__(self, model: pm.Model, given_data: bool) -> None:
        self.draft = own_draft(model)
        self.model, self.own = self.draft.model, inspected(self.draft)
        if self.own.graph is None:
            raise InputError(f"this model cannot be calibrated, since {self.own.why_not}")
        self.graph, self._given_data, self._posteriors = self.own.graph, given_data, dict[Any, Mapping[str, Array]]()
        self.variables = [variable for variable in self.own.variables if variable.name in self.own.free_names]
        columns = [list(variable.entries) for variable in self.variables]
        self.ranked = [column[i] for i in range(_MOST_RANKED) for column in columns if i < len(column)][:_MOST_RANKED]

    @cached_property
    def refitted(self) -> Refitted:
        return Refitted(self.model, keeps_data=self._given_data)

    @cached_property
    def target(self) -> Any:
        return their_target(self.refitted.model, climb=False, discrete=True)

    @cached_property
    def _likelihood(self) -> Any:
        return self.graph.density(self.graph.observed, self.graph.observed)

    def log_likelihood(self, values: Mapping[str, Array], data: Mapping[str, Array]) -> Array:
        """Of draws shaped (chain, draw, ...)."""
        positions = self.own.positions(values)
        assert positions is not None
        seen = np.concatenate([np.ravel(data[each.name]) for each in self.graph.observed])
        blocks = np.array_split(positions, 1 + positions.shape[1] * len(seen) // 4_000_000, axis=1)
        terms = (
            self._likelihood(np.vstack([b, np.repeat(seen[:, None], b.shape[1], axis=1)])) for b in blocks if b.size
        )
        return np.concatenate([each.sum(axis=0) for each in terms]).reshape(next(iter(values.values())).shape[:2])

    def posterior(self, settings: Settings) -> Mapping[str, Array]:
        """On the real data, by the sampler under test, as (draw, ...)."""
        if (key := (settings.seed, settings.engine.name)) not in self._posteriors:
            target = their_target(self.model, climb=False, discrete=True)
            positions = settings.engine.run(target, _POSTERIOR_RUN._replace(seed=settings.seed)).positions
            self._posteriors[key] = target.constrain(positions.reshape(-1, target.dim), target.free_names)
        return self._posteriors[key]


@lru_cache(maxsize=1)
def _unpacked(packed: bytes, given_data: bool) -> _Opened:
    return _Opened(cloudpickle.loads(packed), given_data)


def _require_simulable(model: pm.Model, given_data: bool) -> None:
    if not model.observed_RVs:
        raise InputError("calibration simulates data, and this model has no observed variable")
    if model.potentials:
        names = listed([term.name for term in model.potentials])
        raise InputError(f"calibration draws from the model, and the Potential {names} cannot be drawn from")
    if not given_data and (
        flat := [rv.name for rv in model.free_RVs if isinstance(rv.owner.op, pm.Flat | pm.HalfFlat)]
    ):
        raise InputError(
            f"calibration draws from the prior, and that of {listed(flat)} is flat. Give it a proper prior, or "
            "calibrate given the data"
        )


@dataclass(frozen=True)
class OwnSimulations:
    """It holds the model packed, so that it can be sent to another process."""

    packed: bytes
    name: str | None
    given_data: bool

    @classmethod
    def of(cls, model: Any, name: str | None = None, *, given_data: bool = False) -> "OwnSimulations":
        if not isinstance(built := own_draft(model).model, pm.Model):
            raise InputError("calibration simulates data, and a LogDensity cannot do that")
        _require_simulable(built, given_data)
        found = cls(cloudpickle.dumps(built), name, given_data)
        found._require_drawn()
        return found

    @property
    def _opened(self) -> _Opened:
        return _unpacked(self.packed, self.given_data)

    def _require_drawn(self) -> None:
        graph, rng = self._opened.graph, np.random.default_rng(0)
        positions = graph.traced.joint_prior_draws(_TRIED, rng)
        for variable in graph.observed if self.given_data else graph.variables.values():
            try:
                values = variable.draw(positions, rng)
            except Untraceable:
                values = np.full((1, 1), np.nan)
            if np.isnan(values).any(axis=0).all():
                raise InputError(f"calibration draws from the model, and {variable.name} has no forward sampler")
            if not variable.is_observed and np.isnan(variable.placed(values, positions)).any():
                raise InputError(
                    f"the transform of {variable.name} rules out some of its forward draws, as an ordering does, so "
                    "its prior cannot be drawn from. Calibrate given the data"
                )

    @property
    def is_discrete(self) -> bool:
        return any(unknown.discrete for unknown in self._opened.graph.traced.unknowns)

    def description(self) -> CaseRecord:
        opened = self._opened
        record = opened.draft.description.model_copy(deep=True)
        record.name = f"{'posterior ' * self.given_data}calibration of {self.name or record.name}"
        left = [name for variable in opened.variables for name in variable.entries if name not in opened.ranked]
        left += [each.name for each in opened.model.deterministics]
        record.unchecked = [f"the ranks of {by_variable(left)}"] if left else []
        return record

    def content(self) -> Any:
        digest = graph_digest(self._opened.model)
        return digest and [digest, self.given_data]

    def simulate(self, settings: Settings, rng: np.random.Generator) -> tuple[Mapping[str, Array], Mapping[str, Array]]:
        """The true free variables, and the data."""
        opened, given = self._opened, {}
        if self.given_data:
            posterior = opened.posterior(settings)
            at = rng.integers(_POSTERIOR_RUN.chains * _POSTERIOR_RUN.draws)
            given = {name: np.asarray(values[at], dtype=opened.model[name].dtype) for name, values in posterior.items()}
        drawn = opened.refitted.draw(given, rng)
        if not all(np.isfinite(values).all() for values in drawn.values()):
            raise InputError("the prior gave values too extreme for floats")
        return {name: drawn.pop(name) for name in opened.own.free_names}, drawn

    def fit(
        self,
        data: Mapping[str, Array],
        settings: Settings,
        own: Callable | None,
        rng: np.random.Generator,
        careful: bool,
    ) -> Mapping[str, Array]:
        opened = self._opened
        if own:
            return gather(opened.variables, own(opened.refitted.fitted_data(data), rng))
        plan = _CAREFUL if careful else Plan(settings.chains, settings.samples or _DRAWS, _TUNE, 0, as_given=True)
        plan = plan._replace(draws=max(plan.draws, settings.samples or 0), seed=int(rng.integers(2**31)))
        target = opened.refitted.with_data(opened.target, data)
        return target.constrain(settings.engine.run(target, plan).positions, target.free_names)

    def quantities(self, values: Mapping[str, Array], data: Mapping[str, Array]) -> Fitted:
        opened = self._opened
        entries = flatten(opened.variables, values)
        return {name: entries[name] for name in opened.ranked} | {"log likelihood": opened.log_likelihood(values, data)}

    def audit(self, rng: np.random.Generator) -> list[Check]:
        graph = self._opened.graph
        return audit_model(graph, graph.traced.joint_prior_draws(_TRIED, rng), rng, simulating=True).checks
