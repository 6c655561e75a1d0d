"""Every option, declared once. The flags, the keys of a case file and Python's keywords are all made from these.

Nothing heavy is imported here, so that `conjcheck --help` starts at once.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import Field, dataclass, field, fields
from importlib.util import find_spec
from numbers import Integral, Real
from typing import Any, Literal, get_args

from conjcheck.analytic.core.errors import InputError, unknown
from conjcheck.mcmc_models.engines.registry import ENGINES, Engine, Kind
from conjcheck.validation.limits import LOOSEST, require_within

DEFAULT_SAMPLES = 3000
_TIGHTEST, _LOOSEST = 1e-8, 0.05  # tolerances
Keys = str | Mapping[str, Any]


def option(help: str, metavar: str | None = None, *, default: Any = None, commas: bool = False) -> Any:
    """The annotation gives the type. A sequence is a flag that repeats or, with `commas`, one list."""
    return field(default=default, metadata={"help": help, "metavar": metavar, "commas": commas})


def declared(group: type) -> list[Field[Any]]:
    return [key for key in fields(group) if key.metadata]


def take(given: dict[str, Any], group: type) -> dict[str, Any]:
    """Removes the group's options from `given`, and returns them."""
    return {key.name: given.pop(key.name) for key in declared(group) if key.name in given}


