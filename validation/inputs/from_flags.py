"""Cases as text states them: the flags of a command, or a table in a case file."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from io import BytesIO, TextIOWrapper
from pathlib import Path
from typing import Any

from conjcheck.analytic.core.errors import InputError
from conjcheck.validation.cases.case import Case
from conjcheck.validation.catalogue.ready import READY
from conjcheck.validation.catalogue.registry import find_pair
from conjcheck.validation.inputs.closed_form.from_flags import priors_alone, table_cases
from conjcheck.validation.inputs.draw_files.reading import paths_read, read_draws
from conjcheck.validation.inputs.rivals import side_by_side
from conjcheck.validation.inputs.solved.own.model_files import ModelFile
from conjcheck.validation.inputs.sources import sources_of, with_sources
from conjcheck.validation.inputs.tables.files import read_bytes
from conjcheck.validation.options import DrawFiles, Drawing, Modelling, Settings, Solving, take
from conjcheck.validation.results.digests import digest_of_files


@contextmanager
def _as_standard_input(content: bytes) -> Iterator[None]:
    real, sys.stdin = sys.stdin, TextIOWrapper(BytesIO(content))
    try:
        yield
    finally:
        sys.stdin = real


def cases_from_flags(
    given: Mapping[str, Any], folder: Path = Path(), task: str = "check", *, may_run_code: bool = False
) -> list[Case]:
    """`given` holds only the options that were stated. Paths start from `folder`."""
    key = "formula" if "formula" in given else "model"
    models = [given.get(key)] if isinstance(given.get(key), str | None) else list(given[key])
    if key == "formula" and ("model" in given or not all("~" in str(each) for each in models)):
        raise InputError("a formula, such as 'y ~ x', stands in place of the model")
    by_parameter = key == "formula" or all(each in READY for each in models)
    # Each of several models reads the table.
    piped = read_bytes("-") if given.get("data") == "-" and (models[1:] or given.get("prior", ())[1:]) else None

    def build(model: str | None, priors: Sequence[Any]) -> list[Case]:
        own = {
            name: value for name, value in {**given, key: model, "prior": priors or None}.items() if value is not None
        }
        with nullcontext() if piped is None else _as_standard_input(piped):
            return _of_one_model(own, folder, task, may_run_code)

    return side_by_side(models, given.get("prior"), by_parameter, build, given.get("name"))


def _of_one_model(given: Mapping[str, Any], folder: Path, task: str, may_run_code: bool) -> list[Case]:
    options, file = dict(given), ModelFile.named_by(given.get("model"))
    if file and not may_run_code:
        raise InputError("a case file never runs code: give a Python file to --model on the command line")
    overrides, files, drawing = take(options, Settings), DrawFiles(**take(options, DrawFiles)), take(options, Drawing)
    Settings(**overrides)
    if drawing and not files.draws:
        raise InputError(f"{', '.join(drawing)} describes draws from a file, so it needs draws too")
    read = partial(read_draws, files, Drawing(**drawing), folder) if files.draws else None
    data = options.pop("data", None)
    data = folder / data if isinstance(data, str) and data != "-" else data
    draws = paths_read(files, folder)
    new = [folder / given["predict"]] if "predict" in given else []
    options |= {"predict": new[0]} if new else {}

    if file or "formula" in given or given.get("model") in READY:
        from conjcheck.validation.inputs.solved.from_flags import solved_from_flags  # loads PyMC

        cases = solved_from_flags(options, data, task, file, read)
    else:
        _require_closed_form(given)
        cases = priors_alone(options) if task == "prior" and data is None else table_cases(options, data, folder, read)

    stored = [folder / given["prior_from"]] if given.get("prior_from") else []
    inputs = [
        *draws,
        *new,
        *stored,
        *(Path(path) for path in (file and file.path, data) if isinstance(path, str | Path)),
    ]
    cases = [replace(case, inputs=inputs, overrides=overrides) for case in cases]
    cases = with_sources(cases, sources_of(data, given, draws))
    cases = [_depending_on(case, new, "predict") for case in cases] if new else cases
    return [_depending_on(case, draws, repr([files.var, drawing])) if case.read_draws else case for case in cases]


def _require_closed_form(given: Mapping[str, Any]) -> None:
    if "model" in given:
        find_pair(given["model"])
    for key in (*take(dict(given), Solving), *take(dict(given), Modelling)):
        raise InputError(f"{key} is for a model that is solved; this one has a closed form")


def _depending_on(case: Case, unread: Sequence[Path], how: str) -> Case:
    """Draws that are not read yet, and new rows, enter the fingerprint as the bytes of their files."""

    def content() -> Any:
        own = case.content and case.content()
        try:
            return own and [own, how, digest_of_files(unread)]
        except OSError:  # reading them will say why
            return None

    return replace(case, content=content)
