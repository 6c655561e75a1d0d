"""Makes PyTensor's cache of compiled code safe to share, to damage and to upgrade under.

Numba numbers a function's entries through an index, without a lock, so two processes can file one's code under the
other's signature. It trusts whatever a file holds, and PyTensor's keys leave out PyTensor's version. Here each entry
is one file, named after its key, checksummed and written atomically, in a folder for these versions.
"""

import hashlib
import inspect
import os
import pickle
import uuid
import warnings
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import FunctionType
from typing import Any

import numba
import pytensor

_DIGEST = hashlib.sha256().digest_size


class Entries:
    """The compiled forms of one function. It stands in for Numba's `IndexDataCacheFile`."""

    def __init__(self, folder: Path, function: str) -> None:
        self._folder, self._prefix = folder, hashlib.sha256(function.encode()).hexdigest()[:32]

    def _path(self, key: Any) -> Path:
        # Numba prints a tuple and a function's *args alike, and their entries would replace each other for ever.
        spelled = repr((key, [type(argument).__name__ for argument in getattr(key[0], "args", key[0])]))
        return self._folder / f"{self._prefix}-{hashlib.sha256(spelled.encode()).hexdigest()[:24]}.nbc"

    def load(self, key: Any) -> Any:
        """None, which makes Numba compile, for anything but a sound entry."""
        with suppress(Exception):  # unpickling may raise anything
            content = self._path(key).read_bytes()
            if hashlib.sha256(content[_DIGEST:]).digest() == content[:_DIGEST]:
                stored_key, data = pickle.loads(content[_DIGEST:])
                return data if stored_key == key else None
        return None

    def save(self, key: Any, data: Any) -> None:
        from numba.core.serialize import dumps

        content, draft = dumps((key, data)), self._folder / f"{uuid.uuid4().hex}.tmp"
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            draft.write_bytes(hashlib.sha256(content).digest() + content)
            os.replace(draft, self._path(key))
        except OSError:  # a full or read-only disk costs only time
            with suppress(OSError):
                draft.unlink()

    def flush(self) -> None:
        for path in self._folder.glob(f"{self._prefix}-*"):
            path.unlink(missing_ok=True)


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
    return numba.cfunc(signature, cache=True)(copy)


@cache
def guard_cache() -> None:
    """From now on, in this process. Numba's caches for other libraries are left as they are."""
    try:
        from numba.core import caching
        from pytensor.link.numba.cache import NUMBA_CACHE_PATH

        own = caching.IndexDataCacheFile
        methods = {name for name in vars(own) if not name.startswith("_")}
        fits = methods == {"load", "save", "flush"} and "filename_base" in inspect.signature(own).parameters
    except (ImportError, AttributeError):
        fits = False
    if not fits:
        where = pytensor.config.base_compiledir
        warnings.warn(f"with these versions of Numba and PyTensor, runs should not share {where}", stacklevel=1)
        return

    def entries(cache_path: Any, filename_base: str, *more: Any, **named: Any) -> Any:
        if Path(cache_path) != NUMBA_CACHE_PATH:
            return own(cache_path, filename_base, *more, **named)
        return Entries(NUMBA_CACHE_PATH / f"conjcheck-{pytensor.__version__}-{numba.__version__}", filename_base)

    caching.IndexDataCacheFile = entries
