"""Lists, sentences and keys as they appear in messages."""

import json
from collections.abc import Mapping, Sequence
from typing import Any


def listed(items: Sequence[str], most: int | None = None) -> str:
    """The items as "a, b and c". Past `most`, the rest are counted."""
    if most is not None and len(items) > most + 1:
        items = [*items[:most], f"{len(items) - most:,} more"]
    if len(items) < 2:
        return "".join(items)
    return f"{', '.join(items[:-1])} and {items[-1]}"


def sentence(*clauses: str | None) -> str:
    """One sentence from the clauses that there are. The first must not start with a name, whose case would change."""
    text = "; ".join(clause for clause in clauses if clause).rstrip(".")
    return f"{text[:1].upper()}{text[1:]}."


def _toml(value: Any, digits: int) -> str:
    if isinstance(value, Mapping):
        return f"{{{keys_text(value, digits)}}}"
    if isinstance(value, list):
        return f"[{', '.join(_toml(item, digits) for item in value)}]"
    if isinstance(value, float):
        return f"{value:.{digits}g}"
    return json.dumps(value, ensure_ascii=False)


def keys_text(keys: Mapping[str, Any], digits: int = 10) -> str:
    """Keys and their values, as `--prior` takes them."""
    return ", ".join(f"{key}={_toml(value, digits)}" for key, value in keys.items())


def first_line(error: BaseException) -> str:
    """Of an error's message, which may be empty."""
    lines = str(error).strip().splitlines()
    return lines[0] if lines else ""
