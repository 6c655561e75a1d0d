"""Every option, declared once, in small groups. The flags and the keys of a case file are made from these.

Whatever a user gives is parsed into the groups at the edge, in `conjcheck` or in `inputs/case_files.py`. All other code
takes the groups.

Nothing heavy is imported here, so that `conjcheck --help` starts at once.
"""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import Field, dataclass, field, fields
from importlib.util import find_spec
from numbers import Integral, Real
from typing import Any, Literal, get_args

from conjcheck.analytic.core.errors import InputError, unknown
from conjcheck.mcmc_models.engines.registry import ENGINES, Engine
from conjcheck.validation.limits import DEFAULT_BUDGET, LOOSEST, require_within

DEFAULT_SAMPLES = 3000
# The range of tolerances.
_TIGHTEST_TOLERANCE = 1e-8
_LOOSEST_TOLERANCE = 0.05

# How draws that were made elsewhere depend on each other. Those of an approximation are independent.
StatedKind = Literal["chains", "ensemble", "independent", "variational"]
Task = Literal["check", "exact", "prior", "calibrate", "same", "plan"]
# A prior as text, or by key.
Keys = str | Mapping[str, Any]


def option(help: str, metavar: str | None = None, *, default: Any = None, commas: bool = False) -> Any:
    """The annotation gives the type. A sequence is a flag that repeats or, with `commas`, one list."""
    return field(default=default, metadata={"help": help, "metavar": metavar, "commas": commas})


def declared(group: type) -> list[Field[Any]]:
    """The group's options that are flags too."""
    return [key for key in fields(group) if key.metadata]


def names_of(group: type) -> list[str]:
    return [key.name for key in fields(group)]


def parse[Group](group: type[Group], given: Mapping[str, Any]) -> Group:
    """The group, from those of the `given` options that belong to it. None stands for an option's default."""
    values = {name: given[name] for name in names_of(group) if given.get(name) is not None}
    return group(**values)


def stated(options: Any) -> dict[str, Any]:
    """Those of a group's options that are not at their defaults."""
    values = {}
    for key in fields(options):
        value = getattr(options, key.name)
        # The types are compared first, since a value may be an array.
        if type(value) is not type(key.default) or value != key.default:
            values[key.name] = value
    return values


