"""The slips that people make in a port. Each is an edit to the source of a restated model, in one language."""

import inspect
import sys
import zlib
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tests.models.restated import RESTATED
from tests.models.restated.restatement import LANGUAGES


class Fault(NamedTuple):
    kind: str
    model: str
    language: str
    right: str
    wrong: str
    # The variable whose prior, term or data were changed.
    variable: str

    def models(self, seed: int = 0):
        """The right model in another language, and this one with its fault."""
        others = [language for language in ("PyMC", *LANGUAGES) if language != self.language]
        original = others[zlib.crc32(self.wrong.encode()) % 2]
        return RESTATED[self.model](seed).model(original), self._edited(seed).model(self.language)

    def _edited(self, seed: int):
        write = RESTATED[self.model].__wrapped__
        source = inspect.getsource(write).removeprefix("@restated\n")
        if self.language == "Stan":
            head, mark, tail = source.partition("    stan = ")
        else:
            head, mark, tail = source.partition(f"    def {self.language.lower()}():")
        assert self.right in tail, self
        namespace = dict(vars(sys.modules[write.__module__]), pt=sys.modules["pytensor.tensor"], sys=sys)
        exec(head + mark + tail.replace(self.right, self.wrong, 1), namespace)
        return namespace[write.__name__](np.random.default_rng([zlib.crc32(self.model.encode()), seed]))


def _read() -> list[Fault]:
    """Each block of the file is a kind, and then its faults, a row for each with the other fields in order."""
    faults = []
    for block in Path(__file__).with_suffix(".txt").read_text(encoding="utf-8").strip().split("\n\n"):
        kind, *rows = block.splitlines()
        faults += [Fault(kind, *row.split(" | ")) for row in rows]
    return faults


FAULTS = _read()
