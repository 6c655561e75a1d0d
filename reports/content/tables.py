"""What every readable format shows of one case."""

from collections.abc import Callable

from conjcheck.analytic.core.digits import to_error
from conjcheck.reports.content import terms
from conjcheck.reports.content.table import Table
from conjcheck.validation.results import estimates
from conjcheck.validation.results.analysis import shift_text, widening_text
from conjcheck.validation.results.records.advice import Alternative, Answer, Finding
from conjcheck.validation.results.records.base import Summary
from conjcheck.validation.results.records.case import CaseRecord
from conjcheck.validation.results.records.draws import Sampled
from conjcheck.validation.results.records.reference import Exact
from conjcheck.validation.results.verdicts import Verdict
from conjcheck.validation.results.wording import (
    BOUND_PER_ERROR,
    chance,
    is_unbounded,
    keys_text,
    listed,
    number,
    plural,
    rounded_up,
    weighting_text,
    with_events,
)

MOST_PARAMETERS = 60
_LONG_VECTOR = 10
# The field's words for how much pooled groups differ, by the parameter that says so.
_BETWEEN_GROUPS = {"tau": "Heterogeneity", "kappa": "Concentration", "shape": "Concentration"}


def answer_text(answer: Answer) -> str:
    error = "" if answer.error is None else f" (from draws, standard error {answer.error:.1g})"
    text = chance(answer.probability, answer.total_error)
    excess = answer.probability - answer.threshold
    if abs(excess) < 2 * answer.total_error:
        reach = "is within its error of"
    elif excess >= 0:
        reach = "reaches"
    else:
        reach = "does not quite reach" if text == f"{answer.threshold:g}" else "does not reach"
    return f"P({answer.question}) is {text}{error}, which {reach} {answer.threshold:g}."


def conclusion(case: CaseRecord) -> list[str]:
    """A sentence on whether other priors take the probability across its threshold, if any were tried."""
    answer, others = case.answer, case.prior_check.sensitivity[1:] if case.prior_check else []
    tried = [(other, other.probability) for other in others if other.probability is not None]
    if answer is None or not tried:
        return []
    reaches = answer.probability >= answer.threshold
    across = [
        f"{chance(found, other.probability_error)} under {other.called}"
        for other, found in tried
        if (found >= answer.threshold) != reaches
    ]
    return [
        f"But it is {listed(across, 3)}." if across else "That conclusion is the same under each other prior tried."
    ]


def resolutions(case: CaseRecord) -> str:
    spread = f", {rounded_up(100 * case.sd_resolution):,.12g}%" if case.sd_resolution else ""
    return f"{number(rounded_up(case.resolution), digits=2)} sd{spread}" if case.resolution else "–"


def _posterior(case: CaseRecord) -> str | None:
    """Its family, and its keys."""
    keys = case.exact.posterior if case.exact else {}
    if not keys:
        return None
    if "family" in keys:
        return "of no named family: the prior times the likelihood, normalised by quadrature"
    family = case.statement.partition("; ")[2]
    if set(keys) == {"p", "a", "b"}:
        family = "generalised inverse Gaussian, with density ∝ rate^(p − 1) exp(−(a × rate + b / rate) / 2)"
    elif "precision" in keys and "cov" in family:
        family += ", where cov is the inverse of precision"
    text = keys_text(keys, digits=7)
    return f"{family}; {text if len(text) < 400 else 'results.json has the numbers'}".removeprefix("; ")


def stated(case: CaseRecord) -> list[tuple[str, str]]:
    """The model, its prior and its known values."""
    entries = [("Model", f"{case.model}: {case.statement}" if case.statement else case.model)]
    # Draws may be judged against a posterior alone, and a solved model's statement holds its priors.
    if (case.data_sha256 or (case.calibration and case.model != "PyMC") or case.design) and not (
        case.exact and case.exact.method
    ):
        entries.append(("Prior", "reference" if case.reference_prior else keys_text(case.prior)))
    return entries + ([("Known", keys_text(case.known))] if case.known else [])


def sources(case: CaseRecord) -> list[tuple[str, str]]:
    if (read := case.read_from) is None:
        return []
    columns = "; ".join(f"{role}: {name}" for role, name in read.columns.items())
    entries = [
        ("Data file", (read.data or "") + f" ({columns})" * bool(columns)),
        ("Draw files", listed(read.draws, 8)),
    ]
    return [(term, text) for term, text in entries if text]


