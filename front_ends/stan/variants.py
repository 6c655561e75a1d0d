"""A Stan program in the forms in which it is run for the solver and the checks.

stanli runs all of a program to write any of its columns. So each block's variables come from the program cut off after
that block, which is quicker and cannot fail in a later one. Its ODE solvers are given a limit on their steps. A
compiled model has only its one form.
"""

from typing import Any

from conjcheck.analytic.core.domains import Array
from conjcheck.front_ends.stan.bridge import Bridge
from conjcheck.front_ends.stan.definition import StanModel
from conjcheck.front_ends.stan.ode_calls import solves_odes, with_step_limit
from conjcheck.front_ends.step_limit import StepLimit

PARAMETERS = "parameters"
TRANSFORMED = "transformed parameters"
GENERATED = "generated quantities"


class Variants:
    def __init__(self, model: StanModel) -> None:
        self._model = model
        self.step_limit = StepLimit() if model._source and solves_odes(model._source.text) else None
        # By the last block, and the limit on steps.
        self._bridges: dict[tuple[str, int | None], Bridge] = {}

    @property
    def whole(self) -> Bridge:
        return self.through(GENERATED)

    def through(self, block: str) -> Bridge:
        source = self._model._source
        steps = self.step_limit.steps if self.step_limit else None
        if source is None or (block == GENERATED and not steps):
            return self._model._bridge
        if (block, steps) not in self._bridges:
            code = source.through(block)
            if steps:
                code = with_step_limit(code, steps)
            self._bridges[block, steps] = self._model._bridge_for(code, has_step_limit=bool(steps))
        return self._bridges[block, steps]

    def width(self, block: str) -> int:
        """The number of columns up to the end of a block."""
        return self._model._bridge.model.param_num(include_tp=block != PARAMETERS, include_gq=block == GENERATED)

    def write(self, block: str, points: Array, columns: Array, seed: int = 0) -> Array:
        """Some of those columns, shaped (column, point)."""
        bridge = self.through(block)
        return bridge.outputs(points, columns, transformed=block != PARAMETERS, generated=block == GENERATED, seed=seed)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_bridges": {}}
