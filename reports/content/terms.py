"""What the report's terms mean. Each table explains, under itself, those that it uses."""

import re
from collections.abc import Iterable, Mapping

from conjcheck.validation.results.records.draws import Check
from conjcheck.validation.results.verdicts import DISAGREE_BELOW, GOOD_R_HAT, SUSPECT_BELOW

OF_CASES = {
    "Verdict": "Each case has a posterior that is known without MCMC, and MCMC is held against it. Agree: no check "
    "found a difference. Disagree: a difference is too large to be Monte Carlo error. Inconclusive: the draws cannot "
    "tell.",
    "blame": "The fault is laid on the model's code or on the sampler.",
    "Resolution": "Resolution is the smallest error in a mean, in posterior standard deviations (sd), and in an sd, "
    "in percent, that would have been caught 95 times in 100.",
    "Events": "Events is the total of y.",
    "n": "n is the amount of data.",
    "(95% interval)": "The mean and the central 95% interval are those of the first parameter.",
    "Advice": "Advice names what needs a look, and never changes a verdict.",
    "conflict": "Conflict: the prior did not expect data like these.",
    "sensitivity": "Sensitivity: another prior gives another estimate.",
    "vagueness": "Vagueness: a prior that looks vague moves the estimate.",
    "question": "Question: the answer crosses its threshold under another prior.",
    "fit": "Fit: the data do not look like draws from the likelihood.",
    "normalisation": "Normalisation: a density's total mass changes with its parameters.",
    "evidence": "Evidence: the data favour another prior.",
}

OF_FACTS = {
    "Pooled mean": "The range after a median is its central 95% interval.",
    "Heterogeneity": "Heterogeneity is the standard deviation between the groups' true effects.",
    "Concentration": "The greater the concentration, the more alike the groups.",
    "Prediction interval": "The prediction interval is for the true value in a new group or study.",
    "Model": "~ reads “is distributed as”.",
    "P(greater)": "P(greater) is the posterior probability that the first group's parameter is the greater.",
    "Log evidence": "Log evidence is the log of the data's probability or density, averaged over the prior.",
    "Method": "A lattice is a grid of values, its nodes, over which a posterior is summed. A marginal CDF is the "
    "posterior probability that one parameter lies below a value.",
    "Basis": "An exact answer's error is deterministic. A weighted one comes from independent draws with importance "
    "weights, and its error is measured from their scatter. Pareto k is under 0.7 for weights that can be trusted. "
    "Invariance means that there was no reference, and the draws were held only to the model's density.",
    "Quadrature": "Quadrature is numerical integration.",
    "Simulations": "Each simulation draws true values from the prior and rows from those, and then samples.",
    "MCMC": "A divergence is a step at which the sampler's simulation broke down.",
    "Geometry": "Natural geometry is the model's own coordinates. Whitened ones are fitted to the posterior, which "
    "makes it easier to sample.",
}

OF_PLANS = {
    "power": "That chance is the power where success would be right.",
    "type I error": "It is the type I error where success would be wrong.",
    "chance of success": "",
    "assurance": "Assurance is the chance of success averaged over the prior.",
}

OF_ESTIMATES = {
    "new": "A quantity called “new” is the prediction for one more row.",
    "SD": "SD is the standard deviation, and the interval is the central 95%.",
    "MAP": "MAP is the joint mode.",
    "ML": "ML is the maximum likelihood estimate.",
    "z": "z is the error of the draws' mean in Monte Carlo standard errors, after mapping the true posterior to a "
    "normal one.",
    "MCSE": "MCSE is the Monte Carlo standard error of the mean.",
    "ESS": "ESS is the number of independent draws that the draws are worth.",
    "R-hat": f"R-hat compares the chains, and is at most {GOOD_R_HAT} once they have mixed.",
}

OF_PRIORS = {
    "estimates": "Each estimate is a posterior mean, or a median where it says so, with its 95% interval.",
    "Keys": "Keys are the numbers that define a prior.",
    "weaker": "The weaker prior has a quarter of your prior's weight.",
    "stronger": "The stronger one has four times its weight, and is only shown, never flagged.",
    "reference": "The reference prior is the model's least informative one.",
    "power": "Raising a prior to the power 0.5 halves its weight.",
    "Largest shift (sd)": "The shift is the furthest that any parameter's estimate moves from yours, in your "
    "posterior's standard deviations, which may be tiny; that parameter need not have a column here. Beside medians, "
    "the standard deviation is that of a normal distribution with the same central interval.",
    "Largest widening": "The widening is the most that any parameter's posterior spread grows.",
    "Log Bayes factor": "A log Bayes factor above 0 means that the data favour that prior over yours.",
}

OF_CHECKS = {
    "z": "z is the error in standard errors, positive where the draws are too high or too wide.",
    "Adjusted p": "Adjusted p allows for the number of tests: under "
    f"{DISAGREE_BELOW:.5f} is disagree, and under {SUSPECT_BELOW} inconclusive.",
    "Value": "Value is what was measured, and Limit is the most that passes, unless said otherwise below.",
    "skipped": "A skipped check did not apply, or could not run.",
    "density of density": "Density: the model's log density, its gradient and its transforms.",
    "draws": "Draws: all the tests on these draws.",
    "density of shape": "Density, shape: the most that the model's log density strays from the exact one, up to a "
    "constant.",
    "density of constant": "Density, constant: how far that constant is from the exact log evidence.",
    "finite differences": "Finite differences: the error of the gradient or log Jacobian that the sampler is given.",
    "mean": "Mean: the error of the draws' mean, in posterior sds.",
    "spread": "Spread: the relative error of their sd.",
    "quantile": "Tail, quartile, median: the share of draws below that true quantile; only the worst is listed.",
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
    "least ESS": "Least ESS: the fewest independent draws that any estimate is worth; Limit is the fewest that pass.",
    "resolution": "Resolution: the error in a mean, in sds, that would be caught 95 times in 100.",
    "sd resolution": "Sd resolution: the same for the relative error in an sd.",
    "reference resolution": "Reference resolution: what the reference's own error would leave with endless draws.",
    "reference sd resolution": "Reference sd resolution: the same for the relative error in an sd.",
    "scores": "Scores: whether every draw could be mapped through the true distribution.",
    "completion": "Completion: whether the case ran to its end.",
    "control": "Control: the reference's own draws go through the same tests, and must pass.",
}

# By the start of a statistic's name.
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


def of_facts(facts: Iterable[tuple[str, str]]) -> str:
    """A basis that is exact explains itself."""
    used = (term for term, text in facts if term != "Basis" or not re.fullmatch("exact[^;]*", text))
    return explain(used, OF_FACTS)


def of_statistic(name: str) -> str:
    return next((meaning for start, meaning in OF_FIT.items() if name.startswith(start)), "")


def of_check(check: Check) -> str:
    """The key that explains it."""
    if check.statistic == "log density":
        return f"density of {check.quantity}"
    if check.statistic.startswith("dependence of "):
        return "dependence"
    return "quantile" if check.statistic.endswith(("tail", "quartile", "median")) else check.statistic


def explain(used: Iterable[str], meanings: Mapping[str, str]) -> str:
    """A line for each term."""
    used = set(used)
    return "\n".join(meaning for term, meaning in meanings.items() if term in used)
