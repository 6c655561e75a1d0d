"""What every readable format shows of one case."""

from conjcheck.reports import terms
from conjcheck.reports.table import Cell, Table
from conjcheck.validation.results.records import Answer, CaseRecord, Sampled, Summary
from conjcheck.validation.results.verdicts import Verdict
from conjcheck.validation.results.wording import (
    chance,
    interval,
    is_unbounded,
    keys_text,
    number,
    plural,
    rounded_up,
    weighting_text,
)

MOST_PARAMETERS = 60
_LONG_VECTOR = 10


def estimate(summary: Summary) -> str:
    centre = f"median {number(summary.median)}" if summary.mean is None else number(summary.mean, summary.sd)
    return f"{centre} ({interval(summary.lower, summary.upper)})"


def answer_text(answer: Answer) -> str:
    error = "" if answer.error is None else f" (from draws, standard error {answer.error:.1g})"
    reach = "reaches" if answer.probability >= answer.threshold else "does not reach"
    return f"P({answer.question}) is {chance(answer.probability)}{error}, which {reach} {answer.threshold:g}."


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
    if (case.data_sha256 or case.calibration or case.design) and not (case.exact and case.exact.method):
        entries.append(("Prior", "reference" if case.reference_prior else keys_text(case.prior)))
    return entries + ([("Known", keys_text(case.known))] if case.known else [])


