"""The records of the numbers behind the figures."""

from typing import Literal

from conjcheck.validation.results.records.base import Number, Record, Summary


class Curve(Record):
    """Densities in equal bins from `lower` to `upper`, by series."""

    title: str
    lower: float
    upper: float
    discrete: bool = False
    series: dict[str, list[float]]
    mark: Number = None
    # On a log scale, the bins are equal in the logarithm and the densities are those of the logarithm.
    scale: Literal["linear", "log"] = "linear"


class Ecdf(Record):
    """ECDF minus the uniform CDF at equal steps from 0 to 1, with a simultaneous 95% band."""

    title: str
    difference: list[float]
    lower: list[float]
    upper: list[float]


class Simplex(Record):
    """Clouds of points, by title. Each point is three probabilities, which `labels` name."""

    labels: list[str]
    points: dict[str, list[list[float]]]


class Plots(Record):
    """The figures of a case's posterior, and of any draws beside it."""

    densities: list[Curve] = []
    ecdfs: list[Ecdf] = []
    predictives: list[Curve] = []
    simplex: Simplex | None = None


class LineFrame(Record):
    """Two weights after n rows: the last row's likelihood and the posterior on a grid, and sampled lines."""

    n: int
    likelihood: list[list[float]] | None
    posterior: list[list[float]] | None
    extent: list[float]
    x: list[float]
    lines: list[list[float]]
    points: list[list[float]]
    # Where the posterior's grid lies, if not over all of `extent`.
    posterior_extent: list[float] | None = None


class Sequential(Record):
    """The posterior as rows arrive. `parameters` holds, by parameter and statistic, a value for each of `sizes`."""

    sizes: list[float]
    parameters: dict[str, dict[str, list[Number]]]
    weights: list[str] = []
    frames: list[LineFrame] = []
    simplex: Simplex | None = None


class Survival(Record):
    """The fitted curve with its 95% band, and the (time, survival) steps of the Kaplan-Meier estimate."""

    times: list[float]
    lower: list[float]
    median: list[float]
    upper: list[float]
    steps: list[list[float]]
    # How many lifetimes there are, and how many of them ended in an event.
    rows: Number = None
    events: Number = None
    # The fitted median lifetime. A number that lies past the longest lifetime is None.
    median_lifetime: Summary | None = None
