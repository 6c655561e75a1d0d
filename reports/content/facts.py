"""The labelled list that opens a case's section: its model, data and answer, and how that answer was found."""

from collections.abc import Iterable
from typing import NamedTuple

from conjcheck.analytic.core.digits import to_error
from conjcheck.analytic.core.phrases import keys_text, listed
from conjcheck.reports.content import sameness, terms
from conjcheck.validation.results import estimates
from conjcheck.validation.results.records.advice import Answer
from conjcheck.validation.results.records.analyses import Compared
from conjcheck.validation.results.records.case import CaseRecord
from conjcheck.validation.results.records.draws import Mcmc
from conjcheck.validation.results.records.reference import Exact
from conjcheck.validation.results.wording import (
    BOUND_PER_ERROR,
    chance,
    plural,
    rounded_up,
    weighting_text,
    with_events,
)

# A posterior's keys are left to results.json if they take this many characters.
_KEYS_TEXT_LIMIT = 400
_MOST_DRAW_FILES = 8
# What an answer can rest on, in the order of listing: the ways of being exact, and then the rest.
_EXACT_BASES = {"exact": "", "integration": "by numerical integration", "closed_form": "from the closed form"}
_OTHER_BASES = {
    "invariance": "invariance",
    "ranks": "the ranks of the true values among the draws",
    "weighted": "weighted",
}


class Fact(NamedTuple):
    label: str
    text: str
    # The key in `terms.OF_FACTS` that explains it, if any does.
    term: str | None = None


def explained(facts: Iterable[Fact]) -> str:
    """Returns the lines of the glossary that these facts need."""
    return terms.explain((fact.term for fact in facts), terms.OF_FACTS)


def answer_text(answer: Answer) -> str:
    """Returns a sentence on the probability that was asked for, and whether it reaches its threshold."""
    probability = chance(answer.probability, answer.total_error)
    threshold = f"{answer.threshold:g}"
    excess = answer.probability - answer.threshold
    if abs(excess) < 2 * answer.total_error:
        relation = "is within its error of"
    elif excess >= 0:
        relation = "reaches"
    elif probability == threshold:
        # The two print alike, though the probability is the smaller.
        relation = "does not quite reach"
    else:
        relation = "does not reach"
    error = "" if answer.error is None else f" (from draws, standard error {answer.error:.1g})"
    return f"P({answer.question}) is {probability}{error}, which {relation} {threshold}."


def stated(case: CaseRecord) -> list[Fact]:
    """Returns the model, its prior and its known values."""
    model = f"{case.model}: {case.statement}" if case.statement else case.model
    facts = [Fact("Model", model, "model")]
    # Draws may be judged against a posterior alone, and a solved model's statement holds its priors.
    has_prior = case.data_sha256 or case.design or (case.calibration and case.model not in ("PyMC", "NumPyro"))
    is_solved = (case.exact and case.exact.method) or case.basis == "invariance"
    if has_prior and not is_solved:
        facts.append(Fact("Prior", "reference" if case.reference_prior else keys_text(case.prior)))
    if case.known:
        facts.append(Fact("Known", keys_text(case.known)))
    return facts


def sources(case: CaseRecord) -> list[Fact]:
    """Returns the files that the data and the draws were read from."""
    if case.read_from is None:
        return []
    data_file = case.read_from.data or ""
    if case.read_from.columns:
        columns = "; ".join(f"{role}: {name}" for role, name in case.read_from.columns.items())
        data_file += f" ({columns})"
    facts = [Fact("Data file", data_file), Fact("Draw files", listed(case.read_from.draws, _MOST_DRAW_FILES))]
    return [fact for fact in facts if fact.text]


def _basis_key(case: CaseRecord) -> str | None:
    """Returns what a case's answer rests on, as a key of `_EXACT_BASES` or `_OTHER_BASES`."""
    if case.is_ranked_alone:
        return "ranks"
    if case.design or case.calibration:
        return "closed_form"
    if case.exact is None or case.basis != "exact":
        return case.basis
    return "integration" if case.exact.method or case.contrast else "closed_form"


def basis(cases: Iterable[CaseRecord]) -> list[Fact]:
    """Returns one fact on what the answers of these cases rest on, or none if they have no answer."""
    keys = {_basis_key(case) for case in cases}
    exact_ways = [way for key, way in _EXACT_BASES.items() if key in keys]
    others = [text for key, text in _OTHER_BASES.items() if key in keys]
    parts = others
    if exact_ways:
        opening = f"exact, {exact_ways[0]}" if exact_ways[0] else "exact"
        parts = [" or ".join([opening, *exact_ways[1:]]), *others]
    if not parts:
        return []
    # A basis that is exact explains itself. Of the others, the less certain is explained.
    term = next((key for key in ("invariance", "weighted") if key in keys), None)
    return [Fact("Basis", "; ".join(parts), term)]


