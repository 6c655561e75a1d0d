"""Loads a model from the user's own file: a Stan program, or Python, which only the command line's --model runs."""

import inspect
import os
import re
import runpy
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stdout
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from conjcheck.analytic.core.errors import InputError, unknown
from conjcheck.analytic.core.phrases import listed
from conjcheck.front_ends.numpyro.definition import NumPyroModel, parameters_if_numpyro
from conjcheck.front_ends.registry import is_model, open_model

_STDOUT = 1
_STDERR = 2


@contextmanager
def stdout_to_stderr() -> Iterator[None]:
    """Sends what a user's code prints to standard error, even from a child process or a library in C."""
    sys.stdout.flush()
    original_stdout = os.dup(_STDOUT)
    os.dup2(_STDERR, _STDOUT)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        sys.stdout.flush()
        os.dup2(original_stdout, _STDOUT)
        os.close(original_stdout)


def _accepts(function: Callable[..., Any], argument_count: int) -> bool:
    """Whether the function can be called with so many positional arguments."""
    try:
        inspect.signature(function).bind(*range(argument_count))
    except TypeError:
        return False
    return True


class ModelFile(NamedTuple):
    """A Stan program; or a Python file, and the name in it of a model or of a function that makes one."""

    path: Path
    name: str

    @classmethod
    def named_by(cls, text: object, folder: Path = Path()) -> "ModelFile | None":
        """Reads "FILE.stan", "FILE.py" or "FILE.py:NAME". Any other text gives None."""
        match = re.fullmatch(r"(.+\.stan)|(.+\.py)(?::([^:/\\]+))?", str(text), re.IGNORECASE)
        if not match:
            return None
        return cls(folder / (match[1] or match[2]), match[3] or "model")

    @property
    def is_stan(self) -> bool:
        return self.path.suffix.lower() == ".stan"

    def takes_data(self) -> bool:
        """Whether it defines a function with a parameter, and not a model that holds its own data."""
        definition = self.definition()
        return callable(definition) and not is_model(definition) and bool(inspect.signature(definition).parameters)

    def maker(self, definition: Any, *, takes_table: bool) -> Callable[[pd.DataFrame | None], Any]:
        """From what the file defines, a function from the table, or None, to the model."""
        if (parameters := parameters_if_numpyro(definition)) is not None:
            return partial(self._with_table, definition, parameters)
        if not callable(definition) or is_model(definition):
            if takes_table:
                raise InputError(
                    f"{self.path}: {self.name} holds its own data; to use the table, make it a function of one"
                )
            return lambda table: definition
        if takes_table and not _accepts(definition, 1):
            raise InputError(f"{self.path}: the function {self.name} must take one argument, the table")
        if not takes_table and not _accepts(definition, 0):
            raise InputError(f"{self.path}: the function {self.name} needs a table: give DATA")

        def make(table: pd.DataFrame | None) -> Any:
            with self._running():
                return definition(table) if takes_table else definition()

        return make

    def _with_table(
        self, function: Callable[..., Any], parameters: Sequence[inspect.Parameter], table: pd.DataFrame | None
    ) -> NumPyroModel:
        """Each parameter is given the column of its name. A lone one that names no column is given the table."""
        if table is None:
            return self.with_arguments(function, {})
        names = {parameter.name.casefold(): parameter.name for parameter in parameters}
        columns = {str(name): column.to_numpy() for name, column in table.items()}
        # A column that has the very name wins over one that differs in letter case.
        columns = {names.get(name.casefold(), name): values for name, values in columns.items()} | columns
        if len(parameters) == 1 and parameters[0].name not in columns:
            return NumPyroModel(function, table)
        return self.with_arguments(function, columns)

    def with_arguments(self, function: Any, data: Mapping[str, Any]) -> NumPyroModel:
        """A NumPyro function, with those of the data that it has parameters for."""
        parameters = parameters_if_numpyro(function)
        if parameters is None:
            raise InputError(f"{self.path}: {self.name} is no NumPyro function, so it takes no JSON data")
        named = [each for each in parameters if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]
        if missing := [each.name for each in named if each.default is each.empty and each.name not in data]:
            raise InputError(f"{self.path}: the function {self.name} takes {listed(missing)}, which DATA must give")
        arguments = {each.name: data[each.name] for each in named if each.name in data}
        arrays = {name: np.array(values) for name, values in arguments.items() if isinstance(values, list)}
        model = NumPyroModel(function, **(arguments | arrays))
        if data and (unset := [each.name for each in named if each.default is None and each.name not in data]):
            self._require_outcome(model, unset)
        return model

    def _require_outcome(self, model: NumPyroModel, unset: Sequence[str]) -> None:
        """An outcome that is left as None becomes a parameter, and the posterior would be the prior."""
        opened = open_model(model)
        unobserved = [name for name in unset if name in (*opened.free_names, *opened.derived_names)]
        if unobserved or not opened.describe().rows:
            names = listed(unobserved or unset)
            raise InputError(f"{self.path}: DATA lacks {names}, so an outcome of {self.name} would not be observed")

    def own_modules(self) -> list[ModuleType]:
        """The modules and packages that lie beside the file, and have been imported."""
        folder = self.path.resolve().parent
        neighbours = {path.stem for path in folder.iterdir()} - {"conjcheck"}
        modules = []
        for name, module in sorted(sys.modules.copy().items()):
            package = name.partition(".")[0]
            if package not in neighbours:
                continue
            file = getattr(module, "__file__", None)
            if file and (Path(file) == folder / f"{package}.py" or Path(file).is_relative_to(folder / package)):
                modules.append(module)
        return modules

    def definition(self) -> Any:
        """Runs the file, and returns what it defines under our name."""
        if not self.path.is_file():
            raise InputError(f"{self.path}: no such file")
        with self._running():
            namespace = runpy.run_path(str(self.path), run_name=self.path.stem)
        if self.name not in namespace:
            candidates = [name for name, value in namespace.items() if inspect.isfunction(value) or is_model(value)]
            raise InputError(f"{self.path}: {unknown('name', self.name, candidates)}. Name one as {self.path}:NAME")
        return namespace[self.name]

    @contextmanager
    def _running(self) -> Iterator[None]:
        """Lets the user's code run as a script would, with its folder on the path.

        Its failure is bad input, and is reported with the line of the file at which it happened.
        """
        folder = str(self.path.resolve().parent)
        sys.path.insert(0, folder)
        original_argv = sys.argv
        sys.argv = [str(self.path)]
        try:
            with stdout_to_stderr():
                yield
        except (Exception, SystemExit) as error:
            frames = traceback.extract_tb(error.__traceback__)
            lines = [frame.lineno for frame in frames if frame.filename == str(self.path)]
            where = f", line {lines[-1]}" if lines else ""
            raise InputError(f"{self.path}{where}: {type(error).__name__}: {str(error).strip():.400}") from None
        finally:
            sys.argv = original_argv
            sys.path.remove(folder)
