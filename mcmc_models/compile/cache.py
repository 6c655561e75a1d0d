"""Makes PyTensor's cache of compiled code safe to damage, to upgrade under and to use from many processes.

Numba numbers a function's entries through an index, without a lock, so two processes can file one's code under the
other's signature. It trusts whatever a file holds, and PyTensor's keys leave out PyTensor's version. Here each entry
is one file, named after its key, checksummed and written atomically, in a folder for these versions.

Compiled code holds its graph's constants, and so perhaps a user's data. An entry therefore stays in memory, unless it
is known to hold none, and has been allowed on the disk.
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

# An entry starts with a checksum of this many bytes.
_CHECKSUM_SIZE = hashlib.sha256().digest_size
# The permissions of the cache's folder.
_OWNER_ONLY = 0o700
# The most entries that are kept in memory. The oldest is dropped first.
_MOST_IN_MEMORY = 1000

# The entries that may hold data, by the path that each would have on the disk.
_in_memory: dict[Path, bytes] = {}
_patching = threading.RLock()


class Entries:
    """The compiled forms of one function. It stands in for Numba's `IndexDataCacheFile`.

    Numba's key for a form starts with the types of its arguments.
    """

    def __init__(self, folder: Path, function_name: str, on_disk: bool = True) -> None:
        self._folder = folder
        self._prefix = hashlib.sha256(function_name.encode()).hexdigest()[:32]
        self.on_disk = on_disk

    def _path(self, key: Any) -> Path:
        # Numba prints a tuple and a function's *args alike, and their entries would replace each other for ever.
        argument_types = getattr(key[0], "args", key[0])
        description = repr((key, [type(argument).__name__ for argument in argument_types]))
        return self._folder / f"{self._prefix}-{hashlib.sha256(description.encode()).hexdigest()[:24]}.nbc"

    def load(self, key: Any) -> Any:
        """Returns the entry. If it is missing or damaged, returns None, which makes Numba compile."""
        with suppress(Exception):  # unpickling may raise anything
            path = self._path(key)
            content = _in_memory.get(path) or path.read_bytes()
            checksum = content[:_CHECKSUM_SIZE]
            pickled = content[_CHECKSUM_SIZE:]
            if hashlib.sha256(pickled).digest() == checksum:
                stored_key, data = pickle.loads(pickled)
                return data if stored_key == key else None
        return None

    def save(self, key: Any, data: Any) -> None:
        from numba.core.serialize import dumps

        pickled = dumps((key, data))
        content = hashlib.sha256(pickled).digest() + pickled
        if self.on_disk:
            self._write_atomically(self._path(key), content)
            return
        _in_memory[self._path(key)] = content
        if len(_in_memory) > _MOST_IN_MEMORY:
            del _in_memory[next(iter(_in_memory))]

    def _write_atomically(self, path: Path, content: bytes) -> None:
        draft = self._folder / f"{uuid.uuid4().hex}.tmp"
        try:
            self._folder.mkdir(_OWNER_ONLY, parents=True, exist_ok=True)
            draft.write_bytes(content)
            os.replace(draft, path)
        except OSError:  # a full or read-only disk costs only time
            with suppress(OSError):
                draft.unlink()

    def flush(self) -> None:
        """Deletes the function's entries from the disk."""
        for path in self._folder.glob(f"{self._prefix}-*"):
            path.unlink(missing_ok=True)


@contextmanager
def our_cache(*, on_disk: bool = False) -> Iterator[list[Entries]]:
    """Gives our cache to the functions that PyTensor makes within this block, whenever they are compiled.

    Yields a list that gains the entries of each such function. Other threads, other libraries and all that is made
    afterwards keep Numba's own cache.
    """
    created: list[Entries] = []
    folder = _folder()
    if folder is None:
        with pytensor.config.change_flags(numba__cache=False):
            yield created
        return
    from numba.core import caching

    with _patching:
        previous_cache_file = caching.IndexDataCacheFile
        thread = threading.get_ident()

        def cache_file(cache_path: Any, filename_base: str, *arguments: Any, **keywords: Any) -> Any:
            is_pytensors = Path(cache_path) == folder.parent
            if not is_pytensors or threading.get_ident() != thread:
                return previous_cache_file(cache_path, filename_base, *arguments, **keywords)
            entries = Entries(folder, filename_base, on_disk)
            created.append(entries)
            return entries

        with patch.object(caching, "IndexDataCacheFile", cache_file):
            yield created


