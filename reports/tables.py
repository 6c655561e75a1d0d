"""What every readable format shows, as plain text in rows."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from conjcheck.validation.results.records import Answer, CaseRecord, Results, Sampled, Summary
from conjcheck.validation.results.verdicts import Verdict
from conjcheck.validation.wording import chance, interval, keys_text, number, plural, rounded_up

# Past this many cases, only those that need attention are shown in full.
MOST_IN_FULL = 40
MOST_PARAMETERS = 60
_LONG_VECTOR = 10
_URGENCY: dict[Verdict | None, int] = {Verdict.DISAGREE: 0, Verdict.INCONCLUSIVE: 1}
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff\u202a-\u202e\u2066-\u2069]")


class Table(NamedTuple):
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]


def printable(text: object) -> str:
    """Control characters would break XML and drive terminals."""
    return _UNPRINTABLE.sub(" ", str(text))


def headline(results: Results) -> str:
    verdicts = [case.verdict for case in results.cases]
    counts = [f"{verdicts.count(verdict):,} {verdict}" for verdict in Verdict if verdict in verdicts]
    flagged = sum(bool(case.flagged) for case in results.cases)
    text = f"{plural(len(verdicts), 'case')}: {', '.join(counts) or 'no MCMC was run'}."
    return text + (f" Advice on the prior or the fit for {flagged:,}." if flagged else "")


def table_notes(results: Results) -> list[str]:
    """What was noted of each table as a whole. Where there are several tables, a case's name tells them apart."""
    cases = [case for case in results.cases if case.stage_of is None]
    one_table = len(cases) == 1 or (
        all(case.group is not None for case in cases) and not any(case.table_notes for case in cases[1:])
    )
    return [note if one_table else f"{case.name}: {note}" for case in cases for note in case.table_notes]


def listed(results: Results) -> list[int]:
    """The cases' positions in the order shown. In a long list, those that do not agree come first."""
    positions = range(len(results.cases))
    if len(positions) <= MOST_IN_FULL:
        return list(positions)
    return sorted(positions, key=lambda i: _URGENCY.get(results.cases[i].verdict, len(_URGENCY)))


def in_full(results: Results) -> list[int]:
    """The positions of the cases that get a section of their own."""
    cases, positions = results.cases, listed(results)
    if len(cases) <= MOST_IN_FULL:
        return positions
    return [i for i in positions if cases[i].verdict in _URGENCY or cases[i].flagged][:MOST_IN_FULL]


def _estimate(summary: Summary, spread: float | None = None) -> str:
    centre = f"median {number(summary.median)}" if summary.mean is None else number(summary.mean, spread or summary.sd)
    return f"{centre} ({interval(summary.lower, summary.upper)})"


def answer_text(answer: Answer) -> str:
    error = "" if answer.error is None else f" (from exact draws, standard error {answer.error:.1g})"
    reach = "reaches" if answer.probability >= answer.threshold else "does not reach"
    return f"P({answer.question}) is {chance(answer.probability)}{error}, which {reach} {answer.threshold:g}."


def _answer_cell(answer: Answer | None, *, named: bool) -> str:
    return "–" if answer is None else f"P({answer.question}): " * named + chance(answer.probability)


def resolutions(case: CaseRecord) -> str:
    spread = f", {rounded_up(100 * case.sd_resolution):.3g}%" if case.sd_resolution else ""
    return f"{number(rounded_up(case.resolution), digits=2)} sd{spread}" if case.resolution else "–"


def verdicts(results: Results, positions: Sequence[int]) -> Table:
    rows, answers = [], [results.cases[i].answer for i in positions]
    asked = next((answer.question for answer in answers if answer), None)
    one_question = all(answer.question == asked for answer in answers if answer)
    for case, answer in zip((results.cases[i] for i in positions), answers, strict=True):
        first = next(iter(case.exact.parameters.items()), None) if case.exact else None
        rows.append(
            [
                case.name,
                (case.verdict or "–") + (f" ({case.blame})" if case.blame else ""),
                resolutions(case),
                (case.amount or f"{case.n:,}") + (f" ({case.left_out:,} left out)" if case.left_out else ""),
                f"{first[0]}: {_estimate(first[1])}" if first else "–",
                *[_answer_cell(answer, named=not one_question)] * bool(asked),
                ", ".join(dict.fromkeys(finding.topic for finding in case.flagged)) or "–",
            ]
        )
    question = [f"P({asked})" if one_question else "Question"] * bool(asked)
    header = ["Case", "Verdict", "Resolution", "n", "Exact mean (95% interval)", *question, "Advice"]
    return Table("Verdicts", header, rows)


