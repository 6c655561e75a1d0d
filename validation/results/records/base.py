"""What all records share. A number that is not finite is stored as null."""

import math
from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict


def _finite(value: float | None) -> float | None:
    return value if value is not None and math.isfinite(value) else None


Number = Annotated[float | None, AfterValidator(_finite)]


class Record(BaseModel):
    model_config = ConfigDict(extra="allow", defer_build=True)


class Errors(Record):
    """The standard error of each number in a summary."""

    mean: Number = None
    sd: Number = None
    median: Number = None
    lower: Number = None
    upper: Number = None


class Summary(Record):
    mean: Number = None
    sd: Number = None
    median: Number = None
    lower: Number = None
    upper: Number = None
    note: str | None = None
    # Where the distribution itself is known only so well.
    errors: Errors | None = None
