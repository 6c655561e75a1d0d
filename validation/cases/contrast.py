"""One group against another."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from conjcheck.analytic.questions.contrast import Contrast
from conjcheck.validation.cases.case import Case, digest_of
from conjcheck.validation.cases.questions import Question
from conjcheck.validation.cases.table import TableCase
from conjcheck.validation.options import Settings
from conjcheck.validation.results.records import CaseRecord, Compared, ComparedArm
from conjcheck.validation.results.wording import plural


def _arm(case: TableCase) -> ComparedArm:
    record = case.blank_record()
    amount = record.amount or plural(record.n, "observation")
    return ComparedArm(group=case.group or "", amount=amount, prior={} if record.reference_prior else record.prior)


@dataclass(frozen=True)
class ContrastCase(Case):
    arms: tuple[TableCase, TableCase]
    parameter: str
    question: Question | None = None

    @cached_property
    def reference(self) -> Contrast:
        return Contrast(self.arms[0].posterior, self.arms[1].posterior, self.parameter)

    def _identity(self) -> list[Any]:
        return [self.parameter, *(arm._identity() for arm in self.arms)]

    def fingerprint(self, settings: Settings) -> str:
        return digest_of({}, [self.name, self.parameter, self.question, *(a.fingerprint(settings) for a in self.arms)])

    def blank_record(self) -> CaseRecord:
        first = self.arms[0].blank_record()
        return CaseRecord(
            name=self.name,
            model=first.model,
            statement=self.arms[0].prior.statement.split(";")[0],
            n=round(sum(arm.rows.n for arm in self.arms)),
            amount=first.amount and " vs ".join(_arm(arm).amount for arm in self.arms),
            prior={},
            known=first.known,
            contrast=Compared(parameter=self.parameter, arms=[_arm(arm) for arm in self.arms]),
        )