def _is_number(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def whole_number(key: str, value: object, least: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{key} must be a whole number from {least}, not {value!r}")
    return int(value)


@dataclass(frozen=True)
class Priors:
    """A model and its priors as text. Python states them as objects."""

    model: Sequence[str] | str | None = option(
        "A name from `conjcheck models`, or your own FILE.py[:NAME]. Repeat to compare.", "NAME"
    )
    prior: Sequence[Keys] = option(
        "'Gamma(2, 1)', 'mean=2, n=1' or reference. Repeat to compare others.", "KEYS", default=()
    )
    prior_from: str | None = option("Take the posterior in a results.json, or its new group, as the prior.", "FILE")
    robust: float | None = option("With a pooled model's results: the share of a vague prior, such as 0.2.", "SHARE")
    prior_case: str | None = option("Which of that file's cases.", "NAME")
    group_prior: Sequence[str] = option("One group's own prior: 'control: Beta(11, 32)'.", "GROUP:PRIOR", default=())
    known: Keys | None = option("The likelihood's constants, such as 'noise_sd=0.2'.", "KEYS")


@dataclass(frozen=True)
class Shape:
    """Options that go to the model's class as they are."""

    labels: Sequence[str | int] | None = option(
        "Categories or dimensions, in the prior's order.", "A,B,...", commas=True
    )
    no_intercept: bool = option("Regression without an intercept.", default=False)
    degree: int | None = option("The degree of a polynomial basis.")
    basis: str | None = option("polynomial (the default), gaussian or sigmoid.", "NAME")
    centres: Sequence[float] | None = option("Centres of a gaussian or sigmoid basis.", "A,B,...", commas=True)
    width: float | None = option("The width of a gaussian or sigmoid basis.")


@dataclass(frozen=True)
class Roles:
    """The columns of a table. In Python, without a table, they are the values themselves."""

    y: Sequence[str] = option("The data. Repeat for multivariate and multinomial models.", "COLUMN", default=())
    x: Sequence[str] = option("A regression input. Repeat for more.", "COLUMN", default=())
    trials: str | None = option("Binomial trials.", "COLUMN")
    exposure: str | None = option("Poisson exposure.", "COLUMN")
    se: str | None = option("The standard error of y, for a meta-analysis.", "COLUMN")
    event: str | None = option("1 for an observed lifetime, 0 for a censored one.", "COLUMN")
    count: str | None = option("How many times each row occurred.", "COLUMN")
    sd: str | None = option("For normal data in summary: the sample sd, with y the mean and count the n.", "COLUMN")
    by: str | None = option("Make a case for each group; or name the groups that a model pools.", "COLUMN")


@dataclass(frozen=True)
class Reading:
    success: str | int | bool | None = option("The label of y that counts as a success.", "LABEL")
    decimal: Literal[".", ","] | None = option("The decimal mark, where a file is ambiguous.")
    sheet: str | None = option("The sheet of an xlsx file.", "NAME")
    encoding: str | None = option("The encoding, if not UTF-8, UTF-16 or Windows-1252.", "NAME")
    keep_totals: bool = option("Read what looks like a row of totals as data.", default=False)


@dataclass(frozen=True)
class Asking:
    name: str | None = option("The case's name in the report.")
    question: str | None = option("Such as 'rate > 1', '0.05 < p < 0.15' or 'difference > 0'.", "TEXT")
    threshold: float = option("The probability that decides the question.", default=0.95)
    sequential: bool = option("Show the posterior as rows arrive.", default=False)
    sizes: Sequence[int] | None = option("Also run MCMC on the first N rows.", "N,N,...", commas=True)
    versus: str | int | None = option("With by: compare each other group with this one.", "GROUP")
    parameter: str | None = option("The parameter that versus or best compares, if not the first.", "NAME")


@dataclass(frozen=True)
class Modelling:
    formula: Sequence[str] | str | None = option(
        "In place of a model: a regression such as 'weight ~ group + (1|plot)'. Repeat to compare.", "TEXT"
    )
    family: str | None = option("gaussian (the default), bernoulli, poisson and others.", "NAME")
    link: str | None = option("The link, if not the family's usual one.", "NAME")
    times: Sequence[float] | None = option("For weibull: when to give survival probabilities.", "A,B,...", commas=True)
    correlated: bool = option("Let a group's varying effects be correlated, as lme4 does.", default=False)
    control_y: str | None = option("For a meta-analysis from counts: the control arm's events.", "COLUMN")
    control_trials: str | None = option("The control arm's size.", "COLUMN")
    measure: str | None = option("risk-ratio, odds-ratio (the default) or risk-difference.", "NAME")


@dataclass(frozen=True)
class Deriving:
    """What is wanted beyond the parameters. In Python, `predict` may be the table itself."""

    derive: Sequence[str] = option("A function of the parameters: 'rr=exp(mu)'. Repeat for more.", "TEXT", default=())
    predict: str | None = option("A table of new rows to predict.", "FILE")
    best: bool = option("Each group's chance of being the greatest, and its expected loss.", default=False)


@dataclass(frozen=True)
class Planning:
    n: Sequence[float] | None = option("Trials, exposure or observations in an arm.", "N,N,...", commas=True)
    truth: Sequence[float] | None = option("True values of the parameter to try.", "A,B,...", commas=True)
    control_truth: Sequence[float] | None = option("The control's: one, or one for each.", "A,...", commas=True)
    allocation: float = option("The treated arm's size over the control's.", default=1.0)


@dataclass(frozen=True)
class DrawFiles:
    draws: Sequence[str] = option(
        "Judge these draws: CSV, Parquet, JSON, npz, NetCDF, Zarr or CODA. Repeat for more chains.", "FILE", default=()
    )
    var: Sequence[str] = option("A parameter's name in the draws, or a label's.", "OURS=THEIRS", default=())


@dataclass(frozen=True)
class Drawing:
    """What is known of draws that were made elsewhere."""

    kind: Kind | None = option("How the draws depend on each other.  [default: told from their shape]")
    # In Python, these three may also be the values themselves.
    log_weights: str | None = option("The variable or column that holds each draw's log weight.", "NAME")
    weights: str | None = option("The same for weights that are not logarithms.", "NAME")
    repeats: str | None = option("The same for the number of steps that a chain stayed at each draw.", "NAME")
    log_evidence: Sequence[float] | None = option("The sampler's estimate of it.", "ESTIMATE,ERROR", commas=True)

    @property
    def weighting(self) -> dict[str, Any]:
        """Whichever of log_weights, weights and repeats is stated."""
        options = {"log_weights": self.log_weights, "weights": self.weights, "repeats": self.repeats}
        return {key: value for key, value in options.items() if value is not None}

    def __post_init__(self) -> None:
        if len(self.weighting) > 1:
            raise InputError(f"give only one of {' and '.join(self.weighting)}")
        if self.kind not in (None, *get_args(Kind)):
            raise unknown("kind", self.kind, get_args(Kind))
        if self.log_evidence is not None:
            try:
                estimate, error = map(float, self.log_evidence)
            except (TypeError, ValueError):
                estimate = error = math.nan
            if not (math.isfinite(estimate) and 0 <= error < math.inf):
                raise InputError(f"log_evidence must be an estimate and its standard error, not {self.log_evidence!r}")
            object.__setattr__(self, "log_evidence", (estimate, error))


@dataclass(frozen=True)
class Solving:
    tolerance: float | None = option("For a model that is solved: the largest error allowed in a CDF.")
    budget: float | None = option("For a model that is solved: the counted seconds that it may take.", "SECONDS")

    def __post_init__(self) -> None:
        if self.tolerance is not None and not (_is_number(self.tolerance) and _TIGHTEST <= self.tolerance <= _LOOSEST):
            raise InputError(f"tolerance must be a number from {_TIGHTEST:g} to {_LOOSEST:g}, not {self.tolerance!r}")
        if self.budget is not None and not (_is_number(self.budget) and 0 < self.budget < math.inf):
            raise InputError(f"budget must be a positive number of seconds, not {self.budget!r}")
        for key, value in vars(self).items():
            object.__setattr__(self, key, value and float(value))


@dataclass(frozen=True)
class Simulating:
    n: int | None = option("Rows in each simulated table.  [default: 20]")
    simulations: int = option("The number of simulated tables.", default=1000)
    given_data: bool = option(
        "For your own model: draw true values from its posterior, and keep its data.", default=False
    )


def _installed(sampler: object) -> str:
    name = "pymc" if sampler == "nuts" else sampler
    if not isinstance(name, str) or name not in ENGINES:
        raise unknown("sampler", name, ENGINES)
    if (needs := ENGINES[name].needs) and not find_spec(needs[0]):
        raise InputError(f"the sampler {name} needs the {needs[1]} extra: in a clone, pip install '.[{needs[1]}]'")
    return name


@dataclass(frozen=True)
class Settings:
    task: Literal["check", "exact", "prior", "calibrate", "plan"] = "check"
    seed: int = option("The same seed gives the same numbers.", default=0)
    sampler: Sequence[str] | str = option(
        f"One of {', '.join(ENGINES)}. Repeat to compare them.", "NAME", default="nutpie"
    )
    geometry: Literal["natural", "whitened"] | None = option(
        "A twin's coordinates: as a user's model has them, or fitted to the data.  [default: whitened]"
    )
    samples: int | None = option("Draws in each chain.")
    chains: int = option("The number of chains; calibrate takes 2.", default=4)
    resolution: float | None = option(
        "For agree, a mean off by this many posterior sds must be caught.  [default: 0.25]"
    )
    sd_resolution: float | None = option("For agree, an sd off by this fraction must be caught.  [default: 0.18]")

    def __post_init__(self) -> None:
        for key, least in (("seed", 0), ("chains", 1), *[("samples", 1)] * (self.samples is not None)):
            object.__setattr__(self, key, whole_number(key, getattr(self, key), least))
        samplers = tuple(dict.fromkeys(map(_installed, self.samplers)))
        object.__setattr__(self, "sampler", samplers[0] if len(samplers) == 1 else samplers)
        if self.geometry not in (None, "natural", "whitened"):
            raise unknown("geometry", self.geometry, ("natural", "whitened"))
        for key, most in LOOSEST._asdict().items():
            if (value := getattr(self, key)) is not None and not (isinstance(value, Real) and 0 < float(value) <= most):
                raise InputError(f"{key} must be above 0 and at most {most}, not {value!r}")
        require_within("chains", self.chains)
        require_within("draws in a run", self.chains * (self.samples or DEFAULT_SAMPLES))

    @property
    def samplers(self) -> Sequence[Any]:
        return self.sampler if isinstance(self.sampler, list | tuple) and self.sampler else [self.sampler]

    @property
    def engine(self) -> Engine:
        if not isinstance(self.sampler, str):
            raise InputError(f"{self.task} takes one sampler")
        return ENGINES[self.sampler]
