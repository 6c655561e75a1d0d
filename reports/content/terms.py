"""The glossary of a report. Each table explains, under itself, the terms that it uses.

Each dictionary serves one kind of table, and its order is the order in which the meanings are printed.
"""

from collections.abc import Iterable, Mapping

from conjcheck.validation.results.records.draws import Check
from conjcheck.validation.results.verdicts import DISAGREE_BELOW, GOOD_R_HAT, SUSPECT_BELOW

# For the list of cases: its columns, and the topics of advice.
OF_CASES = {
    "verdict": "Agree: the draws were held to a known answer, and no check found a difference. Disagree: a "
    "difference is too large to be Monte Carlo error. Inconclusive: the checks cannot tell.",
    "blame": "The fault is laid on the model's code or on the sampler.",
    "resolution": "Resolution is the smallest error in a mean, in posterior standard deviations (sd), and in an sd, "
    "in percent, that would have been caught 95 times in 100.",
    "events": "Events is the total of y.",
    "n": "n is the amount of data.",
    "estimate": "The mean and the central 95% interval are those of the first parameter.",
    "advice": "Advice names what needs a look, and never changes a verdict.",
    "prior predictive": "Prior predictive: the priors expect absurd data, or none like these.",
    "conflict": "Conflict: the prior did not expect data like these.",
    "sensitivity": "Sensitivity: another prior gives another estimate.",
    "vagueness": "Vagueness: a prior that looks vague moves the estimate.",
    "question": "Question: the answer crosses its threshold under another prior.",
    "fit": "Likelihood: the data do not look like draws from the likelihood.",
    "normalisation": "Normalisation: a density's total mass changes with its parameters.",
    "evidence": "Evidence: the data favour another prior.",
}

# The verdicts, where two models or two fits are compared.
OF_PAIRS = (
    "Agree: no check found a difference between the two. Disagree: a difference is too large to be rounding or Monte "
    "Carlo error. Inconclusive: the checks cannot tell."
)

# For the list of a case's facts.
OF_FACTS = {
    "pooled_mean": "The range after a median is its central 95% interval.",
    "heterogeneity": "Heterogeneity is the standard deviation between the groups' true effects.",
    "concentration": "The greater the concentration, the more alike the groups.",
    "prediction_interval": "The prediction interval is for the true value in a new group or study.",
    "model": "~ reads “is distributed as”.",
    "probability_greater": "P(greater) is the posterior probability that the first group's parameter is the greater.",
    "log_evidence": "Log evidence is the log of the data's probability or density, averaged over the prior.",
    "method": "A marginal CDF is the posterior probability that one parameter lies below a value.",
    "weighted": "A weighted answer comes from independent draws with importance weights, and its error is measured "
    "from their scatter. Pareto k is under 0.7 for weights that can be trusted.",
    "invariance": "Invariance means that there was no reference, so the draws could be held only to the model's "
    "density.",
    "quadrature": "Quadrature is numerical integration.",
    "simulations": "Each simulation draws true values from the prior and rows from those, and then samples.",
    "mcmc": "A divergence is a step at which the sampler's simulation broke down.",
    "geometry": "Natural geometry is the model's own coordinates. Whitened ones are fitted to the posterior, which "
    "makes it easier to sample.",
}

# For a plan, by the result of `plans.measure`.
OF_PLANS = {
    "power": "That chance is the power where success would be right.",
    "type I error": "It is the type I error where success would be wrong.",
    "assurance": "Assurance is the chance of success averaged over the prior.",
}

# For the table of estimates.
OF_ESTIMATES = {
    "new": "A quantity called “new” is the prediction for one more row.",
    "sd": "SD is the standard deviation, and the interval is the central 95%.",
    "map": "MAP is the joint mode.",
    "mle": "ML is the maximum likelihood estimate.",
    "z": "z is the error of the draws' mean in Monte Carlo standard errors, after mapping the true posterior to a "
    "normal one.",
    "mcse": "MCSE is the Monte Carlo standard error of the mean.",
    "ess": "ESS is the number of independent draws that the draws are worth.",
    "r_hat": f"R-hat compares the chains, and is at most {GOOD_R_HAT} once they have mixed.",
}

