"""Whether two models have one posterior, in three steps: their densities, their gradients, and their posteriors.

The first two need no solve. The third is for models that the densities cannot settle, as where one integrates out what
the other keeps.
"""

from collections.abc import Sequence

import numpy as np

from conjcheck.analytic.core.progress import ProgressReport, report
from conjcheck.front_ends.interface import ProbabilisticModel
from conjcheck.validation.cases.draws.gathering import Names
from conjcheck.validation.options import Settings, Solving
from conjcheck.validation.results.records.draws import Check
from conjcheck.validation.results.records.sameness import Party, Sameness
from conjcheck.validation.sameness.densities import DensityComparison, Match
from conjcheck.validation.sameness.links import Linker
from conjcheck.validation.stages.two_posteriors import compare_posteriors


def match(
    models: Sequence[ProbabilisticModel], parties: Sequence[Party], names: Names, settings: Settings, solving: Solving
) -> Match:
    """Bad `names` are raised, before any work."""
    rng = np.random.default_rng(settings.seed)
    linker = Linker(models[0], models[1], names)
    links = linker.named()
    result = Match(Sameness(parties=list(parties)))
    models = [model.confirmed() for model in models]
    are_fixed: Sequence[bool] = [not names for names in linker.unlinked(links)]
    if all(model.density for model in models):
        report(ProgressReport("Comparing the densities"))
        densities = DensityComparison(models, linker, links, result, rng)
        if densities.compare():
            return result
        links = densities.links
        are_fixed = densities.matcher.are_fixed(links)
    else:
        for model, party in zip(models, parties, strict=True):
            if model.density is None:
                result.notes.append(f"The density of {party.title} could not be read: {model.why_unreadable}.")

    result.add_links(linker, links)
    if links:
        compared = compare_posteriors(models, parties, linker, links, settings, solving, rng)
        compared.write_into(result.sameness)
        result.checks += [*compared.checks, Check.diagnostic("variables", "matched", any(are_fixed))]
        result.notes += compared.notes
        result.unchecked += compared.unchecked
    for party, is_fixed in zip(result.sameness.parties, are_fixed, strict=True):
        if is_fixed:
            party.unmatched = []
    return result