def basis(case: CaseRecord) -> str | None:
    """What the answer rests on."""
    if case.is_ranked_alone:
        return "the ranks of the true values among the draws"
    if case.design or case.calibration:
        return "exact, from the closed form"
    if case.exact is None or case.basis != "exact":
        return case.basis
    return "exact, by numerical integration" if case.exact.method or case.contrast else "exact, from the closed form"


def _pooled(case: CaseRecord) -> list[tuple[str, str]]:
    if case.pooling is None or case.exact is None:
        return []
    found, overall = case.exact.parameters, case.pooling.overall
    words = {overall: "Pooled mean", **_BETWEEN_GROUPS, f"{case.pooling.variable}_new": "Prediction interval"}
    return [
        (word, f"{name} has median {estimates.median(found[name])}") for name, word in words.items() if name in found
    ]


def _evidence(exact: Exact) -> str:
    if exact.log_evidence is None:
        return "none, as the prior is improper"
    text = f"{exact.log_evidence:.6f}"
    if bound := exact.log_evidence_error:
        return f"{to_error(text, exact.log_evidence, bound / BOUND_PER_ERROR)} ± {rounded_up(bound):.2g}"
    return to_error(text, exact.log_evidence, exact.error)


def facts(case: CaseRecord) -> list[tuple[str, str]]:
    entries, has_data = [*_pooled(case), *stated(case)], case.data_sha256 is not None
    solved = case.exact is not None and case.exact.method is not None
    if case.design and case.design.control_prior is not None:
        entries.append(("Control's prior", keys_text(case.design.control_prior) or "reference"))
    for arm in case.contrast.arms if case.contrast else ():
        entries.append(
            (
                f"Group {arm.group}",
                f"{with_events(arm.amount, arm.events)}; prior {keys_text(arm.prior) or 'reference'}",
            )
        )
    if case.contrast and case.contrast.probability_greater is not None:
        entries.append(("P(greater)", chance(case.contrast.probability_greater)))
    if answer := case.answer:
        entries.append(("Question", answer_text(answer)))
    on_basis = [("Basis", text)] if (text := basis(case)) else []
    if case.is_prior_alone:
        return entries + on_basis
    if case.calibration:
        return [
            *entries,
            ("Simulations", f"{case.calibration.simulations:,} of {plural(case.n, 'row')} each"),
            *[("MCMC", case.sampler or "")] * bool(case.sampler),
            *sources(case),
            *on_basis,
        ]
    entries += [("Data", f"{case.counts}. {case.source or ''}".strip())] if has_data else []
    entries += [*sources(case), *on_basis]
    if exact := case.exact:
        entries += [("Posterior", posterior)] if (posterior := _posterior(case)) else []
        if solved:
            error = f"{rounded_up(exact.error or 0):.2g}{weighting_text(exact.ess, exact.pareto_k)}"
            entries.append(("Method", f"{exact.method}. No marginal CDF is off by more than {error}."))
        entries += [("Log evidence", _evidence(exact))] if has_data or solved else []
        if exact.quadrature_error is not None:
            entries.append(("Quadrature", f"relative error about {exact.quadrature_error:.0e}"))
    if mcmc := case.mcmc:
        divergences = "" if mcmc.divergences is None else f", {plural(mcmc.divergences, 'divergence')}"
        kind = "" if mcmc.kind in (None, "chains") else f"; judged as {mcmc.kind}"
        run = f"{mcmc.sampler}, {plural(mcmc.chains, 'chain')} of {mcmc.draws:,} draws{divergences}{kind}"
        entries.append(("MCMC", run))
        entries += [("Geometry", mcmc.geometry)] if mcmc.geometry else []
    return entries


def _row(label: str, source: str, summary: Summary, sd: float | None) -> list[str]:
    is_wide = (summary.lower, summary.upper) != (None, None) and is_unbounded(summary.lower, summary.upper)
    at_scale = summary.model_copy(update={"sd": sd})
    return [
        label,
        source,
        estimates.point(at_scale, "mean", 6),
        estimates.spread(summary),
        estimates.point(at_scale, "map", 6),
        "effectively unbounded" if is_wide else estimates.ends(summary),
    ]


