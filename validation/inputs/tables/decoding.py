"""Turns the bytes of a file into text."""

import io
from typing import NamedTuple

from conjcheck.analytic.core.errors import InputError

NOT_TEXT = "not text in UTF-8, UTF-16 or Windows-1252: name its encoding with --encoding"


class EncodedText(NamedTuple):
    """Bytes with an encoding in which they are valid. They are decoded as they are read, since a file may be large."""

    content: bytes
    encoding: str

    def open(self) -> io.TextIOWrapper:
        """Returns the text as a file, in which every kind of line ending reads as a newline."""
        stream = io.TextIOWrapper(io.BytesIO(self.content), self.encoding)
        # In any encoding, stated or not, an opening U+FEFF is no part of the text.
        if stream.read(1) != "\ufeff":
            stream.seek(0)
        return stream


def as_encoded_text(content: bytes, stated_encoding: str | None = None) -> EncodedText:
    """Returns the content with its encoding. Unless that is stated, it must be UTF-8, UTF-16 or Windows-1252."""
    if stated_encoding:
        _require_decodable(content, stated_encoding)
        return EncodedText(content, stated_encoding)

    from charset_normalizer import from_bytes

    # The library's scores for how natural a sample of text looks would take some short UTF-8 files for Windows-1252.
    # With an empty sample, only a byte-order mark and the validity of the whole content count, and UTF-8 comes first.
    match = from_bytes(
        content, cp_isolation=["utf_8", "utf_16", "cp1252"], steps=1, chunk_size=0, preemptive_behaviour=False
    ).best()
    if match is None:
        raise InputError(NOT_TEXT)
    return EncodedText(content, match.encoding)


def decode(content: bytes) -> str:
    """Returns the whole text of a file whose encoding is not stated."""
    return as_encoded_text(content).open().read()


def _require_decodable(content: bytes, encoding: str) -> None:
    try:
        content.decode(encoding)
    except LookupError:
        raise InputError(f"unknown encoding {encoding!r}") from None
    except ValueError as error:
        raise InputError(f"not text in {encoding}: {error}") from None
