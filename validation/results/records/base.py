"""What all records share. A number that is not finite is stored as null."""

import math
from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict


def _finite(value: float | None) -> float | None:
    return value if value is not None and math.isfinite(value) else None


Number = Annotated[float | None, AfterValidator(_finite)]


class Record(BaseModel):
    """A part of results.json. It keeps fields that it does not know, so that reading and writing lose nothing."""

    model_config = ConfigDict(extra="allow", defer_build=True)


class Errors(Record):
    """The standard error of each number in a summary."""

    mean: Number = None
    sd: Number = None
    median: Number = None
    lower: Number = None
    upper: Number = None


class Summary(Record):
    """One quantity's distribution. `lower` and `upper` are the ends of its central 95% interval."""

    mean: Number = None
    sd: Number = None
    median: Number = None
    lower: Number = None
    upper: Number = None
    note: str | None = None
    # Only where the distribution itself is not known exactly.
    errors: Errors | None = None
