"""The versions of the code on which a pickled solution depends."""

import hashlib
import platform
import sys
from functools import cache
from importlib import metadata, resources
from importlib.util import find_spec
from pathlib import Path

_LIBRARIES = ("numpy", "scipy", "pymc", "pytensor")
# These are optional, and matter only where a model is written in them.
_FRONT_ENDS = ("numpyro", "stanli")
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
    installed = [*_LIBRARIES, *filter(find_spec, _FRONT_ENDS)]
    return versions | {library: metadata.version(library) for library in installed}


def versions_in_use() -> dict[str, str]:
    unused = [library for library in _FRONT_ENDS if library not in sys.modules]
    return {name: version for name, version in code_versions().items() if name not in unused}
