"""A model in the user's own Python file. Only the command line's --model runs one."""

import inspect
import os
import re
import runpy
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

import pandas as pd

from conjcheck.analytic.core.errors import InputError, unknown
from conjcheck.front_ends.registry import is_model


@contextmanager
def output_aside() -> Iterator[None]:
    """What a user's code prints goes to standard error, even from a child process or a library in C."""
    sys.stdout.flush()
    kept = os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        sys.stdout.flush()
        os.dup2(kept, 1)
        os.close(kept)


class ModelFile(NamedTuple):
    path: Path
    name: str

    @classmethod
    def named_by(cls, text: object) -> "ModelFile | None":
        match = re.fullmatch(r"(.+\.py)(?::([^:/\\]+))?", str(text), re.IGNORECASE)
        return cls(Path(match[1]), match[2] or "model") if match else None

    @contextmanager
    def _running(self) -> Iterator[None]:
        """As a script runs, beside its own imports. Its failure is bad input, at the line where it happened."""
        folder = str(self.path.resolve().parent)
        sys.path.insert(0, folder)
        arguments, sys.argv = sys.argv, [str(self.path)]
        try:
            with output_aside():
                yield
        except (Exception, SystemExit) as error:
            frames = traceback.extract_tb(error.__traceback__)
            lines = [frame.lineno for frame in frames if frame.filename == str(self.path)]
            where = f", line {lines[-1]}" if lines else ""
            raise InputError(f"{self.path}{where}: {type(error).__name__}: {str(error).strip():.400}") from None
        finally:
            sys.argv = arguments
            sys.path.remove(folder)

    def _takes(self, function: Callable[..., Any], *arguments: Any) -> bool:
        try:
            inspect.signature(function).bind(*arguments)
        except TypeError:
            return False
        return True

    def own_modules(self) -> list[ModuleType]:
        """Those that lie beside the file, and have been imported."""
        folder, found = self.path.resolve().parent, []
        beside = {path.stem for path in folder.iterdir()} - {"conjcheck"}
        for name, module in sorted(sys.modules.copy().items()):
            if (top := name.partition(".")[0]) in beside and (file := getattr(module, "__file__", None)):
                found += [module] * (Path(file) == folder / f"{top}.py" or Path(file).is_relative_to(folder / top))
        return found

    def load(self, *, takes_table: bool) -> Callable[[pd.DataFrame | None], Any]:
        """Runs the file, and gives a function from the table, or None, to the model."""
        if not self.path.is_file():
            raise InputError(f"{self.path}: no such file")
        with self._running():
            defined = runpy.run_path(str(self.path), run_name=self.path.stem)
        if self.name not in defined:
            fitting = (name for name, value in defined.items() if inspect.isfunction(value) or is_model(value))
            raise InputError(f"{self.path}: {unknown('name', self.name, fitting)}. Name one as {self.path}:NAME")
        found = defined[self.name]
        if not callable(found) or is_model(found):
            if takes_table:
                raise InputError(
                    f"{self.path}: {self.name} holds its own data; to use the table, make it a function of one"
                )
            return lambda table: found
        if not self._takes(found, *[None] * takes_table):
            needs = "must take one argument, the table" if takes_table else "needs a table: give DATA"
            raise InputError(f"{self.path}: the function {self.name} {needs}")

        def make(table: pd.DataFrame | None) -> Any:
            with self._running():
                return found(*[table] * takes_table)

        return make