# For the table of other priors: its columns, and the names of the priors.
OF_PRIORS = {
    "estimates": "Each estimate is a posterior mean, or a median where it says so, with its 95% interval.",
    "keys": "Keys are the numbers that define a prior.",
    "weaker": "The weaker prior has a quarter of your prior's weight.",
    "stronger": "The stronger one has four times its weight, and is only shown, never flagged.",
    "reference": "The reference prior is the model's least informative one.",
    "power": "Raising a prior to the power 0.5 halves its weight.",
    "shift": "The shift is the furthest that any parameter's estimate moves from yours, in your "
    "posterior's standard deviations, which may be tiny; that parameter need not have a column here.",
    "half-widths": "A shift in half-widths is measured by half the central 68% interval, in place of an sd.",
    "pareto_k": "The draws were reweighted, in place of solving again. Pareto k is under 0.7 for weights that can be "
    "trusted, and a power nearer to 1 is used where that takes it.",
    "widening": "The widening is the most that any parameter's posterior spread grows.",
    "log_bayes_factor": "A log Bayes factor above 0 means that the data favour that prior over yours.",
}

# For the table of checks: its columns, and the results of `of_check`.
OF_CHECKS = {
    "z": "z is the error in standard errors, positive where the draws are too high or too wide.",
    "adjusted_p": "Adjusted p allows for the number of tests: under "
    f"{DISAGREE_BELOW:.5f} is disagree, and under {SUSPECT_BELOW} inconclusive.",
    "value": "Value is what was measured, and Limit is the most that passes, unless said otherwise below.",
    "skipped": "A skipped check did not apply, or could not run.",
    "density of density": "Density: the model's log density, its gradient and its transforms.",
    "draws": "Draws: all the tests on these draws.",
    "density of shape": "Density, shape: the most that the model's log density strays from the exact one, up to a "
    "constant.",
    "density of constant": "Density, constant: how far that constant is from the exact log evidence.",
    "density of difference": "Density, difference: how far the difference of the two log densities strays from a "
    "constant.",
    "own log density": "Own log density: the sd of the difference between the log density that came with the draws, "
    "and the model's.",
    "CDF": "CDF: the largest difference between the two posteriors' probabilities of lying below a value.",
    "matched": "Matched: whether every free variable of one model has its counterpart in the other.",
    "paired": "Paired: whether the densities agree under some pairing of the variables that are named otherwise.",
    "left out": "Left out: whether one model's density is the other's, with these variables held at a plain value.",
    "finite differences": "Finite differences: the error of the gradient or log Jacobian that the sampler is given.",
    "mean": "Mean: the error of the draws' mean, in posterior sds.",
    "spread": "Spread: the relative error of their sd.",
    "quantile": "Tail, quartile, median: the share of draws below that true quantile; only the worst is listed.",
    "skew": "Distribution, skew: whether one is more lopsided than the other.",
    "shape": "Distribution, shape: bumps and gaps that the other tests would miss.",
    "most extreme draw": "Most extreme draw: whether one lies further out than chance allows.",
    "range": "Range: the share of the posterior that lies beyond the outermost draws.",
    "invariance": "Invariance: the same tests against the model's density, for each entry given the others.",
    "dependence": "Dependence: whether parameters vary together as they should; only the worst pair is listed.",
    "predictive": "Predictive: the same tests, on draws of a new row.",
    "MAP": "MAP: the distance of the model's optimum from the exact mode, in sds.",
    "log evidence": "Log evidence: the error of the sampler's estimate of it.",
    "ranks": "Ranks: whether the true values rank uniformly among the draws.",
    "squared bias": "Squared bias: errors that would cancel in the mean over simulations.",
    "errors": "Errors: the draws' means and sds against each simulation's exact posterior, where that is known.",
    "simulations": "Simulations: how many were judged; Limit is the fewest.",
    "failures": "Failures: simulations that could not be judged.",
    "second runs": "Second runs: simulations that missed grossly twice.",
    "divergences": "Divergences are counted, and never fail a case alone.",
    "length": "Length: draws in a chain; Limit is the fewest.",
    "independence": "Independence: no chain is stuck, or a copy of another.",
    "digits": "Digits: how much rounding blurs the draws.",
    "support": "Support: every draw is a value that the parameter can take.",
    "Pareto k": "Pareto k: how heavy the tail of the draws' weights is.",
    "audit": "Audit: whether a variable's forward draws follow its log density.",
    "derived": "Derived: whether a Deterministic's draws are what the model computes from the others.",
    "missed mode": "Missed mode: the least share of the posterior that a search found away from all the draws.",
    "missed tail": "Missed tail: the least share that lies just beyond the last draw.",
    "missed region": "Missed region: the least share that a search found beside the draws, with no valley between.",
    "balance": "Balance: whether moves that keep the posterior would keep the draws where they are.",
    "mean error": "Mean error: the largest realised error of a mean, in sds.",
    "sd error": "Sd error: the largest relative error of an sd.",
    "coverage": "Coverage: the least true probability of a 95% interval; Limit is the least that passes.",
    "heavy tails": "Heavy tails: the error of an sd that exact draws would often miss too.",
    "gross error": "Gross error: one that is beyond chance however badly the chains mixed.",
    "R-hat": "R-hat: how much the chains differ, where 1 is not at all.",
    "least ESS": "Least ESS: the fewest independent draws that any test rests on, which may differ from an estimate's "
    "ESS; Limit is the fewest that pass.",
    "resolution": "Resolution: the error in a mean, in sds, that would be caught 95 times in 100.",
    "sd resolution": "Sd resolution: the same for the relative error in an sd.",
    "reference resolution": "Reference resolution: what the reference's own error would leave with endless draws.",
    "reference sd resolution": "Reference sd resolution: the same for the relative error in an sd.",
    "scores": "Scores: whether every draw could be mapped through the true distribution.",
    "completion": "Completion: whether the case ran to its end.",
    "control": "Control: the reference's own draws go through the same tests, and must pass.",
}

