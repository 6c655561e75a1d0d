"""The command line. The libraries behind a command load only once it runs."""

import atexit
import gc
import os
import sys
import traceback
from pathlib import Path
from typing import Any

import click

from conjcheck import flags
from conjcheck.analytic.core.errors import InputError, ProgramError
from conjcheck.validation.options import (
    Asking,
    Deriving,
    DrawFiles,
    Drawing,
    Modelling,
    Planning,
    PriorOptions,
    Reading,
    Roles,
    Settings,
    Shape,
    Simulating,
    Solving,
)
from conjcheck.validation.workflows.execution.workers import Workers

# Exit statuses. The last two are those that a shell gives for the same signals.
BAD_INPUT = 2
INTERNAL_ERROR = 70
INTERRUPTED = 130
BROKEN_PIPE = 141

_MODEL = flags.together(flags.of(PriorOptions), flags.of(Shape))
_QUESTION = ("name", "question", "threshold", "versus", "parameter")
_TABLE = flags.together(
    click.argument("data", required=False), flags.of(Roles), *map(flags.of, (Reading, Modelling, Solving, Deriving))
)
_WITH_MCMC = flags.together(
    flags.of(Settings), flags.of(Workers), flags.REQUIRE, flags.STRICT, flags.NO_ADVICE, flags.OUTPUT
)
_WITHOUT_MCMC = flags.together(flags.of(Settings, "seed"), flags.of(Workers), flags.OUTPUT)


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="conjcheck")
def main() -> None:
    """Cross-check MCMC against posteriors that are found without it.

    Exit status: 0 all agree, 1 any disagree, 2 bad input, 3 inconclusive, 4 advice under --strict, 70 internal error.
    """


def _is_given(value: object) -> bool:
    """Click passes None, False or () for a flag that was left out."""
    return value is not None and value is not False and value != ()


def _printable(error: InputError) -> str:
    """A message may quote a user's text, which must not steer the terminal."""
    kept = "\n" if isinstance(error, ProgramError) else ""
    return "".join(character if character.isprintable() or character in kept else " " for character in str(error))


def _run(command: str, *arguments: Any, **options: Any) -> None:
    """Runs the function of that name in `commands`, and turns what happens into an exit status."""
    given = {key: value for key, value in options.items() if _is_given(value)}
    # Imports and compiling make millions of long-lived objects, which the collector would scan again and again.
    thresholds = gc.get_threshold()
    gc.collect(1)  # is cheap as yet, and puts off the next collection of older objects
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    try:
        from conjcheck import commands

        status = getattr(commands, command)(*arguments, given)
    except InputError as error:
        click.echo(f"error: {_printable(error)}", err=True)
        status = BAD_INPUT
    except KeyboardInterrupt:
        click.echo("Interrupted. Add --resume to the same command to keep the finished work.", err=True)
        status = INTERRUPTED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        status = BROKEN_PIPE
    except Exception:
        click.echo(f"{traceback.format_exc()}This is a fault in conjcheck, not in your input.", err=True)
        status = INTERNAL_ERROR
    finally:
        gc.set_threshold(*thresholds)
    sys.exit(status)


@main.command()
@click.argument("cases", required=False, type=click.Path(path_type=Path))
@click.option("--all", "everything", is_flag=True, help="Every built-in model, not only the first sixteen.")
@click.option("--hard", is_flag=True, help="The hard targets, in place of those or, with --all, after them.")
@click.option(
    "--only",
    metavar="PATTERN",
    multiple=True,
    help="Cases whose name or model contains this, or matches it as a glob. Repeat for more.",
)
@_WITH_MCMC
def suite(**options: Any) -> None:
    """Check the built-in cases, or those in a case file."""
    _run("suite", **options)


@main.command()
@flags.together(_MODEL, _TABLE, flags.of(DrawFiles), flags.of(Drawing), flags.of(Asking), _WITH_MCMC)
@click.option("--no-reference", is_flag=True, help="Solve nothing: run only the checks that need no reference.")
def check(**options: Any) -> None:
    """Say whether the fit in --draws can be used or, without one, check MCMC against a reference posterior.

    DATA is a CSV, TSV, xlsx or Parquet file, or - for standard input. Your own model is solved, exactly or by
    weighted draws. With --model FILE.stan, DATA is Stan's JSON. With --model FILE.py, for PyMC or NumPyro, DATA is
    needed only if the model is a function of it.
    """
    _run("on_table", "check", **options)


@main.command()
@flags.together(_MODEL, _TABLE, flags.of(Asking, *_QUESTION, "sequential"), _WITHOUT_MCMC)
def exact(**options: Any) -> None:
    """The posterior alone, without MCMC: exact where quadrature can reach it, and otherwise weighted."""
    _run("on_table", "exact", **options)


@main.command()
@flags.together(_MODEL, _TABLE, flags.of(Asking, *_QUESTION), flags.STRICT, _WITHOUT_MCMC)
def prior(**options: Any) -> None:
    """What a prior says, and whether it suits your table, if you give one."""
    _run("on_table", "prior", **options)


@main.command()
@flags.together(flags.of(PriorOptions, "model", "prior", "prior_from", "robust", "prior_case", "known"))
@click.option("--control-prior", metavar="KEYS", help="The control arm's prior, if not the same.")
@flags.together(flags.of(Asking, "name", "question", "threshold"), flags.of(Planning), flags.OUTPUT)
def plan(**options: Any) -> None:
    """The chance that a study will answer a question, by sample size.

    A question about a contrast, such as 'difference > 0', plans two arms.
    """
    _run("plan", **options)


@main.command()
@flags.together(_MODEL, click.argument("data", required=False), flags.of(Simulating))
@click.option("--trials", type=int, help="Trials in each row.  [default: 1]")
@click.option("--exposure", type=float, help="Exposure of each row.  [default: 1]")
@flags.of(Settings, "seed", "sampler", "geometry", "samples", "chains", "resolution")
@flags.together(flags.of(Workers), flags.OUTPUT)
def calibrate(**options: Any) -> None:
    """Simulation-based calibration of a sampler, on a pair or on your own PyMC or NumPyro model.

    With --model FILE.py, DATA is needed only if the model is a function of a table.
    """
    _run("calibrate", **options)


@main.command()
@click.argument("a")
@click.argument("b")
@click.option(
    "--data",
    type=click.Path(path_type=Path),
    metavar="FILE",
    multiple=True,
    help="Stan's JSON, or a table. Give it once for both models, or once for each.",
)
@click.option(
    "--var", metavar="IN_A=IN_B", multiple=True, help="What a variable of A is in B: a name or an expression."
)
@flags.together(flags.of(Solving), flags.of(Settings, "seed"), flags.REPORT)
def same(**options: Any) -> None:
    """Say whether two models have the same posterior and, if not, where they differ.

    Each of A and B is FILE.stan, or FILE.py[:NAME] for PyMC or NumPyro.
    """
    _run("same", **options)


@main.command()
@click.argument("results", type=click.Path(path_type=Path))
@click.option("--out", type=click.Path(path_type=Path), metavar="DIR", help="[default: the folder of RESULTS]")
@flags.OVERWRITE
@flags.FIGURES
@click.option("--json", "as_json", is_flag=True, help="Print the results; write files only if --out is given.")
@flags.REQUIRE
@flags.STRICT
def report(**options: Any) -> None:
    """Render a results.json again, without sampling."""
    _run("report", **options)


@main.command()
@click.option("--json", "as_json", is_flag=True, help="Print the list as JSON.")
def models(**options: Any) -> None:
    """List the models with their keys and data."""
    _run("models", **options)
