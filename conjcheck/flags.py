"""Click's flags, made from the declared options."""

from collections.abc import Callable, Sequence
from dataclasses import Field
from pathlib import Path
from types import UnionType
from typing import Any, Literal, Union, get_args, get_origin

import click

from conjcheck.validation.options import Asking, Deriving, Modelling, Roles, declared

type Decorator = Callable[[Any], Any]


def together(*decorators: Decorator) -> Decorator:
    def apply(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


def _first_type(annotation: Any) -> Any:
    """Of a union, the first member is the one that a flag gives."""
    return get_args(annotation)[0] if get_origin(annotation) in (Union, UnionType) else annotation


def _commas(kind: type) -> Callable[..., list[Any] | None]:
    """The callback of a flag that takes one list, with commas."""

    def split(context: click.Context, parameter: click.Parameter, texts: Sequence[str]) -> list[Any] | None:
        text = _once(context, parameter, texts)
        try:
            return None if text is None else [kind(part.strip()) for part in text.strip("[] ").split(",")]
        except ValueError:
            raise click.BadParameter(f"{text!r} is not a list of {kind.__name__} values with commas") from None

    return split


def _once(context: click.Context, parameter: click.Parameter, values: Sequence[Any]) -> Any:
    if len(set(values)) > 1:
        raise click.BadParameter(f"it takes one value, and was given {' and '.join(map(repr, values))}")
    return values[0] if values else None


def _flag(key: Field[Any], is_single: bool) -> Decorator:
    """With `is_single`, a flag that takes one value refuses a second."""
    kind = _first_type(key.type)
    form: dict[str, Any] = {}
    if kind is bool:
        form["is_flag"] = True
    elif get_origin(kind) is Literal:
        form["type"] = click.Choice(get_args(kind))
    elif get_origin(kind) is not Sequence:
        form["type"] = kind
        if is_single:
            form |= {"multiple": True, "callback": _once}
    elif key.metadata["commas"]:
        form |= {"multiple": True, "callback": _commas(_first_type(get_args(kind)[0]))}
    else:
        form["multiple"] = True
    # The default is only shown: a flag that was not given must leave a case file's own value standing.
    default = "" if key.default in (None, ()) or kind is bool else f"  [default: {key.default}]"
    return click.option(
        f"--{key.name.replace('_', '-')}", metavar=key.metadata["metavar"], help=key.metadata["help"] + default, **form
    )


def of(group: type, *only: str) -> Decorator:
    """The flags of a group of options, or of those named."""
    # These groups say what is analysed, so repeating one of their flags is an error. Of others, such as the seed, the
    # last value counts.
    is_single = group in (Roles, Asking, Modelling, Deriving)
    return together(*(_flag(key, is_single) for key in declared(group) if key.name in only or not only))


STRICT = click.option("--strict", is_flag=True, help="Exit 4 if there is advice on the prior or the fit.")

REQUIRE = click.option(
    "--require",
    type=click.Choice(["agree", "usable"]),
    help="What an exit status of 0 means. With usable, a fit that cannot be used gives 1.  [default: agree]",
)

NO_ADVICE = click.option("--no-advice", is_flag=True, help="Leave out the advice on the prior and the fit.")

OVERWRITE = click.option("--overwrite", is_flag=True, help="Replace files there that are not as conjcheck wrote them.")

FIGURES = click.option("--figures", is_flag=True, help="Also write each figure as an SVG file, in DIR/figures.")

REPORT = together(
    click.option(
        "--out", type=click.Path(path_type=Path), metavar="DIR", help="The report folder.  [default: conjcheck-report]"
    ),
    OVERWRITE,
    FIGURES,
    click.option("--json", "as_json", is_flag=True, help="Print results.json; write files only if --out is given."),
)

OUTPUT = together(
    click.option("--resume", is_flag=True, help="Keep the finished work in the report folder, and do the rest."), REPORT
)
