"""One question to answer: an exact answer, and perhaps draws to hold against it."""

import hashlib
import json
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.reference import Reference
from conjcheck.validation.cases.draws.drawn import Drawn
from conjcheck.validation.options import Settings
from conjcheck.validation.results.records import CaseRecord


def digest_of(arrays: Mapping[str, Array], context: object) -> str:
    digest = hashlib.sha256(json.dumps(context).encode())
    for name, values in sorted(arrays.items()):
        digest.update(f"{name}{values.shape}".encode())
        for start in range(0, len(values), 1_000_000):
            # Adding zero makes -0.0 and 0.0 the same bytes.
            digest.update(np.ascontiguousarray(values[start : start + 1_000_000] + 0.0, dtype="<f8"))
    return digest.hexdigest()


@dataclass(frozen=True)
class Case(ABC):
    name: str
    _: KW_ONLY
    source: str | None = None
    notes: Sequence[str] = ()
    # About the whole table, and so given to the first of its cases alone.
    table_notes: Sequence[str] = ()
    # The files that were read, which no report may replace.
    inputs: Sequence[Path] = ()
    draws: Drawn | None = None
    # The case file's own sampler, samples and so on.
    overrides: Mapping[str, Any] = field(default_factory=dict)
    # Where samplers are compared: the target, which is the name that the case had before it got a sampler.
    contest: str | None = None
    wants_advice: bool = True

    @property
    @abstractmethod
    def reference(self) -> Reference: ...

    @property
    def judged(self) -> Reference:
        """What draws are held against."""
        return self.reference

    @abstractmethod
    def blank_record(self) -> CaseRecord:
        """The record of the input alone."""

    def fingerprint(self, settings: Settings) -> str | None:
        """Changes with anything that could change the record. Without one, the record is never reused."""
        return None

    def _identity(self) -> list[Any]:
        return [self.name]

    def generator(self, seed: int, purpose: str) -> np.random.Generator:
        """A stream that depends on the case's content alone, not on its place in the queue."""
        return np.random.default_rng([seed, int(digest_of({}, [*self._identity(), purpose]), 16)])


@dataclass(frozen=True)
class AnswerCase(Case):
    """An exact answer that comes with no word of its prior or data."""

    answer: Reference

    @property
    def reference(self) -> Reference:
        return self.answer

    def blank_record(self) -> CaseRecord:
        answer = self.answer
        return CaseRecord(
            name=self.name, model=answer.name, statement=answer.statement, n=0, prior={}, notes=list(self.notes)
        )
