"""A Stan program with its data, as a user states it."""

import json
import os
import re
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from conjcheck.analytic.core.errors import InputError, ProgramError
from conjcheck.analytic.core.phrases import listed
from conjcheck.front_ends.stan.bridge import Bridge
from conjcheck.front_ends.stan.columns import Columns, by_variable
from conjcheck.front_ends.stan.mending import BeyondInterpreter, mended
from conjcheck.front_ends.stan.source import StanSource, expanded, read_text

# How stanli opens its own messages, and how Stan words data of the wrong size.
_STANLI_PREFIX = re.compile(r"stanli [\w ]+: ")
_WRONG_SIZE = re.compile(r"variable name=(\w+);.*dims declared=\((.*?)\); dims found=\((.*?)\)")


def is_compiled(model: object) -> bool:
    """Whether it is a `bridgestan.StanModel`."""
    return hasattr(model, "stanlib") and hasattr(model, "param_unc_num")


def _stanli() -> Any:
    try:
        import bridgestan  # noqa: F401 (stanli imports it only later)
        import stanli
    except ImportError:
        raise InputError("a Stan program needs the stan extra: in a clone, pip install '.[stan]'") from None
    return stanli


def _compiles(code: str) -> bool:
    try:
        _stanli().stan_to_mir(code)
    except (RuntimeError, ValueError):
        return False
    return True


