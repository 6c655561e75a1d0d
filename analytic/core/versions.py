"""The versions of the code on which a pickled solution depends."""

import hashlib
import platform
from functools import cache
from importlib import metadata, resources
from pathlib import Path

_LIBRARIES = ("numpy", "scipy", "pymc", "pytensor")
# Those of our folders whose classes a solution holds.
_FOLDERS = ("analytic", "mcmc_models", "front_ends", "validation")


@cache
def code_versions() -> dict[str, str]:
    """conjcheck's is a hash of its source, since that changes between version numbers."""
    digest = hashlib.sha256()
    for folder in _FOLDERS:
        for path in sorted(Path(str(resources.files(f"conjcheck.{folder}"))).rglob("*.py")):
            digest.update(path.read_bytes())
    versions = {"conjcheck": digest.hexdigest(), "python": ".".join(platform.python_version_tuple()[:2])}
    return versions | {library: metadata.version(library) for library in _LIBRARIES}
