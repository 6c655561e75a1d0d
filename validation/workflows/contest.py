"""Samplers side by side: a case for each target and sampler."""

from collections.abc import Sequence
from dataclasses import replace

from conjcheck.validation.cases.case import Case
from conjcheck.validation.cases.hard import HardCase
from conjcheck.validation.options import Settings


def side_by_side(cases: Sequence[Case], settings: Settings) -> list[Case]:
    """A hard target is a contest even for one sampler. Cases that are in one already stay as they are."""
    entered: list[Case] = []
    for case in cases:
        samplers = replace(settings, **case.overrides).samplers
        if settings.task != "check" or case.contest or case.draws or not (samplers[1:] or isinstance(case, HardCase)):
            entered.append(case)
            continue
        for sampler in samplers:
            name = f"{case.name} ({sampler})" if samplers[1:] else case.name
            # Advice is the same for every sampler.
            overrides, is_first = {**case.overrides, "sampler": sampler}, sampler == samplers[0]
            entered.append(replace(case, name=name, contest=case.name, overrides=overrides, wants_advice=is_first))
    return entered
