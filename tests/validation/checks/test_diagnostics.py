"""R-hat and the bulk ESS are ArviZ's, though the ranking is our own."""

import numpy as np
import pytest
from arviz_stats.base import array_stats

from conjcheck.validation.cases.draws.drawn import Drawn
from conjcheck.validation.checks.draws.diagnostics import r_hat, summarise_alone
from conjcheck.validation.checks.draws.error_bars import ErrorBars

KINDS = {
    "walks": lambda rng: rng.normal(size=(4, 300)).cumsum(axis=1),
    "ties": lambda rng: rng.poisson(2, (4, 300)).astype(float),
    "an odd length": lambda rng: rng.standard_cauchy((3, 301)),
    "a wider chain": lambda rng: rng.normal(size=(4, 300)) * [[1], [1], [1], [3]],
}


@pytest.mark.parametrize("kind", KINDS)
def test_they_equal_arvizs(kind):
    values = KINDS[kind](np.random.default_rng(0))
    drawn = Drawn({"x": values})
    bars = ErrorBars(drawn)
    assert r_hat(values, bars) == pytest.approx(array_stats.rhat(values))
    assert summarise_alone(values, drawn, bars).ess_bulk == pytest.approx(array_stats.ess(values, method="bulk"))