def _of_pooling(case: CaseRecord) -> list[Fact]:
    """Returns a pooled model's main estimates, under the field's words for them."""
    if case.pooling is None or case.exact is None:
        return []
    labels_and_terms = {
        case.pooling.overall: ("Pooled mean", "pooled_mean"),
        "tau": ("Heterogeneity", "heterogeneity"),
        "kappa": ("Concentration", "concentration"),
        "shape": ("Concentration", "concentration"),
        f"{case.pooling.variable}_new": ("Prediction interval", "prediction_interval"),
    }
    facts = []
    for name, (label, term) in labels_and_terms.items():
        if name in case.exact.parameters:
            facts.append(Fact(label, f"{name} has median {estimates.median(case.exact.parameters[name])}", term))
    return facts


def _of_contrast(contrast: Compared) -> list[Fact]:
    facts = []
    for arm in contrast.arms:
        prior = keys_text(arm.prior) or "reference"
        facts.append(Fact(f"Group {arm.group}", f"{with_events(arm.amount, arm.events)}; prior {prior}"))
    if contrast.probability_greater is not None:
        facts.append(Fact("P(greater)", chance(contrast.probability_greater), "probability_greater"))
    return facts


def _posterior_text(statement: str, keys: dict) -> str:
    """Returns a closed-form posterior's family and keys. A statement names the prior's family after a semicolon."""
    if "family" in keys:
        return "of no named family: the prior times the likelihood, normalised by quadrature"
    family = statement.partition("; ")[2]
    if set(keys) == {"p", "a", "b"}:
        family = "generalised inverse Gaussian, with density ∝ rate^(p − 1) exp(−(a × rate + b / rate) / 2)"
    elif "precision" in keys and "cov" in family:
        family += ", where cov is the inverse of precision"
    values = keys_text(keys, digits=7)
    if len(values) >= _KEYS_TEXT_LIMIT:
        values = "results.json has the numbers"
    return f"{family}; {values}" if family else values


def _evidence_text(case: CaseRecord, exact: Exact) -> str:
    """Returns the log evidence, with only the digits that its error allows."""
    if exact.log_evidence is None and case.model == "Stan":
        return "none, as the program may drop constants or leave a prior flat"
    if exact.log_evidence is None:
        return "none, as the prior is improper"
    text = f"{exact.log_evidence:.6f}"
    bound = exact.log_evidence_error
    if bound:
        return f"{to_error(text, exact.log_evidence, bound / BOUND_PER_ERROR)} ± {rounded_up(bound):.2g}"
    return to_error(text, exact.log_evidence, exact.error)


def _of_reference(case: CaseRecord, exact: Exact) -> list[Fact]:
    facts = []
    if exact.posterior:
        facts.append(Fact("Posterior", _posterior_text(case.statement, exact.posterior)))
    is_solved = exact.method is not None
    if is_solved:
        error = f"{rounded_up(exact.error or 0):.2g}{weighting_text(exact.ess, exact.pareto_k)}"
        facts.append(Fact("Method", f"{exact.method}. No marginal CDF is off by more than {error}.", "method"))
    if is_solved or case.data_sha256 is not None:
        facts.append(Fact("Log evidence", _evidence_text(case, exact), "log_evidence"))
    if exact.quadrature_error is not None:
        facts.append(Fact("Quadrature", f"relative error about {exact.quadrature_error:.0e}", "quadrature"))
    return facts


def _of_mcmc(mcmc: Mcmc) -> list[Fact]:
    sampler = "your fit" if mcmc.sampler == "external" else mcmc.sampler
    run = f"{sampler}, {plural(mcmc.chains, 'chain')} of {mcmc.draws:,} draws"
    if mcmc.divergences is not None:
        run += f", {plural(mcmc.divergences, 'divergence')}"
    if mcmc.kind not in (None, "chains"):
        run += f"; judged as {mcmc.kind}"
    facts = [Fact("Draws", run, None if mcmc.divergences is None else "mcmc")]
    if mcmc.geometry:
        facts.append(Fact("Geometry", mcmc.geometry, "geometry"))
    return facts


def of_case(case: CaseRecord) -> list[Fact]:
    """Returns all the facts of one case, in the order in which they are shown."""
    of_pair = [Fact(*entry) for entry in sameness.facts(case.sameness)] if case.sameness else []
    if case.sameness and not case.exact:
        return of_pair
    facts = _of_pooling(case) + stated(case) + of_pair[1:]
    if case.design and case.design.control_prior is not None:
        facts.append(Fact("Control's prior", keys_text(case.design.control_prior) or "reference"))
    if case.contrast:
        facts += _of_contrast(case.contrast)
    if case.question:
        facts.append(Fact("Question", answer_text(case.question)))
    if case.is_prior_alone:
        return facts + basis([case])

    if case.calibration:
        simulations = f"{case.calibration.simulations:,} of {plural(case.n, 'row')} each"
        facts.append(Fact("Simulations", simulations, "simulations"))
        if case.sampler:
            facts.append(Fact("MCMC", case.sampler))
        return facts + sources(case) + basis([case])

    if case.data_sha256 is not None:
        facts.append(Fact("Data", f"{case.counts}. {case.source or ''}".strip()))
    facts += sources(case) + basis([case])
    if case.exact:
        facts += _of_reference(case, case.exact)
    if case.mcmc:
        facts += _of_mcmc(case.mcmc)
    return facts