def _diagnostics(sampled: Sampled) -> list[str]:
    z, r_hat = sampled.z, sampled.r_hat
    return [
        "" if z is None else f"{z:+z.1f}",
        "" if sampled.mcse_mean is None else number(sampled.mcse_mean, digits=2),
        "" if sampled.ess_bulk is None else f"{sampled.ess_bulk:,.0f}",
        "" if r_hat is None else f"{r_hat:.3f}",
    ]


def failed_quantities(case: CaseRecord) -> set[str]:
    return {c.quantity for c in case.checks if c.kind != "diagnostic" and c.outcome not in (Verdict.AGREE, "skipped")}


def long_vectors(case: CaseRecord) -> dict[str, list[str]]:
    """The entries of each variable that has too many to list."""
    by_variable = dict[str, list[str]]()
    for name in case.exact.parameters if case.exact else ():
        by_variable.setdefault(name.partition("[")[0], []).append(name)
    return {variable: names for variable, names in by_variable.items() if len(names) > _LONG_VECTOR}


def _tabled(case: CaseRecord) -> list[str]:
    """Of a solved model's long vectors, which have a figure, only the first entries and those that failed."""
    assert case.exact
    hidden, failed = set[str](), failed_quantities(case)
    for names in long_vectors(case).values() if case.exact.method else ():
        hidden |= set(names[3:]) - set([name for name in names if name in failed][:_LONG_VECTOR])
    return [name for name in case.exact.parameters if name not in hidden][:MOST_PARAMETERS]


def _draws_alone(case: CaseRecord) -> Table | None:
    """Those that mix worst come first."""
    if case.mcmc is None or not case.mcmc.parameters:
        return None
    ranked = sorted(case.mcmc.parameters.items(), key=lambda item: item[1].ess_bulk or float("inf"))[: 2 * _LONG_VECTOR]
    rows = [
        [name, *_row("", "", each, each.sd)[2:4], estimates.ends(each), *_diagnostics(each)[2:]]
        for name, each in ranked
    ]
    header, count = ["Quantity", "Mean", "SD", "95% interval", "ESS", "R-hat"], len(case.mcmc.parameters)
    title = "The draws, slowest first" + f" ({len(rows)} of {count:,})" * (len(rows) < count)
    return Table(title, header, rows, terms.explain(header, terms.OF_ESTIMATES))


def comparison(case: CaseRecord) -> Table | None:
    if case.exact is None:
        return _draws_alone(case)
    sampled = (case.mcmc.parameters | case.mcmc.predictive) if case.mcmc else {}
    exact = list[tuple[str, str, Summary]]()
    exact += [(name, name, case.exact.parameters[name]) for name in _tabled(case)]
    exact += [(name, f"new {name}", row) for name, row in case.exact.predictive.items()][:MOST_PARAMETERS]
    rows = []
    for name, label, summary in exact:
        mle = number(getattr(summary, "mle", None), summary.sd, 6)
        mcse = number(error, digits=2) if (error := getattr(summary, "mcse_mean", None)) else ""
        rows.append(
            [*_row(label, case.derived.get(name, case.exact).basis, summary, summary.sd), mle, "", mcse, "", ""]
        )
        if name in sampled:
            rows.append([*_row("", "MCMC", sampled[name], summary.sd), "", *_diagnostics(sampled[name])])
    header = ["Quantity", "Source", "Mean", "SD", "MAP", "95% interval", "ML", "z", "MCSE", "ESS", "R-hat"]
    basis = case.exact.basis.capitalize()
    # MAP and ML are not sought for every kind of exact answer.
    kept = [
        i
        for i in range(len(header))
        if (sampled or i in (0, 2, 3, 4, 5, 6, 8) or (i == 1 and len({row[1] for row in rows}) > 1))
        and (i not in (4, 6, 8) or any(row[i] not in ("", "–") for row in rows))
    ]
    return Table(
        f"{basis} against MCMC" if sampled else "The prior" if case.is_prior_alone else f"{basis} posterior",
        [header[i] for i in kept],
        [[row[i] for i in kept] for row in rows],
        terms.explain([*(header[i] for i in kept), *["new"] * bool(case.exact.predictive)], terms.OF_ESTIMATES),
    )


