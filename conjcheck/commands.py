"""What each command does. Each parses the flags that were given, does its work, and returns the exit status."""

import json
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from conjcheck.analytic.core.errors import InputError
from conjcheck.analytic.updating.model import Model
from conjcheck.reports.content.table import Table
from conjcheck.reports.formats import terminal
from conjcheck.session import Flags, Session, console
from conjcheck.validation.cases.case import Job
from conjcheck.validation.catalogue.ready import READY, Ready
from conjcheck.validation.catalogue.registry import PAIRS, Pair
from conjcheck.validation.inputs import two_models
from conjcheck.validation.inputs.case_files import matching, read_case_file
from conjcheck.validation.inputs.closed_form.from_flags import arms_priors, stated_priors
from conjcheck.validation.inputs.draw_files.reading import parse_name_mappings
from conjcheck.validation.inputs.examples import built_in_cases, example_update
from conjcheck.validation.inputs.from_flags import StatedAnalysis, jobs_from_flags, with_draws
from conjcheck.validation.inputs.solved.from_flags import file_drafts
from conjcheck.validation.inputs.solved.model_files import ModelFile, stdout_to_stderr
from conjcheck.validation.inputs.sources import sources_of
from conjcheck.validation.options import AnalysisOptions, Planning, Settings, Simulating, Solving, Task, names_of, parse
from conjcheck.validation.results.records.case import Results
from conjcheck.validation.results.storage import load_results
from conjcheck.validation.workflows.execution.journal import Journal
from conjcheck.validation.workflows.execution.workers import Progress
from conjcheck.validation.workflows.planning import has_two_arms, plan_record
from conjcheck.validation.workflows.runner import results_of

if TYPE_CHECKING:
    from conjcheck.validation.workflows.calibration import ModelStudy, Study


def suite(flags: Flags) -> int:
    session = Session.parse(flags)
    settings = parse(Settings, flags)
    if "cases" not in flags:
        cases = built_in_cases(everything="everything" in flags, hard="hard" in flags)
        jobs = [Job(case, settings) for case in cases]
    elif "hard" in flags:
        raise InputError("--hard runs the built-in hard targets, so it cannot go with a case file")
    else:
        flagged_settings = {name: flags[name] for name in names_of(Settings) if name in flags}
        jobs = read_case_file(flags["cases"], flagged_settings, flags.get("only", ()))
    # The files of cases that are left out must not be replaced either.
    session.protect(path for job in jobs for path in job.files)
    if "only" in flags:
        jobs = matching(jobs, flags["only"])
    return session.run_jobs(_with_advice_as_asked(jobs, flags), settings)


def _with_advice_as_asked(jobs: list[Job], flags: Flags) -> list[Job]:
    if "no_advice" not in flags:
        return jobs
    if "strict" in flags:
        raise InputError("--strict counts the advice, so it cannot go with --no-advice")
    return [replace(job, with_advice=False) for job in jobs]


def on_table(task: Task, flags: Flags) -> int:
    """The commands check, exact and prior."""
    session = Session.parse(flags)
    settings = parse(Settings, {**flags, "task": task})
    analysis = StatedAnalysis.parse(flags)
    with stdout_to_stderr():  # a user's function may print
        jobs = with_draws(jobs_from_flags(analysis, settings, may_run_code=True), analysis.draws)
    if "no_reference" in flags:
        jobs = [replace(job, case=job.case.without_reference()) for job in jobs]
    return session.run_jobs(_with_advice_as_asked(jobs, flags), settings)


def same(flags: Flags) -> int:
    from conjcheck.validation.workflows.sameness import compare_models  # loads ArviZ

    session = Session.parse(flags)
    settings = parse(Settings, {**flags, "task": "same"})
    solving = parse(Solving, flags)
    names = parse_name_mappings(flags.get("var", ()))
    with stdout_to_stderr():  # a user's function may print
        two, files = two_models.from_files([flags["a"], flags["b"]], flags.get("data", ()))
        session.protect(files)
        record = compare_models(*two, names, settings, solving)
    if session.folder:
        session.folder.prepare()
    return session.finish(results_of([record], settings))


def plan(flags: Flags) -> int:
    session = Session.parse(flags)
    analysis = StatedAnalysis.parse(flags)
    session.protect(analysis.files)
    prior, control = _planned_priors(analysis.options, flags.get("control_prior"))
    record = plan_record(prior, control, analysis.options.asking, parse(Planning, flags))
    return session.finish(results_of([record], Settings("plan")))


