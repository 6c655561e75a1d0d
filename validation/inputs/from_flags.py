"""Jobs as text states them: the flags of a command, or a table in a case file."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from conjcheck.analytic.core.errors import InputError
from conjcheck.validation.cases.case import Case, Job
from conjcheck.validation.catalogue.ready import READY
from conjcheck.validation.inputs.closed_form.from_flags import closed_form_from_flags
from conjcheck.validation.inputs.draw_files.reading import DrawsInFiles
from conjcheck.validation.inputs.given_draws import read_for_case, sole_case
from conjcheck.validation.inputs.rivals import side_by_side
from conjcheck.validation.inputs.solved.from_flags import file_cases, named_cases
from conjcheck.validation.inputs.solved.model_files import ModelFile
from conjcheck.validation.inputs.sources import sources_of, with_sources
from conjcheck.validation.inputs.tables.files import Piped
from conjcheck.validation.options import AnalysisOptions, DrawFiles, Drawing, Settings, Task, parse, stated


@dataclass(frozen=True)
class StatedAnalysis:
    """One command's flags, or one table of a case file, once they are parsed."""

    # A path, what was piped in, columns by name, or None.
    data: Any
    options: AnalysisOptions
    draws: DrawsInFiles | None
    # Where the paths of other files start from.
    folder: Path

    @classmethod
    def parse(cls, given: Mapping[str, Any], folder: Path = Path()) -> "StatedAnalysis":
        """`given` holds only the options that were stated."""
        options = AnalysisOptions.parse(given)
        if options.deriving.predict is not None:
            options = replace(options, deriving=replace(options.deriving, predict=folder / given["predict"]))
        files = parse(DrawFiles, given)
        drawing = parse(Drawing, given)
        if stated(drawing) and not files.draws:
            raise InputError(f"{', '.join(stated(drawing))} describes draws from a file, so it needs draws too")
        draws = DrawsInFiles(files, drawing, folder) if files.draws else None
        return cls(_table_source(given.get("data"), folder), options, draws, folder)

    @property
    def models(self) -> list[str | None]:
        """The formulas or the names of the models. A stored prior may stand in for a name, which is then None."""
        formulas = self.options.modelling.formula
        names = self.options.priors.model
        given = names if formulas is None else formulas
        models: list[str | None] = [given] if isinstance(given, str | None) else list(given)
        if formulas is not None and (names is not None or not all("~" in str(model) for model in models)):
            raise InputError("a formula, such as 'y ~ x', stands in place of the model")
        return models

    @property
    def model_files(self) -> list[ModelFile]:
        return [file for model in self.models if (file := ModelFile.named_by(model, self.folder))]

    @property
    def files(self) -> list[Path]:
        """All that are read."""
        files = self.draws.paths() if self.draws else []
        if self.options.deriving.predict is not None:
            files.append(Path(self.options.deriving.predict))
        if self.options.priors.prior_from:
            files.append(self.folder / self.options.priors.prior_from)
        files += [file.path for file in self.model_files]
        if isinstance(self.data, Path):
            files.append(self.data)
        elif isinstance(self.data, Piped):
            files.append(Path("-"))
        return files


def _table_source(data: Any, folder: Path) -> Any:
    if data == "-":
        return Piped.read()  # once, though several models may each read the table
    return folder / data if isinstance(data, str) else data


def jobs_from_flags(analysis: StatedAnalysis, settings: Settings, *, may_run_code: bool = False) -> list[Job]:
    """They lack their draws, which `with_draws` adds. Only with `may_run_code` may a model be a Python file."""
    options = analysis.options
    models = analysis.models
    if not may_run_code and not all(file.is_stan for file in analysis.model_files):
        raise InputError("a case file never runs code: give a Python file to --model on the command line")
    by_parameter = options.modelling.formula is not None or all(model in READY for model in models)
    cases = side_by_side(models, options, partial(_of_one_model, analysis, settings.task), by_parameter=by_parameter)
    draw_files = analysis.draws.paths() if analysis.draws else []
    cases = with_sources(cases, sources_of(analysis.data, options, draw_files))
    files = analysis.files
    return [Job(case, settings, files=files) for case in cases]


def with_draws(jobs: Sequence[Job], draws: DrawsInFiles | None) -> list[Job]:
    """The jobs of one analysis, with its draws read, if it has any."""
    if draws is None:
        return list(jobs)
    case = sole_case([job.case for job in jobs])
    return [replace(jobs[0], draws=read_for_case(case, draws, DrawsInFiles.read))]


def _of_one_model(analysis: StatedAnalysis, task: Task, model: str | None, options: AnalysisOptions) -> list[Case]:
    if file := ModelFile.named_by(model, analysis.folder):
        return file_cases(file, analysis.data, options)
    if model is not None and (options.modelling.formula is not None or model in READY):
        return named_cases(model, analysis.data, options, task)
    options = replace(options, priors=replace(options.priors, model=model))
    return closed_form_from_flags(analysis.data, options, task, analysis.folder)
