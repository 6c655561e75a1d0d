"""Tables, links and lines, against SciPy's distributions."""

import json

import numpy as np
import pytest
from scipy import stats

from conjcheck.analytic.solver.marginals import links
from conjcheck.analytic.solver.marginals.distributions import Continuous, Discrete, from_state
from conjcheck.analytic.solver.marginals.tables import Extent, tabulate
from conjcheck.analytic.solver.nodes.lines import Lines

LEVELS = np.linspace(0.0005, 0.9995, 400)


def table_of(exact):
    extent = Extent(exact.median(), exact.ppf(0.84) - exact.median(), exact.ppf(1e-13), exact.isf(1e-13))
    with np.errstate(all="ignore"):
        return tabulate(lambda at: np.stack([exact.cdf(at), exact.sf(at)]), extent, 1e-12, 1e-5)


@pytest.mark.parametrize(
    "exact", [stats.norm(1e9, 2), stats.cauchy(), stats.loggamma(0.1), stats.dgamma(0.5), stats.dgamma(9)]
)
def test_a_table_is_within_its_error_and_sane_in_the_tails(exact):
    table, error = table_of(exact)
    found = Continuous(table, (), 0, 1)
    assert np.abs(found.cdf(exact.ppf(LEVELS)) - LEVELS).max() <= error + 1e-7 < 2e-5
    np.testing.assert_allclose([found.cdf(exact.ppf(1e-9)), found.sf(exact.isf(1e-9))], 1e-9, rtol=0.2)
    np.testing.assert_allclose(found.cdf(found.ppf(LEVELS)), LEVELS, atol=1e-7)
    assert 0 < found.cdf(-1e200) < found.cdf(1e200) < 1


def test_a_falling_link():
    found = Continuous(table_of(stats.norm())[0], (("exp", 0, 0), ("power", -2, 0), ("affine", 3, 5)), 0, 1)
    exact = stats.lognorm(2, loc=3, scale=5)
    np.testing.assert_allclose(found.cdf(exact.ppf(LEVELS)), LEVELS, atol=1e-5)
    np.testing.assert_allclose(found.pdf(exact.ppf(LEVELS)), exact.pdf(exact.ppf(LEVELS)), rtol=1e-3)
    assert found.support() == (3, np.inf)
    assert (found.cdf(2), found.pdf(2), found.ppf(0)) == (0, 0, 3)


@pytest.mark.parametrize("name", sorted(links.NAMES))
def test_each_link_has_its_inverse_and_slope(name):
    steps, y = [(name, -1.5, 2.0)], np.array([0.2, 0.9, 1.7])
    slope = (links.forward(steps, y + 1e-6) - links.forward(steps, y - 1e-6)) / 2e-6
    np.testing.assert_allclose(links.inverse(steps, links.forward(steps, y)), y)
    np.testing.assert_allclose(np.exp(links.log_slope(steps, y)) * (1 if links.rises(steps) else -1), slope, rtol=1e-6)


def test_a_coarse_line_gives_a_smooth_cdf():
    exact, y = stats.loggamma(3), np.arange(-9, 5, 0.3)
    with np.errstate(all="ignore"):
        segments = Lines(exact.logpdf(y) + np.log(0.3), 2).segments(-y)
    below, above = segments.tails(-exact.ppf(LEVELS)[::-1])
    np.testing.assert_allclose([below, above], [LEVELS, LEVELS[::-1]], atol=1e-5)


def test_a_discrete_marginal_behaves_as_scipys_and_can_be_stored():
    exact, values, at = stats.binom(6, 0.3), np.arange(7.0), np.arange(-1, 8, 0.5)
    found = from_state(json.loads(json.dumps(Discrete(values, exact.pmf(values), *exact.stats()).state())))
    for method in ("cdf", "sf", "pmf"):
        np.testing.assert_allclose(getattr(found, method)(at), getattr(exact, method)(at), atol=1e-15)
    np.testing.assert_array_equal(found.ppf(LEVELS), exact.ppf(LEVELS))
