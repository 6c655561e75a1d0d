"""Results kept as they come, so that a long study can be stopped and taken up again."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any


class Journal:
    """One line of JSON for each result. Without a path, nothing outlives the process."""

    def __init__(self, path: Path | None) -> None:
        self.path = path
        lines = path.read_text().splitlines() if path and path.exists() else []
        self.results: dict[str, Any] = dict(map(json.loads, lines))

    def keep(self, key: str, result: Any) -> None:
        self.results[key] = result
        if self.path:
            with self.path.open("a") as file:
                print(json.dumps([key, result]), file=file)

    def once(self, key: str, find: Callable[..., Any], *arguments: Any) -> Any:
        if key not in self.results:
            self.keep(key, find(*arguments))
        return self.results[key]
