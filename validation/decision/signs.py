"""What was seen of a posterior and its draws, besides the checks, that may explain a poor fit."""

from collections.abc import Sequence
from typing import NamedTuple

from conjcheck.validation.cases.draws.origin import Origin


class Funnel(NamedTuple):
    scale: str
    effects: Sequence[str]


class Signs(NamedTuple):
    # A scale that moves more freely with its effects than without, in the form of the model that was sampled.
    funnel: Funnel | None = None
    # An entry with modes that the chains do not pass between.
    modes: str | None = None
    # The number of draws in all the chains.
    draws: int = 0
    # A variable whose total mass changes with its parents.
    unnormalised: str | None = None
    # The solver's words, if it found the posterior improper.
    improper: str | None = None
    # Free variables that the draws lack: those that do not follow from the others, and those that do.
    lacking: Sequence[str] = ()
    recovered: Sequence[str] = ()
    # The variables, of the model or of the fit, that were not judged; and those of the fit that look like weights.
    unjudged: Sequence[str] = ()
    unused_weights: Sequence[str] = ()
    has_discrete_variables: bool = False
    origin: Origin = Origin()
    # Whether the draws were made here, and whether `solve` alone finds the posterior, to be drawn from.
    is_own_run: bool = False
    is_solved: bool = False
    # The most that the reference's CDFs may be off.
    reference_error: float = 0.0
    # Why the draws could not be held to the density, as a clause; and the budget that would let them be, if one would.
    density_obstacle: str | None = None
    budget_needed: float | None = None
