"""A case, which is one question to answer, and the job of running it."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from conjcheck.analytic.core.errors import InputError
from conjcheck.validation.cases.draws.drawn import Drawn
from conjcheck.validation.cases.model import CaseModel
from conjcheck.validation.options import Settings
from conjcheck.validation.results.digests import digest_of
from conjcheck.validation.results.records.case import CaseRecord
from conjcheck.validation.results.storage import versions


@dataclass(frozen=True)
class Case:
    """Every kind of input builds these. A case is light, as nothing is solved yet, and can go to another process."""

    # The record of the input alone.
    description: CaseRecord
    model: CaseModel
    # What its random streams depend on, so that they do not depend on its place in the queue.
    identity: Sequence[Any]
    # All else that its record depends on, as JSON. If that is not known, no record of it is ever reused.
    content: Any = None
    # Where it is ranked among other groups: the parameter to rank by, if not the first.
    ranked_by: str | None = None
    wants_reference: bool = True

    @property
    def name(self) -> str:
        return self.description.name

    @property
    def group(self) -> str | None:
        return self.description.group

    def described(self, **changes: Any) -> "Case":
        return replace(self, description=self.description.model_copy(update=changes))

    def without_reference(self) -> "Case":
        if self.model.front_end is None:
            raise InputError(
                "only a model that would be solved can do without its reference; this one has a closed form"
            )
        return replace(self, wants_reference=False)

    def generator(self, seed: int, purpose: str) -> np.random.Generator:
        """A random stream for this case and purpose alone."""
        return np.random.default_rng([seed, int(digest_of({}, [*self.identity, purpose]), 16)])


@dataclass(frozen=True)
class Job:
    """A case, and how it is to be run."""

    case: Case
    settings: Settings
    # Draws that were made elsewhere. Without them, a check samples the model.
    draws: Drawn | None = None
    with_advice: bool = True
    # The files that were read, which no report may replace.
    files: Sequence[Path] = ()

    def fingerprint(self) -> str | None:
        """A hash that changes with anything that could change the record."""
        case = self.case
        if case.content is None:
            return None
        about = [case.description.model_dump_json(), case.content, case.ranked_by, case.wants_reference]
        about += [self.with_advice, asdict(self.settings), versions()]
        arrays = {}
        if self.draws:
            arrays = dict(self.draws.values)
            if self.draws.log_weights is not None:
                arrays["log weights"] = self.draws.log_weights
            if self.draws.recorded:
                arrays["recorded log density"] = self.draws.recorded.values
            about += [self.draws.kind, self.draws.divergences, self.draws.log_evidence, self.draws.notes]
            about.append(self.draws.origin)
        return digest_of(arrays, about)
