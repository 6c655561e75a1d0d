"""The two models of a comparison, as Python or the command line gives them."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from conjcheck.analytic.core.errors import InputError
from conjcheck.analytic.solver.solution import Solution
from conjcheck.analytic.updating.model import Model
from conjcheck.analytic.updating.posterior import ClosedForm
from conjcheck.front_ends.closed_form.model import ClosedFormModel
from conjcheck.front_ends.interface import ProbabilisticModel
from conjcheck.front_ends.registry import KINDS_OF_MODEL, is_model, open_model
from conjcheck.validation.inputs.solved.drafts import Draft
from conjcheck.validation.inputs.solved.from_flags import file_drafts
from conjcheck.validation.inputs.solved.model_files import ModelFile
from conjcheck.validation.inputs.two_fits import is_fit
from conjcheck.validation.options import AnalysisOptions
from conjcheck.validation.results.records.sameness import Party

_ORDERS = ("first", "second")


class TwoModels(NamedTuple):
    models: list[ProbabilisticModel]
    parties: list[Party]


def from_python(a: Any, b: Any) -> TwoModels:
    return _described([_opened(model, order) for model, order in zip((a, b), _ORDERS, strict=True)])


def _opened(model: Any, order: str) -> ProbabilisticModel:
    if isinstance(model, Model):
        bound, _ = model.require_proper().bind({})
        return ClosedFormModel(ClosedForm(bound, model.evidence_of_update()))
    if isinstance(model, Solution) and isinstance(model._draft, Draft):
        return model._draft.model
    if not is_model(model):
        problem = f"the {order} model must be a conjugate posterior, {KINDS_OF_MODEL}; not {type(model).__name__}"
        if not isinstance(model, str | Path) and is_fit(model):
            problem += ". Two fits are compared by conjcheck.compare"
        raise InputError(problem)
    return open_model(model)


def from_files(texts: Sequence[str], data: Sequence[Path]) -> tuple[TwoModels, list[Path]]:
    """One file of `data` serves each model that takes any; two serve one each. Also gives the files that were read."""
    if len(data) > len(texts):
        raise InputError("--data is given once for both models, or once for each")
    files = []
    for text in texts:
        file = ModelFile.named_by(text)
        if file is None:
            raise InputError(f"{text}: a model is FILE.stan, FILE.py or FILE.py:NAME")
        files.append(file)
    is_shared = len(data) == 1
    own_data: Sequence[Path | None] = [*data, *data] if is_shared else data or [None, None]
    models = []
    for file, path in zip(files, own_data, strict=True):
        if is_shared and not file.is_stan and not file.takes_data():
            path = None
        (draft,) = file_drafts(file, path, AnalysisOptions.parse({})).drafts
        models.append(draft.model)
    names = [Path(text).name for text in texts]
    return _described(models, names if len(set(names)) > 1 else texts), [*(file.path for file in files), *data]


def beside_conjugate(reference: ClosedForm, model: Any) -> TwoModels:
    two = _described([ClosedFormModel(reference), _opened(model, "second")])
    for party, title in zip(two.parties, ("the stated model", "your model"), strict=True):
        party.title = title
    two.parties[0].is_stated = True
    return two


def _described(models: list[ProbabilisticModel], file_names: Sequence[str] = ()) -> TwoModels:
    """Each is called by its file, or else by its kind, or else by its place."""
    names = list(file_names) or [model.noun for model in models]
    if names[0] == names[1]:
        names = [f"{order} {model.noun}" for order, model in zip(_ORDERS, models, strict=True)]
    parties = []
    for model, name in zip(models, names, strict=True):
        title = name if name in file_names else f"the {name}"
        parties.append(Party(title=title, name=name, statement=model.describe().statement))
    return TwoModels(models, parties)