def allow_kernels_on_disk(functions: Iterable[Entries], nodes: Iterable[Any]) -> None:
    """Allows on the disk only those functions that are the kernels of these nodes of a graph."""
    from pytensor.link.numba.dispatch.basic import numba_funcify_ensure_cache

    # Translating the nodes again shows which functions are theirs.
    with our_cache() as kernels:
        for node in nodes:
            numba_funcify_ensure_cache(node.op, node=node)
    kernel_prefixes = {kernel._prefix for kernel in kernels}
    for entries in functions:
        entries.on_disk = entries._prefix in kernel_prefixes


def without_wrapper(function: Any) -> Any:
    """Returns a compiled graph without the wrapper that PyTensor caches it through.

    For that wrapper, Numba would optimise the whole graph again.
    """
    from pytensor.link.numba.cache import CACHED_SRC_FUNCTIONS

    wrapper = function.py_func
    inner = wrapper.__globals__.get("jitable_func")
    key = CACHED_SRC_FUNCTIONS.get(wrapper)
    if inner is None or key is None:
        return function
    # Its source is in a temporary file, whose name would become part of the key.
    inner.py_func.__code__ = inner.py_func.__code__.replace(co_filename=wrapper.__code__.co_filename)
    CACHED_SRC_FUNCTIONS[inner.py_func] = f"{key}_unwrapped"
    return numba.jit(inner.py_func, cache=True, no_cfunc_wrapper=True, **function.targetoptions)


def cached_callback(signature: Any, function: Any, key: str = "", **global_values: Any) -> Any:
    """Compiles a function to a C callback, with these values for its global names. A closure could not be cached.

    The callback is cached by `key` and by the text of the function's file. Together, they must fix those values and
    the code of all that the function calls.
    """
    from pytensor.link.numba.cache import CACHED_SRC_FUNCTIONS

    digest = hashlib.sha256(key.encode() + Path(inspect.getfile(function)).read_bytes()).hexdigest()
    copy = FunctionType(function.__code__, function.__globals__ | global_values)
    # Compiled code is looked up by name.
    copy.__qualname__ = f"{function.__name__}_{digest[:16]}"
    CACHED_SRC_FUNCTIONS[copy] = digest
    with our_cache(on_disk=True):
        return numba.cfunc(signature, cache=True)(copy)


@cache
def _folder() -> Path | None:
    """Returns the cache's folder, or None if these versions of Numba and PyTensor cannot be given another cache."""
    try:
        from numba.core.caching import IndexDataCacheFile
        from pytensor.link.numba.cache import NUMBA_CACHE_PATH

        methods = {name for name in vars(IndexDataCacheFile) if not name.startswith("_")}
        arguments = inspect.signature(IndexDataCacheFile).parameters
        has_known_interface = methods == {"load", "save", "flush"} and "filename_base" in arguments
    except (ImportError, AttributeError):
        has_known_interface = False
    if not has_known_interface:
        warnings.warn("with these versions of Numba and PyTensor, compiled code is not cached", stacklevel=1)
        return None
    # Up to release 0.3.0, these folders held data, and anyone could read them.
    for earlier in NUMBA_CACHE_PATH.glob("conjcheck-[0-9]*"):
        shutil.rmtree(earlier, ignore_errors=True)
    folder = NUMBA_CACHE_PATH / f"conjcheck-code-{pytensor.__version__}-{numba.__version__}"
    with suppress(OSError):
        folder.chmod(_OWNER_ONLY)
    return folder