class StanModel:
    """A Stan program with its data. It can be used as a model wherever a PyMC model can.

    The program runs in stanli's interpreter, so no compiler is needed. Its variables keep their names and scales, and
    their entries count from 1.

    Parameters
    ----------
    program : path, str or bridgestan.StanModel
        A .stan file, or the text of a program, or a model that you have compiled with its data.
    data : mapping or path, optional
        The data by name, or a file of them in Stan's JSON.
    include_paths : sequence of path, optional
        The folders in which `#include` looks before the program's own.

    Raises
    ------
    InputError
        If Stan refuses the program or the data, or the program has no parameters.

    Examples
    --------
    >>> import conjcheck as cc
    >>> program = '''
    ... data { int n; array[n] int y; }
    ... parameters { real<lower=0> rate; }
    ... model { rate ~ gamma(2, 1); y ~ poisson(rate); }
    ... '''
    >>> model = cc.StanModel(program, {"n": 3, "y": [3, 5, 4]})
    >>> round(cc.solve(model).marginal("rate").mean(), 3)  # that of Gamma(14, 4)
    3.5
    """

    def __init__(self, program: Any, data: Any = None, *, include_paths: Sequence[Any] = ()) -> None:
        self.name = "model"
        # None for a compiled model.
        self._source: StanSource | None = None
        # What makes the model again in another process: the interpreter's code, or a compiled library and its seed.
        self._interpreted: str | None = None
        self._library: tuple[str, int] | None = None
        # For messages.
        self._label = "the Stan program"
        if is_compiled(program):
            self._adopt(program, data)
        else:
            # CmdStanPy's model knows its file.
            self._read(getattr(program, "stan_file", program), data, include_paths)
        if not self._bridge.size:
            raise InputError(f"{self._label} has no parameters, so there is no posterior to find")

    def _adopt(self, compiled: Any, data: Any) -> None:
        if data is not None:
            raise InputError("a compiled Stan model holds its own data, and takes no other")
        self.name = compiled.name().removesuffix("_model")
        self._library = (compiled.lib_path, compiled.seed)
        self._data = compiled.data
        self._bridge = Bridge(compiled, may_print=True)

    def _read(self, program: Any, data: Any, include_paths: Sequence[Any]) -> None:
        stanli = _stanli()
        if isinstance(include_paths, str | os.PathLike):
            include_paths = [include_paths]
        if isinstance(program, str) and "{" in program and not program.lower().endswith(".stan"):
            code = program
            folder = Path()
        elif isinstance(program, str | os.PathLike):
            path = Path(program)
            code = _contents(path, read_text)
            folder = path.parent
            self.name = path.stem
            self._label = str(path)
        else:
            raise InputError(f"a Stan program is a file, a text or a bridgestan.StanModel, not {program!r:.100}")
        if "\0" in code:
            raise InputError(f"{self._label} is not text in UTF-8")

        folders = [*map(Path, include_paths), folder]
        try:
            self._interpreted = stanli.stan_to_mir(code, folders)
        except (RuntimeError, ValueError) as error:
            file = repr(self._label) if code is not program else "the program"
            message = str(error).replace("'string'", file).strip()
            raise ProgramError(message if file in message else f"{self._label}: {message}") from None
        self._source = StanSource(expanded(code, folders))
        if self._source.draws_random_numbers("transformed data"):
            raise InputError(
                f"{self._label} draws random numbers in its transformed data, so each seed has another posterior. "
                "Give those numbers as data"
            )
        if (rewritten := self._mended(self._source.text)) != self._source.text:
            self._interpreted = stanli.stan_to_mir(rewritten)
        self._data = self._as_json(data)

    def _mended(self, code: str) -> str:
        """The same program, in a form that the interpreter gets right."""
        try:
            return mended(code, _compiles)
        except BeyondInterpreter as error:
            raise self._refusal_by_interpreter(str(error)) from None

    def _as_json(self, data: Any) -> str:
        """Only the data that the program declares, since a mapping may hold anything else."""
        import stanio

        assert self._source
        # What a message calls the data.
        self._data_label = "the data"
        if isinstance(data, str | os.PathLike):
            self._data_label = str(data)
            data = read_json_data(Path(data))
        elif data is not None and not hasattr(data, "keys"):
            raise InputError(f"Stan's data are a mapping from names to values or a JSON file, not {data!r:.100}")
        declared: dict[str, Any] = {}
        for name, declaration in self._source.declarations("data").items():
            if data is not None and name in data:
                try:
                    text = stanio.dump_stan_json({name: data[name]})
                except (TypeError, ValueError):
                    raise InputError(f"{self._data_label}: {name} must be numbers, in rows of equal length") from None
                # stanli takes NaN and Infinity only in quotes.
                parse_float = _int_if_whole if declaration.kind == "int" else float
                declared |= json.loads(text, parse_float=parse_float, parse_constant=str)
        return json.dumps(declared)

    @cached_property
    def _bridge(self) -> Bridge:
        if self._library:
            import bridgestan

            path, seed = self._library
            return Bridge(bridgestan.StanModel(path, self._data, seed=seed, warn=False), may_print=True)
        assert self._source
        try:
            model = _stanli().bridgestan_model(mir=self._interpreted, data=self._data)
        except RuntimeError as error:
            raise self._refusal(str(error)) from None
        return Bridge(model, may_print=self._source.prints)

    @cached_property
    def _columns(self) -> dict[str, Columns]:
        """Of every variable that the program writes, by name."""
        variables = by_variable(self._bridge.model.param_names(include_tp=True, include_gq=True))
        return {variable.name: variable for variable in variables}

    def _refusal(self, complaint: str) -> InputError:
        """Words what stopped a program that Stan has parsed from taking its data."""
        assert self._source
        given = json.loads(self._data)
        if missing := [name for name in self._source.declarations("data") if name not in given]:
            return InputError(f"{self._label} needs {listed(missing)} as data, not found in {self._data_label}")
        if match := _WRONG_SIZE.search(complaint):
            name, declared, found = match.groups()
            return InputError(f"{self._data_label}: {name} has the size ({found}), but is declared with ({declared})")
        reason = _STANLI_PREFIX.sub("", complaint).partition(" | in: ")[0].strip()
        if re.search(r"unsupported|requires the|too deep|runtime-control|structured ", reason):
            return self._refusal_by_interpreter(reason)
        return InputError(f"{self._label} does not accept {self._data_label}: {reason:.300}")

    def _refusal_by_interpreter(self, reason: str) -> InputError:
        return InputError(
            f"stanli's interpreter cannot run {self._label}: {reason:.300}. "
            "Compile it with BridgeStan, and give that model to conjcheck.StanModel"
        )

    def _bridge_for(self, code: str, *, has_step_limit: bool) -> Bridge:
        """That of a variant of the program, with the same data."""
        assert self._source
        model = _stanli().bridgestan_model(stan_code=self._mended(code), data=self._data)
        return Bridge(model, may_print=self._source.prints, has_step_limit=has_step_limit)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_bridge"}

    def __repr__(self) -> str:
        return f"<StanModel {self.name}>"


def _int_if_whole(text: str) -> float:
    """A table often holds its counts as floats, and Stan refuses 3.0 for an `int`."""
    number = float(text)
    return int(number) if number.is_integer() else number


def _contents(path: Path, read: Any) -> Any:
    try:
        return read(path)
    except OSError as error:
        reason = "no such file" if isinstance(error, FileNotFoundError) else error.strerror
        raise InputError(f"{path}: {reason}") from None


def read_json_data(path: Path) -> Mapping[str, Any]:
    """A file of data in Stan's JSON."""
    try:
        data = json.loads(_contents(path, Path.read_bytes))
    except InputError:
        raise
    except (ValueError, RecursionError) as error:
        raise InputError(f'{path} is not Stan\'s JSON, which is like {{"N": 2, "y": [0, 1]}}: {error}') from None
    if not isinstance(data, dict):
        raise InputError(f'{path} must hold one JSON object, such as {{"N": 2, "y": [0, 1]}}')
    return data
