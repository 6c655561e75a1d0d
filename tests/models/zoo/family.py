"""A model to solve, and what should come of it."""

import zlib
from collections.abc import Callable
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np
import pymc as pm

from tests.models.truths.truth import Truth

# The truth is put off until it is asked for. A posterior that is improper has none.
type Posed = tuple[pm.Model, Callable[[], Truth] | None]


class Family(NamedTuple):
    """Each seed gives other data and, in most families, other sizes, units and priors."""

    name: str
    kind: str
    write: Callable[[np.random.Generator], Posed]
    expect: Literal["answer", "refusal", "either"] = "answer"
    tolerance: float = 1e-4
    # How many seeds the study takes.
    seeds: int = 1

    def pose(self, seed: int = 0) -> Posed:
        return self.write(np.random.default_rng([zlib.crc32(self.name.encode()), seed]))


FAMILIES: dict[str, Family] = {}


def family(kind: str, *variants: str, **options: Any) -> Callable[[Callable[..., Posed]], Callable[..., Posed]]:
    """Registers a function of a generator; with variants, once for each, which is its second argument."""

    def register(write: Callable[..., Posed]) -> Callable[..., Posed]:
        stem = write.__name__.replace("_", "-")
        named = {f"{stem}-{variant}": partial(write, variant=variant) for variant in variants} or {stem: write}
        FAMILIES.update({name: Family(name, kind, function, **options) for name, function in named.items()})
        return write

    return register
