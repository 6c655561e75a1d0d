"""Hashes of data, which are the same however the data were stored."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np

from conjcheck.analytic.core.domains import Array

# The rows that are converted at once, so that a large array is not copied whole.
_CHUNK = 1_000_000


def digest_of(arrays: Mapping[str, Array], context: object) -> str:
    """The SHA-256 of named arrays, as 64-bit floats, and of a `context` that JSON can hold."""
    digest = hashlib.sha256(json.dumps(context).encode())
    for name, values in sorted(arrays.items()):
        digest.update(f"{name}{values.shape}".encode())
        for start in range(0, len(values), _CHUNK):
            # Adding zero makes -0.0 and 0.0 the same bytes.
            chunk = values[start : start + _CHUNK] + 0.0
            digest.update(np.ascontiguousarray(chunk, dtype="<f8"))
    return digest.hexdigest()


def digest_of_files(paths: Iterable[Path]) -> str:
    """The SHA-256 of the contents of some files. A folder counts as the files in it."""
    digest = hashlib.sha256()
    for path in paths:
        for file in filter(Path.is_file, (path, *sorted(path.rglob("*")))):
            with file.open("rb") as stream:
                digest.update(hashlib.file_digest(stream, "sha256").digest())
    return digest.hexdigest()