def remarks(case: CaseRecord) -> list[str]:
    """Why a value in the comparison is missing, and the estimates that it has no column for."""
    if case.exact is None:
        return []
    exact, names_by_note = case.exact, dict[str, list[str]]()
    for name, summary in (*exact.parameters.items(), *((f"new {name}", row) for name, row in exact.predictive.items())):
        if summary.note:
            names_by_note.setdefault(summary.note, []).append(name)
    said = [f"{', '.join(names[:6])}: {note}." for note, names in names_by_note.items()]
    said += [f"{exact.mle_note[0].upper()}{exact.mle_note[1:]}."] if exact.mle_note and case.n else []
    if 0 < len(exact.other_estimates) <= 12:
        values = ", ".join(f"{name} {number(value, digits=6)}" for name, value in exact.other_estimates.items())
        said.append(f"From the data alone: {values}.")
    if exact.predictive_at:
        said.append(f"The new row has {keys_text(exact.predictive_at, digits=5)}.")
    if len(shown := _tabled(case)) < len(exact.parameters):
        said.append(f"The table has {len(shown)} of {len(exact.parameters):,} parameters; results.json has all.")
    return said


def _under(case: CaseRecord, other: Alternative, name: str, *, as_median: bool) -> str:
    if name not in other.parameters:
        return "–"
    summary = estimates.as_coarse_as(other.parameters[name], case.exact.parameters.get(name) if case.exact else None)
    return f"median {estimates.median(summary)}" if as_median else estimates.mean(summary)


def _shift_is_of_medians(other: Alternative) -> bool:
    """Older files do not say, but solved models' were."""
    return other.shifted_centre == "median" if other.shifted_centre else bool(other.scaled)


def sensitivity(case: CaseRecord) -> Table | None:
    """The parameters that move most have columns, which show the centres that their shifts were computed from."""
    check = case.prior_check
    if check is None or len(check.sensitivity) < 2:
        return None
    yours, *others = check.sensitivity
    is_powered = any(other.scaled for other in others)
    ranked = sorted(others, key=lambda other: (other.name == "stronger", -abs(other.shift or 0)))
    moved = [other.shifted_parameter for other in ranked if other.shifted_parameter in yours.parameters]
    names = list(dict.fromkeys(filter(None, [*list(yours.parameters)[:1], *moved, *yours.parameters])))[:2]

    def keys(other: Alternative) -> str:
        text = "" if other.name == "reference" else keys_text(other.prior, digits=4)
        return other.note or (text if len(text) < 70 else f"{text[:67]}...")

    def shift(other: Alternative) -> str:
        where = f" in {other.shifted_parameter}" * (len(yours.parameters) > 1 or is_powered)
        return "–" if other.shift is None or other is yours else f"{shift_text(other)}{where}"

    columns = [("Prior", [other.name for other in check.sensitivity])]
    columns.append(("Change" if is_powered else "Keys", list(map(keys, check.sensitivity))))
    for name in names:
        own = [other for other in others if other.shifted_parameter == name]
        as_median = any(map(_shift_is_of_medians, own or others))
        columns.append((name, [_under(case, other, name, as_median=as_median) for other in check.sensitivity]))
    measures: dict[str, Callable[[Alternative], str]] = {
        "Largest shift (sd)": shift,
        "Largest widening": lambda o: "–" if o.widening is None else f"{widening_text(o)} in {o.widened_parameter}",
        "Log Bayes factor": lambda o: "–" if o.log_bayes_factor is None else f"{o.log_bayes_factor:+z.2f}",
        f"P({check.question.question if check.question else 'greater'})": (
            lambda o: "–" if o.probability is None else chance(o.probability, o.probability_error)
        ),
    }
    columns += [(heading, list(map(cell, check.sensitivity))) for heading, cell in measures.items()]
    header, cells = zip(*(column for column in columns if set(column[1]) != {"–"}), strict=True)
    used = [*["estimates"] * bool(names), *header, *(["power"] if is_powered else (other.name for other in others))]
    title = "Weaker priors" if is_powered else "Other priors"
    return Table(title, header, list(zip(*cells, strict=True)), terms.explain(used, terms.OF_PRIORS))


def findings(case: CaseRecord) -> list[Finding]:
    """All the advice. Silence on the fit must not pass for a good fit."""
    found = case.prior_check.findings if case.prior_check else []
    if found and case.n and not case.contrast and all(finding.topic != "fit" for finding in found):
        return [*found, Finding(topic="fit", flagged=False, sentence="The likelihood's fit is not checked.")]
    return found
