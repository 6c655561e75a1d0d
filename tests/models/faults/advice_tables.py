"""Seeded tables from conjugate models, sound or with a planted fault, and a tally of the advice that they get."""

import zlib
from collections import Counter
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

import conjcheck as cc
from conjcheck.analytic.updating.model import Model
from conjcheck.validation.advice.prior_check import check_prior
from conjcheck.validation.cases.update import Update
from conjcheck.validation.isolation import isolated

SEED = 20261226
ROWS = 100

type Columns = dict[str, Any]
type Draw = Callable[[np.random.Generator], Columns]


class Setting(NamedTuple):
    """One model. `usual` draws a table from it, and `wrong` one from another likelihood."""

    weak: Model
    usual: Draw
    # Sure of a value that the data rule out.
    conflicting: Model
    wrong: Draw | None


def _censored(lifetimes: np.ndarray, rng: np.random.Generator) -> Columns:
    limits = rng.uniform(0, 30, ROWS)
    return {"y": np.minimum(lifetimes, limits), "event": lifetimes <= limits}


def _line(rng: np.random.Generator, bend: float = 0) -> Columns:
    x = rng.uniform(-2, 2, ROWS)
    return {"x": x, "y": rng.normal(1 + 0.5 * x + bend * x**2)}


SETTINGS = (
    Setting(
        cc.BetaBernoulli(alpha=1, beta=1),
        lambda rng: {"y": rng.random(ROWS) < 0.2},
        cc.BetaBernoulli(alpha=30, beta=20),
        None,
    ),
    Setting(
        cc.BetaBinomial(alpha=1, beta=1),
        lambda rng: {"y": rng.binomial(20, 0.05, ROWS), "trials": 20},
        cc.BetaBinomial(alpha=15, beta=35),
        lambda rng: {"y": rng.binomial(20, rng.beta(3, 9, ROWS)), "trials": 20},
    ),
    Setting(
        cc.GammaPoisson(shape=1, rate=0.1),
        lambda rng: {"y": rng.poisson(3, ROWS)},
        cc.GammaPoisson(shape=40, rate=5),
        lambda rng: {"y": rng.negative_binomial(2, 0.4, ROWS)},
    ),
    Setting(
        cc.GammaExponential(shape=1, rate=1),
        lambda rng: _censored(rng.exponential(10, ROWS), rng),
        cc.GammaExponential(shape=20, rate=50),
        lambda rng: _censored(10 * rng.weibull(2, ROWS), rng),
    ),
    Setting(
        cc.NormalNormal(mean=0, sd=10, noise_sd=2),
        lambda rng: {"y": rng.normal(3, 2, ROWS)},
        cc.NormalNormal(mean=0, sd=0.5, noise_sd=2),
        lambda rng: {"y": rng.normal(3, 3, ROWS)},
    ),
    Setting(
        cc.NormalInverseGamma(mean=0, kappa=0.01, shape=1, scale=1),
        lambda rng: {"y": rng.normal(3, 1.5, ROWS)},
        cc.NormalInverseGamma(mean=3, kappa=1, shape=5, scale=200),
        lambda rng: {"y": rng.lognormal(0, 0.6, ROWS)},
    ),
    Setting(
        cc.LinearRegression(mean=0, cov=100, shape=1, scale=1),
        _line,
        cc.LinearRegression(mean=[1, -1], cov=0.05, shape=5, scale=5),
        lambda rng: _line(rng, 0.5),
    ),
)


def _case(prior: Model, columns: Columns) -> Update:
    return Update("", *prior.bind(columns))


def _from_the_prior(setting: Setting, rng: np.random.Generator) -> Update:
    case = _case(setting.weak, setting.usual(rng))
    y = case.prior.simulate(case.prior.sample(1, rng), case.rows, rng)[0]
    return _case(
        setting.weak, dict(case.rows.columns) | {"y": y} | ({"event": 1} if "event" in case.prior.roles else {})
    )


def _overpowered(setting: Setting, rng: np.random.Generator) -> Update:
    """The prior is four times as heavy as the data, and centred on another sample 1.2 to 2 standard errors off."""
    case = _case(setting.weak, setting.usual(rng))
    flat = case.prior.reference_prior()
    name, own = next(iter(flat.posterior(case.rows).marginals.items()))
    while True:
        other = flat.posterior(_case(setting.weak, setting.usual(rng)).rows)
        if 1.2 < abs(other.marginals[name].mean() - own.mean()) / own.std() < 2:
            return Update("", other.tempered(4), case.rows)


class Kind(NamedTuple):
    case: Callable[[Setting, np.random.Generator], Update]
    # The flag that must come first; None where there must be none.
    cause: str | None
    # Flags that would blame the wrong thing.
    innocent: tuple[str, ...] = ()


KINDS = {
    "the model, under a weak prior": Kind(lambda s, rng: _case(s.weak, s.usual(rng)), None),
    "the model, with parameters drawn from that prior": Kind(_from_the_prior, None),
    "a prior in conflict": Kind(lambda s, rng: _case(s.conflicting, s.usual(rng)), "conflict", ("fit", "vagueness")),
    "an overpowering prior": Kind(_overpowered, "sensitivity", ("conflict", "fit", "vagueness")),
    "a wrong likelihood": Kind(lambda s, rng: _case(s.weak, s.wrong(rng)), "fit"),
}


def settings_for(kind: str) -> list[Setting]:
    """Yes-or-no data have no wrong likelihood."""
    return [setting for setting in SETTINGS if setting.wrong or KINDS[kind].cause != "fit"]


def tally(name: str, runs: range) -> Counter[tuple[str, str]]:
    """By model: the tables, those with any flag, and those whose first flag is the cause, with no false blame."""
    kind, settings, counts = KINDS[name], settings_for(name), Counter()
    for run in runs:
        rng, setting = np.random.default_rng([SEED, zlib.crc32(name.encode()), run]), settings[run % len(settings)]
        with isolated():
            flags = [finding.topic for finding in check_prior(kind.case(setting, rng), rng).findings if finding.flagged]
        right = flags[:1] == [kind.cause] and not set(flags) & set(kind.innocent)
        for outcome, happened in {"tables": True, "flagged": bool(flags), "right": right}.items():
            counts[outcome, setting.weak.name] += happened
    return counts
