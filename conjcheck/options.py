"""The command line's flags, in the groups that commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
from click import option

type Decorator = Callable[[Any], Any]


def together(*decorators: Decorator) -> Decorator:
    def apply(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


def _commas(kind: type) -> Callable[..., list[Any] | None]:
    def split(context: click.Context, parameter: click.Parameter, text: str | None) -> list[Any] | None:
        try:
            return None if text is None else [kind(part.strip()) for part in text.strip("[] ").split(",")]
        except ValueError:
            raise click.BadParameter(f"{text!r} is not a list of {kind.__name__} values with commas") from None

    return split


MODEL = together(
    option("--model", metavar="NAME", help="A name from `conjcheck models`."),
    option("--prior", multiple=True, metavar="KEYS", help="'shape=2, rate=1', or reference. Repeat to compare others."),
    option("--prior-from", metavar="FILE", help="Take the posterior in a results.json as the prior."),
    option("--prior-case", metavar="NAME", help="Which of that file's cases."),
    option("--known", metavar="KEYS", help="The likelihood's constants, such as 'noise_sd=0.2'."),
    option(
        "--labels", callback=_commas(str), metavar="A,B,...", help="Categories or dimensions, in the prior's order."
    ),
    option("--no-intercept", is_flag=True, help="Regression without an intercept."),
    option("--degree", type=int, help="The degree of a polynomial basis."),
    option("--basis", metavar="NAME", help="polynomial (the default), gaussian or sigmoid."),
    option("--centres", callback=_commas(float), metavar="A,B,...", help="Centres of a gaussian or sigmoid basis."),
    option("--width", type=float, help="The width of a gaussian or sigmoid basis."),
)

DATA = together(
    click.argument("data"),
    option("--y", multiple=True, metavar="COLUMN", help="The data. Repeat for multivariate and multinomial models."),
    option("--x", multiple=True, metavar="COLUMN", help="A regression input. Repeat for more."),
    option("--trials", metavar="COLUMN", help="Binomial trials."),
    option("--exposure", metavar="COLUMN", help="Poisson exposure."),
    option("--event", metavar="COLUMN", help="1 for an observed lifetime, 0 for a censored one."),
    option("--count", metavar="COLUMN", help="How many times each row occurred."),
    option("--by", metavar="COLUMN", help="Make a case for each group."),
    option("--success", metavar="LABEL", help="The label of y that counts as a success."),
    option("--name", help="The case's name in the report."),
    option("--decimal", type=click.Choice([".", ","]), help="The decimal mark, where a file is ambiguous."),
    option("--sheet", metavar="NAME", help="The sheet of an xlsx file."),
    option("--encoding", metavar="NAME", help="The encoding, if not UTF-8, UTF-16 or Windows-1252."),
)

STRICT = option("--strict", is_flag=True, help="Exit 4 if there is advice on the prior or the fit.")

ADVICE = together(
    option("--question", metavar="TEXT", help="Such as 'rate > 1': its probability under each prior."),
    option("--threshold", type=float, help="The probability that decides the question.  [default: 0.95]"),
    STRICT,
)

SEQUENTIAL = option("--sequential", is_flag=True, help="Show the posterior as rows arrive.")
SIZES = option("--sizes", callback=_commas(int), metavar="N,N,...", help="Also run MCMC on the first N rows.")

SAMPLING = together(
    option("--sampler", metavar="NAME", help="nutpie (the default), pymc (its own NUTS), metropolis or slice."),
    option("--samples", type=int, help="Draws in each chain."),
    option("--chains", type=int, help="The number of chains."),
    option("--scheduler", metavar="ADDRESS", help="Run on the Dask cluster at this address."),
)

RESOLUTION = option("--resolution", type=float, help="Sample until a shift of this many posterior sds would be caught.")

RUNNING = together(
    option("--seed", type=int, help="[default: 0]"),
    option("--jobs", type=int, help="Processes to use.  [default: every core]"),
    option("--resume", is_flag=True, help="Keep the finished work in the report folder, and do the rest."),
    option(
        "--out", type=click.Path(path_type=Path), metavar="DIR", help="The report folder.  [default: conjcheck-report]"
    ),
    option("--json", "as_json", is_flag=True, help="Print results.json; write files only if --out is given."),
)
