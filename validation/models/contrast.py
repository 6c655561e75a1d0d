"""The contrast between one parameter in two independent groups, each of which has a conjugate model."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from conjcheck.analytic.core.errors import InputError
from conjcheck.analytic.questions.contrast import Contrast
from conjcheck.analytic.reference import Reference
from conjcheck.validation.advice.contrast import check_contrast
from conjcheck.validation.cases.model import Adviser, CaseModel, SoundDraws, Streams
from conjcheck.validation.cases.parts import TargetRecipe
from conjcheck.validation.cases.posterior import Posterior, Queries, Refusal
from conjcheck.validation.cases.update import Update
from conjcheck.validation.models.conjugate import twin_recipe
from conjcheck.validation.results.records.analyses import Compared


@dataclass(frozen=True)
class ContrastModel(CaseModel):
    treated: Update
    control: Update
    # The parameter, and each arm's data in words.
    compared: Compared
    asked: Queries

    def solve(self, sufficient: float | None) -> Reference | Refusal:
        try:
            return Contrast(self.treated.posterior, self.control.posterior, self.compared.parameter)
        except InputError as error:
            return Refusal(error)

    def queries(self, reference: Reference) -> Queries:
        return self.asked

    @property
    def arms(self) -> Sequence[tuple[TargetRecipe, Reference]]:
        return [(twin_recipe(update), update.reference) for update in (self.treated, self.control)]

    def advisers(self, posterior: Posterior | None, draws: SoundDraws | None, is_brief: bool) -> list[Adviser]:
        assert posterior
        return [lambda rng: check_contrast((self.treated, self.control), self.compared.parameter, posterior)]

    def details(self, posterior: Posterior, streams: Streams) -> dict[str, Any]:
        contrast = posterior.reference
        assert isinstance(contrast, Contrast)
        compared = Compared(
            parameter=self.compared.parameter, arms=self.compared.arms, probability_greater=contrast.probability_greater
        )
        return {"contrast": compared}
