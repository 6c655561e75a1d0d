"""The base class of conjugate models with one parameter, which adds other ways to state the prior."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np

from conjcheck.analytic.core.domains import POSITIVE, REAL
from conjcheck.analytic.core.errors import InputError
from conjcheck.analytic.core.fields import checked, immutable, without_none
from conjcheck.analytic.core.keywords import hinting
from conjcheck.analytic.core.variables import BOUNDS, Support
from conjcheck.analytic.priors.densities import Density
from conjcheck.analytic.priors.nonconjugate import NonConjugate
from conjcheck.analytic.updating.one_parameter import OneParameter

# An interval of angles may cross ±π, so its ends may lie up to a full turn from zero.
_ANGLE_BOUNDS = (-2 * np.pi, 2 * np.pi)


@immutable
class ScalarConjugate(OneParameter):
    """A conjugate model whose prior may also be stated by an interval, by its mean, or as another density."""

    @classmethod
    @hinting
    def from_interval(
        cls,
        interval: Sequence[float],
        *,
        mass: float = 0.95,
        noise_sd: float | None = None,
        noise_kappa: float | None = None,
        mu: float | None = None,
        successes: float | None = None,
        data_shape: float | None = None,
        minimum: float | None = None,
    ) -> Self:
        """Return the conjugate prior that has `mass` inside `interval`, and equal tails outside.

        Parameters
        ----------
        interval : sequence of float
            The lower and upper ends.
        mass : float, default 0.95
            The prior probability between them.
        noise_sd, noise_kappa, mu, successes, data_shape, minimum : float, optional
            The likelihood's known value, if the model's constructor takes one.

        Returns
        -------
        Model
            A prior of this class.

        Examples
        --------
        >>> import conjcheck as cc
        >>> prior = cc.BetaBinomial.from_interval([0.05, 0.95], mass=0.9)
        >>> round(prior.alpha, 6), round(prior.beta, 6)
        (1.0, 1.0)
        """
        known = without_none(
            noise_sd=noise_sd,
            noise_kappa=noise_kappa,
            mu=mu,
            successes=successes,
            data_shape=data_shape,
            minimum=minimum,
        )
        ends = np.atleast_1d(checked("interval", interval, REAL, rank=1))
        mass = checked("mass", mass, POSITIVE)
        support = cls.parameter.support
        lower, upper = _ANGLE_BOUNDS if support is Support.CIRCLE else BOUNDS[support]
        if len(ends) != 2 or not lower < ends[0] < ends[1] < upper:
            raise InputError(f"interval must be two rising values of {cls.parameter.name} in ({lower:g}, {upper:g})")
        if mass >= 1:
            raise InputError(f"mass must be below 1, not {mass:g}")
        try:
            hyperparameters = cls._solve_interval(ends[0], ends[1], tail=(1 - mass) / 2)
        except ValueError:
            raise InputError(f"no {cls.name} prior has mass {mass:g} in the interval {ends.tolist()}") from None
        return cls(**hyperparameters, **known)

    @classmethod
    @hinting
    def from_mean(
        cls,
        mean: float,
        *,
        n: float | None = None,
        sd: float | None = None,
        noise_sd: float | None = None,
        noise_kappa: float | None = None,
        mu: float | None = None,
        successes: float | None = None,
        data_shape: float | None = None,
        minimum: float | None = None,
    ) -> Self:
        """Return the beta, gamma, inverse gamma or normal prior that has this mean, and either a weight or an sd.

        Parameters
        ----------
        mean : float
            The prior mean of the parameter.
        n : float, optional
            The amount of data that the prior is worth: trials, exposure or observations.
        sd : float, optional
            The prior sd of the parameter, in place of `n`.
        noise_sd, noise_kappa, mu, successes, data_shape, minimum : float, optional
            The likelihood's known value, if the model's constructor takes one.

        Returns
        -------
        Model
            A prior of this class.

        Examples
        --------
        >>> import conjcheck as cc
        >>> cc.BetaBinomial.from_mean(0.2, n=20)
        BetaBinomial(alpha=4.0, beta=16.0)
        """
        known = without_none(
            noise_sd=noise_sd,
            noise_kappa=noise_kappa,
            mu=mu,
            successes=successes,
            data_shape=data_shape,
            minimum=minimum,
        )
        if (n is None) == (sd is None):
            raise InputError("give either n or sd beside mean")
        # The solvers need the known values, which the reference prior holds.
        reference = cls.reference(**known)
        mean = checked("mean", mean, REAL)
        lower, upper = BOUNDS[cls.parameter.support]
        if not lower < mean < upper:
            raise InputError(f"mean must be a value of {cls.parameter.name} in ({lower:g}, {upper:g}), not {mean:g}")
        if sd is None:
            key = "n"
            value = checked(key, n, POSITIVE)
            solve = reference._solve_weight
        else:
            key = "sd"
            value = checked(key, sd, POSITIVE)
            solve = reference._solve_sd
        try:
            hyperparameters: dict[str, Any] = solve(mean, value)
        except ArithmeticError:
            raise InputError(f"{key}: {value:g} is too small beside a mean of {mean:g}") from None
        # Every hyperparameter but a normal's mean must be positive.
        if min(number for name, number in hyperparameters.items() if name != "mean") <= 0:
            raise InputError(f"no {cls.name} prior has mean {mean:g} and {key} {value:g}")
        return cls(**hyperparameters, **known)

    def _solve_weight(self, mean: float, n: float, /) -> dict[str, float]:
        """Return the hyperparameters of the prior that has this mean, and is worth n units of data."""
        raise self._cannot_state_by_mean()

    def _solve_sd(self, mean: float, sd: float, /) -> dict[str, float]:
        """Return the hyperparameters of the prior that has this mean and sd."""
        raise self._cannot_state_by_mean()

    def _cannot_state_by_mean(self) -> InputError:
        return InputError(f"state a {self.name} prior by {' and '.join(self.keys('prior'))}, or by an interval")

    @classmethod
    @hinting
    def with_prior(
        cls,
        density: Density,
        *,
        noise_sd: float | None = None,
        noise_kappa: float | None = None,
        mu: float | None = None,
        successes: float | None = None,
        data_shape: float | None = None,
        minimum: float | None = None,
    ) -> OneParameter:
        """Return this model's likelihood under a prior that is not conjugate. Its posterior is found by quadrature.

        Parameters
        ----------
        density : Density
            The prior, which is truncated to the parameter's range.
        noise_sd, noise_kappa, mu, successes, data_shape, minimum : float, optional
            The likelihood's known value, if the model's constructor takes one.

        Returns
        -------
        Model
            It has the same methods as a conjugate model.

        Examples
        --------
        After one success in one trial, a uniform prior on [0, 0.6] gives a triangular posterior.

        >>> import conjcheck as cc
        >>> prior = cc.BetaBinomial.with_prior(cc.Density("uniform", lower=0, upper=0.6))
        >>> round(prior.update(y=1, trials=1).marginal("p").mean(), 6)
        0.4
        """
        known = without_none(
            noise_sd=noise_sd,
            noise_kappa=noise_kappa,
            mu=mu,
            successes=successes,
            data_shape=data_shape,
            minimum=minimum,
        )
        return cls._with_prior(density, known)

    @classmethod
    def _with_prior(cls, density: Density, known: Mapping[str, Any]) -> OneParameter:
        return NonConjugate(density=density, conjugate=cls.reference(**known))
