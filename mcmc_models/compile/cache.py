"""Makes PyTensor's cache of compiled code safe to damage, to upgrade under and to use from many processes.

Numba numbers a function's entries through an index, without a lock, so two processes can file one's code under the
other's signature. It trusts whatever a file holds, and PyTensor's keys leave out PyTensor's version. Here each entry
is one file, named after its key, checksummed and written atomically, in a folder for these versions.

Compiled code holds its graph's constants, and so perhaps a user's data. An entry therefore stays in memory, unless it
has been cleared for the disk.
"""

import hashlib
import inspect
import os
import pickle
import shutil
import threading
import uuid
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from types import FunctionType
from typing import Any
from unittest.mock import patch

import numba
import pytensor

_DIGEST = hashlib.sha256().digest_size
_OWNER_ONLY = 0o700
_MOST_IN_MEMORY = 1000

_in_memory: dict[Path, bytes] = {}
_patching = threading.RLock()


class Entries:
    """The compiled forms of one function. It stands in for Numba's `IndexDataCacheFile`."""

    def __init__(self, folder: Path, function: str, is_cleared: bool = True) -> None:
        self._folder, self._prefix = folder, hashlib.sha256(function.encode()).hexdigest()[:32]
        self.is_cleared = is_cleared

    def _path(self, key: Any) -> Path:
        # Numba prints a tuple and a function's *args alike, and their entries would replace each other for ever.
        spelled = repr((key, [type(argument).__name__ for argument in getattr(key[0], "args", key[0])]))
        return self._folder / f"{self._prefix}-{hashlib.sha256(spelled.encode()).hexdigest()[:24]}.nbc"

    def load(self, key: Any) -> Any:
        """None, which makes Numba compile, for anything but a sound entry."""
        with suppress(Exception):  # unpickling may raise anything
            path = self._path(key)
            content = _in_memory.get(path) or path.read_bytes()
            if hashlib.sha256(content[_DIGEST:]).digest() == content[:_DIGEST]:
                stored_key, data = pickle.loads(content[_DIGEST:])
                return data if stored_key == key else None
        return None

    def save(self, key: Any, data: Any) -> None:
        from numba.core.serialize import dumps

        pickled = dumps((key, data))
        content = hashlib.sha256(pickled).digest() + pickled
        if not self.is_cleared:
            _in_memory[self._path(key)] = content
            if len(_in_memory) > _MOST_IN_MEMORY:
                del _in_memory[next(iter(_in_memory))]
            return
        draft = self._folder / f"{uuid.uuid4().hex}.tmp"
        try:
            self._folder.mkdir(_OWNER_ONLY, parents=True, exist_ok=True)
            draft.write_bytes(content)
            os.replace(draft, self._path(key))
        except OSError:  # a full or read-only disk costs only time
            with suppress(OSError):
                draft.unlink()

    def flush(self) -> None:
        for path in self._folder.glob(f"{self._prefix}-*"):
            path.unlink(missing_ok=True)


def clear_kernels(entries: Iterable[Entries], nodes: Iterable[Any]) -> None:
    """Clears for the disk those of the `entries` that are these nodes' own, which translating them again shows."""
    from pytensor.link.numba.dispatch.basic import numba_funcify_ensure_cache

    with our_cache() as of_nodes:
        for node in nodes:
            numba_funcify_ensure_cache(node.op, node=node)
    prefixes = {each._prefix for each in of_nodes}
    for each in entries:
        each.is_cleared = each._prefix in prefixes


def unwrapped(function: Any) -> Any:
    """A compiled graph without the wrapper that PyTensor caches it through, for which Numba optimises it all again."""
    from pytensor.link.numba.cache import CACHED_SRC_FUNCTIONS

    wrapper = function.py_func
    inner, key = wrapper.__globals__.get("jitable_func"), CACHED_SRC_FUNCTIONS.get(wrapper)
    if inner is None or key is None:
        return function
    # Its source is in a temporary file, whose name would become part of the key.
    inner.py_func.__code__ = inner.py_func.__code__.replace(co_filename=wrapper.__code__.co_filename)
    CACHED_SRC_FUNCTIONS[inner.py_func] = f"{key}_unwrapped"
    return numba.jit(inner.py_func, cache=True, no_cfunc_wrapper=True, **function.targetoptions)


def cached_callback(signature: Any, function: Any, key: str = "", **names: Any) -> Any:
    """A C callback with these global `names`, which `key` must fix. A closure could not be cached."""
    from pytensor.link.numba.cache import CACHED_SRC_FUNCTIONS

    digest = hashlib.sha256(key.encode() + Path(inspect.getfile(function)).read_bytes()).hexdigest()
    copy = FunctionType(function.__code__, function.__globals__ | names)
    # Compiled code is looked up by name.
    copy.__qualname__ = f"{function.__name__}_{digest[:16]}"
    CACHED_SRC_FUNCTIONS[copy] = digest
    with our_cache(is_cleared=True):
        return numba.cfunc(signature, cache=True)(copy)


@cache
def _folder() -> Path | None:
    """None if these versions of Numba and PyTensor cannot be given another cache."""
    try:
        from numba.core.caching import IndexDataCacheFile
        from pytensor.link.numba.cache import NUMBA_CACHE_PATH

        methods = {name for name in vars(IndexDataCacheFile) if not name.startswith("_")}
        arguments = inspect.signature(IndexDataCacheFile).parameters
        fits = methods == {"load", "save", "flush"} and "filename_base" in arguments
    except (ImportError, AttributeError):
        fits = False
    if not fits:
        warnings.warn("with these versions of Numba and PyTensor, compiled code is not cached", stacklevel=1)
        return None
    # Up to release 0.3.0, these folders held data, and anyone could read them.
    for earlier in NUMBA_CACHE_PATH.glob("conjcheck-[0-9]*"):
        shutil.rmtree(earlier, ignore_errors=True)
    folder = NUMBA_CACHE_PATH / f"conjcheck-code-{pytensor.__version__}-{numba.__version__}"
    with suppress(OSError):
        folder.chmod(_OWNER_ONLY)
    return folder


@contextmanager
def our_cache(*, is_cleared: bool = False) -> Iterator[list[Entries]]:
    """The functions that PyTensor makes within this use our cache, whenever they are compiled. Gives their entries.

    Other threads, other libraries and all that is made afterwards keep Numba's own.
    """
    made: list[Entries] = []
    if (folder := _folder()) is None:
        with pytensor.config.change_flags(numba__cache=False):
            yield made
        return
    from numba.core import caching

    with _patching:
        outer = caching.IndexDataCacheFile
        thread = threading.get_ident()

        def cache_file(cache_path: Any, filename_base: str, *more: Any, **named: Any) -> Any:
            if Path(cache_path) != folder.parent or threading.get_ident() != thread:
                return outer(cache_path, filename_base, *more, **named)
            made.append(Entries(folder, filename_base, is_cleared))
            return made[-1]

        with patch.object(caching, "IndexDataCacheFile", cache_file):
            yield made
