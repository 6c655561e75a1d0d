"""A built-in hard target. The case holds only its name, so it travels to other processes."""

from dataclasses import asdict, dataclass
from functools import cache

from conjcheck.analytic.reference import Reference
from conjcheck.analytic.solver.solve import solve
from conjcheck.validation.cases.case import Case, digest_of
from conjcheck.validation.catalogue.hard import HARD, Hard
from conjcheck.validation.options import Settings
from conjcheck.validation.results.records import CaseRecord
from conjcheck.validation.results.storage import versions

_TOLERANCE = 1e-5


@cache
def _answer(hard: Hard) -> Reference:
    from conjcheck.mcmc_models.compile.traced import TracedModel

    return hard.closed_form or solve(TracedModel(hard.model), _TOLERANCE, None, hard.name)


@dataclass(frozen=True)
class HardCase(Case):
    target: str

    @property
    def hard(self) -> Hard:
        return HARD[self.target]

    @property
    def reference(self) -> Reference:
        return _answer(self.hard)

    def _identity(self) -> list[str]:
        return [self.target]

    def fingerprint(self, settings: Settings) -> str:
        return digest_of({}, [self.name, self.target, asdict(settings), self.overrides, versions()])

    def blank_record(self) -> CaseRecord:
        return CaseRecord(name=self.name, model=self.target, statement=self.hard.about, n=0, prior={})
