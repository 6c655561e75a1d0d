"""Hashes of data, which are the same however the data were stored."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np

from conjcheck.analytic.core.domains import Array


def digest_of(arrays: Mapping[str, Array], context: object) -> str:
    digest = hashlib.sha256(json.dumps(context).encode())
    for name, values in sorted(arrays.items()):
        digest.update(f"{name}{values.shape}".encode())
        for start in range(0, len(values), 1_000_000):
            # Adding zero makes -0.0 and 0.0 the same bytes.
            digest.update(np.ascontiguousarray(values[start : start + 1_000_000] + 0.0, dtype="<f8"))
    return digest.hexdigest()


def digest_of_files(paths: Iterable[Path]) -> str:
    """A folder counts as the files in it."""
    digest = hashlib.sha256()
    for path in paths:
        for file in filter(Path.is_file, (path, *sorted(path.rglob("*")))):
            with file.open("rb") as stream:
                digest.update(hashlib.file_digest(stream, "sha256").digest())
    return digest.hexdigest()
