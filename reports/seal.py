"""Checksums of a report's files, by which a later run knows whether they have been edited.

They stand in a comment, the *seal*, at the end of two of the files, so that they survive if either is taken away.
"""

import hashlib
import re
from collections.abc import Mapping
from pathlib import Path

SEALED = ("junit.xml", "report.html")
_SEAL = re.compile(rb"<!-- conjcheck checksums:((?: \S+=[0-9a-f]+)*) -->\r?\n?")
# How many hexadecimal digits of a SHA-256 are kept.
_DIGITS = 16
# Stands for a hyphen in a file's name, since a comment in XML may not hold two hyphens in a row.
_ESCAPED_HYPHEN = "%2D"


def checksum(content: bytes) -> str:
    """Returns the checksum of a file without its seal. Git may change the line endings, which is no edit."""
    normalised = _SEAL.sub(b"", content).replace(b"\r\n", b"\n")
    return hashlib.sha256(normalised).hexdigest()[:_DIGITS]


def seal(checksums: Mapping[str, str]) -> bytes:
    """Returns the comment that lists these checksums, by the names of their files."""
    entries = "".join(f" {name.replace('-', _ESCAPED_HYPHEN)}={value}" for name, value in checksums.items())
    return f"<!-- conjcheck checksums:{entries} -->\n".encode()


def _sealed_entries(path: Path) -> list[str] | None:
    """Returns the `name=checksum` entries of a file's seal, or None if it has no seal or cannot be read."""
    try:
        if not path.is_file():
            return None
        match = _SEAL.search(path.read_bytes())
    except OSError:
        return None
    return match[1].decode(errors="replace").split() if match else None


def checksums_in(folder: Path) -> dict[str, str]:
    """Returns the checksum of each file in a report's folder as it was last written, by name."""
    for sealed_name in SEALED:
        entries = _sealed_entries(folder / sealed_name)
        if entries is not None:
            pairs = [entry.rsplit("=", 1) for entry in entries]
            return {name.replace(_ESCAPED_HYPHEN, "-"): value for name, value in pairs}
    return {}
