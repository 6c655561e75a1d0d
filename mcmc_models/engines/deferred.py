"""Imports a library without one that it needs only for other work."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType


@contextmanager
def deferring(name: str) -> Iterator[None]:
    """Within this, `import name` binds a stand-in, which loads the module when an attribute is first read."""
    if name in sys.modules:
        yield
        return
    stand_in = sys.modules[name] = ModuleType(name)

    def withdraw() -> None:
        if sys.modules.get(name) is stand_in:
            del sys.modules[name]

    def load(attribute: str) -> object:
        withdraw()
        return getattr(import_module(name), attribute)

    vars(stand_in)["__getattr__"] = load
    try:
        yield
    finally:
        withdraw()