def _is_number(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def whole_number(key: str, value: object, least: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{key} must be a whole number from {least}, not {value!r}")
    return int(value)


@dataclass(frozen=True)
class PriorOptions:
    """A model and its priors."""

    model: Sequence[str] | str | None = option(
        "A name from `conjcheck models`, or your own FILE.stan or FILE.py[:NAME]. Repeat to compare.", "NAME"
    )
    prior: Sequence[Keys] = option(
        "'Gamma(2, 1)', 'mean=2, n=1' or reference. Repeat to compare others.", "KEYS", default=()
    )
    prior_from: str | None = option("Take the posterior in a results.json, or its new group, as the prior.", "FILE")
    robust: float | None = option("With a pooled model's results: the share of a vague prior, such as 0.2.", "SHARE")
    prior_case: str | None = option("Which of that file's cases.", "NAME")
    group_prior: Sequence[str] = option("One group's own prior: 'control: Beta(11, 32)'.", "GROUP:PRIOR", default=())
    known: Keys | None = option("The likelihood's constants, such as 'noise_sd=0.2'.", "KEYS")
    # In Python, further conjugate priors are objects: those to compare, and those that some groups have of their own.
    alternatives: Sequence[Any] = ()
    group_priors: Mapping[Any, Any] | None = None

    @property
    def listed(self) -> list[Keys]:
        """`prior` as a list. In Python, one may stand alone."""
        given: Any = self.prior
        return list(given) if isinstance(given, list | tuple) else [given]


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

    y: Sequence[str] | None = option("The data. Repeat for multivariate and multinomial models.", "COLUMN")
    x: Sequence[str] | None = option("A regression input. Repeat for more.", "COLUMN")
    trials: str | None = option("Binomial trials.", "COLUMN")
    exposure: str | None = option("Poisson exposure.", "COLUMN")
    se: str | None = option("The standard error of y, for a meta-analysis.", "COLUMN")
    event: str | None = option("1 for an observed lifetime, 0 for a censored one.", "COLUMN")
    count: str | None = option("How many times each row occurred.", "COLUMN")
    sd: str | None = option("For normal data in summary: the sample sd, with y the mean and count the n.", "COLUMN")
    by: str | None = option("Make a case for each group; or name the groups that a model pools.", "COLUMN")


@dataclass(frozen=True)
class Reading:
    """How a table is read."""

    success: str | int | bool | None = option("The label of y that counts as a success.", "LABEL")
    decimal: Literal[".", ","] | None = option("The decimal mark, where a file is ambiguous.")
    sheet: str | None = option("The sheet of an xlsx file.", "NAME")
    encoding: str | None = option("The encoding, if not UTF-8, UTF-16 or Windows-1252.", "NAME")
    keep_totals: bool = option("Read what looks like a row of totals as data.", default=False)


@dataclass(frozen=True)
class Asking:
    """What a case is called, and what is asked of its posterior."""

    name: str | None = option("The case's name in the report.")
    question: str | None = option("Such as 'rate > 1', '0.05 < p < 0.15' or 'difference > 0'.", "TEXT")
    threshold: float = option("The probability that decides the question.", default=0.95)
    sequential: bool = option("Show the posterior as rows arrive.", default=False)
    sizes: Sequence[int] | None = option("Also run MCMC on the first N rows.", "N,N,...", commas=True)
    versus: str | int | None = option("With by: compare each other group with this one.", "GROUP")
    parameter: str | None = option("The parameter that versus or best compares, if not the first.", "NAME")


@dataclass(frozen=True)
class Modelling:
    """The form of a regression or a ready model."""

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
    """The sizes and true values that a plan tries."""

    n: Sequence[float] | None = option("Trials, exposure or observations in an arm.", "N,N,...", commas=True)
    truth: Sequence[float] | None = option("True values of the parameter to try.", "A,B,...", commas=True)
    control_truth: Sequence[float] | None = option("The control's: one, or one for each.", "A,...", commas=True)
    allocation: float = option("The treated arm's size over the control's.", default=1.0)


@dataclass(frozen=True)
class DrawFiles:
    """Where draws that were made elsewhere are."""

    draws: Sequence[str] = option(
        "Judge these draws: CSV, Parquet, JSON, npz, NetCDF, Zarr or CODA. Repeat for more chains.", "FILE", default=()
    )
    var: Sequence[str] = option("A parameter's name in the draws, or a label's.", "OURS=THEIRS", default=())


@dataclass(frozen=True)
class Drawing:
    """What is known of draws that were made elsewhere."""

    kind: StatedKind | None = option("How the draws depend on each other.  [default: told from their shape]")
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
        if self.kind not in (None, *get_args(StatedKind)):
            raise unknown("kind", self.kind, get_args(StatedKind))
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
    """How closely, and for how long, a model is solved."""

    tolerance: float | None = option("For a model that is solved: the largest error allowed in a CDF.")
    budget: float | None = option(
        "The seconds that solving may take, counted from its work; for draws or a prior, the whole call.  "
        f"[default: {DEFAULT_BUDGET:g}, with draws]",
        "SECONDS",
    )

    def __post_init__(self) -> None:
        least = _TIGHTEST_TOLERANCE
        most = _LOOSEST_TOLERANCE
        if self.tolerance is not None and not (_is_number(self.tolerance) and least <= self.tolerance <= most):
            raise InputError(f"tolerance must be a number from {least:g} to {most:g}, not {self.tolerance!r}")
        if self.budget is not None and not (_is_number(self.budget) and 0 < self.budget < math.inf):
            raise InputError(f"budget must be a positive number of seconds, not {self.budget!r}")
        for key, value in vars(self).items():
            object.__setattr__(self, key, value and float(value))


@dataclass(frozen=True)
class AnalysisOptions:
    """All that a user says of a model, of its table, and of what is wanted from them."""

    priors: PriorOptions = PriorOptions()
    shape: Shape = Shape()
    modelling: Modelling = Modelling()
    roles: Roles = Roles()
    reading: Reading = Reading()
    asking: Asking = Asking()
    deriving: Deriving = Deriving()
    solving: Solving = Solving()

    @classmethod
    def parse(cls, given: Mapping[str, Any]) -> "AnalysisOptions":
        return cls(
            priors=parse(PriorOptions, given),
            shape=parse(Shape, given),
            modelling=parse(Modelling, given),
            roles=parse(Roles, given),
            reading=parse(Reading, given),
            asking=parse(Asking, given),
            deriving=parse(Deriving, given),
            solving=parse(Solving, given),
        )

    def stated(self) -> dict[str, Any]:
        """Every option that is not at its default."""
        values: dict[str, Any] = {}
        for group in fields(self):
            values |= stated(getattr(self, group.name))
        return values

    def columns(self) -> dict[str, Any]:
        """By role: the names of the table's columns or, in Python without a table, the values themselves."""
        control = {role: values for role, values in stated(self.modelling).items() if role.startswith("control_")}
        return stated(self.roles) | control

    def about_the_model(self, besides: Collection[str] = ()) -> list[str]:
        """The names of the stated options that not every solved model takes, `besides` some that this one does.

        A caller refuses them. Every solved model takes the options that say how it is solved and what is asked of it.
        """
        general = {"model", "formula", "name", "question", "threshold", *names_of(Solving), *names_of(Deriving)}
        if self.deriving.best:
            general.add("parameter")
        return [name for name in self.stated() if name not in general and name not in besides]


@dataclass(frozen=True)
class Simulating:
    """The size of a calibration."""

    n: int | None = option("Rows in each simulated table.  [default: 20]")
    simulations: int = option("The number of simulated tables.", default=1000)
    given_data: bool = option(
        "For your own model: draw true values from its posterior, and keep its data.", default=False
    )


def _installed(sampler: object) -> str:
    """The name of a sampler that can run here."""
    name = "pymc" if sampler == "nuts" else sampler
    if not isinstance(name, str) or name not in ENGINES:
        raise unknown("sampler", name, ENGINES)
    if needs := ENGINES[name].needs:
        module, extra = needs
        if not find_spec(module):
            raise InputError(f"the sampler {name} needs the {extra} extra: in a clone, pip install '.[{extra}]'")
    return name


@dataclass(frozen=True)
class Settings:
    """How a case is run. They are stored with its results."""

    task: Task = "check"
    seed: int = option("The same seed gives the same numbers.", default=0)
    sampler: Sequence[str] | str = option(
        f"One of {', '.join(ENGINES)}. Repeat to compare them.", "NAME", default="nutpie"
    )
    geometry: Literal["natural", "whitened"] | None = option(
        "A conjugate model's coordinates: as a user's model has them, or fitted to the data.  [default: whitened]"
    )
    samples: int | None = option("Draws in each chain.")
    chains: int = option("The number of chains; calibrate takes 2.", default=4)
    resolution: float | None = option(
        "For agree, a mean off by this many posterior sds must be caught.  [default: 0.25]"
    )
    sd_resolution: float | None = option("For agree, an sd off by this fraction must be caught.  [default: 0.18]")

    def __post_init__(self) -> None:
        object.__setattr__(self, "seed", whole_number("seed", self.seed, 0))
        object.__setattr__(self, "chains", whole_number("chains", self.chains, 1))
        if self.samples is not None:
            object.__setattr__(self, "samples", whole_number("samples", self.samples, 1))
        samplers = tuple(dict.fromkeys(map(_installed, self.samplers)))
        object.__setattr__(self, "sampler", samplers[0] if len(samplers) == 1 else samplers)
        if self.geometry not in (None, "natural", "whitened"):
            raise unknown("geometry", self.geometry, ("natural", "whitened"))
        for key, most in (("resolution", LOOSEST.resolution), ("sd_resolution", LOOSEST.sd_resolution)):
            value = getattr(self, key)
            if value is not None and not (isinstance(value, Real) and 0 < float(value) <= most):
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