# For the figures of the fit, by the start of a statistic's name.
OF_FIT = {
    "dispersion": "Dispersion is the variance of the rows about the fit.",
    "skewness": "Skewness is how lopsided the rows are about the fit.",
    "weight of the tails": "Kurtosis is high where a few rows lie far out.",
    "largest residual": "A residual is a row's distance from its expected value, in sds.",
    "curvature": "Curvature is the correlation of the residuals with a bend.",
    "growth in spread": "Growth in spread is the correlation of the residuals' size with an input.",
    "rise in the hazard": "The hazard is the rate of events among those still at risk.",
    "bend in the hazard": "The hazard is the rate of events among those still at risk.",
    "distance of the furthest group": "A group's distance from the others is in units of their spread.",
    "trend with precision": "A trend with precision means that small groups differ from large ones, as in a lopsided "
    "funnel plot.",
    "change in the hazard": "Where the hazard's rise changes along an input, hazards are not proportional.",
    "sufficient statistic": "The sufficient statistic is the summary that holds all that the data say.",
}


def topic_name(topic: str) -> str:
    """Returns what a report calls a topic of advice. There, a fit is always a set of draws."""
    return "likelihood" if topic == "fit" else topic


def of_statistic(name: str) -> str:
    """Returns the meaning of a statistic of the fit, or nothing if it has no entry."""
    for start, meaning in OF_FIT.items():
        if name.startswith(start):
            return meaning
    return ""


def of_check(check: Check) -> str:
    """Returns the key in `OF_CHECKS` that explains a check."""
    if check.statistic == "log density":
        return f"density of {check.quantity}"
    if check.statistic.startswith("dependence of "):
        return "dependence"
    if check.statistic.endswith(("tail", "quartile", "median")):
        return "quantile"
    return check.statistic


def explain(used: Iterable[str | None], meanings: Mapping[str, str]) -> str:
    """Returns a line for each term that is used and has a meaning."""
    used = set(used)
    return "\n".join(meaning for term, meaning in meanings.items() if term in used)
