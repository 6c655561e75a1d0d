"""Flat priors, which the conjugate families spell with a negative shape."""

import numpy as np
import pytest
from scipy import integrate, stats

import conjcheck as cc

X, Y = np.array([0.5, 1, 2, 3.5, 4, 6, 7, 9]), np.array([1.1, 0.7, 2.4, 3.1, 4.9, 5.2, 8.0, 8.8])


def mean_variance(likelihood_of_sd):
    """Under a flat prior on the sd, by quadrature."""
    moment = lambda power: integrate.quad(lambda sd: sd**power * likelihood_of_sd(sd), 0, np.inf, epsabs=0)[0]  # noqa: E731
    return moment(2) / moment(0)


def test_flat_weights_and_flat_sd():
    posterior = cc.LinearRegression(mean=0, precision=0, shape=-1.5, scale=0).update(y=Y, x=X)
    fit, (squares,), *_ = np.linalg.lstsq(np.vander(X, 2, increasing=True), Y)
    assert posterior.mean == pytest.approx(fit)
    expected = mean_variance(lambda sd: sd ** (2 - len(Y)) * np.exp(-squares / 2 / sd**2))
    assert posterior.marginal("variance").mean() == pytest.approx(expected)


def test_flat_mean_and_flat_sd():
    posterior = cc.NormalInverseGamma(mean=0, kappa=0, shape=-1, scale=0).update(y=Y)
    expected = mean_variance(lambda sd: sd * stats.norm(Y.mean(), sd).pdf(Y).prod())
    assert posterior.marginal("variance").mean() == pytest.approx(expected)


def test_known_mean_and_flat_sd():
    expected = mean_variance(lambda sd: stats.norm(4, sd).pdf(Y).prod())
    assert cc.InverseGammaNormal(shape=-0.5, scale=0, mu=4).update(y=Y).marginal("variance").mean() == pytest.approx(
        expected
    )
    precision = cc.GammaNormal(shape=-0.5, rate=0, mu=4).update(y=Y).marginal("precision")
    assert precision.expect(lambda value: 1 / value) == pytest.approx(expected)


def test_flat_covariance_has_the_ml_estimate_as_its_mode():
    rows = np.column_stack([X, Y])
    posterior = cc.InverseWishartMvNormal(df=-3, scale=0, mu=[0, 0]).update(y=rows)
    assert list(posterior.map().values()) == pytest.approx((rows.T @ rows / len(rows))[np.triu_indices(2)])


def test_too_few_rows_leave_it_improper():
    prior = cc.LinearRegression(mean=0, precision=0, shape=-1.5, scale=0)
    assert prior.log_evidence(y=Y, x=X) is None
    with pytest.raises(cc.InputError, match="too few rows"):
        prior.update(y=Y[:3], x=X[:3]).summary()
