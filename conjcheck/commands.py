"""What each command does. Each takes the flags that were given, and returns the exit status."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

from conjcheck.analytic.core.errors import InputError
from conjcheck.reports.content.table import Table
from conjcheck.reports.formats import terminal
from conjcheck.session import Flags, Session, console
from conjcheck.validation.catalogue.ready import READY
from conjcheck.validation.catalogue.registry import PAIRS
from conjcheck.validation.inputs.case_files import matching, read_case_file
from conjcheck.validation.inputs.closed_form.from_flags import arms_priors, take_priors
from conjcheck.validation.inputs.examples import built_in_cases, example_update
from conjcheck.validation.inputs.from_flags import cases_from_flags
from conjcheck.validation.inputs.solved.own.model_files import ModelFile
from conjcheck.validation.options import (
    Asking,
    Planning,
    Roles,
    Settings,
    Simulating,
    take,
)
from conjcheck.validation.results.records.case import Results
from conjcheck.validation.results.storage import load_results
from conjcheck.validation.workflows.execution.journal import Journal
from conjcheck.validation.workflows.execution.workers import Progress
from conjcheck.validation.workflows.planning import has_two_arms, plan_record
from conjcheck.validation.workflows.runner import results_of


def suite(flags: Flags) -> int:
    session, chosen = Session(flags), take(flags, Settings)
    if "cases" not in flags:
        cases = built_in_cases(everything="everything" in flags, hard="hard" in flags)
    elif "hard" in flags:
        raise InputError("--hard runs the built-in hard targets, so it cannot go with a case file")
    else:
        cases = read_case_file(flags["cases"])
    session.protect(path for case in cases for path in case.inputs)
    cases = matching(cases, flags["only"]) if "only" in flags else cases
    # A flag outranks a case file's own setting.
    cases = [replace(case, overrides={k: v for k, v in case.overrides.items() if k not in chosen}) for case in cases]
    return session.run_cases(cases, Settings("check", **chosen))


def on_table(task: Any, flags: Flags) -> int:
    session, settings = Session(flags), Settings(task, **take(flags, Settings))
    is_alone = flags.pop("no_reference", False)
    cases = cases_from_flags(flags, task=task, may_run_code=True)
    return session.run_cases([case.without_reference() for case in cases] if is_alone else cases, settings)


def plan(flags: Flags) -> int:
    session = Session(flags)
    session.protect([Path(flags["prior_from"])] if "prior_from" in flags else [])
    flags["prior"] = (*flags.get("prior", ()), *([flags["control_prior"]] if "control_prior" in flags else []))
    priors, _ = take_priors(flags)
    asking, planning = Asking(**take(flags, Asking)), Planning(**take(flags, Planning))
    others, borrowed = arms_priors(priors) if has_two_arms(priors[0], asking) else (priors, None)
    if borrowed and "control_prior" in flags:
        raise InputError("the control arm takes the borrowed prior; give the treated arm's with --prior")
    if len(others) > 1 + ("control_prior" in flags):
        raise InputError("plan takes one prior; give the control arm's with --control-prior")
    prior, *control = [*others, *filter(None, [borrowed])]
    results = results_of([plan_record(prior, control[0] if control else None, asking, planning)], Settings("plan"))
    return session.finish(results)


def calibrate(flags: Flags) -> int:
    from conjcheck.validation.inputs.sources import sources_of
    from conjcheck.validation.workflows import calibration

    session = Session(flags)
    flags.setdefault("chains", calibration.CHAINS)
    settings = Settings("calibrate", **take(flags, Settings))
    session.protect([Path(flags["prior_from"])] if "prior_from" in flags else [])
    size = Simulating(**take(flags, Simulating))
    sources = sources_of(flags.get("data"), flags)
    study: calibration.Study | calibration.ModelStudy
    if len(models := set(flags.get("model", ()))) > 1:
        raise InputError("calibrate takes one model")
    if file := ModelFile.named_by(next(iter(models), None)):
        from conjcheck.validation.inputs.solved.from_flags import simulations_from_flags  # loads PyMC

        session.protect([file.path, *([Path(flags["data"])] if "data" in flags else [])])
        study = calibration.ModelStudy.of(simulations_from_flags(file, flags, size), settings, size.simulations)
    else:
        if "data" in flags:
            raise InputError("a pair's tables are simulated; only a model in a Python file takes DATA")
        priors, _ = take_priors(flags)
        if len(priors) > 1:
            raise InputError("calibrate takes one prior")
        study = calibration.Study.of(priors[0], size, take(flags, Roles), settings)

    def work(journal: Journal, progress: Progress) -> Results:
        record = calibration.calibrate(study, session.workers, journal, progress)
        record.read_from = sources
        return results_of([record], settings)

    return session.run(work, size.simulations, "simulations")


def report(flags: Flags) -> int:
    source = flags["results"] / "results.json" if flags["results"].is_dir() else flags["results"]
    results = load_results(source)
    if "as_json" not in flags:
        flags.setdefault("out", source.parent)
    session = Session(flags)
    session.protect([source])
    # A results.json beside the source is the source itself or someone else's, and is never replaced.
    if session.folder and session.folder.path.resolve() == source.parent.resolve():
        session.folder.spared = {"results.json"}
    return session.finish(results)


def models(flags: Flags) -> int:
    listed: list[dict[str, Any]] = [
        {
            "model": name,
            "class": pair.model.__name__,
            "prior": pair.model.keys("prior"),
            "known": pair.model.keys("known"),
            "data": list(pair.model.roles),
            "parameters": [variable.name for variable in example_update(pair).prior.variables],
            "statement": pair.model.statement,
        }
        for name, pair in PAIRS.items()
    ]
    listed += [
        {
            "model": name,
            "class": None,
            "prior": list(ready.supports),
            "known": [],
            "data": list(ready.roles),
            "parameters": list(dict.fromkeys(filter(None, [*ready.supports, ready.pooled, *ready.reported]))),
            "statement": ready.statement,
        }
        for name, ready in READY.items()
    ]
    if "as_json" in flags:
        print(json.dumps(listed, indent=1))
        return 0
    rows = [
        [str(row["model"]), *(", ".join(row[key]) for key in ("prior", "known", "data", "parameters"))]
        for row in listed
    ]
    terminal.print_table(console(), Table("Models", ["Model", "Prior keys", "Known", "Data", "Parameters"], rows))
    return 0