def facts(case: CaseRecord) -> list[tuple[str, str]]:
    # Draws may be judged against a posterior alone, with no word of its prior or data.
    has_data = case.data_sha256 is not None
    entries = [("Model", f"{case.model}: {case.statement}" if case.statement else case.model)]
    solved = case.exact is not None and case.exact.method is not None
    if (has_data or case.calibration or case.design) and not solved:
        entries.append(("Prior", "reference" if case.reference_prior else keys_text(case.prior)))
    entries += [("Known", keys_text(case.known))] if case.known else []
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
        posterior = keys_text(exact.posterior, digits=7)
        entries += [("Posterior", posterior if len(posterior) < 400 else "see results.json")] if posterior else []
        if solved:
            entries.append(
                ("Method", f"{exact.method}. No marginal CDF is off by more than {rounded_up(exact.error or 0):.2g}.")
            )
        evidence = "none, as the prior is improper" if exact.log_evidence is None else f"{exact.log_evidence:.6f}"
        entries += [("Log evidence", evidence)] if has_data or solved else []
        if exact.quadrature_error is not None:
            entries.append(("Quadrature", f"relative error about {exact.quadrature_error:.0e}"))
    if mcmc := case.mcmc:
        divergences = "" if mcmc.divergences is None else f", {plural(mcmc.divergences, 'divergence')}"
        kind = "" if mcmc.kind in (None, "chains") else f"; judged as {mcmc.kind}"
        run = f"{mcmc.sampler}, {plural(mcmc.chains, 'chain')} of {mcmc.draws:,} draws{divergences}{kind}"
        entries.append(("MCMC", run))
    return entries


def _row(label: str, source: str, summary: Summary, sd: float | None) -> list[str]:
    return [
        label,
        source,
        number(summary.mean, sd, 6),
        number(summary.sd),
        number(getattr(summary, "map", None), sd, 6),
        interval(summary.lower, summary.upper),
    ]


def _diagnostics(sampled: Sampled) -> list[str]:
    z, r_hat = sampled.z, sampled.r_hat
    return [
        "" if z is None else f"{z:+.1f}",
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
        rows.append([*_row(label, "exact", summary, summary.sd), mle, *[""] * 4])
        if name in sampled:
            rows.append([*_row("", "MCMC", sampled[name], summary.sd), "", *_diagnostics(sampled[name])])
    header = ["Quantity", "Source", "Mean", "SD", "MAP", "95% interval", "ML", "z", "MCSE", "ESS", "R-hat"]
    # MAP and ML are not sought for every kind of exact answer.
    kept = [
        i
        for i in range(len(header))
        if (sampled or i in (0, 2, 3, 4, 5, 6)) and (i not in (4, 6) or any(row[i] not in ("", "–") for row in rows))
    ]
    return Table(
        "Exact against MCMC" if sampled else "The prior" if case.is_prior_alone else "Exact posterior",
        [header[i] for i in kept],
        [[row[i] for i in kept] for row in rows],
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
    names = list(check.sensitivity[0].parameters)[:2]
    rows = []
    for other in check.sensitivity:
        keys = "" if other.name == "reference" else keys_text(other.prior, digits=4)
        rows.append(
            [
                other.name,
                other.note or (keys if len(keys) < 70 else f"{keys[:67]}..."),
                *(_estimate(other.parameters[name]) if name in other.parameters else "–" for name in names),
                "–" if other.shift is None else f"{other.shift:+.2f}",
                "–" if other.log_bayes_factor is None else f"{other.log_bayes_factor:+.2f}",
                *[number(other.probability, digits=3)] * bool(check.question),
            ]
        )
    question = [f"P({check.question.question})"] if check.question else []
    if check.sensitivity[-1].scaled:
        # A prior raised to a power is not normalised, and so has no Bayes factor.
        for row, other in zip(rows, check.sensitivity, strict=True):
            row[2 + len(names)] += f" in {other.shifted_parameter}" if other.shifted_parameter else ""
            row[3 + len(names)] = (
                "–" if other.widening is None else f"{other.widening:+.0%} in {other.widened_parameter}"
            )
        return Table(
            "Weaker priors", ["Prior", "Change", *names, "Largest shift (sd)", "Largest widening", *question], rows
        )
    return Table("Other priors", ["Prior", "Keys", *names, "Shift (sd)", "Log Bayes factor", *question], rows)


def checks(case: CaseRecord) -> Table | None:
    """Those that did not pass come first, and a long list is cut."""
    ordered = sorted(case.checks, key=lambda check: check.outcome in (Verdict.AGREE, "skipped"))[:120]
    rows = [
        [
            check.kind,
            check.quantity,
            check.statistic + (f": {check.detail}" if check.detail else ""),
            check.outcome,
            "" if check.z is None else f"{check.z:+.1f}",
            *(
                "" if value is None else number(value, digits=4)
                for value in (check.adjusted_p, check.value, check.tolerance)
            ),
        ]
        for check in ordered
    ]
    title = f"Checks ({len(rows)}{f' of {len(case.checks)}' if len(rows) < len(case.checks) else ''})"
    header = ["Kind", "Quantity", "Statistic", "Outcome", "z", "Adjusted p", "Value", "Limit"]
    return Table(title, header, rows) if rows else None


def provenance(results: Results) -> str:
    return f"Seed {results.seed}. " + ", ".join(f"{name} {version}" for name, version in results.versions.items()) + "."