def facts(case: CaseRecord) -> list[tuple[str, str]]:
    entries, has_data = stated(case), case.data_sha256 is not None
    solved = case.exact is not None and case.exact.method is not None
    if case.design and case.design.control_prior is not None:
        entries.append(("Control's prior", keys_text(case.design.control_prior) or "reference"))
    for arm in case.contrast.arms if case.contrast else ():
        entries.append((f"Group {arm.group}", f"{arm.amount}; prior {keys_text(arm.prior) or 'reference'}"))
    if case.contrast and case.contrast.probability_greater is not None:
        entries.append(("P(greater)", chance(case.contrast.probability_greater)))
    if answer := case.answer:
        entries.append(("Question", answer_text(answer)))
    if case.is_prior_alone:
        return entries
    if case.calibration:
        return [*entries, ("Simulations", f"{case.calibration.simulations:,} of {plural(case.n, 'row')} each")]
    entries += (
        [("Data", f"{case.amount or plural(case.n, 'observation')}. {case.source or ''}".strip())] if has_data else []
    )
    if exact := case.exact:
        entries += [("Posterior", posterior)] if (posterior := _posterior(case)) else []
        if solved:
            error = f"{rounded_up(exact.error or 0):.2g}{weighting_text(exact.ess, exact.pareto_k)}"
            entries += [
                ("Basis", exact.basis),
                ("Method", f"{exact.method}. No marginal CDF is off by more than {error}."),
            ]
        evidence = "none, as the prior is improper" if exact.log_evidence is None else f"{exact.log_evidence:.6f}"
        if exact.log_evidence_error:
            evidence = f"{exact.log_evidence:.3f} ± {rounded_up(exact.log_evidence_error):.2g}"
        entries += [("Log evidence", evidence)] if has_data or solved else []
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
    return [
        label,
        source,
        number(summary.mean, sd, 6),
        number(summary.sd),
        number(getattr(summary, "map", None), sd, 6),
        "effectively unbounded" if is_wide else interval(summary.lower, summary.upper),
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


def comparison(case: CaseRecord) -> Table | None:
    if case.exact is None:
        return None
    sampled = (case.mcmc.parameters | case.mcmc.predictive) if case.mcmc else {}
    exact = list[tuple[str, str, Summary]]()
    exact += [(name, name, case.exact.parameters[name]) for name in _tabled(case)]
    exact += [(name, f"new {name}", row) for name, row in case.exact.predictive.items()][:MOST_PARAMETERS]
    rows = []
    for name, label, summary in exact:
        mle = number(getattr(summary, "mle", None), summary.sd, 6)
        mcse = number(error, digits=2) if (error := getattr(summary, "mcse_mean", None)) else ""
        rows.append([*_row(label, case.exact.basis, summary, summary.sd), mle, "", mcse, "", ""])
        if name in sampled:
            rows.append([*_row("", "MCMC", sampled[name], summary.sd), "", *_diagnostics(sampled[name])])
    header = ["Quantity", "Source", "Mean", "SD", "MAP", "95% interval", "ML", "z", "MCSE", "ESS", "R-hat"]
    basis = case.exact.basis.capitalize()
    # MAP and ML are not sought for every kind of exact answer.
    kept = [
        i
        for i in range(len(header))
        if (sampled or i in (0, 2, 3, 4, 5, 6, 8))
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
    listed = [f"{', '.join(names[:6])}: {note}." for note, names in names_by_note.items()]
    listed += [f"{exact.mle_note[0].upper()}{exact.mle_note[1:]}."] if exact.mle_note and case.n else []
    if 0 < len(exact.other_estimates) <= 12:
        estimates = ", ".join(f"{name} {number(value, digits=6)}" for name, value in exact.other_estimates.items())
        listed.append(f"From the data alone: {estimates}.")
    if exact.predictive_at:
        listed.append(f"The new row has {keys_text(exact.predictive_at, digits=5)}.")
    if len(shown := _tabled(case)) < len(exact.parameters):
        listed.append(f"The table has {len(shown)} of {len(exact.parameters):,} parameters; results.json has all.")
    return listed


def sensitivity(case: CaseRecord) -> Table | None:
    check = case.prior_check
    if check is None or len(check.sensitivity) < 2:
        return None
    # A prior raised to a power is not normalised, and so has no Bayes factor.
    is_powered = bool(check.sensitivity[-1].scaled)
    known = check.sensitivity[0].parameters
    moved = max(check.sensitivity, key=lambda other: abs(other.shift or 0)).shifted_parameter
    names = list(dict.fromkeys([*list(known)[:1], *[moved or ""] * (moved in known), *known]))[:2]
    rows = []
    for other in check.sensitivity:
        keys = "" if other.name == "reference" else keys_text(other.prior, digits=4)
        where = f" in {other.shifted_parameter}" * bool(other.shifted_parameter and (len(known) > 1 or is_powered))
        widening = "–" if other.widening is None else f"{other.widening:+z.0%} in {other.widened_parameter}"
        rows.append(
            [
                other.name,
                other.note or (keys if len(keys) < 70 else f"{keys[:67]}..."),
                *(estimate(other.parameters[name]) if name in other.parameters else "–" for name in names),
                "–" if other.shift is None or other is check.sensitivity[0] else f"{other.shift:+z.2f}{where}",
                widening
                if is_powered
                else "–"
                if other.log_bayes_factor is None
                else f"{other.log_bayes_factor:+z.2f}",
                *[number(other.probability, digits=3)] * bool(check.question),
            ]
        )
    measures = ["Largest shift (sd)", "Largest widening" if is_powered else "Log Bayes factor"]
    question = [f"P({check.question.question})"] if check.question else []
    used = ["estimates", *measures, *(["power"] if is_powered else ("Keys", *(o.name for o in check.sensitivity)))]
    return Table(
        "Weaker priors" if is_powered else "Other priors",
        ["Prior", "Change" if is_powered else "Keys", *names, *measures, *question],
        rows,
        terms.explain(used, terms.OF_PRIORS),
    )


def checks(case: CaseRecord) -> Table | None:
    """The worst come first, and a long list is cut."""
    urgency = {Verdict.DISAGREE: 0, Verdict.INCONCLUSIVE: 1, "skipped": 2}
    ordered = sorted(case.checks, key=lambda check: urgency.get(check.outcome, 3))[:120]
    rows = [
        [
            check.kind,
            check.quantity,
            check.statistic + (f": {check.detail}" if check.detail else ""),
            Cell(check.outcome, tone=None if check.outcome == "skipped" else check.outcome),
            "" if check.z is None else f"{check.z:+z.1f}",
            *(
                "" if value is None else number(value, digits=4)
                for value in (check.adjusted_p, check.value, check.tolerance)
            ),
        ]
        for check in ordered
    ]
    title = f"Checks ({len(rows)}{f' of {len(case.checks)}' if len(rows) < len(case.checks) else ''})"
    header = ["Kind", "Quantity", "Statistic", "Outcome", "z", "Adjusted p", "Value", "Limit"]
    used = [*header, *(terms.of_check(check) for check in ordered), *(check.outcome for check in ordered)]
    used += ["predictive"] * any(check.kind == "predictive" for check in ordered)
    return Table(title, header, rows, terms.explain(used, terms.OF_CHECKS)) if rows else None
