"""A sentence for a methods section."""

from conjcheck.mcmc_models.engines.registry import ENGINES
from conjcheck.validation.results.records import CaseRecord
from conjcheck.validation.results.storage import versions
from conjcheck.validation.results.verdicts import Verdict
from conjcheck.validation.wording import chance, interval, keys_text, number, plural, rounded_up


def methods_sentence(record: CaseRecord) -> str | None:
    if record.exact is None or not (record.n or record.exact.method):
        return None
    prior = "the reference prior" if record.reference_prior else f"the prior {keys_text(record.prior)}"
    known = f" and known {keys_text(record.known)}" if record.known else ""
    left_out = f" ({plural(record.left_out, 'incomplete row')} left out)" if record.left_out else ""
    data = (record.amount or plural(record.n, "observation")) + left_out
    name, first = next(iter(record.exact.parameters.items()))
    centre = f"median {number(first.median)}" if first.mean is None else f"mean {number(first.mean, first.sd)}"
    model = f"the {record.model} model" + (f" ({record.statement})" if record.statement else "")
    fitted = f"We fitted {model} to {data} with {prior}{known}"
    if record.exact.method:
        # The statement holds the priors, and data that enter by a Potential cannot be counted.
        fitted = f"We fitted {model}{f' to {data}' if record.n else ''} by numerical integration ({record.exact.method}"
        fitted += f"; error in any marginal CDF at most {rounded_up(record.exact.error or 0):.2g})"
    clauses = [f"{fitted}, giving for {name} a posterior {centre} (95% interval {interval(first.lower, first.upper)})"]
    if answer := record.answer:
        clauses.append(f"the posterior probability that {answer.question} was {chance(answer.probability)}")
    if record.mcmc and record.verdict:
        engine = ENGINES.get(record.mcmc.sampler)
        sampler = engine.title if engine else "the supplied draws"
        run = f"{sampler}, {plural(record.mcmc.chains, 'chain')} of {record.mcmc.draws:,} draws"
        of_mean, of_sd = (rounded_up(value or 0) for value in (record.resolution, record.sd_resolution))
        outcome = {
            Verdict.AGREE: f"agreed with the exact posterior at a resolution of {of_mean:.2g} sd "
            f"in a mean and {100 * of_sd:.2g}% in an sd",
            Verdict.DISAGREE: "disagreed with the exact posterior",
            Verdict.INCONCLUSIVE: "could not be shown to agree with the exact posterior",
        }
        clauses.append(f"MCMC by {run}, {outcome[record.verdict]}")
    if check := record.prior_check:
        if check.conflict_p is not None:
            clauses.append(f"the prior-data conflict p-value was {check.conflict_p:.2g}")
        if shifts := [abs(other.shift) for other in check.plausible if other.shift is not None]:
            others = "halving the weight of a prior" if record.exact.method else plural(len(shifts), "other prior")
            clauses.append(f"{others} moved the estimates by at most {max(shifts):.2f} sd")
        if any(finding.topic == "fit" for finding in record.flagged):
            clauses.append("posterior predictive checks showed that the likelihood fits badly")
    return f"{'; '.join(clauses)} (conjcheck {versions().get('conjcheck', '')})."
