"""One question to answer, and the settings that it is answered under."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from numbers import Integral, Real
from typing import Any, Literal

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.errors import InputError, unknown
from conjcheck.analytic.core.rows import Rows
from conjcheck.analytic.updating.model import Model, plain
from conjcheck.validation.cases.questions import Question
from conjcheck.validation.limits import require_within
from conjcheck.validation.results.records import CaseRecord
from conjcheck.validation.results.storage import versions

SAMPLER_NAMES = ("nutpie", "pymc", "metropolis", "slice")
DEFAULT_SAMPLES = 3000


def whole_number(key: str, value: object, least: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{key} must be a whole number from {least}, not {value!r}")
    return int(value)


@dataclass(frozen=True)
class Settings:
    task: Literal["check", "exact", "prior", "calibrate"] = "check"
    seed: int = 0
    sampler: str = "nutpie"
    samples: int | None = None
    chains: int = 4
    resolution: float | None = None

    def __post_init__(self) -> None:
        for key, least in (("seed", 0), ("chains", 1), *[("samples", 1)] * (self.samples is not None)):
            object.__setattr__(self, key, whole_number(key, getattr(self, key), least))
        if self.sampler == "nuts":
            object.__setattr__(self, "sampler", "pymc")
        if self.sampler not in SAMPLER_NAMES:
            raise unknown("sampler", self.sampler, SAMPLER_NAMES)
        if self.resolution is not None and not (isinstance(self.resolution, Real) and 0 < self.resolution <= 0.25):
            raise InputError(f"resolution must be above 0 and at most 0.25, not {self.resolution!r}")
        require_within("chains", self.chains)
        require_within("draws in a run", self.chains * (self.samples or DEFAULT_SAMPLES))


def _digest(arrays: Mapping[str, Array], context: object) -> str:
    digest = hashlib.sha256(json.dumps(context).encode())
    for name, values in sorted(arrays.items()):
        digest.update(f"{name}{values.shape}".encode())
        for start in range(0, len(values), 1_000_000):
            # Adding zero makes -0.0 and 0.0 the same bytes.
            digest.update(np.ascontiguousarray(values[start : start + 1_000_000] + 0.0, dtype="<f8"))
    return digest.hexdigest()


def stated(model: Model) -> dict[str, Any]:
    """The model's keys as strict JSON; an infinite sd is null."""
    return {key: None if value == "inf" else value for key, value in plain(model.given("prior")).items()}


@dataclass(frozen=True)
class Case:
    name: str
    prior: Model
    rows: Rows
    left_out: int = 0
    source: str | None = None
    notes: Sequence[str] = ()
    group: str | None = None
    alternatives: Sequence[Model] = ()
    question: Question | None = None
    sequential: bool = False
    # The sequential case whose first rows these are.
    stage_of: str | None = None
    draws: Mapping[str, Array] | None = None
    # `prior` is a posterior whose own prior and data are not known.
    is_bare_posterior: bool = False
    # The case file's own sampler, samples and so on.
    overrides: Mapping[str, Any] = field(default_factory=dict)

    @cached_property
    def posterior(self) -> Model:
        return self.prior.posterior(self.rows).require_proper()

    @cached_property
    def data_sha256(self) -> str:
        """Of the values as parsed, so that it is the same however the file was saved."""
        return _digest(self.rows.columns, getattr(self.prior, "labels", None))

    def generator(self, seed: int, purpose: str) -> np.random.Generator:
        """A stream that depends on the case's content alone, not on its place in the queue."""
        key = _digest({}, [self.data_sha256, self.prior.name, self.group, purpose])
        return np.random.default_rng([seed, int(key, 16)])

    def fingerprint(self, settings: Settings) -> str:
        """Changes with anything that could change the record."""
        priors = [model.state() for model in (self.prior, *self.alternatives)]
        about = [
            self.name,
            self.source,
            self.notes,
            self.group,
            self.left_out,
            self.question,
            self.sequential,
            self.stage_of,
        ]
        return _digest(
            self.draws or {}, [self.data_sha256, priors, about, asdict(settings), self.overrides, versions()]
        )

    def blank_record(self) -> CaseRecord:
        known = plain(self.prior.likelihood_model().given("known"))
        return CaseRecord(
            name=self.name,
            model=self.prior.name,
            statement=self.prior.statement,
            source=self.source,
            notes=list(self.notes),
            group=self.group,
            stage_of=self.stage_of,
            n=round(self.rows.n),
            left_out=self.left_out,
            prior=stated(self.prior),
            known=known,
            reference_prior=self.prior.is_reference,
            data_sha256=None if self.is_bare_posterior else self.data_sha256,
        )