def _planned_priors(options: AnalysisOptions, control_prior: str | None) -> tuple[Model, Model | None]:
    """The treated arm's prior, and the control arm's if that is another."""
    texts = list(options.priors.prior)
    if control_prior is not None:
        texts.append(control_prior)
    priors, _ = stated_priors(replace(options, priors=replace(options.priors, prior=texts)))
    borrowed = None
    if has_two_arms(priors[0], options.asking):
        priors, borrowed = arms_priors(priors)
    if borrowed and control_prior is not None:
        raise InputError("the control arm takes the borrowed prior; give the treated arm's with --prior")
    if len(priors) > (1 if control_prior is None else 2):
        raise InputError("plan takes one prior; give the control arm's with --control-prior")
    return priors[0], priors[1] if len(priors) > 1 else borrowed


def calibrate(flags: Flags) -> int:
    from conjcheck.validation.workflows import calibration  # loads ArviZ

    session = Session.parse(flags)
    settings = parse(Settings, {"chains": calibration.CHAINS, **flags, "task": "calibrate"})
    size = parse(Simulating, flags)
    analysis = StatedAnalysis.parse(flags)
    session.protect(analysis.files)
    study = _calibration_study(analysis, size, settings)

    def work(journal: Journal, progress: Progress) -> Results:
        record = calibration.calibrate(study, session.workers, journal, progress)
        record.read_from = sources_of(analysis.data, analysis.options)
        return results_of([record], settings)

    return session.run(work, size.simulations, "simulations")


def _calibration_study(analysis: StatedAnalysis, size: Simulating, settings: Settings) -> "Study | ModelStudy":
    from conjcheck.validation.workflows.calibration import ModelStudy, Study
    from conjcheck.validation.workflows.simulations import Simulations

    if len(set(analysis.models)) > 1:
        raise InputError("calibrate takes one model")
    if file := ModelFile.named_by(analysis.models[0]):
        if size.n is not None:
            raise InputError("--n does not go with a model in a file")
        (draft,) = file_drafts(file, analysis.data, analysis.options).drafts
        description = draft.described(name=file.path.stem, notes=[], table_notes=[]).description
        simulations = Simulations.of(draft.model, description, given_data=size.given_data)
        return ModelStudy.of(simulations, settings, size.simulations)
    if analysis.data is not None:
        raise InputError("a pair's tables are simulated; only a model in a Python file takes DATA")
    priors, _ = stated_priors(analysis.options)
    if len(priors) > 1:
        raise InputError("calibrate takes one prior")
    return Study.of(priors[0], size, analysis.options.columns(), settings)


def report(flags: Flags) -> int:
    source: Path = flags["results"]
    if source.is_dir():
        source /= "results.json"
    results = load_results(source)
    session = Session.parse(flags if "as_json" in flags else {"out": source.parent, **flags})
    session.protect([source])
    # A results.json beside the source is the source itself or someone else's, and is never replaced.
    if session.folder and session.folder.path.resolve() == source.parent.resolve():
        session.folder.spared = {"results.json"}
    return session.finish(results)


def models(flags: Flags) -> int:
    listing = [_pair_entry(name, pair) for name, pair in PAIRS.items()]
    listing += [_ready_entry(ready) for ready in READY.values()]
    if "as_json" in flags:
        print(json.dumps(listing, indent=1))
        return 0
    rows = []
    for entry in listing:
        rows.append([entry["model"], *(", ".join(entry[key]) for key in ("prior", "known", "data", "parameters"))])
    terminal.print_table(console(), Table("Models", ["Model", "Prior keys", "Known", "Data", "Parameters"], rows))
    return 0


def _pair_entry(name: str, pair: Pair) -> dict[str, Any]:
    return {
        "model": name,
        "class": pair.model.__name__,
        "prior": pair.model.keys("prior"),
        "known": pair.model.keys("known"),
        "data": list(pair.model.roles),
        "parameters": [variable.name for variable in example_update(pair).prior.variables],
        "statement": pair.model.statement,
    }


def _ready_entry(ready: Ready) -> dict[str, Any]:
    pooled = [ready.pooled] if ready.pooled else []
    return {
        "model": ready.name,
        "class": None,
        "prior": list(ready.supports),
        "known": [],
        "data": list(ready.roles),
        "parameters": list(dict.fromkeys([*ready.supports, *pooled, *ready.reported])),
        "statement": ready.statement,
    }
