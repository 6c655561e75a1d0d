"""Checksums of a report's files, by which a later run knows whether they have been edited.

They stand in a comment at the end of two of the files, so that they survive if either is taken away.
"""

import hashlib
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

SEALED = ("junit.xml", "report.html")
_SEAL = re.compile(rb"<!-- conjcheck checksums:((?: \S+=[0-9a-f]+)*) -->\r?\n?")


def checksum(content: bytes) -> str:
    """Of a file without its seal. Git may change the line endings, which is no edit."""
    return hashlib.sha256(_SEAL.sub(b"", content).replace(b"\r\n", b"\n")).hexdigest()[:16]


def seal(checksums: Mapping[str, str]) -> bytes:
    # A comment in XML may not hold two hyphens in a row.
    listed = "".join(f" {name.replace('-', '%2D')}={value}" for name, value in checksums.items())
    return f"<!-- conjcheck checksums:{listed} -->\n".encode()


def checksums_in(folder: Path) -> dict[str, str]:
    """By the name of a file, as it was last written."""
    for name in SEALED:
        with suppress(OSError):
            if (folder / name).is_file() and (match := _SEAL.search((folder / name).read_bytes())):
                pairs = (pair.rsplit("=", 1) for pair in match[1].decode(errors="replace").split())
                return {file.replace("%2D", "-"): value for file, value in pairs}
    return {}
